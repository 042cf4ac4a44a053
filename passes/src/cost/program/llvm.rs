//! What LLVM will do to loops: unroll the short ones, and vectorize the innermost.

use super::Innermost;
use super::build::{Builder, Call};
use super::expr::counters;
use crate::cost::dataflow::value_of;
use crate::cost::events::{Counts, Event};
use crate::cost::figures::Figures;
use crate::cost::kernel::Kernel;
use crate::target::Family;
use conure_polyhedra::Result;
use conure_polyhedra::ast::Expr;
use conure_scop_model::dependence::Reduction;
use conure_scop_model::program::{Code, For};
use conure_scop_model::{Body, Index, LoopKind, Node, Scop};
use indexmap::IndexSet;

/// The most nodes of a loop of fixed length that LLVM unrolls, and of one that the model has rolled up again.
const UNROLLED_NODES: usize = 150;
const REROLLED_NODES: usize = 2000;
/// LLVM interleaves the vectors of a loop until it has about this many operations.
const INTERLEAVED_OPERATIONS: f64 = 24.0;
/// The lanes of an iteration from which LLVM adds a loop of narrower vectors for the rest.
const EPILOGUE_LANES: u32 = 16;

impl<'a> Builder<'a> {
    /// The calls of `code`, unless it holds a loop that stays one.
    pub fn straighten(
        &self,
        code: &'a Code,
        bodies: &dyn Fn(usize) -> &'a Body,
        unrolled: &[(usize, i64)],
        share: f64,
    ) -> Option<Vec<Call<'a>>> {
        let inner = |code, share| self.straighten(code, bodies, unrolled, share);
        match code {
            Code::Run(index, arguments) => {
                Some(vec![Call { body: bodies(*index), arguments, unrolled: unrolled.to_vec(), share }])
            }
            Code::Block(codes) => {
                Some(codes.iter().map(|code| inner(code, share)).collect::<Option<Vec<_>>>()?.concat())
            }
            Code::If(test, then, otherwise) => {
                let is_alone = matches!(&**otherwise, Code::Block(codes) if codes.is_empty());
                let odds = match test {
                    Expr::Equal(..) if counters(test) != 0 => 0.0,
                    _ if counters(test) == 0 && is_alone => 1.0,
                    _ => 0.5,
                };
                let mut calls = [inner(then, share * odds)?, inner(otherwise, share * (1.0 - odds))?].concat();
                calls.retain(|call| call.share > 0.0);
                Some(calls)
            }
            Code::For(For {
                id,
                depth,
                lower: Expr::Constant(lower),
                upper: Expr::Constant(upper),
                step,
                body,
                ..
            }) => {
                let header = &self.headers?[*id];
                let limit = match self.original {
                    Some(_) if header.header.is_none() => REROLLED_NODES,
                    _ if header.kind == LoopKind::Cold => 0,
                    _ => UNROLLED_NODES,
                };
                let (mut calls, mut nodes) = (Vec::new(), 0);
                for value in (lower.to_i64()?..=upper.to_i64()?).step_by(*step as usize) {
                    let copy = self.straighten(body, bodies, &[unrolled, &[(*depth, value)]].concat(), share)?;
                    nodes += 1 + copy.iter().map(|call| call.body.len()).sum::<usize>();
                    if nodes > limit {
                        return None;
                    }
                    calls.extend(copy);
                }
                Some(calls)
            }
            Code::For(_) | Code::Tile(..) => None,
        }
    }

    pub fn innermost(&mut self, header: &For, number: usize, calls: &[Call<'a>]) -> Result<Innermost> {
        let (first, machine) = (self.program.kernels.len(), self.program.machine);
        let mut scalar = self.kernel(calls, Some(header), 1)?;
        scalar.each.add(1.0, &self.overhead(header));
        let mut stages = Vec::new();
        let width = if self.may_vectorize(header, calls) { self.llvm_width(calls) } else { 1 };
        if width > 1 {
            let vector = self.kernel(calls, Some(header), width)?;
            let figures = Figures::of(machine, self.program.is_original);
            let cycles = |kernel: &Kernel| figures.cycles(&kernel.each);
            let pays = cycles(&vector) < cycles(&scalar) * f64::from(width);
            if !vector.defeats_vectors && (pays || self.gathers_anyway(&scalar, &vector, width)) {
                let most = if machine.family() == Family::Sse2 { 2 } else { 4 };
                let copies = 1 << ((INTERLEAVED_OPERATIONS / vector.each.total()) as u32).clamp(1, most).ilog2();
                let mut stage = |builder: &mut Self, copies: u32, lanes: u32| {
                    let mut kernel = Kernel { each: Counts::default(), ..vector.clone() };
                    kernel.each.add(copies.into(), &vector.each);
                    kernel.each[Event::Iteration] += 1.0;
                    // The lanes of a sum are added up at the end.
                    kernel.once[Event::Shuffle] +=
                        f64::from(vector.latency > 0.0) * f64::from(copies + 2 * lanes.ilog2());
                    kernel.once[Event::VectorRun] += arrays(builder.program.scop, calls) as f64;
                    stages.push((builder.add_kernel(kernel), i64::from(copies * lanes)));
                };
                stage(self, copies, width);
                if copies * width >= EPILOGUE_LANES {
                    stage(self, 1, width.min((copies * width / 8).max(4)));
                }
            }
        }
        if self.original.is_some_and(|original| original.scop.loops[header.id].header.is_none()) && !stages.is_empty() {
            // It is `memset` or `memcpy`, which ends with one vector more.
            self.program.loops[number].once[Event::BlockCall] = 1.0;
            scalar = Kernel::default();
        }
        stages.push((self.add_kernel(scalar), 1));
        Ok(Innermost { leaf: self.add_leaf(first, calls), stages })
    }

    /// Whether LLVM takes the original's gathers and scatters for a gain. It counts one for each operation, and for each of
    /// those its lanes and two more, which is far less than they take.
    fn gathers_anyway(&self, scalar: &Kernel, vector: &Kernel, width: u32) -> bool {
        let machine = self.program.machine;
        let gathers = (vector.each[Event::LaneLoad] + vector.each[Event::LaneStore]) / f64::from(width);
        // It prefers vectors of half the width there.
        let (operations, lanes) = (scalar.each.total(), f64::from(width / 2));
        let is_tempted = self.original.is_some() && machine.family() == Family::Avx512 && !machine.is_amd();
        is_tempted && gathers > 0.0 && operations + gathers * (lanes + 1.0) < operations * lanes
    }

    fn may_vectorize(&self, header: &For, calls: &[Call]) -> bool {
        let scop = self.program.scop;
        let only_accumulates = |call: &Call| {
            let [this, next] = [0, header.step].map(|ahead| self.dims(call, Some((header.depth, ahead))));
            let stays = |index: &Index| value_of(scop, index, &this) == value_of(scop, index, &next);
            let stores: Vec<&Node> = call.body.values().filter(|node| node.is_store()).collect();
            Reduction::in_body(call.body).len() == stores.len() && stores.iter().all(|store| store.indices().all(stays))
        };
        let is_parallel = match (self.original, self.headers.map(|all| all[header.id].kind)) {
            (Some(original), _) => original.vectorizable.contains(&header.id),
            (None, Some(LoopKind::Independent)) => true,
            (None, kind) => kind == Some(LoopKind::Sequential) && calls.iter().all(only_accumulates),
        };
        is_parallel && !calls.iter().flat_map(|call| call.body.values()).any(|node| node.has_effect())
    }

    /// The lanes of the widest value that goes through memory, or from one iteration to the next.
    fn llvm_width(&self, calls: &[Call]) -> u32 {
        let moved = |call: &Call<'_>| {
            let accesses = call.body.values().filter(|node| node.access().is_some());
            accesses.map(|node| node.moved_type(call.body).bytes().next_power_of_two()).max()
        };
        (self.program.machine.vector_bytes / calls.iter().filter_map(moved).max().unwrap_or(u32::MAX)).max(1)
    }
}

/// Those in memory that some calls touch.
fn arrays(scop: &Scop, calls: &[Call]) -> usize {
    let accesses = calls.iter().flat_map(|call| call.body.values()).filter_map(|node| node.access());
    accesses.map(|access| access.array).filter(|&id| scop.arrays[id].is_memory()).collect::<IndexSet<_>>().len()
}
