//! Makes a [`Program`] of loops.

use super::expr::{bit, counters, operations};
use super::{Bound, Loop, Node, Program};
use crate::Machine;
use crate::cost::dataflow::{self, Instance, Manner, generic_parameter};
use crate::cost::events::{Counts, Event};
use crate::cost::guard;
use crate::cost::instructions::Emitter;
use crate::cost::kernel::Kernel;
use crate::cost::original::{Branches, Original};
use crate::target::SCALAR;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Int, Result, budget};
use conure_scop_model::guard::{AssumptionKind, Formula, Step};
use conure_scop_model::program::{Code, For, Skip};
use conure_scop_model::{Body, LoopId, NodeId, RegisterTile, Scop, Storage};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

/// The steps of the budget that it takes to analyse one node.
const NODE_STEPS: u64 = 40;

/// A call of a statement in straight code.
#[derive(Clone)]
pub(super) struct Call<'a> {
    pub body: &'a Body,
    pub arguments: &'a [Expr],
    /// The counters of the unrolled loops around it, by depth.
    pub unrolled: Vec<(usize, i64)>,
    pub share: f64,
}

/// A loop around the code that is being built.
pub(super) struct Level<'a> {
    pub number: usize,
    pub depth: usize,
    pub step: i64,
    pub bounds: Option<(&'a Expr, &'a Expr)>,
    /// Within a register tile: the tile's outer dimensions, which its bounds are in.
    pub arguments: Option<&'a [Expr]>,
}

pub(super) struct Builder<'a> {
    pub program: Program<'a>,
    pub original: Option<&'a Original<'a>>,
    branches: Branches,
    /// Those of the code that is being built. An inspection's have none.
    pub headers: Option<&'a PrimaryMap<LoopId, conure_scop_model::Loop>>,
    pub path: Vec<Level<'a>>,
    pub threads: Option<(usize, u32)>,
    /// The counters that the bounds and conditions so far name, as bits.
    pub named: u64,
    /// The most loops inside one another so far whose counters are named.
    pub telling_loops: u32,
}

impl<'a> Program<'a> {
    pub fn of_original(original: &'a Original, branches: Branches, machine: &'a Machine) -> Result<Program<'a>> {
        Builder::new(original.scop, Some(original), branches, machine.of_original())?.finish(&original.code)
    }

    /// New loops, with their guard. `branches` says how often a lane of a mask is on.
    pub fn of_version(scop: &'a Scop, code: &'a Code, branches: Branches, machine: &'a Machine) -> Result<Program<'a>> {
        let mut builder = Builder::new(scop, None, branches, machine)?;
        builder.program.fixed.add(1.0, &guard::fixed(scop));
        let is_taken = |(_, access): (_, &conure_scop_model::Access)| {
            matches!(scop.arrays[access.array].storage, Storage::Scratch { .. })
        };
        builder.program.fixed[Event::ScratchBlock] += f64::from(scop.accesses().any(is_taken));
        builder.finish(code)
    }
}

/// The value of a counter at a generic point: far from zero, from the others, and from the parameters.
pub(super) fn generic_counter(depth: usize) -> i64 {
    let depth = depth as i64;
    211 + 419 * depth + 101 * depth * depth
}

/// Where straight code stands.
#[derive(Clone, Copy)]
pub(super) enum Setting {
    Tile {
        is_masked: bool,
    },
    /// In a loop that is left to LLVM.
    Loop {
        /// Whether LLVM has already moved the accesses that it can.
        keeps_accesses: bool,
        /// Whether it may join the scalars of one iteration in vectors.
        joins: bool,
    },
}

impl<'a> Builder<'a> {
    fn new(scop: &'a Scop, original: Option<&'a Original>, branches: Branches, machine: &'a Machine) -> Result<Self> {
        let mut scratch = SecondaryMap::new();
        for (id, array) in &scop.arrays {
            let Storage::Scratch { extents } = &array.storage else { continue };
            let formula = |extent| Formula::from_expr(&Expr::from_aff(extent), &scop.params);
            scratch[id] = extents.iter().map(formula).collect::<Result<_>>()?;
        }
        let mut fixed = Counts::default();
        fixed[Event::Invocation] = 1.0;
        let (root, is_original, kernels, leaves) =
            (Node::Block(Vec::new()), original.is_some(), Vec::new(), Vec::new());
        // Loop zero stands for the calls of the nest.
        let program = Program {
            scop,
            machine,
            is_original,
            root,
            loops: vec![Kernel::default()],
            kernels,
            leaves,
            fixed,
            scratch,
        };
        Ok(Builder {
            program,
            original,
            branches,
            headers: None,
            path: Vec::new(),
            threads: None,
            named: 0,
            telling_loops: 0,
        })
    }

    fn finish(mut self, code: &'a Code) -> Result<Program<'a>> {
        let (scop, mut nodes) = (self.program.scop, Vec::new());
        for step in &scop.guard.steps {
            if let (Step::Inspect(inspection, _), None) = (step, self.original) {
                nodes.push(self.node(&inspection.code, &|_| &inspection.test.body)?);
            }
        }
        self.headers = Some(&scop.loops);
        nodes.push(self.node(code, &|index| &scop.statements[index].body)?);
        Ok(Program { root: Node::Block(nodes), ..self.program })
    }

    pub fn bound(&mut self, expr: &Expr) -> Result<Bound> {
        self.named |= counters(expr);
        Ok(Bound::new(&Formula::from_expr(expr, &self.program.scop.params)?))
    }

    fn node(&mut self, code: &'a Code, bodies: &dyn Fn(usize) -> &'a Body) -> Result<Node> {
        if let (Code::Run(..) | Code::For(_), Some(calls)) = (code, self.straighten(code, bodies, &[], 1.0)) {
            let first = self.program.kernels.len();
            let kernel = self.kernel(&calls, None, 1)?;
            let kernel = self.add_kernel(Kernel { latency: 0.0, ..kernel });
            return Ok(Node::Straight { leaf: self.add_leaf(first, &calls), kernel });
        }
        Ok(match code {
            Code::Block(codes) => Node::Block(codes.iter().map(|code| self.node(code, bodies)).collect::<Result<_>>()?),
            Code::If(test, then, otherwise) => {
                let arms = Box::new([self.node(then, bodies)?, self.node(otherwise, bodies)?]);
                Node::If { test: self.bound(test)?, operations: operations(test), arms }
            }
            Code::For(header) => self.counted_loop(header, bodies)?,
            Code::Tile(tile, arguments) => self.tile(tile, arguments)?,
            Code::Run(..) => unreachable!("a call is straight"),
        })
    }

    pub fn add_kernel(&mut self, kernel: Kernel) -> usize {
        self.program.kernels.push(kernel);
        self.program.kernels.len() - 1
    }

    /// Builds what lies in a loop, with the loop on the path.
    pub fn in_loop<T>(&mut self, level: Level<'a>, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Loop, T)> {
        let (Level { number, depth, step, .. }, (lower, upper)) = (&level, level.bounds.expect("a loop has bounds"));
        let (number, depth, step) = (*number, *depth, *step);
        let outside = (std::mem::take(&mut self.named), std::mem::take(&mut self.telling_loops));
        self.path.push(level);
        let body = inside(self)?;
        self.path.pop();
        let is_telling = self.named & bit(depth) != 0;
        let telling_loops = self.telling_loops + u32::from(is_telling);
        (self.named, self.telling_loops) = (outside.0 | self.named & !bit(depth), outside.1.max(telling_loops));
        let once = &mut self.program.loops[number].once;
        once[Event::LoopRun] = 1.0;
        once[Event::VaryingRun] = f64::from((counters(lower) == 0) != (counters(upper) == 0));
        let operations = operations(lower) + operations(upper);
        let telling_loops = if is_telling { telling_loops } else { 0 };
        Ok((
            Loop {
                number,
                depth,
                lower: self.bound(lower)?,
                upper: self.bound(upper)?,
                step,
                operations,
                telling_loops,
                division: None,
            },
            body,
        ))
    }

    pub fn add_loop(&mut self, each: Counts) -> usize {
        self.program.loops.push(Kernel { each, ..Kernel::default() });
        self.program.loops.len() - 1
    }

    /// The events of a loop's own in each iteration.
    pub fn overhead(&self, header: &For) -> Counts {
        let mut counts = Counts::default();
        counts[Event::Iteration] = 1.0;
        if let Some(original) = self.original {
            let extras = original.scop.loops[header.id].extras;
            (counts[Event::Branch], counts[Event::Load]) = (extras.checks.into(), extras.loads.into());
            (counts[Event::IntegerDivision], counts[Event::Call]) = (extras.divisions.into(), extras.calls.into());
        }
        counts
    }

    fn counted_loop(&mut self, header: &'a For, bodies: &dyn Fn(usize) -> &'a Body) -> Result<Node> {
        let calls = self.straighten(&header.body, bodies, &[], 1.0);
        let number = self.add_loop(if calls.is_some() { Counts::default() } else { self.overhead(header) });
        let bounds = Some((&header.lower, &header.upper));
        let level = Level { number, depth: header.depth, step: header.step, bounds, arguments: None };
        let threads = self.headers.and_then(|all| all[header.id].kind.threads_from());
        let outside = self.threads;
        self.threads = outside.or(threads.map(|min_work| (number, min_work)));
        let node = match calls {
            Some(calls) => {
                let (header, body) = self.in_loop(level, |builder| builder.innermost(header, number, &calls))?;
                Node::Innermost(header, body)
            }
            None => {
                let (mut counted, body) = self.in_loop(level, |builder| builder.node(&header.body, bodies))?;
                if let Some(division) = &header.division {
                    counted.division = Some((division.grains, self.bound(&division.last)?));
                }
                Node::For(counted, Box::new(body))
            }
        };
        self.threads = outside;
        Ok(node)
    }

    /// The dimensions of a call where the loop at `depth` has gone `ahead` of a generic point.
    pub fn dims(&self, call: &Call, moved: Option<(usize, i64)>) -> Vec<i64> {
        let depths = call.arguments.len().max(self.path.last().map_or(0, |level| level.depth + 1));
        let mut counters: Vec<Int> =
            (0..depths + call.unrolled.len()).map(|depth| generic_counter(depth).into()).collect();
        for (depth, value) in
            call.unrolled.iter().copied().chain(moved.map(|(depth, ahead)| (depth, generic_counter(depth) + ahead)))
        {
            counters.resize(counters.len().max(depth + 1), Int::ZERO);
            counters[depth] = value.into();
        }
        let parameter = |name: &_| Some(generic_parameter(self.program.scop.params.get_index_of(name)?).into());
        let value =
            |argument: &Expr| argument.eval(&counters, &parameter).and_then(|value| value.to_i64()).unwrap_or(0);
        call.arguments.iter().map(value).collect()
    }

    /// The kernel of straight code, in vectors of `width` along the loop around it.
    pub fn kernel(&self, calls: &[Call<'a>], around: Option<&For>, width: u32) -> Result<Kernel> {
        let iteration = |index: usize| {
            let dims = |call: &Call, lane: u32| {
                let ahead = index as i64 * i64::from(width) + i64::from(lane.min(width - 1));
                self.dims(call, around.map(|header| (header.depth, ahead * header.step)))
            };
            let instance = |call: &Call<'a>| Instance {
                body: call.body,
                dims: dims(call, 0),
                next_lane: dims(call, 1),
                forms: None,
                share: call.share,
            };
            calls.iter().map(instance).collect()
        };
        let is_as_written = self.original.is_some() && width == 1 && calls.iter().all(|call| call.unrolled.is_empty());
        let (shape, keeps_accesses) = (RegisterTile { width, ..SCALAR }, is_as_written || around.is_none());
        let stays_scalar = around.zip(self.original).is_some_and(|(it, of)| of.scop.loops[it.id].extras.stays_scalar);
        let joins = self.program.is_original && width == 1 && !stays_scalar;
        let mut kernel = self.analysed(shape, Setting::Loop { keeps_accesses, joins }, calls, iteration)?;
        if around.is_none() {
            kernel.each.add(1.0, &std::mem::take(&mut kernel.once));
        }
        Ok(kernel)
    }

    pub fn emitter(&self, shape: RegisterTile, is_masked: bool) -> Emitter<'a> {
        let Program { scop, machine, is_original, .. } = self.program;
        Emitter { scop, machine, shape, is_masked, is_original }
    }

    pub fn analysed(
        &self,
        shape: RegisterTile,
        setting: Setting,
        calls: &[Call],
        iteration: impl Fn(usize) -> Vec<Instance<'a>>,
    ) -> Result<Kernel> {
        let scop = self.program.scop;
        let nodes: usize = calls.iter().map(|call| call.body.len()).sum();
        budget::spend(NODE_STEPS * nodes as u64 * u64::from(shape.rows * shape.vectors))?;
        let known = |body: &Body, id: NodeId| body[id].source.and_then(|it| scop.provenance.odds.get(&it).copied());
        // New code skips only accesses, calls, and what is costly in a tile.
        let is_in_tile = matches!(setting, Setting::Tile { .. });
        let skips: Vec<_> = calls.iter().filter(|_| is_in_tile).map(|it| (it.body, Skip::all_in(it.body))).collect();
        let is_skipped = |body: &Body, id: NodeId| {
            let mut skips = skips.iter().filter(|(of, _)| std::ptr::eq(*of, body)).flat_map(|(_, skips)| skips);
            body[id].access().is_some() || body[id].has_effect() || skips.any(|skip| skip.nodes.contains(&id.index()))
        };
        let odds = |body: &Body, id: NodeId| match self.original {
            None if !is_skipped(body, id) => 1.0,
            None => known(body, id).unwrap_or(Branches::Even.odds()),
            Some(_) => known(body, id).unwrap_or(self.branches.odds()),
        };
        let vector_odds = |body: &Body, id: NodeId| match self.original {
            None if is_skipped(body, id) => {
                1.0 - libm::pow(1.0 - known(body, id).unwrap_or(self.branches.odds()), shape.width.into())
            }
            _ => 1.0,
        };
        let (odds, vector_odds) = (&odds, &vector_odds);
        let keeps_accesses = matches!(setting, Setting::Loop { keeps_accesses: true, .. });
        let has_checks =
            self.original.is_some() && scop.guard.assumptions().any(|it| it.kind == AssumptionKind::NoAlias);
        // LLVM's vectors run behind checks of their own.
        let (width, may_overlap) = (shape.width, has_checks && shape.width == 1);
        let manner = Manner { scop, width, keeps_accesses, forwards: !is_in_tile, may_overlap, odds, vector_odds };
        let dataflow = dataflow::analyse(manner, iteration);
        let emitter = self.emitter(shape, matches!(setting, Setting::Tile { is_masked: true }));
        let mut kernel = Kernel::new(&dataflow, emitter, matches!(setting, Setting::Loop { joins: true, .. }));
        // LLVM takes a stride that is not known for one element, and runs the scalar loop if it is not. And it tests whole arrays
        // for overlap, not the elements of one run, which it cannot do if it knows no bounds of a subscript.
        kernel.defeats_vectors = self.original.is_some()
            && (dataflow.has_unknown_stride || dataflow.reloads || (dataflow.has_irregular_lanes && has_checks));
        Ok(kernel)
    }
}
