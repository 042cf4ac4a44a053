//! Follows loop pragmas, by editing the plan that keeps the source's loops. Inner loops come first. Each edit goes to the
//! checker, and a refused one becomes a warning.
//!
//! Every loop here runs along one function for all its pieces, as they share the source's counters up to it.
//!
//! What LLVM does well by itself stays in the loop's attributes for it: vectorizing an innermost loop, and unrolling
//! one by a count, which must come after that.

use super::attributes::{self, Request};
use super::bounds::{self, nests};
use crate::plan::{self, Along, Cut, Group, Label, Part, Plan, Prepared, Result, Selector, Step, Tile};
use crate::{Action, Machine, Warning};
use crate::{CheckError, check};
use conure_polyhedra::{Aff, Set};
use conure_scop_model::dependence::Dependence;
use conure_scop_model::source::LoopAttribute;
use conure_scop_model::{Loop, Scop, Statement};
use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};

/// The most statements that copying a loop's body may give. Larger factors are left to LLVM.
const MAX_COPIES: u64 = 64;
/// The widest vector that a pragma may ask for.
const MAX_WIDTH: u64 = 1024;
/// A trip count is bounded by a constant if it stays below this.
const MAX_BOUND: i64 = 1 << 16;

/// What a SCoP's pragmas ask for.
pub(crate) struct Followed {
    pub plan: Plan,
    pub actions: IndexSet<Action>,
    pub warnings: Vec<Warning>,
}

enum Outcome {
    /// This takes the place of the loop's plan.
    Done(Plan, Action),
    LeftToLlvm,
    Refused(String),
}

struct Follower<'a> {
    prepared: &'a Prepared<'a>,
    machine: &'a Machine,
    result: Followed,
    fresh_label: u32,
}

/// A loop of the plan so far.
struct Steered {
    header: Loop,
    /// What it runs along, in tiles of `size`.
    along: Aff,
    size: u32,
    body: Vec<Part>,
    /// Its pieces, as the splits around it leave them.
    group: Group,
    /// What the loops and the copies around it hold still.
    outer: Vec<Aff>,
}

pub(crate) fn follow_pragmas(prepared: &Prepared, machine: &Machine) -> Result<Followed> {
    let plan = Plan { steps: Vec::new(), inside: source_loops(prepared.scop, &prepared.scop.statements, 0) };
    let result = Followed { plan, actions: IndexSet::new(), warnings: Vec::new() };
    let mut follower = Follower { prepared, machine, result, fresh_label: 0 };
    follower.visit(&[])?;
    Ok(follower.result)
}

/// The parts that keep the loops of these statements, from `depth` on.
fn source_loops(scop: &Scop, statements: &[Statement], depth: usize) -> Vec<Part> {
    let part = |nest: &[Statement]| Part {
        pieces: nest.iter().map(|statement| Selector::of_statement(statement.name())).collect(),
        plan: match nest[0].loops.get(depth) {
            Some(&id) => in_loop(Aff::dim(depth), 1, scop.loops[id].clone(), source_loops(scop, nest, depth + 1)),
            None => Plan::default(),
        },
    };
    nests(statements, depth).map(part).collect()
}

fn in_loop(along: Aff, size: u32, header: Loop, inside: Vec<Part>) -> Plan {
    let tile = Tile { size, source: Some(Box::new(header)), ..Tile::plain(Along::uniform(along)) };
    Plan { steps: vec![Step::Tile(tile)], inside }
}

fn unrolled(offset: &Aff, count: u32, inside: Vec<Part>) -> Plan {
    Plan { steps: vec![Step::Unroll { along: Along::uniform(offset.clone()), count }], inside }
}

fn for_all(plan: Plan) -> Part {
    Part { pieces: vec![Selector::default()], plan }
}

fn plan_at<'p>(plan: &'p mut Plan, path: &[usize]) -> &'p mut Plan {
    path.iter().fold(plan, |plan, &at| &mut plan.inside[at].plan)
}

/// The statements that a plan makes, with each copy.
fn copies(plan: &Plan) -> u64 {
    let inside = plan.inside.iter().map(|part| copies(&part.plan)).sum::<u64>().max(1);
    plan.steps.iter().fold(inside, |copies, step| {
        if let Step::Unroll { count, .. } = step { copies * u64::from(*count) } else { copies }
    })
}

/// Wraps each run of adjacent statements, at any depth.
fn around_runs(parts: &[Part], wrap: &impl Fn(Vec<Part>) -> Plan) -> Vec<Part> {
    let wrapped = |run: &[Part]| match run {
        [only] if only.plan.has_loops() => {
            let plan = Plan { steps: only.plan.steps.clone(), inside: around_runs(&only.plan.inside, wrap) };
            Part { pieces: only.pieces.clone(), plan }
        }
        _ => Part { pieces: run.iter().flat_map(|part| part.pieces.clone()).collect(), plan: wrap(run.to_vec()) },
    };
    parts.chunk_by(|a, b| !a.plan.has_loops() && !b.plan.has_loops()).map(wrapped).collect()
}

/// The parts without those that select none of these statements.
fn only_for(parts: &[Part], statements: &[Selector]) -> Vec<Part> {
    let is_kept = |selector: &&Selector| selector.statement.is_none() || statements.contains(selector);
    let kept = |part: &Part| {
        let plan = Plan { steps: part.plan.steps.clone(), inside: only_for(&part.plan.inside, statements) };
        let pieces: Vec<Selector> = part.pieces.iter().filter(is_kept).cloned().collect();
        let is_emptied = pieces.is_empty() || (plan.inside.is_empty() && !part.plan.inside.is_empty());
        (!is_emptied).then_some(Part { pieces, plan })
    };
    parts.iter().filter_map(kept).collect()
}

/// Gives the outermost loops among `parts` the follow-up attributes, if there are any.
fn hand_on(parts: &mut [Part], attributes: Option<Vec<LoopAttribute>>) {
    let Some(attributes) = attributes else { return };
    for part in parts {
        match part.plan.steps.first_mut() {
            Some(Step::Tile(Tile { source: Some(header), .. })) => header.attributes.clone_from(&attributes),
            _ => hand_on(&mut part.plan.inside, Some(attributes.clone())),
        }
    }
}

impl Steered {
    fn counter(&self) -> Aff {
        self.along.floor_div(self.size)
    }

    /// The depth of the source's loop that it comes from.
    fn depth(&self) -> usize {
        let dims = self.group.pieces.values().map(|piece| piece.dims()).min().expect("a loop has a piece");
        (0..dims).rfind(|&dim| self.along.involves_dim(dim)).expect("a loop follows a counter")
    }

    fn domains(&self) -> Vec<&Set> {
        self.group.pieces.values().map(|piece| &piece.domain).collect()
    }

    fn bounds(&self) -> Result<bounds::Bounds> {
        Ok(bounds::of(&self.domains(), self.depth(), &self.counter())?)
    }

    /// The same loop, with other attributes around another body.
    fn with(&self, header: Loop, body: Vec<Part>) -> Plan {
        in_loop(self.along.clone(), self.size, header, body)
    }
}

/// A loop's iterations, in groups of one size.
struct Strips {
    /// The number of an iteration, from the start of the first strip.
    position: Aff,
    size: u32,
    /// Sets the iterations in whole strips apart, with this label.
    peel: Step,
    label: Label,
}

impl Strips {
    fn offset(&self) -> Aff {
        self.position.modulo(self.size)
    }

    /// A loop over the whole strips, and then the `rest`.
    fn plan(self, header: Loop, body: Vec<Part>, rest: Plan) -> Plan {
        let pieces = vec![Selector { statement: None, label: Some(self.label) }];
        let whole = Part { pieces, plan: in_loop(self.position, self.size, header, body) };
        Plan { steps: vec![self.peel], inside: vec![whole, for_all(rest)] }
    }
}

impl Follower<'_> {
    /// Follows the pragmas of the loops inside the plan at `path`, and their follow-ups.
    fn visit(&mut self, path: &[usize]) -> Result<()> {
        let mut at = 0;
        while at < plan_at(&mut self.result.plan, path).inside.len() {
            let inner = [path, &[at]].concat();
            self.visit(&inner)?;
            at += usize::from(!self.settle_request(&inner)?);
        }
        Ok(())
    }

    /// The loop at `path`, if there is one that has requests and runs anything.
    fn steered(&self, path: &[usize]) -> Result<Option<Steered>> {
        let target = path.iter().fold(&self.result.plan, |plan, &at| &plan.inside[at].plan);
        let Some(Step::Tile(Tile { along, size, source: Some(header), .. })) = target.steps.first() else {
            return Ok(None);
        };
        if attributes::requests(header).is_empty() {
            return Ok(None);
        }
        let (mut plan, mut outer) = (&self.result.plan, Vec::new());
        let mut group = self.prepared.unordered();
        for &at in path {
            for step in &plan.steps {
                match step {
                    Step::Tile(tile) => outer.push(tile.along.0[0].1.floor_div(tile.size)),
                    Step::Unroll { along, .. } => outer.push(along.0[0].1.clone()),
                    _ => group.take(step)?,
                }
            }
            (group, plan) = (group.distribute(&plan.inside)?.swap_remove(at), &plan.inside[at].plan);
        }
        let (header, along, body) = ((**header).clone(), along.0[0].1.clone(), target.inside.clone());
        Ok((!group.pieces.is_empty()).then_some(Steered { header, along, size: *size, body, group, outer }))
    }

    /// Settles one request of the loop at `path`. Returns whether it had any.
    fn settle_request(&mut self, path: &[usize]) -> Result<bool> {
        let Some(steered) = self.steered(path)? else { return Ok(false) };
        for request in attributes::requests(&steered.header) {
            let complaint = match self.transform(request, &steered)? {
                Outcome::LeftToLlvm if request == Request::UnrollFully => continue,
                Outcome::LeftToLlvm => return Ok(false),
                Outcome::Refused(complaint) => complaint,
                Outcome::Done(new, action) => {
                    *plan_at(&mut self.result.plan, path) = new;
                    match self.check() {
                        Ok(()) => {
                            self.result.actions.insert(action);
                            return Ok(true);
                        }
                        Err(CheckError::Illegal(complaint)) => complaint,
                        Err(undecided) => return Err(undecided),
                    }
                }
            };
            let message = format!("the pragma `{}` is not applied: {complaint}", request.stem());
            let warning = Warning { location: steered.header.location.clone(), message };
            self.result.warnings.extend((!self.result.warnings.contains(&warning)).then_some(warning));
            *plan_at(&mut self.result.plan, path) =
                steered.with(request.removed_from(&steered.header), steered.body.clone());
            return Ok(true);
        }
        Ok(false)
    }

    fn check(&self) -> Result<()> {
        let applied = plan::apply(self.prepared, &self.result.plan)?;
        check::check_schedule(self.prepared.scop, self.prepared.dependences, &applied.scheduled)
    }

    fn transform(&mut self, request: Request, steered: &Steered) -> Result<Outcome> {
        let (header, body) = (&steered.header, &steered.body);
        let is_innermost = !body.iter().any(|part| part.plan.has_loops());
        let most_copies = MAX_COPIES / body.iter().map(|part| copies(&part.plan)).sum::<u64>();
        let result = |role| request.result(header, role);
        match request {
            Request::UnrollFully => self.unroll_fully(steered, most_copies),
            Request::Distribute => self.distribute(steered),
            Request::Vectorize(_) if is_innermost => Ok(Outcome::LeftToLlvm),
            Request::Vectorize(Some(width)) if width > MAX_WIDTH => Ok(Outcome::LeftToLlvm),
            Request::Vectorize(width) => self.vectorize_outer(steered, width),
            Request::Unroll(count) | Request::Jam(count) if count > most_copies => Ok(Outcome::LeftToLlvm),
            Request::Unroll(_) if is_innermost && request.follow_ups(header, "unrolled").is_none() => {
                Ok(Outcome::LeftToLlvm)
            }
            Request::Unroll(count) => {
                let strips = self.strips(steered, count as u32)?;
                let copies = vec![for_all(unrolled(&strips.offset(), strips.size, body.clone()))];
                let rest = steered.with(result("remainder"), body.clone());
                Ok(Outcome::Done(strips.plan(result("unrolled"), copies, rest), Action::Unrolled))
            }
            Request::Jam(count) => {
                let strips = self.strips(steered, count as u32)?;
                let mut jammed = around_runs(body, &|run| unrolled(&strips.offset(), strips.size, run));
                let mut rest = body.clone();
                hand_on(&mut jammed, request.follow_ups(header, "inner"));
                hand_on(&mut rest, request.follow_ups(header, "remainder_inner"));
                let rest = steered.with(result("remainder_outer"), rest);
                Ok(Outcome::Done(strips.plan(result("outer"), jammed, rest), Action::Jammed))
            }
        }
    }

    fn strips(&mut self, steered: &Steered, size: u32) -> Result<Strips> {
        let bounds = steered.bounds()?;
        let first = bounds.lower.into_iter().next().unwrap_or_default();
        let position = steered.counter() - &first;
        let is_in_whole_strip = |last: &Aff| position.less_than((last - &first + 1).floor_div(size) * i64::from(size));
        let (cut, name) = (Cut::Peel(bounds.upper.iter().map(is_in_whole_strip).collect()), self.fresh_label);
        self.fresh_label += 1;
        Ok(Strips {
            position,
            size,
            peel: Step::Split { pieces: Selector::default(), cut, name },
            label: Label { name, part: 0 },
        })
    }

    fn unroll_fully(&self, steered: &Steered, most_copies: u64) -> Result<Outcome> {
        let mut is_bounded = false;
        for first in steered.bounds()?.lower {
            let offset = steered.counter() - first;
            let Some(trips) = bounds::most_trips(&steered.domains(), &offset, &self.prepared.scop.context, MAX_BOUND)?
            else {
                continue;
            };
            is_bounded = true;
            if trips as u64 <= most_copies {
                return Ok(Outcome::Done(unrolled(&offset, trips as u32, steered.body.clone()), Action::Unrolled));
            }
        }
        let insists = steered.header.attributes.iter().any(|attribute| attribute.name == "llvm.loop.unroll.full");
        Ok(if is_bounded || !insists {
            Outcome::LeftToLlvm
        } else {
            Outcome::Refused("the trip count has no constant bound".into())
        })
    }

    /// The dependences among these statements that the loops around `steered` leave unordered.
    fn dependences_in(&self, steered: &Steered, statements: &IndexSet<usize>) -> Result<Vec<Dependence>> {
        let mut inner = Vec::new();
        for dependence in self.prepared.dependences.iter() {
            if statements.contains(&dependence.source.statement) && statements.contains(&dependence.sink.statement) {
                let pairs =
                    dependence.pairs.constrain(steered.outer.iter().map(|aff| distance(dependence, aff).equals(0)))?;
                if !pairs.intersect_params(&self.prepared.scop.context)?.is_empty()? {
                    inner.push(Dependence { pairs, ..dependence.clone() });
                }
            }
        }
        Ok(inner)
    }

    /// Gives each cycle of dependences among the statements a loop of its own.
    fn distribute(&self, steered: &Steered) -> Result<Outcome> {
        let scop = self.prepared.scop;
        let mut statements: IndexSet<usize> = steered.group.pieces.values().map(|piece| piece.statement).collect();
        statements.sort_unstable();
        let dependences = self.dependences_in(steered, &statements)?;
        let node = |statement: usize| NodeIndex::new(statements.get_index_of(&statement).expect("it is one of them"));
        let mut graph = DiGraph::new();
        statements.iter().for_each(|_| _ = graph.add_node(()));
        for dependence in &dependences {
            graph.update_edge(node(dependence.source.statement), node(dependence.sink.statement), ());
        }
        let components = crate::graph::components(&graph);
        if components.len() < 2 {
            let backward = dependences.iter().find(|it| it.source.statement > it.sink.statement);
            return Ok(Outcome::Refused(backward.map_or("the loop holds one statement".into(), |backward| {
                format!("the dependence on {} ties its statements into a cycle", scop.arrays[backward.array].name)
            })));
        }

        let mut loops = Vec::new();
        for component in components {
            let members: Vec<usize> = component.into_iter().map(|index| statements[index]).collect();
            let mut is_sequential = false;
            for within in dependences
                .iter()
                .filter(|it| members.contains(&it.source.statement) && members.contains(&it.sink.statement))
            {
                is_sequential |=
                    !within.pairs.constrain([distance(within, &steered.counter()).at_least(1)])?.is_empty()?;
            }
            let header =
                Request::Distribute.result(&steered.header, if is_sequential { "sequential" } else { "coincident" });
            let pieces: Vec<Selector> =
                members.iter().map(|&at| Selector::of_statement(scop.statements[at].name())).collect();
            loops.push(Part { plan: steered.with(header, only_for(&steered.body, &pieces)), pieces });
        }
        Ok(Outcome::Done(Plan { steps: Vec::new(), inside: loops }, Action::Distributed))
    }

    /// Cuts a loop into strips, and moves the loop within a strip innermost.
    fn vectorize_outer(&mut self, steered: &Steered, width: Option<u64>) -> Result<Outcome> {
        let (group, header, request) = (&steered.group, &steered.header, Request::Vectorize(width));
        let accesses = group.pieces.values().flat_map(|piece| piece.accesses());
        let widest = accesses.map(|access| group.arrays[access.array].element.bytes()).fold(1, u32::max);
        let width = width.map_or((self.machine.vector_bytes / widest).max(2), |width| width as u32);
        let strips = self.strips(steered, width)?;
        let attributes = vec![
            LoopAttribute::integer("llvm.loop.vectorize.enable", 1, 1),
            LoopAttribute::integer("llvm.loop.vectorize.width", 32, width.into()),
        ];
        let lanes = Loop { attributes, location: header.location.clone(), ..Loop::default() };
        let body = around_runs(&steered.body, &|run| in_loop(strips.offset(), 1, lanes.clone(), run));
        let rest = steered.with(request.result(header, "epilogue"), steered.body.clone());
        Ok(Outcome::Done(strips.plan(request.result(header, "vectorized"), body, rest), Action::Vectorized))
    }
}

/// The sink's value of a function of the shared counters, less the source's.
fn distance(dependence: &Dependence, aff: &Aff) -> Aff {
    aff.shift_dims(dependence.pairs.domain_tuple().len()) - aff
}
