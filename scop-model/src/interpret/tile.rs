//! Runs a register tile, and moves each access in the form that the tile gives it.
//!
//! Registers, shared vectors and deferred stores are kept apart from memory and found by their places in the tile, as
//! in generated code. So a form that reorders two accesses to one element gives a wrong result here too.

use super::error::{Result, RunError};
use super::operation;
use super::state::{Element, State};
use crate::dependence::Place;
use crate::op::Type;
use crate::program::{
    Across, ElementKey, LaneForm, LaneSum, Lanes, Part, Source, StructFields, Tile, TileVersion, VectorForm, VectorKey,
    VectorLoad,
};
use crate::{Access, ArrayId, Body, NodeId, NodeKind};
use cranelift_entity::EntityRef;
use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

/// Runs `tile`, given the values of the dimensions outside it.
pub(super) fn run(state: &mut State, tile: &Tile, outer: &[i64]) -> Result {
    let Some(gate) = &tile.gate else { return run_open(state, tile, outer) };
    let (mut passing, mut is_open) = (Vec::new(), true);
    let all_lanes = || 0..=i64::from(tile.shape.lanes()) - 1;
    for row in 0..i64::from(tile.shape.rows) {
        let dims = [outer, &vec![0; tile.loops.len()], &[row, 0]].concat();
        if !interval(state, &gate.rows, all_lanes(), &dims)?.is_empty() {
            let holds = state.body(&gate.test, &dims)?.last() != Some(&0);
            passing.extend(holds.then_some(row));
            is_open &= holds;
        }
    }
    if is_open && !passing.is_empty() {
        return run_open(state, tile, outer);
    }
    for row in passing {
        for counter in range_of(state, tile, 0, outer)? {
            let dims = [outer, &[counter, row]].concat();
            for part in &tile.parts {
                for lane in interval(state, &part.lanes, all_lanes(), &dims)?.rev() {
                    state.body(&part.body, &[&dims[..], &[lane]].concat())?;
                }
            }
        }
    }
    Ok(())
}

/// Runs all rows of a tile together.
fn run_open(state: &mut State, tile: &Tile, outer: &[i64]) -> Result {
    let mut version = TileVersion::Edge;
    if tile.has_one_version() {
        let range = range_of(state, tile, 0, outer)?;
        if !interval(state, &tile.full, range, outer)?.is_empty() {
            version = TileVersion::Full;
        }
    }
    let counters = [outer, &vec![0; tile.loops.len()]].concat();
    let (registers, table, vectors, relayed) = Default::default();
    let lanes = 0..=i64::from(tile.shape.lanes()) - 1;
    let bounds = Lanes { last: tile.last_lane.clone(), ..Lanes::default() };
    let last_lane = *interval(state, &bounds, lanes.clone(), outer)?.end();
    let mut run = Run { tile, counters, lanes, last_lane, registers, table, vectors, relayed };
    run.by_vectors(state, Across::Loops, version, |run, state| {
        run.fill(state, Across::Loops, version)?;
        run.loops(state, outer.len(), 0)?;
        run.spill(state, Across::Loops, version)
    })
}

/// The iterations of a tile's loop at `level`, given the dimensions outside that.
fn range_of(state: &State, tile: &Tile, level: usize, dims: &[i64]) -> Result<RangeInclusive<i64>> {
    let ((lower, upper), statement) = (&tile.loops[level], &state.scop.statements[tile.parts[0].statement]);
    state.range(statement.loops[dims.len()], [lower, upper], dims)
}

/// Narrows `range` to an interval.
fn interval(state: &State, lanes: &Lanes, range: RangeInclusive<i64>, dims: &[i64]) -> Result<RangeInclusive<i64>> {
    let (mut first, mut last) = range.into_inner();
    for aff in &lanes.first {
        first = first.max(state.aff(aff, dims)?);
    }
    for aff in &lanes.last {
        last = last.min(state.aff(aff, dims)?);
    }
    for aff in &lanes.conditions {
        if state.aff(aff, dims)? < 0 {
            last = last.min(first - 1);
        }
    }
    Ok(first..=last)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Position {
    row: u32,
    lane: u32,
}

/// One lane of a register.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Register {
    /// Indexes [`Tile::promoted`].
    promoted: usize,
    position: Position,
}

/// One run of a tile.
struct Run<'t> {
    tile: &'t Tile,
    /// The dimensions outside the row and lane.
    counters: Vec<i64>,
    /// Those of one vector at a narrow edge, and else all.
    lanes: RangeInclusive<i64>,
    /// The one that later lanes repeat.
    last_lane: i64,
    /// Those that hold a value.
    registers: HashMap<Register, u64>,
    /// The transposed elements of this iteration.
    table: HashMap<ElementKey, u64>,
    /// The vectors that neighbours have loaded in this iteration.
    vectors: HashMap<VectorKey, Vec<u64>>,
    /// What relays have stored in this iteration, by key and lane.
    relayed: HashMap<(ArrayId, i64, u32), u64>,
}

impl Run<'_> {
    /// Calls `inside` for each vector if the loop of a narrow edge lies here, and else once.
    fn by_vectors(
        &mut self,
        state: &mut State,
        across: Across,
        version: TileVersion,
        inside: impl Fn(&mut Self, &mut State) -> Result,
    ) -> Result {
        let Some(lanes) = self.tile.narrow_lanes(across).filter(|_| version == TileVersion::Edge) else {
            return inside(self, state);
        };
        let (all, width) = (self.lanes.clone(), i64::from(self.tile.shape.width));
        let (first, last) = interval(state, lanes, all.clone(), &self.counters)?.into_inner();
        for vector in first / width..=last.div_euclid(width) {
            self.lanes = vector * width..=(vector + 1) * width - 1;
            inside(self, state)?;
        }
        self.lanes = all;
        Ok(())
    }

    fn dims(&self, position: Position) -> Vec<i64> {
        [&self.counters[..], &[position.row.into(), self.last_lane.min(position.lane.into())]].concat()
    }

    /// The element that lies `above` elements above that of an access with no computed subscript.
    fn element(&self, state: &State, access: &Access, position: Position, above: usize) -> Result<Element> {
        let mut element = state.element(access, &self.dims(position), &[])?;
        if let Some(last) = element.subscripts.last_mut() {
            *last += above as i64;
        }
        Ok(element)
    }

    fn register(&self, promoted: usize, position: Position) -> Register {
        let elements = &self.tile.promoted[promoted];
        let row = if elements.varies_by_row { position.row } else { 0 };
        let lane = if elements.varies_by_lane { position.lane } else { 0 };
        Register { promoted, position: Position { row, lane } }
    }

    fn read_register(&self, state: &State, promoted: usize, position: Position) -> Result<u64> {
        let value = self.registers.get(&self.register(promoted, position));
        value.copied().ok_or_else(|| state.unwritten(self.tile.promoted[promoted].access.array))
    }

    /// The lanes of a row that run, backwards.
    fn active(&self, state: &State, lanes: &Lanes, row: u32, version: TileVersion) -> Result<Vec<Position>> {
        let mut range = self.lanes.clone();
        if version == TileVersion::Edge {
            range = interval(state, lanes, range, &[&self.counters[..], &[row.into()]].concat())?;
        }
        Ok(range.rev().map(|lane| Position { row, lane: lane as u32 }).collect())
    }

    fn active_in_any(&self, state: &State, intervals: &[Lanes], version: TileVersion) -> Result<Vec<Position>> {
        let mut positions = Vec::new();
        for lanes in intervals {
            for row in 0..self.tile.shape.rows {
                positions.extend(self.active(state, lanes, row, version)?);
            }
        }
        Ok(positions)
    }

    fn fill(&mut self, state: &mut State, across: Across, version: TileVersion) -> Result {
        let tile = self.tile;
        self.registers.retain(|register, _| tile.promoted[register.promoted].across != across);
        for transfer in tile.transfers_across(across) {
            let first = &tile.promoted[transfer.fields[0]];
            if let Some(sum) = first.sum {
                for position in self.all_positions() {
                    self.registers.insert(self.register(transfer.fields[0], position), sum.identity);
                }
                continue;
            }
            for position in self.active_in_any(state, &first.touched, version)? {
                for (field, &promoted) in transfer.fields.iter().enumerate() {
                    // An element that the tile stores before it loads may have no value yet.
                    let element = self.element(state, &first.access, position, field)?;
                    if let Some(value) = state.load_if_written(&element, first.ty)? {
                        self.registers.insert(self.register(promoted, position), value);
                    }
                }
            }
        }
        Ok(())
    }

    fn spill(&self, state: &mut State, across: Across, version: TileVersion) -> Result {
        for transfer in self.tile.transfers_across(across) {
            let first = &self.tile.promoted[transfer.fields[0]];
            let mut positions = self.active_in_any(state, &first.stored, version)?;
            if first.sum.is_some() {
                let mut seen = HashSet::new();
                positions.retain(|&position| seen.insert(self.register(transfer.fields[0], position)));
            }
            for position in positions {
                for (field, &promoted) in transfer.fields.iter().enumerate() {
                    let mut value = self.read_register(state, promoted, position)?;
                    let element = self.element(state, &first.access, position, field)?;
                    if let Some(LaneSum { operator, .. }) = first.sum {
                        let operands = [state.load(&element, first.ty)?, value].map(|bits| (bits, first.ty));
                        value = operation::apply(operator, first.ty, &operands).ok_or(RunError::Operation(operator))?;
                    }
                    if !first.is_conditional || state.load_if_written(&element, first.ty)? != Some(value) {
                        state.store(element, first.ty, value)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Runs the tile's loops from the one at `level` inwards. `outer` dimensions lie outside the first.
    fn loops(&mut self, state: &mut State, outer: usize, level: usize) -> Result {
        if level == self.tile.loops.len() {
            return self.iteration(state);
        }
        let dim = outer + level;
        for counter in range_of(state, self.tile, level, &self.counters[..dim])? {
            self.counters[dim] = counter;
            self.loops(state, outer, level + 1)?;
        }
        Ok(())
    }

    fn iteration(&mut self, state: &mut State) -> Result {
        let tile = self.tile;
        let (&innermost, others) = self.counters.split_last().expect("a tile has a loop");
        let is_full = !interval(state, &tile.full, innermost..=innermost, others)?.is_empty();
        let version = if is_full { TileVersion::Full } else { TileVersion::Edge };
        self.by_vectors(state, Across::Rows, version, |run, state| run.rows(state, version))
    }

    fn rows(&mut self, state: &mut State, version: TileVersion) -> Result {
        let (tile, is_full) = (self.tile, version == TileVersion::Full);
        self.fill(state, Across::Rows, version)?;
        if is_full {
            self.load_blocks(state)?;
        }
        for row in 0..tile.shape.rows {
            for part in &tile.parts {
                self.part(state, part, row, version)?;
            }
        }
        if is_full {
            self.store_blocks(state)?;
        }
        self.table.clear();
        self.vectors.clear();
        self.relayed.clear();
        self.spill(state, Across::Rows, version)
    }

    fn part(&mut self, state: &mut State, part: &Part, row: u32, version: TileVersion) -> Result {
        let body = &part.body;
        let active = self.active(state, &part.lanes, row, version)?;
        if version == TileVersion::Edge && part.is_scalar_at_edge {
            return active.into_iter().try_for_each(|position| state.body(body, &self.dims(position)).map(drop));
        }
        let forms = part.forms(version);
        for &position in &active {
            state.body_with(body, &self.dims(position), |state, node, values| {
                self.access(state, Place { statement: part.statement, node }, &forms[node], position, values)
            })?;
        }
        if active.is_empty() {
            return Ok(());
        }
        // A store that skips its mask spoils the idle lanes of its registers.
        for (node, form) in forms.iter() {
            if let VectorForm::Register(promoted) = *form
                && body[node].is_store()
                && self.tile.promoted[promoted].ignores_masks
            {
                let positions = self.lanes.clone().map(|lane| Position { row, lane: lane as u32 });
                for idle in positions.filter(|position| !active.contains(position)) {
                    self.registers.remove(&self.register(promoted, idle));
                }
            }
        }
        Ok(())
    }

    /// Runs a load or store on one lane, unless it goes straight to memory. `values` are those of the nodes before it.
    fn access(
        &mut self,
        state: &mut State,
        place: Place,
        form: &VectorForm,
        position: Position,
        values: &[u64],
    ) -> Result<Option<u64>> {
        let body = &state.scop.statements[place.statement].body;
        let stored = stored_value(body, place.node, values);
        Ok(Some(match (form, stored) {
            (&VectorForm::Memory(form), _) => {
                self.check_lane(state, body, place.node, form, position)?;
                return Ok(None);
            }
            (&VectorForm::Register(promoted), None) => self.read_register(state, promoted, position)?,
            (&VectorForm::Register(promoted), Some(value)) => {
                self.registers.insert(self.register(promoted, position), value);
                0
            }
            (VectorForm::Field(fields), _) => self.move_struct(state, body, place.node, fields, position, values)?,
            (&VectorForm::Relayed(relay), _) => {
                self.check_lane(state, body, place.node, relay.form, position)?;
                let array = body[place.node].access().expect("only accesses have forms").array;
                let key = (array, relay.key(position.row), position.lane);
                let Some(value) = stored else { return Ok(self.relayed.get(&key).copied()) };
                self.relayed.insert(key, value);
                return Ok((position.row < relay.overwritten_rows).then_some(0));
            }
            (VectorForm::Neighbour, _) => self.read_neighbour(state, place, position)?,
            (&VectorForm::Transposed(index), None) => self.read_transposed(state, index, position)?,
            (&VectorForm::Transposed(index), Some(value)) => {
                self.table.insert(self.tile.transposed.accesses[index].key(position.row, position.lane), value);
                0
            }
        }))
    }

    /// Fails unless a lane of an access lies where its form says, seen from the first.
    fn check_lane(&self, state: &State, body: &Body, id: NodeId, form: LaneForm, position: Position) -> Result {
        let stride = match form {
            LaneForm::Broadcast if self.tile.shape.width == 1 => return Ok(()),
            LaneForm::Broadcast => 0,
            LaneForm::Contiguous => 1,
            LaneForm::Reversed => -1,
            LaneForm::Strided(stride) => i64::from(stride),
            LaneForm::Gathered => return Ok(()),
        };
        let access = body[id].access().expect("only accesses have forms");
        let first = self.element(state, access, Position { lane: 0, ..position }, 0)?;
        let element = self.element(state, access, position, 0)?;
        let array = &state.scop.arrays[access.array];
        let moved = element.subscripts.iter().zip(first.subscripts).enumerate().filter(|(_, (to, from))| *to != from);
        let bytes: Option<i64> = moved.map(|(dim, (to, from))| Some(array.stride(dim)? * (to - from))).sum();
        if bytes != Some(stride * i64::from(body[id].moved_type(body).bytes() * position.lane)) {
            return Err(RunError::LaneForm(array.name.clone()));
        }
        Ok(())
    }

    fn move_struct(
        &self,
        state: &mut State,
        body: &Body,
        id: NodeId,
        fields: &StructFields,
        position: Position,
        values: &[u64],
    ) -> Result<u64> {
        let first = body[fields.nodes[0]].access().expect("a field is an access");
        if body[id].is_load() {
            return state.load(&self.element(state, first, position, fields.position(id))?, fields.ty);
        }
        if !fields.defers(id) {
            for (field, &store) in fields.nodes.iter().enumerate() {
                let value = stored_value(body, store, values).expect("all fields are stored");
                state.store(self.element(state, first, position, field)?, fields.ty, value)?;
            }
        }
        Ok(0)
    }

    fn read_neighbour(&mut self, state: &mut State, place: Place, position: Position) -> Result<u64> {
        let (shape, ty) = (self.tile.shape, state.scop[place].ty);
        let (vector, lane) = (position.lane / shape.width, position.lane % shape.width);
        match self.tile.neighbours.source(shape, place, position.row, vector) {
            Source::Loaded(load) => self.lane_of(state, load, ty, lane),
            Source::Shuffled(pair, lanes) => {
                let picked = lanes[lane as usize];
                self.lane_of(state, pair[(picked / shape.width) as usize], ty, picked % shape.width)
            }
        }
    }

    fn lane_of(&mut self, state: &mut State, load: VectorLoad, ty: Type, lane: u32) -> Result<u64> {
        if !self.vectors.contains_key(&load.key) {
            let scop = state.scop;
            let access = scop[load.read.place].access().expect("a neighbour is a load");
            let start = Position { row: load.read.row, lane: load.first_lane };
            let lanes = (0..self.tile.shape.width as usize)
                .map(|above| state.load(&self.element(state, access, start, above)?, ty))
                .collect::<Result<_>>()?;
            self.vectors.insert(load.key, lanes);
        }
        Ok(self.vectors[&load.key][lane as usize])
    }

    fn all_positions(&self) -> impl Iterator<Item = Position> + use<> {
        let shape = self.tile.shape;
        (0..shape.rows).flat_map(move |row| (0..shape.lanes()).map(move |lane| Position { row, lane }))
    }

    fn load_blocks(&mut self, state: &mut State) -> Result {
        let blocks = &self.tile.transposed;
        for load in blocks.preloaded.iter().map(|&index| &blocks.accesses[index]) {
            for position in self.all_positions() {
                let element = self.element(state, &load.access, position, 0)?;
                if let Some(value) = state.load_if_written(&element, load.ty)? {
                    self.table.insert(load.key(position.row, position.lane), value);
                }
            }
        }
        Ok(())
    }

    fn read_transposed(&mut self, state: &mut State, index: usize, position: Position) -> Result<u64> {
        let load = &self.tile.transposed.accesses[index];
        let key = load.key(position.row, position.lane);
        if let Some(&value) = self.table.get(&key) {
            return Ok(value);
        }
        let value = state.load(&self.element(state, &load.access, position, 0)?, load.ty)?;
        self.table.insert(key, value);
        Ok(value)
    }

    fn store_blocks(&self, state: &mut State) -> Result {
        for store in self.tile.transposed.accesses.iter().filter(|access| access.is_store) {
            for position in self.all_positions() {
                let value = self.table[&store.key(position.row, position.lane)];
                state.store(self.element(state, &store.access, position, 0)?, store.ty, value)?;
            }
        }
        Ok(())
    }
}

/// The value that node `id` stores, if it is a store.
fn stored_value(body: &Body, id: NodeId, values: &[u64]) -> Option<u64> {
    if let NodeKind::Store(_, value) = body[id].kind { Some(values[value.index()]) } else { None }
}
