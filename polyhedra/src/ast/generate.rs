//! The walk over the plan that emits loops, guards and calls.

use super::bounds::{Hull, shared};
use super::condition::{Condition, Kind, level_of};
use super::facts::{implies, is_contradiction, is_spare_bound, prune, to_set};
use super::piece::Piece;
use super::plan::{Loop, Outline, Plan, conditions};
use super::separate::{cut_up, cuts, runs};
use super::split::{self, Split};
use super::{Expr, For, Node, Scope};
use crate::schedule::LoopStyle;
use crate::{Aff, Constraint, Error, Int, Name, Result, budget};

/// The most iterations that are unrolled.
const MAX_UNROLLED: i64 = 256;

/// A place in the plan.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    /// The number of band members above.
    pub depth: usize,
    /// The number of sequences and sets above.
    pub turn: usize,
}

impl Position {
    pub fn inside(self) -> Position {
        Position { depth: self.depth + 1, ..self }
    }

    pub fn turned(self) -> Position {
        Position { turn: self.turn + 1, ..self }
    }
}

struct Generator<'a> {
    /// What the context and the enclosing loops and guards ensure.
    facts: Vec<Condition>,
    /// For each enclosing member, its counter or the value that replaces it.
    counters: Vec<Aff>,
    /// The number of enclosing loops.
    loops: usize,
    /// Whether the facts are those of an isolated set.
    is_isolated: bool,
    annotate: Option<Annotate<'a>>,
}

pub(super) type Annotate<'a> = &'a mut dyn FnMut(&Scope) -> Result<Option<Name>>;

pub(super) fn program(outline: Outline, annotate: Option<Annotate>) -> Result<Node> {
    let mut generator =
        Generator { facts: outline.context, counters: Vec::new(), loops: 0, is_isolated: false, annotate };
    generator.emit(&outline.plan, outline.pieces, Position::default())
}

fn tests(guards: &[Condition]) -> Vec<Expr> {
    guards.iter().map(Condition::to_expr).collect()
}

impl Generator<'_> {
    fn emit(&mut self, plan: &Plan, mut pieces: Vec<Piece>, at: Position) -> Result<Node> {
        budget::spend(20 * pieces.len() as u64)?;
        match plan {
            _ if pieces.is_empty() => Ok(Node::Block(Vec::new())),
            Plan::Loop(member, inner) => self.member(*member, inner, pieces, at),
            Plan::Leaf if pieces.len() == 1 => self.leaf(pieces, at),
            Plan::Leaf => self.hoisting(pieces, |this, pieces| this.leaf(pieces, at)),
            Plan::Branches { children, .. } => self.hoisting(pieces, |this, mut pieces| {
                pieces.sort_by_key(|piece| std::cmp::Reverse(piece.route[at.turn]));
                let mut parts = Vec::new();
                while let Some(branch) = pieces.last().map(|piece| piece.route[at.turn]) {
                    let taking = pieces.split_off(pieces.partition_point(|piece| piece.route[at.turn] > branch));
                    parts.push(this.emit(&children[branch], taking, at.turned())?);
                }
                Ok(Node::block(parts))
            }),
            Plan::Mark(name, inner) => self.hoisting(pieces, |this, pieces| {
                let body = this.emit(inner, pieces, at)?;
                Ok(if body.is_empty() {
                    body
                } else {
                    Node::Mark { name: name.clone(), depth: at.depth, body: Box::new(body) }
                })
            }),
            Plan::Assume(promise, inner) => {
                let promise = self.conditions(promise).unwrap_or_default();
                self.assuming(promise, &mut pieces, |this, pieces| this.emit(inner, pieces, at))
            }
            Plan::Isolate(cases, inner) => self.hoisting(pieces, |this, pieces| this.isolate(cases, inner, pieces, at)),
        }
    }

    fn conditions(&self, constraints: &[Constraint]) -> Option<Vec<Condition>> {
        let current = constraints
            .iter()
            .map(|c| Constraint { aff: c.aff.substitute(&self.counters), is_equality: c.is_equality });
        conditions(current, self.counters.len())
    }

    /// Runs `inside` with more facts, which the pieces then no longer wait for.
    fn assuming(
        &mut self,
        facts: impl IntoIterator<Item = Condition>,
        pieces: &mut Vec<Piece>,
        inside: impl FnOnce(&mut Self, Vec<Piece>) -> Result<Node>,
    ) -> Result<Node> {
        let count = self.facts.len();
        self.facts.extend(facts);
        for piece in pieces.iter_mut() {
            piece.pending.retain(|condition| !self.facts[count..].iter().any(|fact| fact.plainly_implies(condition)));
        }
        let node = inside(self, std::mem::take(pieces));
        self.facts.truncate(count);
        node
    }

    /// Tests once, around `inside`, what all the pieces need.
    fn hoisting(
        &mut self,
        mut pieces: Vec<Piece>,
        inside: impl FnOnce(&mut Self, Vec<Piece>) -> Result<Node>,
    ) -> Result<Node> {
        let mut guards = shared(pieces.iter().map(|piece| &piece.pending));
        guards.retain(|guard| guard.derived_at.is_none());
        self.choose(&mut guards, &[], &mut pieces)?;
        let tests = tests(&guards);
        Ok(self.assuming(guards, &mut pieces, inside)?.guarded(tests))
    }

    /// Takes the `guards` off the pieces, and keeps those that the facts and the `bounds` of a loop do not imply.
    fn choose(&self, guards: &mut Vec<Condition>, bounds: &[Condition], pieces: &mut [Piece]) -> Result<()> {
        for piece in pieces {
            piece.pending.retain(|condition| !guards.iter().any(|guard| guard.plainly_implies(condition)));
        }
        prune(guards, self.facts.iter().chain(bounds), |_, _| true)
    }

    fn isolate(
        &mut self,
        cases: &[Vec<Constraint>],
        inner: &Plan,
        mut pieces: Vec<Piece>,
        at: Position,
    ) -> Result<Node> {
        let Some((case, others)) = cases.split_first() else { return self.emit(inner, pieces, at) };
        let Some(mut guards) = self.conditions(case) else { return self.isolate(others, inner, pieces, at) };
        prune(&mut guards, self.facts.iter(), |_, _| true)?;
        let mut isolated = Vec::new();
        for piece in &pieces {
            if !is_contradiction(self.facts.iter().chain(&guards).chain(&piece.pending))? {
                isolated.push(piece.clone());
            }
        }
        if isolated.is_empty() {
            return self.isolate(others, inner, pieces, at);
        }
        let condition = Expr::joined(tests(&guards), Expr::And);
        let opposite = match guards.as_slice() {
            [] => return self.isolated(inner, isolated, at),
            [only] if only.kind == Kind::NotNegative => Some(only.negated()),
            _ => None,
        };
        let then = self.assuming(guards, &mut isolated, |this, pieces| this.isolated(inner, pieces, at))?;
        let otherwise = self.assuming(opposite, &mut pieces, |this, pieces| this.isolate(others, inner, pieces, at))?;
        Ok(Node::If {
            condition,
            then: Box::new(then),
            otherwise: (!otherwise.is_empty()).then(|| Box::new(otherwise)),
        })
    }

    fn isolated(&mut self, inner: &Plan, pieces: Vec<Piece>, at: Position) -> Result<Node> {
        let outside = std::mem::replace(&mut self.is_isolated, true);
        let node = self.emit(inner, pieces, at);
        self.is_isolated = outside;
        node
    }

    fn leaf(&mut self, mut pieces: Vec<Piece>, at: Position) -> Result<Node> {
        let mut parts = Vec::new();
        while !pieces.is_empty() {
            let piece = pieces.remove(0);
            if piece.levels.len() > at.depth {
                parts.push(self.one_loop(Loop::default(), &Plan::Leaf, vec![piece], at)?);
                continue;
            }
            let Piece { statement, arguments, pending, .. } = piece;
            let is_twin = |other: &mut Piece| {
                other.statement == statement && other.arguments == arguments && other.levels.len() == at.depth
            };
            let mut cases = Vec::new();
            for mut guards in [pending].into_iter().chain(pieces.extract_if(.., is_twin).map(|twin| twin.pending)) {
                guards.retain(|guard| guard.derived_at.is_none());
                prune(&mut guards, self.facts.iter(), |_, _| true)?;
                cases.push(tests(&guards));
            }
            let call = Node::Call { statement, arguments: arguments.iter().map(Expr::from_aff).collect() };
            parts.push(call.guarded(match cases.len() {
                1 => cases.remove(0),
                _ => vec![Expr::Or(cases.into_iter().map(|case| Expr::joined(case, Expr::And)).collect())],
            }));
        }
        Ok(Node::block(parts))
    }

    fn member(&mut self, member: Loop, inner: &Plan, mut pieces: Vec<Piece>, at: Position) -> Result<Node> {
        match member.style {
            LoopStyle::Unroll => return self.unroll(member, inner, pieces, at),
            LoopStyle::UnrollIsolated if self.is_isolated => return self.unroll(member, inner, pieces, at),
            _ if pieces.len() == 1 => return self.one_loop(member, inner, pieces, at),
            LoopStyle::Atomic => return self.one_loop(member, inner, pieces, at),
            LoopStyle::Separate => {
                let cuts = cuts(&pieces, at.depth);
                pieces = cut_up(pieces, &cuts, at.depth, &self.facts)?;
            }
            LoopStyle::Default | LoopStyle::UnrollIsolated => {}
        }
        let groups = runs(pieces, at, inner, &self.facts)?;
        let emit = |run| match member.style {
            LoopStyle::Separate => self.one_loop(member, inner, run, at),
            _ => self.split_loops(member, inner, run, at),
        };
        Ok(Node::block(groups.into_iter().map(emit).collect::<Result<_>>()?))
    }

    /// One loop for the pieces, or several that need fewer guards.
    fn split_loops(&mut self, member: Loop, inner: &Plan, mut pieces: Vec<Piece>, at: Position) -> Result<Node> {
        if pieces.len() <= 1 || split::pin_together(&mut pieces, at.depth) {
            return self.one_loop(member, inner, pieces, at);
        }
        split::align_strides(&mut pieces, at.depth);
        let Some(Split { condition, mut holding, mut failing }) = split::cheapest(&pieces, at.depth, &self.facts)?
        else {
            return self.one_loop(member, inner, pieces, at);
        };
        let emit = |this: &mut Self, pieces| this.split_loops(member, inner, pieces, at);
        if condition.bounds(at.depth) {
            let is_lower = condition.aff.coefficient(at.depth).is_positive();
            let (first, second) = if is_lower { (failing, holding) } else { (holding, failing) };
            return Ok(Node::block(vec![emit(self, first)?, emit(self, second)?]));
        }
        let is_known = implies(self.facts.iter(), &condition)?;
        let (test, opposite) =
            (condition.to_expr(), (condition.kind == Kind::NotNegative).then(|| condition.negated()));
        let then = self.assuming([condition], &mut holding, emit)?;
        if is_known {
            return Ok(then);
        }
        let otherwise = self.assuming(opposite, &mut failing, emit)?;
        Ok(if otherwise.is_empty() {
            then.guarded(vec![test])
        } else {
            Node::If { condition: test, then: Box::new(then), otherwise: Some(Box::new(otherwise)) }
        })
    }

    /// Emits `inner` with `value` for the counter, and then for the values that lag behind it.
    fn iteration(&mut self, value: Aff, inner: &Plan, mut pieces: Vec<Piece>, at: Position) -> Result<Node> {
        let mut parts = Vec::new();
        while let Some(lag) = pieces.iter().map(|piece| &piece.lag).min().cloned() {
            let later = pieces.extract_if(.., |piece| piece.lag != lag).collect();
            let mut now = std::mem::replace(&mut pieces, later);
            now.iter_mut().for_each(|piece| piece.lag = Int::ZERO);
            self.counters.push(&value + Aff::constant(lag));
            let node = self.emit(inner, now, at.inside());
            self.counters.pop();
            parts.push(node?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Node::block(parts) })
    }

    fn one_loop(&mut self, member: Loop, inner: &Plan, mut pieces: Vec<Piece>, at: Position) -> Result<Node> {
        let depth = at.depth;
        let Some(first) = pieces.first() else { return Ok(Node::Block(Vec::new())) };
        if let Some(value) = first
            .value(depth)
            .filter(|value| pieces[1..].iter().all(|piece| piece.value(depth).as_ref() == Some(value)))
        {
            pieces.retain_mut(|piece| piece.settle(depth, &value));
            return self.iteration(value, inner, pieces, at);
        }
        let is_parallel = member.is_parallel;
        let scope = Scope { facts: &self.facts, outer: &self.counters, pieces: &pieces, is_parallel };
        let annotation = self.annotate.as_mut().map_or(Ok(None), |annotate| annotate(&scope))?;
        let mut hull = Hull::new(&pieces, depth, &self.facts)?;
        // A derived guard saves empty iterations, unless the loop has none then. Inside loops, one on the
        // parameters alone would be tested again and again for the sake of a rare case.
        let is_of_use = |guard: &Condition| match guard.derived_at {
            Some(origin) => origin != depth && (self.loops == 0 || level_of(&guard.aff) > 0),
            None => true,
        };
        let mut guards = shared(pieces.iter().map(|piece| &piece.pending));
        guards.retain(is_of_use);
        self.choose(&mut guards, &hull.bounds, &mut pieces)?;
        prune(&mut hull.bounds, self.facts.iter().chain(&guards), is_spare_bound(depth))?;
        let (lower, upper, step, tests) =
            (hull.limit(false), hull.limit(true), hull.stride.step.clone(), tests(&guards));
        if let [only] = pieces.as_mut_slice() {
            only.pending.retain(|condition| condition.derived_at != Some(depth));
            only.levels[depth].retain(|condition| !condition.bounds(depth));
        }
        pieces.iter_mut().for_each(|piece| piece.pending.append(&mut piece.levels[depth]));
        self.loops += 1;
        let facts = guards.into_iter().chain(hull.into_facts());
        let body =
            self.assuming(facts, &mut pieces, |this, pieces| this.iteration(Aff::dim(depth), inner, pieces, at))?;
        self.loops -= 1;
        Ok(if body.is_empty() {
            body
        } else {
            Node::For(For { depth, lower, upper, step, is_parallel, annotation, body: Box::new(body) }).guarded(tests)
        })
    }

    fn unroll(&mut self, member: Loop, inner: &Plan, pieces: Vec<Piece>, at: Position) -> Result<Node> {
        let hull = Hull::new(&pieces, at.depth, &self.facts)?;
        let Some((last, first)) = self.shortest_span(&hull)? else { return self.one_loop(member, inner, pieces, at) };
        self.hoisting(pieces, |this, pieces| {
            let mut parts = Vec::new();
            for index in 0..=last {
                let value = &first + Aff::constant(&hull.stride.step * index);
                let mut copies = Vec::new();
                for mut copy in pieces.iter().cloned() {
                    if copy.fix(at.depth, &value) && !is_contradiction(this.facts.iter().chain(&copy.pending))? {
                        copies.push(copy);
                    }
                }
                parts.push(this.iteration(value, inner, copies, at)?);
            }
            Ok(Node::block(parts))
        })
    }

    /// The fewest steps that take some first value past all others, and that value.
    fn shortest_span(&self, hull: &Hull) -> Result<Option<(i64, Aff)>> {
        let mut spans = Vec::new();
        for lower in hull.side(false) {
            let first = hull.stride.first(lower, hull.depth);
            match to_set(self.facts.iter().chain(&hull.bounds))?.maximum(&(Aff::dim(hull.depth) - &first)) {
                Ok(span) => spans.extend(
                    span.unwrap_or(Int::from(-1)).floor_div(&hull.stride.step).to_i64().map(|steps| (steps, first)),
                ),
                Err(Error::Unbounded) => {}
                Err(other) => return Err(other),
            }
        }
        Ok(spans.into_iter().filter(|(steps, _)| *steps < MAX_UNROLLED).min_by_key(|(steps, _)| *steps))
    }
}
