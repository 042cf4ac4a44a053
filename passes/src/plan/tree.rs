//! A plan for a group: its loops, their cost, and what was done.

use super::group::{Group, Piece, Row, counter};
use super::sizes::Needs;
use crate::Action;
use conure_polyhedra::Result;
use conure_scop_model::{ArrayId, Loop, LoopKind};
use indexmap::IndexSet;

/// The instances per run of a loop from which threads pay for their start.
const THREADED_VOLUME: f64 = 30_000.0;
/// What threads are taken to gain.
const THREAD_GAIN: f64 = 2.0;
/// The cycles that threads lose at the end of a loop, in waiting and in fetching what the others wrote.
const BARRIER: f64 = 5000.0;

/// New loops around pieces that have no free dimension left.
#[derive(Clone, Debug)]
pub(super) enum Tree {
    Sequence(Vec<Tree>),
    Loop(Loop, Box<Tree>),
    Leaf(Box<Piece>),
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub tree: Tree,
    /// The expected cycles.
    pub cost: f64,
    /// Those of the heaviest statement.
    pub needs: Option<Needs>,
    pub actions: IndexSet<Action>,
}

impl Plan {
    pub fn leaves(pieces: Vec<Piece>, cost: f64) -> Plan {
        let tree = Tree::Sequence(pieces.into_iter().map(|piece| Tree::Leaf(Box::new(piece))).collect());
        Plan { tree, cost, needs: None, actions: IndexSet::new() }
    }

    pub fn sequence(parts: Vec<Plan>) -> Plan {
        let needs = parts
            .iter()
            .rev()
            .filter_map(|part| part.needs.as_ref())
            .max_by(|a, b| a.weight.total_cmp(&b.weight))
            .cloned();
        let actions = parts.iter().flat_map(|part| part.actions.iter().cloned()).collect();
        let cost = parts.iter().map(|part| part.cost).sum();
        Plan { tree: Tree::Sequence(parts.into_iter().map(|part| part.tree).collect()), cost, needs, actions }
    }

    pub fn doing(mut self, action: Action) -> Plan {
        self.actions.shift_insert(0, action);
        self
    }

    /// The cheaper of two plans; the first, unless the second is clearly better.
    pub fn better(first: Option<Plan>, second: Option<Plan>) -> Option<Plan> {
        match (first, second) {
            (Some(first), Some(second)) => Some(if second.cost < 0.95 * first.cost { second } else { first }),
            (first, second) => first.or(second),
        }
    }
}

/// Opens loops around a group, outermost first.
pub(super) struct Descent {
    pub group: Group,
    loops: Vec<Loop>,
    /// The instances per run from which a parallel loop gets threads; `None` for never.
    pub threads_from: Option<f64>,
    /// How often the loop on threads is expected to run.
    barriers: f64,
}

impl Descent {
    pub fn new(group: Group, options: &crate::Options) -> Descent {
        let volume = if options.process_unprofitable { 0.0 } else { THREADED_VOLUME };
        Descent { group, loops: Vec::new(), barriers: 0.0, threads_from: options.parallel.then_some(volume) }
    }

    /// Whether the next loop would get threads if it were parallel.
    pub fn wants_threads(&self) -> bool {
        let volume: f64 = self.group.pieces.iter().map(Piece::volume).sum();
        !self.group.scope.is_threaded && self.threads_from.is_some_and(|least| volume >= least)
    }

    /// Opens a loop over tiles along `row`, or over its values if `size` is 1.
    pub fn tile(&mut self, row: &Row, size: u32) -> Result<()> {
        let main = self.group.heaviest();
        let has_trips = self.group.pieces[main].extent(&row[main]) >= 1.5 * f64::from(size);
        let is_threaded = self.wants_threads() && has_trips && !self.group.carries(row)?;
        self.open(row, size, if is_threaded { self.threaded() } else { LoopKind::Sequential })
    }

    /// The kind of a loop on threads.
    pub fn threaded(&self) -> LoopKind {
        LoopKind::Threads { min_work: self.threads_from.unwrap_or(0.0) as u32 }
    }

    /// The kind of a loop whose iterations follow each other through a loop of stages.
    pub fn pipelined(&self) -> LoopKind {
        LoopKind::Pipelined { min_work: self.threads_from.unwrap_or(0.0) as u32 }
    }

    pub fn open(&mut self, row: &Row, size: u32, kind: LoopKind) -> Result<()> {
        if kind.threads_from().is_some() {
            let main = &self.group.pieces[self.group.heaviest()];
            self.barriers = main.weight / main.volume();
        }
        self.group.confine(row, size, &counter(self.group.depth))?;
        self.open_unconstrained(kind);
        Ok(())
    }

    /// Opens a loop whose counter only later constraints will use.
    pub fn open_unconstrained(&mut self, kind: LoopKind) {
        self.group.scope.is_threaded |= kind.threads_from().is_some();
        self.group.depth += 1;
        self.loops.push(Loop { kind, ..Loop::default() });
    }

    /// Makes scratch arrays local to the loop that was opened last.
    pub fn declare(&mut self, arrays: impl IntoIterator<Item = ArrayId>) {
        if let Some(last) = self.loops.last_mut() {
            last.locals.extend(arrays);
        }
    }

    /// Has the register tile prefetch these arrays.
    pub fn stream(&mut self, arrays: IndexSet<ArrayId>) {
        if let Some(tiled) = self.loops.iter_mut().find(|header| matches!(header.kind, LoopKind::Tiled(_))) {
            tiled.streams.extend(arrays);
        }
    }

    /// Closes the loops around `inside`.
    pub fn close(self, mut inside: Plan) -> Plan {
        for header in self.loops.into_iter().rev() {
            if header.kind.threads_from().is_some() {
                inside.cost = inside.cost / THREAD_GAIN + self.barriers * BARRIER;
                inside.actions.insert(Action::Threaded);
            }
            inside.tree = Tree::Loop(header, Box::new(inside.tree));
        }
        inside
    }
}
