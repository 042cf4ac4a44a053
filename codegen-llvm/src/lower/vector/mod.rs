//! Register tiles: each statement unrolled over its rows and vectors.
//!
//! The body is emitted twice. The *full* version has no masks and runs wherever the whole tile lies within the domains.
//! The *edge* version branches around idle rows and masks idle lanes, or runs a statement that mostly gathers or
//! scatters as a scalar loop. Mostly it has one vector, in a loop over those that are not idle. Nothing is decided here about how an access moves: the [`Tile`] gives each its form.

mod gate;
mod geometry;
mod neighbours;
mod prefetch;
mod registers;
mod structs;
mod transpose;

use super::body::{Home, Instance, statement, statement_with};
use super::error::Result;
use super::function::Range;
use super::scalar::Evaluator;
use super::scalar::arithmetic::all;
use super::shared;
use crate::ffi::Value;
use conure_scop_model::dependence::Place;
use conure_scop_model::op::IntCompare;
use conure_scop_model::program::{Across, LaneForm, Lanes, Part, Relay, Tile, TileVersion, VectorForm};
use conure_scop_model::{ArrayId, NodeId, NodeKind};
use cranelift_entity::EntityRef;
use geometry::{Geometry, Interval, Position};
use neighbours::SharedVectors;
use registers::Registers;
use std::collections::HashMap;
use transpose::Table;

/// Emits a tile, given the values of the dimensions outside it.
pub(super) fn emit(eval: Evaluator, tile: &Tile, outer: &[Value]) -> Result {
    let emitter = Emitter::new(eval, tile, outer)?;
    let Some(gate) = &tile.gate else { return emit_open(&emitter, outer) };
    let alone = |row| {
        let lone = Emitter { lone_row: Some(row), ..emitter.clone() };
        lone.mixed_loop(outer, lone.range(outer)?)
    };
    gate::emit(emitter.geometry, gate, outer, || emit_open(&emitter, outer), alone)
}

/// Emits all rows of a tile together.
fn emit_open(emitter: &Emitter, outer: &[Value]) -> Result {
    let Geometry { eval, tile, .. } = emitter.geometry;
    // Sums over lanes are often short, and then mostly of whole vectors.
    let is_often_full = tile.has_lane_sums() && tile.loops.len() == 1;
    if !tile.has_one_version() && !is_often_full {
        return emitter.whole(outer, None);
    }
    // An empty loop is no full tile, since it must not load the registers.
    let (b, (lower, upper)) = (&eval.f.b, emitter.range(outer)?);
    let Interval { range: (first, last), any } = emitter.geometry.interval(&tile.full, (lower, upper), &[], outer)?;
    let is_full = match tile.has_one_version() {
        true => any,
        false => all(b, [any, b.icmp(IntCompare::Eq, first, lower), b.icmp(IntCompare::Eq, last, upper)]),
    };
    let edge = |emitter: &Emitter, outer: &[Value]| match tile.has_one_version() {
        true => emitter.by_vectors(Across::Loops, outer, |edge| edge.whole(outer, Some(TileVersion::Edge))),
        false => emitter.whole(outer, None),
    };
    let has_sums =
        tile.promoted_across_loops().iter().any(|promoted| promoted.varies_by_row && !promoted.stored.is_empty());
    eval.f.if_else(is_full, |holds| match holds {
        true => emitter.whole(outer, Some(TileVersion::Full)),
        // A tile of sums needs all the registers. LLVM would give some to the masks of the edge, if it saw them.
        false if has_sums && !is_full.is_literal() && shared::can_hold(eval.scop(), tile) => {
            shared::call(eval, "edge", tile, &|eval| edge(&Emitter::new(eval, tile, outer)?, outer))
        }
        false if has_sums && !is_full.is_literal() => {
            eval.environment.outline_part(eval.f, ".edge", outer, |f, environment, outer| {
                edge(&Emitter::new(Evaluator { f, environment }, tile, outer)?, outer)
            })
        }
        false => edge(emitter, outer),
    })
}

#[derive(Clone)]
struct Emitter<'a> {
    geometry: Geometry<'a>,
    registers: Registers<'a>,
    /// The one row that runs, where not all have passed the gate.
    lone_row: Option<Value>,
}

/// What one iteration has loaded, or has yet to store.
struct Iteration<'a> {
    table: Table<'a>,
    vectors: SharedVectors<'a>,
    /// By key and vector.
    relayed: HashMap<(ArrayId, i64, u32), Value>,
}

impl<'a> Iteration<'a> {
    fn new(geometry: Geometry<'a>, dims: &'a [Value]) -> Self {
        Iteration {
            table: Table::new(geometry, dims),
            vectors: SharedVectors::new(geometry, dims),
            relayed: HashMap::new(),
        }
    }
}

impl<'a> Emitter<'a> {
    fn new(eval: Evaluator<'a>, tile: &'a Tile, outer: &[Value]) -> Result<Self> {
        let geometry = Geometry::new(eval, tile, outer)?;
        Ok(Emitter { geometry, registers: Registers::new(geometry), lone_row: None })
    }

    fn by_vectors(&self, across: Across, dims: &[Value], emit: impl Fn(&Emitter) -> Result) -> Result {
        self.geometry.by_vectors(across, dims, |geometry| {
            emit(&Emitter { geometry, registers: self.registers.within(geometry), ..*self })
        })
    }

    /// Loads the registers, runs the loops, and writes the registers back. Without a `version`, each
    /// iteration picks one.
    fn whole(&self, outer: &[Value], version: Option<TileVersion>) -> Result {
        let mut dims = outer.to_vec();
        dims.resize(self.geometry.row, self.geometry.eval.f.b.i64(0));
        let transfers = version.unwrap_or(TileVersion::Edge);
        self.registers.fill(Across::Loops, &dims, transfers)?;
        if transfers == TileVersion::Full {
            prefetch::next_tile(self.geometry, &dims)?;
        }
        self.loops(outer, version)?;
        self.registers.spill(Across::Loops, &dims, transfers)
    }

    /// The range of the loop that lies directly inside `dims`.
    fn range(&self, dims: &[Value]) -> Result<Range> {
        let Geometry { eval, tile, row, .. } = self.geometry;
        let (lower, upper) = &tile.loops[dims.len() + tile.loops.len() - row];
        let id = eval.scop().statements[tile.parts[0].statement].loops[dims.len()];
        Ok(eval.narrowed(id, (eval.expr(lower, dims)?, eval.expr(upper, dims)?)))
    }

    fn loops(&self, dims: &[Value], version: Option<TileVersion>) -> Result {
        match (self.geometry.row - dims.len(), version) {
            (0, Some(version)) => self.iteration(dims, version),
            (1, None) => self.mixed_loop(dims, self.range(dims)?),
            _ => self.plain_loop(dims, self.range(dims)?, version),
        }
    }

    fn plain_loop(&self, dims: &[Value], range: Range, version: Option<TileVersion>) -> Result {
        let f = self.geometry.eval.f;
        f.count(range, 1, f.closed_loop_id(), |counter| self.loops(&[dims, &[counter]].concat(), version))
    }

    /// The innermost loop, with the edge version before and after a run of the full one.
    fn mixed_loop(&self, dims: &[Value], (lower, upper): Range) -> Result {
        let f = self.geometry.eval.f;
        let b = &f.b;
        let Interval { range: (first, last), any } =
            self.geometry.interval(&self.geometry.tile.full, (lower, upper), &[], dims)?;
        let (before, header, choice, after) = (b.current(), f.block(), f.block(), f.block());
        let (full, edge, latch) = (f.block(), f.block(), f.block());
        let first = b.select(any, first, b.i64(i64::MIN));
        b.jump(header);

        // The control of the loop belongs to no line of the source.
        let control = b.another();
        control.move_to_end(header);
        let counter = control.phi(b.int(64));
        control.branch(control.icmp(IntCompare::Sle, counter, upper), choice, after);
        control.move_to_end(choice);
        control.branch(control.icmp(IntCompare::Eq, counter, first), full, edge);
        control.move_to_end(latch);
        let done = control.phi(b.int(64));
        counter.add_incoming(lower, before);
        counter.add_incoming(control.add(done, b.i64(1)), latch);
        control.attach(control.jump(header), "llvm.loop", f.closed_loop_id());

        b.move_to_end(full);
        self.plain_loop(dims, (first, last), Some(TileVersion::Full))?;
        done.add_incoming(last, b.current());
        b.jump(latch);
        b.move_to_end(edge);
        f.skippable(|| self.iteration(&[dims, &[counter]].concat(), TileVersion::Edge))?;
        done.add_incoming(counter, b.current());
        b.jump(latch);
        b.move_to_end(after);
        Ok(())
    }

    fn iteration(&self, dims: &[Value], version: TileVersion) -> Result {
        match (self.lone_row, version) {
            (Some(row), _) => self.alone(&[dims, &[row]].concat(), version),
            (None, TileVersion::Full) => {
                prefetch::ahead(self.geometry, dims)?;
                // Where the lanes share nothing, one block at a time fits the registers.
                let Geometry { tile, last_lane: Some(_), .. } = self.geometry else { return self.rows(dims, version) };
                (0..tile.shape.vectors).try_for_each(|vector| {
                    let geometry = Geometry { only_vector: Some(vector), ..self.geometry };
                    Emitter { geometry, registers: self.registers.within(geometry), ..*self }.rows(dims, version)
                })
            }
            (None, TileVersion::Edge) => self.by_vectors(Across::Rows, dims, |edge| edge.rows(dims, version)),
        }
    }

    /// One iteration of the row that `dims` ends with, with nothing in registers.
    fn alone(&self, dims: &[Value], version: TileVersion) -> Result {
        let (geometry, all) = (self.geometry, Lanes::default());
        for part in &geometry.tile.parts {
            let lanes = if version == TileVersion::Edge { &part.lanes } else { &all };
            geometry.on_vectors(dims, 0, lanes, |_, mut at| {
                part.lone_forms.iter().for_each(|(id, &form)| at.homes[id] = Home::Memory(form));
                statement(geometry.memory(), &part.body, &at).map(drop)
            })?;
        }
        Ok(())
    }

    fn rows(&self, dims: &[Value], version: TileVersion) -> Result {
        let Geometry { eval, tile, .. } = self.geometry;
        let rows = tile.shape.rows;
        let mut iteration = Iteration::new(self.geometry, dims);
        self.registers.fill(Across::Rows, dims, version)?;
        match version {
            TileVersion::Full => {
                iteration.table.load_blocks()?;
                (0..rows).try_for_each(|row| self.row(dims, row, version, &mut iteration))?;
                iteration.table.store_blocks()?;
            }
            // Rows that share all their registers need not be unrolled.
            TileVersion::Edge if rows > 1 && !tile.promoted.iter().any(|promoted| promoted.varies_by_row) => {
                let f = eval.f;
                f.count_cold(f.below(rows), 1, |row| {
                    let dims = [dims, &[row]].concat();
                    self.row(&dims, 0, version, &mut Iteration::new(self.geometry, &dims))
                })?;
            }
            TileVersion::Edge if tile.has_nested_rows(self.geometry.row) => {
                self.nested_rows(dims, 0, &mut iteration)?
            }
            TileVersion::Edge => (0..rows).try_for_each(|row| self.row(dims, row, version, &mut iteration))?,
        }
        self.registers.spill(Across::Rows, dims, version)
    }

    /// The rows at the edge from this one on, up to the first that is idle.
    fn nested_rows(&self, dims: &[Value], row: u32, iteration: &mut Iteration) -> Result {
        let Geometry { eval, tile, .. } = self.geometry;
        if row == tile.shape.rows {
            return Ok(());
        }
        eval.f.when(self.geometry.runs(dims, row, &tile.parts[0].lanes)?, || {
            self.row(dims, row, TileVersion::Edge, iteration)?;
            self.nested_rows(dims, row + 1, iteration)
        })
    }

    fn row(&self, dims: &[Value], row: u32, version: TileVersion, iteration: &mut Iteration) -> Result {
        let (geometry, all) = (self.geometry, Lanes::default());
        for part in &geometry.tile.parts {
            let lanes = if version == TileVersion::Edge { &part.lanes } else { &all };
            if version == TileVersion::Edge {
                // Each part lies behind a branch of its own.
                iteration.table.clear();
            }
            if version == TileVersion::Edge && part.is_scalar_at_edge {
                geometry.on_lanes(dims, row, lanes, |at| statement(geometry.memory(), &part.body, &at).map(drop))?;
            } else {
                geometry
                    .on_vectors(dims, row, lanes, |position, at| self.part(part, version, position, at, iteration))?;
            }
        }
        Ok(())
    }

    /// Emits a part for one vector of one row.
    fn part(
        &self,
        part: &Part,
        version: TileVersion,
        position: Position,
        at: Instance,
        iteration: &mut Iteration,
    ) -> Result {
        let (memory, forms) = (self.geometry.memory(), part.forms(version));
        let body = &part.body;
        let mut at: Instance = at;
        for (id, form) in forms.iter() {
            match *form {
                VectorForm::Memory(form) | VectorForm::Relayed(Relay { form, .. }) => at.homes[id] = Home::Memory(form),
                VectorForm::Register(promoted) => at.homes[id] = Home::Register(self.registers.at(promoted, position)),
                // `intercept` moves these, as whole vectors.
                VectorForm::Field(_) | VectorForm::Neighbour | VectorForm::Transposed(_) => {
                    at.homes[id] = Home::Memory(LaneForm::Contiguous);
                }
            }
        }
        let intercept = |id: NodeId, values: &[Value]| match &forms[id] {
            VectorForm::Memory(_) | VectorForm::Register(_) => Ok(None),
            VectorForm::Field(fields) => structs::move_field(memory, body, id, fields, &at, values).map(Some),
            VectorForm::Relayed(relay) => {
                let array = body[id].access().expect("only accesses have forms").array;
                let key = (array, relay.key(position.row), position.vector);
                let NodeKind::Store(_, stored) = body[id].kind else { return Ok(iteration.relayed.get(&key).copied()) };
                iteration.relayed.insert(key, values[stored.index()]);
                Ok((position.row < relay.overwritten_rows).then_some(values[stored.index()]))
            }
            VectorForm::Neighbour => {
                iteration.vectors.read(Place { statement: part.statement, node: id }, position).map(Some)
            }
            &VectorForm::Transposed(index) => {
                let NodeKind::Store(_, stored) = body[id].kind else {
                    return iteration.table.read(index, position).map(Some);
                };
                iteration.table.write(index, position, values[stored.index()]);
                Ok(Some(values[stored.index()]))
            }
        };
        statement_with(memory, body, &at, intercept).map(drop)
    }
}
