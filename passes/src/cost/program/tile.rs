//! The kernels of a register tile: a full iteration, a row at the edge, and the transfers of its registers.

use super::build::{Builder, Call, Level, Setting};
use super::expr::{bit, counters};
use super::{Interval, Node, TileBody};
use crate::cost::dataflow::Instance;
use crate::cost::events::{Counts, Event};
use crate::cost::kernel::Kernel;
use crate::target::SCALAR;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Result};
use conure_scop_model::RegisterTile;
use conure_scop_model::program::{Across, LaneForm, Lanes, Part, Tile, TileVersion};

fn has_masks(lanes: &Lanes) -> bool {
    !lanes.first.is_empty() || !lanes.last.is_empty()
}

impl<'a> Builder<'a> {
    pub fn tile(&mut self, tile: &'a Tile, arguments: &'a [Expr]) -> Result<Node> {
        let outside = std::mem::take(&mut self.named);
        let (body, once) = self.tile_loop(tile, arguments, 0)?;
        let is_named = |&(dim, _): &(usize, &Expr)| self.named & bit(dim) != 0;
        let named =
            arguments.iter().enumerate().filter(is_named).fold(outside, |all, (_, argument)| all | counters(argument));
        let arguments = arguments.iter().map(|argument| self.bound(argument)).collect::<Result<_>>()?;
        self.named = named;
        Ok(Node::Enter { arguments, once, body: Box::new(body) })
    }

    /// Also returns the kernel that runs once around all the loops, if the innermost does not see to that.
    fn tile_loop(&mut self, tile: &'a Tile, arguments: &'a [Expr], index: usize) -> Result<(Node, Option<usize>)> {
        let mut each = Counts::default();
        each[Event::Iteration] = 1.0;
        let (number, (lower, upper)) = (self.add_loop(each), &tile.loops[index]);
        let level = Level {
            number,
            depth: arguments.len() + index,
            step: 1,
            bounds: Some((lower, upper)),
            arguments: Some(arguments),
        };
        if index + 1 < tile.loops.len() {
            let (header, (body, once)) =
                self.in_loop(level, |builder| builder.tile_loop(tile, arguments, index + 1))?;
            return Ok((Node::For(header, Box::new(body)), once));
        }
        // Its iterations are part of its kernels.
        self.program.loops[number].each = Counts::default();
        let (header, (body, once)) = self.in_loop(level, |builder| builder.tile_body(tile, arguments))?;
        Ok((Node::Tile(header, Box::new(body)), once))
    }

    fn tile_body(&mut self, tile: &'a Tile, arguments: &'a [Expr]) -> Result<(TileBody, Option<usize>)> {
        let (first, shape, row) = (self.program.kernels.len(), tile.shape, arguments.len() + tile.loops.len());
        let all: Vec<Expr> = arguments.iter().cloned().chain((arguments.len()..row + 2).map(Expr::Counter)).collect();
        let call = |part: &'a Part| Call { body: &part.body, arguments: &all, unrolled: Vec::new(), share: 1.0 };
        let calls: Vec<Call> = tile.parts.iter().map(call).collect();
        let origin = self.dims(&calls[0], None);

        let mut full = self.rows(&tile.parts, &calls, &origin, shape, TileVersion::Full)?;
        full.each.add(1.0, &self.transfers(tile, Across::Rows, TileVersion::Full));
        full.each[Event::Iteration] += 1.0;
        let mut edge = Kernel { each: self.transfers(tile, Across::Rows, TileVersion::Edge), ..full.clone() };
        edge.each[Event::Iteration] += 1.0;
        edge.each[Event::EdgeRow] += f64::from(shape.rows) * tile.parts.len() as f64;
        let mut edge_rows = Vec::new();
        for (index, part) in tile.parts.iter().enumerate() {
            let row = if part.is_scalar_at_edge {
                SCALAR
            } else {
                RegisterTile { rows: 1, ..tile.shape_of(TileVersion::Edge) }
            };
            let mut kernel =
                self.rows(&tile.parts[index..=index], &calls[index..=index], &origin, row, TileVersion::Edge)?;
            // Nothing leaves a loop whose rows may not run.
            kernel.once[Event::LaneAddress] = 0.0;
            kernel.each.add(1.0, &std::mem::take(&mut kernel.once));
            kernel.each[Event::VectorLogic] += f64::from(has_masks(&part.lanes)) * f64::from(row.vectors);
            if tile.has_nested_rows(origin.len() - 2) && shape.rows > 1 {
                // A further row shares the masks of the first, and the operands that are the same in all rows.
                let version = if part.full_forms == part.edge_forms { TileVersion::Full } else { TileVersion::Edge };
                let [one, two] = [1, 2].map(|rows| {
                    let shape = RegisterTile { rows, ..row };
                    self.rows(&tile.parts[index..=index], &calls[index..=index], &origin, shape, version)
                });
                let first = std::mem::replace(&mut kernel.each, two?.each);
                kernel.each.subtract(&one?.each);
                edge.each.add(1.0, &first);
                edge.each.subtract(&kernel.each);
            }
            let branches = [Event::MaskedLaneLoad, Event::MaskedLaneStore, Event::NarrowMaskedLane];
            kernel.once[Event::SkippedLane] = branches.iter().map(|&event| kernel.each[event]).sum();
            kernel.each[Event::Iteration] += f64::from(part.is_scalar_at_edge);
            edge_rows.push((
                self.interval(&part.lanes)?,
                self.add_kernel(Kernel { latency: 0.0, ..kernel }),
                part.is_scalar_at_edge,
            ));
        }
        let [full_kernel, edge_kernel] = [full, edge].map(|kernel| self.add_kernel(kernel));
        let transfers = [TileVersion::Full, TileVersion::Edge].map(|version| {
            let mut once = self.transfers(tile, Across::Loops, version);
            once[Event::TileRun] = 1.0;
            if let Some(gate) = &tile.gate {
                once[Event::Integer] += f64::from(shape.rows) * (gate.test.len() + 2) as f64;
            }
            self.add_kernel(Kernel { once, ..Kernel::default() })
        });

        let rows = self.program.loops.len();
        for depth in [row, row + 1] {
            let number = self.add_loop(Counts::default());
            self.path.push(Level { number, depth, step: 1, bounds: None, arguments: None });
        }
        let leaf = self.add_leaf(first, &calls);
        self.path.truncate(self.path.len() - 2);
        let once = (!tile.has_one_version()).then_some(transfers[1]);
        let (full, transfers) = (self.interval(&tile.full)?, tile.has_one_version().then_some(transfers));
        let narrow_edge = match &tile.narrow_edge {
            Some(narrow) => Some((narrow.across, self.interval(&narrow.lanes)?)),
            None => None,
        };
        Ok((TileBody { leaf, shape, rows, full, full_kernel, narrow_edge, edge_kernel, edge_rows, transfers }, once))
    }

    fn interval(&mut self, lanes: &Lanes) -> Result<Interval> {
        let mut bounds =
            |affs: &[Aff]| affs.iter().map(|aff| self.bound(&Expr::from_aff(aff))).collect::<Result<Vec<_>>>();
        Ok(Interval {
            conditions: bounds(&lanes.conditions)?,
            first: bounds(&lanes.first)?,
            last: bounds(&lanes.last)?,
        })
    }

    /// The kernel of some parts in all rows and vectors of `shape`. `origin` holds the dimensions at a generic point.
    fn rows(
        &self,
        parts: &'a [Part],
        calls: &[Call],
        origin: &[i64],
        shape: RegisterTile,
        version: TileVersion,
    ) -> Result<Kernel> {
        let outer = &origin[..origin.len() - 2];
        let iteration = |index: usize| {
            let dims = |row: u32, lane: u32| {
                let mut dims = [outer, &[row.into(), lane.into()]].concat();
                dims[outer.len() - 1] += index as i64;
                dims
            };
            let mut instances = Vec::new();
            for (row, part) in (0..shape.rows).flat_map(|row| parts.iter().map(move |part| (row, part))) {
                let is_scalar = version == TileVersion::Edge && part.is_scalar_at_edge;
                for lane in (0..shape.vectors).map(|vector| vector * shape.width) {
                    instances.push(Instance {
                        body: &part.body,
                        dims: dims(row, lane),
                        next_lane: dims(row, lane + u32::from(shape.width > 1)),
                        forms: (!is_scalar).then(|| part.forms(version)),
                        share: 1.0,
                    });
                }
            }
            instances
        };
        let is_masked = version == TileVersion::Edge && parts.iter().any(|part| has_masks(&part.lanes));
        self.analysed(shape, Setting::Tile { is_masked }, calls, iteration)
    }

    /// The events of loading some of a tile's registers, and of storing them.
    fn transfers(&self, tile: &Tile, across: Across, version: TileVersion) -> Counts {
        let (emitter, mut total) = (self.emitter(tile.shape, false), Counts::default());
        for transfer in tile.transfers_across(across) {
            let (first, fields) = (&tile.promoted[transfer.fields[0]], transfer.fields.len() as u32);
            let rows = if first.varies_by_row { tile.shape.rows } else { 1 };
            let vectors = if first.varies_by_lane { tile.shape_of(version).vectors } else { 1 };
            if first.sum.is_some() {
                let (rows, levels) = (f64::from(rows), f64::from(tile.shape.width.ilog2()));
                let combining = if first.ty.is_float() { Event::FloatSum } else { Event::VectorLogic };
                // The rows of a full tile share their steps.
                let steps = if version == TileVersion::Full {
                    rows - 1.0 + (levels - libm::log2(rows)).max(0.0)
                } else {
                    rows * levels
                };
                total[combining] += steps + rows * f64::from(vectors);
                total[Event::Shuffle] += 2.0 * steps;
                total[Event::Load] += rows;
                total[Event::Store] += rows;
                continue;
            }
            for (is_store, lanes) in [(false, &first.touched), (true, &first.stored)] {
                let Some(lanes) = lanes.first() else { continue };
                let (is_masked, mut counts) = (version == TileVersion::Edge && has_masks(lanes), Counts::default());
                match transfer.form {
                    LaneForm::Strided(_) if fields > 1 => {
                        emitter.field(fields, first.ty, is_store, is_masked, &mut counts)
                    }
                    form => emitter.transfer(form, first.ty, is_store, is_masked, &mut counts),
                }
                total.add(f64::from(rows * vectors * fields), &counts);
                total[Event::EdgeRow] += f64::from(version == TileVersion::Edge) * f64::from(rows);
            }
        }
        total
    }
}
