//! Register tiles: each statement unrolled over its rows and vectors.
//!
//! The body is emitted twice. The *full* version has no masks and runs wherever the whole tile lies
//! within the domains. The *edge* version branches around idle rows and masks idle lanes.

use super::blocks::Blocks;
use super::body::Instance;
use super::frame::Frame;
use super::{LowerError, Result};
use crate::ffi::{Ty, Value};
use conure_polyhedra::{Aff, budget};
use conure_scop_model::op::{Cast, IntCompare};
use conure_scop_model::program::{Held, Lanes, Part, Tile};
use conure_scop_model::{Access, LoopKind, RegisterTile, Statement};

/// The steps in which a tile's shared cells must be found.
const SHARING_BUDGET: u64 = 1_000_000;

/// The stack slots, promoted to registers later, of one held access.
struct Registers<'t> {
    held: &'t Held,
    ty: Ty,
    /// By row, then by vector. One entry serves all rows or vectors if the cell does not vary along them.
    slots: Vec<Vec<Value>>,
    varies_by_lane: bool,
}

struct Emitter<'t> {
    tile: &'t Tile,
    /// The dimension of the row.
    row: usize,
    /// By record, then by field.
    registers: Vec<Vec<Registers<'t>>>,
    /// Those that last for one iteration.
    shared: Vec<Vec<Registers<'t>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Full,
    Edge,
}

/// One vector of one row.
#[derive(Clone, Copy)]
struct Position {
    row: u32,
    vector: u32,
}

impl Frame<'_> {
    pub fn tile(&mut self, tile: &Tile, outer: &[Value]) -> Result<()> {
        let row = outer.len() + tile.loops.len();
        let registers = self.record_registers(tile, &tile.held, row)?;
        let mut emitter = Emitter { tile, row, registers, shared: Vec::new() };
        let cells = emitter.shared_cells(self);
        emitter.shared = self.record_registers(tile, &cells, row)?;
        let full = &tile.full;
        if tile.loops.len() == 1 && full.first.is_empty() && full.last.is_empty() {
            // An empty loop is no full tile, since it must not load the registers.
            let (lower, upper) = (self.expr(&tile.loops[0].0, outer)?, self.expr(&tile.loops[0].1, outer)?);
            let [.., is_full] = self.interval(full, (lower, upper), &[], outer)?;
            let whole = |frame: &mut Self, version| emitter.whole(frame, outer, version, Some(version));
            self.if_else(is_full, |frame| whole(frame, Version::Full), |frame| whole(frame, Version::Edge))
        } else {
            emitter.whole(self, outer, Version::Edge, None)
        }
    }

    fn record_registers<'t>(&self, tile: &Tile, cells: &'t [Held], row: usize) -> Result<Vec<Vec<Registers<'t>>>> {
        let records = match tile.shape.width {
            1 => cells.iter().map(|held| vec![held]).collect(),
            _ => self.held_records(cells, row + 1),
        };
        records.iter().map(|fields| fields.iter().map(|held| self.registers(tile, held, row)).collect()).collect()
    }

    fn registers<'t>(&self, tile: &Tile, held: &'t Held, row: usize) -> Result<Registers<'t>> {
        let affs = held.access.affs().ok_or(LowerError::Invalid)?;
        let count = |dim, count| if affs.iter().any(|aff| aff.involves_dim(dim)) { count } else { 1 };
        let varies_by_lane = count(row + 1, tile.shape.width) > 1;
        let ty = self.ty(held.ty)?.with_lanes(varies_by_lane.then_some(tile.shape.width));
        let per_row = |_| (0..count(row + 1, tile.shape.vectors)).map(|_| self.alloca(ty)).collect();
        Ok(Registers { held, ty, slots: (0..count(row, tile.shape.rows)).map(per_row).collect(), varies_by_lane })
    }

    fn non_negative(&self, affs: &[Aff], placement: &[Aff], dims: &[Value]) -> Result<Value> {
        let test =
            |aff: &Aff| Ok(self.b.icmp(IntCompare::Sge, self.aff(&aff.substitute(placement), dims)?, self.b.i64(0)));
        Ok(self.all(affs.iter().map(test).collect::<Result<Vec<_>>>()?))
    }

    /// Narrows `range` to the interval. Also gives whether any of it is left.
    fn interval(&self, lanes: &Lanes, range: (Value, Value), placement: &[Aff], dims: &[Value]) -> Result<[Value; 3]> {
        let bound = |intrinsic, affs: &[Aff], outer: Value| {
            let values =
                affs.iter().map(|aff| self.aff(&aff.substitute(placement), dims)).collect::<Result<Vec<_>>>()?;
            self.extreme(intrinsic, [outer].into_iter().chain(values))
        };
        let (first, last) = (bound("smax", &lanes.first, range.0)?, bound("smin", &lanes.last, range.1)?);
        let conditions = self.non_negative(&lanes.conditions, placement, dims)?;
        Ok([first, last, self.b.and(conditions, self.b.icmp(IntCompare::Sle, first, last))])
    }
}

impl<'t> Emitter<'t> {
    /// The cells to pass from row to row in registers. LLVM sees to that for whole vectors, but not for masked or
    /// scattered ones.
    fn shared_cells(&self, frame: &Frame) -> Vec<Held> {
        let scop = frame.unit.scop;
        let has_scalars =
            self.tile.parts.iter().any(|part| self.is_scalar_at_edge(frame, &scop.statements[part.statement]));
        if has_scalars || self.tile.shape.width == 1 {
            return Vec::new();
        }
        let mut cells = budget::with(SHARING_BUDGET, || self.tile.shared(scop)).unwrap_or_default();
        // The fields of a record move better together.
        cells.retain(|held| {
            frame.step(&held.access, self.row + 1).is_none_or(|step| step.abs() == i64::from(held.ty.bytes()))
        });
        cells
    }

    /// Loads the registers, runs the loops, and writes the registers back. Without a `body`, each
    /// iteration picks its version.
    fn whole(&self, frame: &mut Frame, outer: &[Value], transfers: Version, body: Option<Version>) -> Result<()> {
        let mut dims = outer.to_vec();
        dims.resize(self.row, frame.b.i64(0));
        self.registers.iter().try_for_each(|fields| self.fill(frame, fields, &dims, transfers))?;
        if transfers == Version::Full {
            frame.prefetch_held(self.tile, &dims)?;
        }
        self.loops(frame, outer, body)?;
        self.registers.iter().try_for_each(|fields| self.spill(frame, fields, &dims, transfers))
    }

    fn loops(&self, frame: &mut Frame, dims: &[Value], body: Option<Version>) -> Result<()> {
        let remaining = self.row - dims.len();
        if remaining == 0 {
            return self.body(frame, dims, body.unwrap_or(Version::Edge));
        }
        let (lower, upper) = &self.tile.loops[self.tile.loops.len() - remaining];
        let range = (frame.expr(lower, dims)?, frame.expr(upper, dims)?);
        if remaining == 1 && body.is_none() {
            return self.mixed_loop(frame, dims, range);
        }
        self.plain_loop(frame, dims, range, body)
    }

    fn plain_loop(
        &self,
        frame: &mut Frame,
        dims: &[Value],
        range: (Value, Value),
        body: Option<Version>,
    ) -> Result<()> {
        let kind = LoopKind::RegisterTile(self.tile.shape);
        frame.count(range, 1, kind, |frame, counter| self.loops(frame, &[dims, &[counter]].concat(), body))
    }

    /// The innermost loop, with the edge version before and after a run of the full one.
    fn mixed_loop(&self, frame: &mut Frame, dims: &[Value], (lower, upper): (Value, Value)) -> Result<()> {
        let [first, last, any] = frame.interval(&self.tile.full, (lower, upper), &[], dims)?;
        let (before, header, choice, after) = (frame.b.current(), frame.block(), frame.block(), frame.block());
        let (full, edge, latch) = (frame.block(), frame.block(), frame.block());
        let b = frame.b.another();
        let first = frame.b.select(any, first, b.i64(i64::MIN));
        frame.b.jump(header);
        b.move_to_end(header);
        let counter = b.phi(b.int(64));
        b.branch(b.icmp(IntCompare::Sle, counter, upper), choice, after);
        b.move_to_end(choice);
        b.branch(b.icmp(IntCompare::Eq, counter, first), full, edge);
        b.move_to_end(latch);
        let done = b.phi(b.int(64));
        counter.add_incoming(lower, before);
        counter.add_incoming(b.add(done, b.i64(1)), latch);
        b.attach(b.jump(header), "llvm.loop", frame.loop_id(LoopKind::Cold));

        frame.b.move_to_end(full);
        self.plain_loop(frame, dims, (first, last), Some(Version::Full))?;
        done.add_incoming(last, frame.b.current());
        frame.b.jump(latch);
        frame.b.move_to_end(edge);
        self.body(frame, &[dims, &[counter]].concat(), Version::Edge)?;
        done.add_incoming(counter, frame.b.current());
        frame.b.jump(latch);
        frame.b.move_to_end(after);
        Ok(())
    }

    fn body(&self, frame: &mut Frame, dims: &[Value], version: Version) -> Result<()> {
        self.shared.iter().try_for_each(|fields| self.fill(frame, fields, dims, version))?;
        self.rows(frame, dims, version)?;
        self.shared.iter().try_for_each(|fields| self.spill(frame, fields, dims, version))
    }

    fn rows(&self, frame: &mut Frame, dims: &[Value], version: Version) -> Result<()> {
        let (rows, statements) = (self.tile.shape.rows, &frame.unit.scop.statements);
        let mut blocks = (version == Version::Full).then(|| Blocks::load(frame, self.tile, dims)).transpose()?;
        if version == Version::Full {
            frame.prefetch(self.tile, dims)?;
        }
        let mut run_row = |frame: &mut Frame, dims: &[Value], row| {
            self.tile.parts.iter().try_for_each(|part| {
                let lanes = (version == Version::Edge).then_some(&part.lanes);
                if lanes.is_some() && self.is_scalar_at_edge(frame, &statements[part.statement]) {
                    return self.lane_by_lane(frame, dims, row, part);
                }
                self.on_row(frame, dims, row, lanes, &mut |frame, position, at| {
                    let turned = blocks.as_mut().map(|blocks| (blocks, row, position.vector));
                    frame.statement(&statements[part.statement], at, turned).map(drop)
                })
            })
        };
        // Rows that share all their registers need not be unrolled at the edge.
        if version == Version::Edge && rows > 1 && self.registers.iter().all(|fields| fields[0].slots.len() == 1) {
            let range = (frame.b.i64(0), frame.b.i64(i64::from(rows) - 1));
            return frame.count(range, 1, LoopKind::Cold, |frame, row| run_row(frame, &[dims, &[row]].concat(), 0));
        }
        (0..rows).try_for_each(|row| run_row(frame, dims, row))?;
        blocks.map_or(Ok(()), |blocks| blocks.store(frame))
    }

    /// Whether a statement gathers or scatters cells of under four bytes. No processor does that, and LLVM
    /// would emit a branch for each of the many lanes.
    fn is_scalar_at_edge(&self, frame: &Frame, statement: &Statement) -> bool {
        let is_scattered = |access: &Access| {
            let bytes = frame.unit.scop.arrays[access.array].element.bytes();
            let reach = i64::from(bytes * RegisterTile::MAX_LANE_STRIDE);
            bytes < 4 && frame.step(access, self.row + 1).is_none_or(|step| step.abs() > reach)
        };
        self.tile.shape.width > 1 && self.registers.is_empty() && statement.accesses().any(|(_, own)| is_scattered(own))
    }

    /// Runs a part on one row in a scalar loop. Its lanes do not depend on each other.
    fn lane_by_lane(&self, frame: &mut Frame, dims: &[Value], row: u32, part: &Part) -> Result<()> {
        let dims = &[dims, &[frame.b.i64(0)]].concat()[..=self.row];
        let placement = self.placement(Position { row, vector: 0 });
        let range = (frame.b.i64(0), frame.b.i64(i64::from(self.tile.shape.lanes()) - 1));
        let [first, last, any] = frame.interval(&part.lanes, range, &placement, dims)?;
        frame.when(any, |frame| {
            frame.count((first, last), 1, LoopKind::RegisterTile(self.tile.shape), |frame, lane| {
                let at = Instance { placement, ..Instance::single([dims, &[lane]].concat()) };
                frame.statement(&frame.unit.scop.statements[part.statement], &at, None).map(drop)
            })
        })
    }

    /// Calls `emit` on each vector of a row, under the branch and masks that `lanes` asks for. If `dims`
    /// has a value for the row's dimension, `row` counts from there.
    ///
    /// One vector of a row may have no lane left. That is harmless, since whatever all its lanes
    /// agree on, another vector of the row computes too.
    fn on_row(
        &self,
        frame: &mut Frame,
        dims: &[Value],
        row: u32,
        lanes: Option<&Lanes>,
        emit: &mut dyn FnMut(&mut Frame, Position, &Instance) -> Result<()>,
    ) -> Result<()> {
        let (shape, all) = (self.tile.shape, Lanes::default());
        let lanes = lanes.unwrap_or(&all);
        let dims = &[dims, &[frame.b.i64(0)]].concat()[..=self.row];
        let range = (frame.b.i64(0), frame.b.i64(i64::from(shape.lanes()) - 1));
        let [first, last, any] = frame.interval(lanes, range, &self.placement(Position { row, vector: 0 }), dims)?;
        frame.when(any, |frame| {
            for vector in 0..shape.vectors {
                let b = &frame.b;
                let numbers = || b.constant_vector((0..shape.width).map(|lane| b.i32(vector * shape.width + lane)));
                let test = |predicate, bound| b.icmp(predicate, numbers(), b.cast(Cast::Trunc, bound, b.int(32)));
                let from = (shape.width > 1 && !lanes.first.is_empty()).then(|| test(IntCompare::Sge, first));
                let to = (shape.width > 1 && !lanes.last.is_empty()).then(|| test(IntCompare::Sle, last));
                let mask = from.into_iter().chain(to).reduce(|from, to| b.and(from, to));
                let position = Position { row, vector };
                let at = self.instance(frame, dims, position, mask);
                emit(frame, position, &at)?;
            }
            Ok(())
        })
    }

    fn placement(&self, position: Position) -> Vec<Aff> {
        let first_lane = i64::from(position.vector * self.tile.shape.width);
        let own = [Aff::dim(self.row) + i64::from(position.row), Aff::dim(self.row + 1) + first_lane];
        (0..self.row).map(Aff::dim).chain(own).collect()
    }

    fn instance(&self, frame: &Frame, dims: &[Value], position: Position, mask: Option<Value>) -> Instance<'t> {
        let (b, width) = (&frame.b, self.tile.shape.width);
        let lane = if width == 1 { b.i64(0) } else { b.constant_vector((0..width).map(|lane| b.i64(lane.into()))) };
        let all = self.registers.iter().chain(&self.shared).flatten();
        let registers = all.map(|registers| (registers.held, registers.slot(position), registers.ty));
        let dims = [dims, &[lane]].concat();
        Instance { dims, placement: self.placement(position), width, mask, registers: registers.collect() }
    }

    /// Calls `emit` on each register, with the lanes of it that lie in each of `active`.
    fn on_registers(
        &self,
        frame: &mut Frame,
        registers: &Registers,
        dims: &[Value],
        active: Option<&[Lanes]>,
        emit: &mut dyn FnMut(&mut Frame, Position, &Instance) -> Result<()>,
    ) -> Result<()> {
        let all = [Lanes::default()];
        for lanes in active.unwrap_or(&all) {
            // Rows that share a register may differ in the lanes that they touch.
            let by_row = registers.slots.len() > 1 || lanes.affs().any(|aff| aff.involves_dim(self.row));
            for row in 0..if by_row { self.tile.shape.rows } else { 1 } {
                self.on_row(frame, dims, row, Some(lanes), emit)?;
            }
        }
        Ok(())
    }

    fn fill(&self, frame: &mut Frame, fields: &[Registers], dims: &[Value], version: Version) -> Result<()> {
        let (first, held) = (&fields[0], fields[0].held);
        for &slot in fields.iter().flat_map(|field| &field.slots).flatten() {
            frame.b.store(first.ty.zero(), slot);
        }
        let active = (version == Version::Edge).then_some(&held.touched[..]);
        self.on_registers(frame, first, dims, active, &mut |frame, position, at| {
            let (b, mask) = (&frame.b, at.mask.filter(|_| first.varies_by_lane));
            for (field, value) in fields.iter().zip(frame.load_fields(&held.access, held.ty, fields.len(), at)?) {
                let slot = field.slot(position);
                b.store(mask.map_or(value, |mask| b.select(mask, value, b.load(field.ty, slot))), slot);
            }
            Ok(())
        })
    }

    fn spill(&self, frame: &mut Frame, fields: &[Registers], dims: &[Value], version: Version) -> Result<()> {
        let held = fields[0].held;
        let active = (version == Version::Edge || held.stored.is_empty()).then_some(&held.stored[..]);
        self.on_registers(frame, &fields[0], dims, active, &mut |frame, position, at| {
            let values: Vec<_> = fields.iter().map(|field| frame.b.load(field.ty, field.slot(position))).collect();
            frame.store_fields(&held.access, held.ty, &values, at).map(drop)
        })
    }
}

impl Registers<'_> {
    fn slot(&self, position: Position) -> Value {
        let row = &self.slots[position.row as usize % self.slots.len()];
        row[position.vector as usize % row.len()]
    }
}
