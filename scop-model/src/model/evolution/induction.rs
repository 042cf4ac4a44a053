//! The polynomials of phis: counters, values that lag behind one, swapped buffers, and joins.

use super::state::{Evolution, Mode};
use crate::analysis::{Given, Literal};
use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Range, Var, bits_of, sign_extend};
use crate::model::control::{LevelId, VertexId};
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::op::{Binary, Cast, Flags, IntCompare, Op, Type};

type Edges = Vec<(BlockId, ValueId)>;

impl<'a> Evolution<'a> {
    pub(super) fn phi(&mut self, phi: ValueId, at: VertexId) -> Built<Poly> {
        if self.mode == Mode::Sizes {
            return not_affine();
        }
        let block = self.region.home(phi).or_not_affine()?;
        let home = self.graph.of_block(block);
        let poly = if self.graph.leader(home) != self.graph.leader(at) {
            self.evolve(phi, home)?
        } else if self.region.flow.cycle_headed_by(block).is_some() {
            let (poly, bits) = (self.recurrence(phi, home)?, bits_of(self.region.value(phi).ty));
            // A truth value is exactly -1 or 0.
            if bits == 1 { poly } else { poly.wrapped(bits) }
        } else {
            self.join(&self.survey.live_incoming(phi), home, Self::evolve_any)?
        };
        self.leave(poly, home, at)
    }

    /// As [`Self::evolve`], and -1 or 0 for a truth value.
    pub(super) fn evolve_any(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        if self.region.value(value).ty != Type::BOOL {
            return self.evolve(value, at);
        }
        Ok(Poly::select(self.condition(value, at)?, Poly::constant(-1), Poly::default()))
    }

    /// What a polynomial at `from` has come to at `to`: the loops that lie between have ended.
    pub(super) fn leave(&mut self, mut poly: Poly, from: VertexId, to: VertexId) -> Built<Poly> {
        for vertex in self.graph.around(from).collect::<Vec<_>>() {
            let level = self.graph[vertex].level;
            if self.graph.within(level, to).is_some() {
                break;
            }
            let counter = Var::Counter(self.graph[level].depth - 1);
            if poly.mentions(&counter) {
                poly = poly.replace(&counter, &self.end(level)?);
            }
        }
        Ok(poly)
    }

    /// The value at `target` of whichever edge is taken into it.
    pub fn join(
        &mut self,
        edges: &[(BlockId, ValueId)],
        target: VertexId,
        mut read: impl FnMut(&mut Self, ValueId, VertexId) -> Built<Poly>,
    ) -> Built<Poly> {
        let mut options = Vec::new();
        for &(from, value) in edges {
            let source = self.graph.of_block(from);
            let poly = read(self, value, source)?;
            options.push((from, self.leave(poly, source, target)?));
        }
        // A constant is often a special case of another option, so it must not be the default.
        options.sort_by_key(|option| option.1.as_constant().is_none());
        let Some((_, mut poly)) = options.pop() else { return not_affine() };
        for (from, option) in options.into_iter().rev() {
            if option == poly {
                continue;
            }
            let taken = self.edge_taken(from, target)?;
            // LLVM folds `n * i` to 0 on the edge where `i` is 0.
            let is_zero_where = |condition: &Condition| on_equations(&(&option - &poly), condition).is_zero();
            if is_zero_where(&taken) {
                continue;
            }
            poly = if is_zero_where(&taken.not()) { option } else { Poly::select(taken, option, poly) };
        }
        Ok(poly)
    }

    fn is_inside(&self, level: LevelId, block: BlockId) -> bool {
        self.graph.within(level, self.graph.of_block(block)).is_some()
    }

    /// The edges into a header phi from outside its loop.
    pub(super) fn entries(&self, phi: ValueId, level: LevelId) -> Edges {
        self.survey.live_incoming(phi).into_iter().filter(|&(from, _)| !self.is_inside(level, from)).collect()
    }

    /// Those from inside.
    fn latches(&self, phi: ValueId, level: LevelId) -> Edges {
        self.survey.live_incoming(phi).into_iter().filter(|&(from, _)| self.is_inside(level, from)).collect()
    }

    fn start(&mut self, phi: ValueId, level: LevelId) -> Built<Poly> {
        let entry = self.graph.entry(level);
        self.join(&self.entries(phi, level), entry, Self::evolve_any)
    }

    fn recurrence(&mut self, phi: ValueId, header: VertexId) -> Built<Poly> {
        let level = self.graph[header].level;
        let depth = self.graph[level].depth - 1;
        let (counter, latches) = (self.iteration(level).if_affine()?, self.latches(phi, level));
        let start = self.start(phi, level)?;
        let is_truth = self.region.value(phi).ty == Type::BOOL;
        if let (&[(latch, next)], Some(_), false) = (&latches[..], self.odometer(level), is_truth) {
            return self.carried(phi, start, next, self.graph.of_block(latch));
        }
        if let Some(sum) = self.advance(phi, header).if_affine()?.filter(|sum| !is_truth || sum.is_zero()) {
            let poly = start + sum;
            let Some(&bits) = self.narrow_phis.get(&phi) else { return Ok(poly) };
            let number = self.as_number(poly, header)?;
            return if self.require_within(&number, &Range::signed(bits), header)? { Ok(number) } else { not_affine() };
        }
        let counter = counter.or_not_affine()?;
        if let Some(turns) = self.take_turns(phi, self.region.value(phi).ty, header)? {
            return Ok(turns);
        }
        let &[(latch, next)] = latches.as_slice() else { return not_affine() };
        if let Some(other) = self.flipped(phi, next, &start) {
            return Ok(&start + (other - &start) * counter.modulo(&2.into()));
        }
        if self.graph[level].cut.is_some() {
            return not_affine();
        }
        let latch = self.graph.of_block(latch);
        let next = self.evolve_any(next, latch)?;
        let next = self.leave(next, latch, header)?;

        let previous = next.replace(&Var::Counter(depth), &(&counter - 1));
        let first = previous.replace(&Var::Counter(depth), &Poly::default());
        if first == start || self.is_loaded_ahead(&start, &first, level)? {
            return Ok(previous);
        }
        if previous.is_zero() && self.guess_fresh_start(phi, &start)? {
            return Ok(previous);
        }
        Ok(Poly::select(Condition::non_negative(counter - 1), previous, start))
    }

    /// The other value of a phi that starts at a constant and flips in each iteration, as by `side = 1 - side`.
    fn flipped(&self, phi: ValueId, next: ValueId, start: &Poly) -> Option<Poly> {
        let (function, start) = (self.region.function, start.as_constant()?.to_i64()?);
        let ValueKind::Apply(Op::Binary(op), _, operands) = &function.values[self.survey.forward(next)].kind else {
            return None;
        };
        let constant = |value| Some(sign_extend(function.constant(value)?, function.values[phi].ty));
        Some(Poly::constant(match (op, [operands[0], operands[1]]) {
            (Binary::Xor, [operand, mask]) if operand == phi => start ^ constant(mask)?,
            (Binary::Sub, [sum, operand]) if operand == phi => constant(sum)?.wrapping_sub(start),
            _ => return None,
        }))
    }

    /// What the iterations so far have added to a header phi, if each adds a constant more than the one before.
    fn advance(&mut self, phi: ValueId, header: VertexId) -> Built<Poly> {
        let level = self.graph[header].level;
        let mut steps = Vec::new();
        for (latch, next) in self.latches(phi, level) {
            let (known, at) = (self.known_on_edge(latch, level), self.graph.of_block(latch));
            let step = self.distance(phi, next, &known, at)?;
            steps.push(self.leave(step, at, header)?.wrapped(bits_of(self.region.value(phi).ty)));
        }
        // A loop whose back edges are all dead runs once.
        let step = steps.pop().unwrap_or_default();
        if steps.iter().any(|other| *other != step) {
            return not_affine();
        } else if let Some(blocks) = self.block_loop(level) {
            return self.advance_by_blocks(blocks, &step);
        }
        let count = self.iteration(level)?;
        if !count.vars().any(|var| matches!(var, Var::Counter(_)) && step.mentions(var)) {
            return Ok(step * count);
        }
        let (growth, first) = count.as_var().and_then(|counter| step.split(counter)).or_not_affine()?;
        let growth = growth.as_constant().or_not_affine()?;
        Ok(first * &count + (&count * &count - &count).floor_div(&2.into()) * Poly::constant(growth))
    }

    /// The truth values that are known when a back edge is taken, because no exit was.
    pub(super) fn known_on_edge(&self, latch: BlockId, level: LevelId) -> Vec<Literal> {
        let mut known = Vec::new();
        for &vertex in &self.graph[level].vertices {
            let vertex = &self.graph[vertex];
            if let (&Terminator::Branch(test, then, _), [exit], None) =
                (&self.region.block(vertex.block).terminator, vertex.exits.as_slice(), vertex.inner)
                && self.region.flow.dominates(vertex.block, latch)
            {
                self.region.literals(test, then != *exit, &mut known);
            }
        }
        known
    }

    /// `value - phi`, if the value is computed by adding to the phi.
    pub(super) fn distance(&mut self, phi: ValueId, value: ValueId, known: &[Literal], at: VertexId) -> Built<Poly> {
        let value = self.survey.forward(self.given(phi, known).chosen(self.survey.forward(value)));
        if value == phi {
            return Ok(Poly::default());
        }
        if let Some(bits) = self.extended_bits(phi, value) {
            self.narrow_phis.entry(phi).and_modify(|known| *known = bits.min(*known)).or_insert(bits);
            return Ok(Poly::default());
        }
        if let Some(bits) = self.region.function.constant(value) {
            // LLVM folds `i + 1` to 1 on a path that only `i == 0` takes.
            let current = self.sure_value(phi, at).or_not_affine()?;
            return Ok(Poly::constant(sign_extend(bits.wrapping_sub(current), self.region.value(phi).ty)));
        }
        let (Some(block), Some(header)) = (self.region.home(value), self.region.home(phi)) else { return not_affine() };
        if !self.region.flow.dominates(header, block) {
            return not_affine();
        }
        self.nested(|evolution| evolution.distance_by_operands(phi, value, known, at))
    }

    fn distance_by_operands(&mut self, phi: ValueId, value: ValueId, known: &[Literal], at: VertexId) -> Built<Poly> {
        let given = self.given(phi, known);
        match &self.region.value(value).kind {
            ValueKind::Apply(Op::Binary(op @ (Binary::Add | Binary::Or)), flags, operands)
                if *op == Binary::Add || flags.contains(Flags::DISJOINT) =>
            {
                match self.distance(phi, operands[0], known, at).if_affine()? {
                    Some(distance) => Ok(distance + self.increment(operands[1], given, at)?),
                    None => Ok(self.distance(phi, operands[1], known, at)? + self.increment(operands[0], given, at)?),
                }
            }
            ValueKind::Apply(Op::Binary(Binary::Sub), _, operands) => {
                Ok(self.distance(phi, operands[0], known, at)? - self.increment(operands[1], given, at)?)
            }
            ValueKind::Apply(Op::Select, _, operands) => {
                let holds = given.truth(operands[0]).or_not_affine()?;
                self.distance(phi, operands[if holds { 1 } else { 2 }], known, at)
            }
            ValueKind::Address { base, offset, terms } => {
                let mut sum = self.distance(phi, *base, known, at)? + *offset;
                for &(index, factor) in terms {
                    let is_wide = self.region.value(index).ty == Type::I64;
                    sum = sum
                        + if is_wide { self.increment(index, given, at)? } else { self.signed(index, at)? } * factor;
                }
                Ok(sum)
            }
            ValueKind::Phi(_) if self.region.home(value) != self.region.home(phi) => {
                self.distance_of_phi(phi, value, known, at)
            }
            _ => not_affine(),
        }
    }

    /// From how many low bits a value extends a phi's sign, as LLVM does for an `int` index that it has widened.
    fn extended_bits(&self, phi: ValueId, value: ValueId) -> Option<u32> {
        let shift = |value: ValueId, kind: Binary| match &self.region.value(value).kind {
            ValueKind::Apply(Op::Binary(op), _, operands) if *op == kind => {
                Some((operands[0], self.region.function.constant(operands[1])?))
            }
            _ => None,
        };
        let (raised, by) = shift(value, Binary::AShr)?;
        let bits = bits_of(self.region.value(phi).ty).checked_sub(by.try_into().ok()?)?;
        (bits > 0 && shift(raised, Binary::Shl)? == (phi, by)).then_some(bits)
    }

    /// The constant that a branch has found a value to equal, wherever `at` runs.
    fn sure_value(&self, value: ValueId, at: VertexId) -> Option<u64> {
        let (function, flow) = (self.region.function, self.region.flow);
        self.survey.live().keys().find_map(|&block| {
            let Terminator::Branch(test, then, otherwise) = function.blocks[block].terminator else { return None };
            let ValueKind::Apply(Op::ICmp(IntCompare::Eq), _, sides) = &function.values[test].kind else { return None };
            let is_only_way = then != otherwise && *flow.predecessors[then] == [block];
            let applies = sides[0] == value && is_only_way && flow.dominates(then, self.graph[at].block);
            if applies { function.constant(sides[1]) } else { None }
        })
    }

    fn distance_of_phi(&mut self, phi: ValueId, inner: ValueId, known: &[Literal], at: VertexId) -> Built<Poly> {
        let block = self.region.home(inner).expect("the region computes it");
        let home = self.graph.of_block(block);
        let read = |evolution: &mut Self, value, at| evolution.distance(phi, value, known, at);
        let distance = if self.region.flow.cycle_headed_by(block).is_some() {
            let level = self.graph[home].level;
            let entry = self.graph.entry(level);
            let start = self.join(&self.entries(inner, level), entry, read)?;
            let sum = self.advance(inner, home)?;
            if self.narrow_phis.contains_key(&inner) {
                return not_affine();
            }
            start + sum
        } else {
            self.join(&self.survey.live_incoming(inner), home, read)?
        };
        self.leave(distance, home, at)
    }

    /// An inclusive range steps by `zext(!done)`, which is 1 whenever the loop goes on.
    fn increment(&mut self, value: ValueId, given: Given, at: VertexId) -> Built<Poly> {
        let value = given.chosen(value);
        if let ValueKind::Apply(Op::Cast(Cast::ZExt), _, operands) = &self.region.value(value).kind
            && self.region.value(operands[0]).ty == Type::BOOL
            && let Some(holds) = given.truth(operands[0])
        {
            return Ok(Poly::constant(i64::from(holds)));
        }
        self.evolve(value, at)
    }

    /// The iterations of a header phi's loop in which some literals hold.
    fn given<'k>(&self, phi: ValueId, known: &'k [Literal]) -> Given<'k>
    where
        'a: 'k,
    {
        let (function, flow) = (self.region.function, self.region.flow);
        let cycle = self.region.home(phi).and_then(|header| flow.cycle_headed_by(header)).expect("it heads a loop");
        Given { function, flow, cycle, known }
    }
}

/// A polynomial with each counter replaced that a condition pins to one value.
fn on_equations(poly: &Poly, condition: &Condition) -> Poly {
    let mut poly = poly.clone();
    for part in condition.conjuncts() {
        let Condition::NonNegative(bound) = part else { continue };
        let Some(counter) = bound.vars().filter(|var| matches!(var, Var::Counter(_))).max() else { continue };
        if let Some((slope, value)) = bound.split(counter)
            && slope == Poly::constant(-1)
            && (value.is_zero() || condition.conjuncts().contains(&Condition::non_negative(-bound)))
        {
            poly = poly.replace(counter, &value);
        }
    }
    poly
}
