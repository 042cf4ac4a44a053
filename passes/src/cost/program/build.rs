//! Makes a [`Program`] of loops, with what LLVM will do to them: unroll the short ones, and vectorize the innermost.

use super::{Innermost, Leaf, Loop, Node, Program};
use crate::Machine;
use crate::cost::dataflow::{self, Instance, Manner, generic_parameter, value_of};
use crate::cost::events::{Counts, Event};
use crate::cost::figures::Figures;
use crate::cost::instructions::Emitter;
use crate::cost::kernel::Kernel;
use crate::cost::memory::Stream;
use crate::cost::original::{Branches, Original};
use crate::cost::{guard, slopes};
use crate::target::{Family, SCALAR};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Int, Result, budget};
use conure_scop_model::dependence::Reduction;
use conure_scop_model::guard::{Formula, Step};
use conure_scop_model::program::{Code, For, LaneForm, VectorForm};
use conure_scop_model::{Body, LoopId, LoopKind, NodeId, RegisterTile, Scop, Storage, Subscript};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use indexmap::IndexSet;

/// The most nodes of a loop of fixed length that LLVM unrolls, and of one that the model has rolled up again.
const UNROLLED_NODES: usize = 150;
const REROLLED_NODES: usize = 2000;
/// LLVM interleaves the vectors of a loop until it has about this many operations.
const INTERLEAVED_OPERATIONS: f64 = 24.0;
/// The lanes of an iteration from which LLVM adds a loop of narrower vectors for the rest.
const EPILOGUE_LANES: u32 = 16;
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
    original: Option<&'a Original<'a>>,
    branches: Branches,
    /// Those of the code that is being built. An inspection's have none.
    headers: Option<&'a PrimaryMap<LoopId, conure_scop_model::Loop>>,
    pub path: Vec<Level<'a>>,
    threads: Option<(usize, u32)>,
    /// The counters that the bounds and conditions so far name, as bits.
    pub named: u64,
    /// The most loops inside one another so far whose counters are named.
    pub telling_loops: u32,
}

impl<'a> Program<'a> {
    pub fn of_original(original: &'a Original, branches: Branches, machine: &'a Machine) -> Result<Program<'a>> {
        Builder::new(original.scop, Some(original), branches, machine)?.finish(&original.code)
    }

    /// New loops, with their guard.
    pub fn of_version(scop: &'a Scop, code: &'a Code, machine: &'a Machine) -> Result<Program<'a>> {
        let mut builder = Builder::new(scop, None, Branches::Even, machine)?;
        builder.program.fixed.add(1.0, &guard::fixed(scop));
        let is_taken = |(_, access): (_, &conure_scop_model::Access)| {
            matches!(scop.arrays[access.array].storage, Storage::Scratch { .. })
        };
        builder.program.fixed[Event::ScratchBlock] += f64::from(scop.accesses().any(is_taken));
        builder.finish(code)
    }
}

/// The operations of an expression, but for what names no counter and so leaves all loops.
pub(super) fn operations(expr: &Expr) -> f64 {
    let inside: f64 = operands(expr).into_iter().map(operations).sum();
    if counters(expr) == 0 || matches!(expr, Expr::Counter(_)) { 0.0 } else { 1.0 + inside }
}

/// Those that it names, as bits.
pub(super) fn counters(expr: &Expr) -> u64 {
    let own = if let Expr::Counter(depth) = expr { bit(*depth) } else { 0 };
    operands(expr).into_iter().map(counters).fold(own, |all, more| all | more)
}

pub(super) fn bit(depth: usize) -> u64 {
    1 << depth.min(63)
}

fn operands(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Constant(_) | Expr::Param(_) | Expr::Counter(_) => Vec::new(),
        Expr::Scale(_, only) | Expr::FloorDiv(only, _) | Expr::Mod(only, _) => vec![only],
        Expr::Add(a, b) | Expr::Sub(a, b) | Expr::AtLeast(a, b) | Expr::Equal(a, b) => vec![a, b],
        Expr::Select(a, b, c) => vec![a, b, c],
        Expr::Min(all) | Expr::Max(all) | Expr::And(all) | Expr::Or(all) => all.iter().collect(),
    }
}

/// The value of a counter at a generic point: far from zero, from the others, and from the parameters.
pub(super) fn generic_counter(depth: usize) -> i64 {
    let depth = depth as i64;
    211 + 419 * depth + 101 * depth * depth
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

    pub fn formula(&mut self, expr: &Expr) -> Result<Formula> {
        self.named |= counters(expr);
        Formula::from_expr(expr, &self.program.scop.params)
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
                Node::If { test: self.formula(test)?, operations: operations(test), arms }
            }
            Code::For(header) => self.counted_loop(header, bodies)?,
            Code::Tile(tile, arguments) => self.tile(tile, arguments)?,
            Code::Run(..) => unreachable!("a call is straight"),
        })
    }

    /// The calls of `code`, unless it holds a loop that stays one.
    fn straighten(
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
            Code::For(For { id, depth, lower: Expr::Constant(lower), upper: Expr::Constant(upper), step, body }) => {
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
                lower: self.formula(lower)?,
                upper: self.formula(upper)?,
                step,
                operations,
                telling_loops,
            },
            body,
        ))
    }

    pub fn add_loop(&mut self, each: Counts) -> usize {
        self.program.loops.push(Kernel { each, ..Kernel::default() });
        self.program.loops.len() - 1
    }

    /// The events of a loop's own in each iteration.
    fn overhead(&self, header: &For) -> Counts {
        let mut counts = Counts::default();
        counts[Event::Iteration] = 1.0;
        if let Some(original) = self.original {
            let extras = original.scop.loops[header.id].extras;
            (counts[Event::Branch], counts[Event::Load]) = (extras.checks.into(), extras.loads.into());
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
                let (header, body) = self.in_loop(level, |builder| builder.node(&header.body, bodies))?;
                Node::For(header, Box::new(body))
            }
        };
        self.threads = outside;
        Ok(node)
    }

    fn innermost(&mut self, header: &For, number: usize, calls: &[Call<'a>]) -> Result<Innermost> {
        let (first, machine) = (self.program.kernels.len(), self.program.machine);
        let mut scalar = self.kernel(calls, Some(header), 1)?;
        scalar.each.add(1.0, &self.overhead(header));
        let mut stages = Vec::new();
        let width = if self.may_vectorize(header, calls) { self.llvm_width(calls) } else { 1 };
        if width > 1 {
            let vector = self.kernel(calls, Some(header), width)?;
            let figures = Figures::of(machine.family(), self.program.is_original);
            let cycles = |kernel: &Kernel| figures.cycles(&kernel.each);
            if !vector.defeats_vectors && cycles(&vector) < cycles(&scalar) * f64::from(width) {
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

    fn may_vectorize(&self, header: &For, calls: &[Call]) -> bool {
        let only_accumulates = |call: &Call| {
            Reduction::in_body(call.body).len() == call.body.values().filter(|node| node.is_store()).count()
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
    fn kernel(&self, calls: &[Call<'a>], around: Option<&For>, width: u32) -> Result<Kernel> {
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
        let mut kernel = self.analysed(shape, false, [keeps_accesses, true], calls, iteration)?;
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
        is_masked: bool,
        [keeps_accesses, forwards]: [bool; 2],
        calls: &[Call],
        iteration: impl Fn(usize) -> Vec<Instance<'a>>,
    ) -> Result<Kernel> {
        let scop = self.program.scop;
        let nodes: usize = calls.iter().map(|call| call.body.len()).sum();
        budget::spend(NODE_STEPS * nodes as u64 * u64::from(shape.rows * shape.vectors))?;
        let known = |body: &Body, id: NodeId| body[id].source.and_then(|it| scop.provenance.odds.get(&it).copied());
        // New code skips only accesses and calls.
        let is_skipped = |body: &Body, id: NodeId| body[id].access().is_some() || body[id].has_effect();
        let odds = |body: &Body, id: NodeId| match self.original {
            None if !is_skipped(body, id) => 1.0,
            _ => known(body, id).unwrap_or(self.branches.odds()),
        };
        // It must beat the original where the condition is rare. Where it is not, the original mispredicts or masks too.
        let vector_odds = |body: &Body, id: NodeId| match self.original {
            None if is_skipped(body, id) => {
                1.0 - libm::pow(1.0 - known(body, id).unwrap_or(Branches::Rare.odds()), shape.width.into())
            }
            _ => 1.0,
        };
        let (odds, vector_odds) = (&odds, &vector_odds);
        let manner = Manner { scop, width: shape.width, keeps_accesses, forwards, odds, vector_odds };
        let dataflow = dataflow::analyse(manner, iteration);
        let mut kernel = Kernel::new(&dataflow, self.emitter(shape, is_masked));
        // LLVM takes a stride that is not known for one element, and runs the scalar loop if it is not.
        let is_far = |form: &VectorForm| *form == VectorForm::Memory(LaneForm::Gathered);
        let has_unknown_stride = |operation: &dataflow::Operation| {
            let array = operation.body[operation.id].access().map(|access| &scop.arrays[access.array]);
            is_far(&operation.form)
                && array.is_some_and(|array| (0..array.dims()).any(|dim| array.stride(dim).is_none()))
        };
        // It tests whole arrays for overlap, not the elements of one run.
        kernel.defeats_vectors =
            self.original.is_some() && (dataflow.reloads || dataflow.operations.iter().any(has_unknown_stride));
        Ok(kernel)
    }

    /// Adds the leaf of these calls, which has the kernels from `first` on.
    pub fn add_leaf(&mut self, first: usize, calls: &[Call]) -> usize {
        let (scop, mut streams) = (self.program.scop, Vec::new());
        let directions: Vec<Vec<f64>> = (0..self.path.len()).map(|level| self.direction(level)).collect();
        for call in calls {
            let dims = self.dims(call, None);
            let in_dims =
                |direction: &Vec<f64>| call.arguments.iter().map(|it| slopes::of_expr(it, direction)).collect();
            let directions: Vec<Vec<f64>> = directions.iter().map(in_dims).collect();
            for node in call.body.values() {
                let Some(access) = node.access().filter(|it| it.is_exact() && !it.subscripts.is_empty()) else {
                    continue;
                };
                let indices = || {
                    access
                        .subscripts
                        .iter()
                        .filter_map(|it| if let Subscript::Index(index) = it { Some(index) } else { None })
                };
                let subscripts: Vec<i64> = indices().map(|index| value_of(scop, index, &dims)).collect();
                let stream = Stream {
                    array: access.array,
                    is_stored: node.is_store(),
                    element_bytes: node.moved_type(call.body).bytes().into(),
                    ranges: subscripts.iter().map(|&value| [value; 2]).collect(),
                    rows: vec![subscripts[..subscripts.len() - 1].to_vec()],
                    steps: directions
                        .iter()
                        .map(|it| indices().map(|index| slopes::of_index(index, it)).collect())
                        .collect(),
                };
                stream.join(&mut streams);
            }
        }
        let path = self.path.iter().map(|level| level.number).collect();
        self.program.leaves.push(Leaf {
            path,
            kernels: first..self.program.kernels.len(),
            streams,
            threads: self.threads,
        });
        self.program.leaves.len() - 1
    }

    /// How far each counter moves in an iteration of one loop of the path, which takes the ranges inside it along.
    fn direction(&self, moving: usize) -> Vec<f64> {
        let mut direction = vec![0.0; self.path.last().map_or(0, |level| level.depth + 1)];
        direction[self.path[moving].depth] = self.path[moving].step as f64;
        for level in &self.path[moving + 1..] {
            let mut seen = direction.clone();
            for (dim, argument) in level.arguments.into_iter().flatten().enumerate() {
                seen[dim] = slopes::of_expr(argument, &direction);
            }
            direction[level.depth] = level.bounds.map_or(0.0, |(lower, upper)| slopes::of_range(lower, upper, &seen));
        }
        direction
    }
}

/// Those in memory that some calls touch.
fn arrays(scop: &Scop, calls: &[Call]) -> usize {
    let accesses = calls.iter().flat_map(|call| call.body.values()).filter_map(|node| node.access());
    accesses.map(|access| access.array).filter(|&id| scop.arrays[id].is_memory()).collect::<IndexSet<_>>().len()
}
