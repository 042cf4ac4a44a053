//! Loops that run through a matrix by one counter, as two loops: over its rows, and within a row. A third may run over planes,
//! and a fourth over boxes of those.
//!
//! A thread's share of a collapsed loop starts and ends anywhere. Its rows are counted from the one in which it starts, and the
//! first and the last of them are short.

use super::state::{Evolution, Mode};
use super::trips::Exit;
use crate::guard::AssumptionKind;
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Var, limits, sign_extend};
use crate::model::control::{Cut, LevelId, Ragged, Scope, Size, Trips, VertexId};
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::model::survey::Variation;
use crate::op::{Binary, Cast, Op};

impl Evolution<'_> {
    /// Asks that the next attempt cut the loop of a counter into rows. `index` numbers the elements, unless the counter does.
    pub fn ask_for_rows(&mut self, counter: usize, width: ValueId, index: Option<ValueId>, at: VertexId) {
        let level = self.graph.around(at).map(|x| self.graph[x].level).find(|&it| self.graph[it].depth == counter + 1);
        let Some((level, cycle)) = level.and_then(|level| Some((level, self.graph[level].cycle?))) else { return };
        let start = index.and_then(|index| self.first_index(index, level));
        if start.is_some() != index.is_some() {
            return;
        }
        let known = self.cuts.entry(cycle).or_insert(Cut { sizes: vec![Size::Elements(width)], start }).clone();
        // What seemed to be a row holds several of these.
        if self.graph[level].cut.is_none() && self.divides_row(width, &known) {
            self.cuts.insert(cycle, Cut { sizes: vec![Size::Elements(width), known.sizes[0]], ..known });
        }
    }

    /// Whether a row holds several times so many elements.
    fn divides_row(&mut self, factor: ValueId, cut: &Cut) -> bool {
        let Size::Elements(product) = cut.sizes[0] else { return false };
        let [Ok(factor), Ok(product)] = [factor, product].map(|size| self.signed(size, VertexId::ENTRY)) else {
            return false;
        };
        let (others, rest) = product.divide(&factor);
        let is_several = |poly: &Poly| poly.as_constant().is_none_or(|count| count > 1);
        is_several(&factor) && is_several(&others) && (factor.degree() > 0) == (others.degree() > 0) && rest.is_zero()
    }

    /// Asks for planes, if a counter of a loop that is cut into rows is divided by a further size.
    /// Unless `planes` says so, that is the length of a row if it divides the inner counter, and else the height of a plane.
    pub(super) fn ask_for_planes(&mut self, counter: usize, size: ValueId, planes: Option<Size>, at: VertexId) {
        let level = self.graph.around(at).map(|x| self.graph[x].level).find(|&it| self.graph[it].depth == counter + 1);
        let Some((level, flat)) = level.and_then(|level| Some((level, self.flat_loop_of(level)?))) else { return };
        let cycle = self.graph[flat].cycle.expect("a flat loop is one of the original's");
        let (mut cut, is_in_row) = (self.cuts[&cycle].clone(), planes.is_none() && level == flat);
        match cut.sizes[..] {
            [Size::Elements(_)] if is_in_row => cut.sizes.insert(0, Size::Elements(size)),
            [Size::Elements(_)] => cut.sizes.push(planes.unwrap_or(Size::Rows(size))),
            [_, Size::Elements(_)] if is_in_row && self.divides_row(size, &cut) => {
                cut.sizes.insert(0, Size::Elements(size))
            }
            _ => {}
        }
        self.cuts.insert(cycle, cut);
    }

    /// The quotient of a flat loop's counter by a constant, if that is a length of its rows or planes. Asks for them if it might be.
    pub(super) fn constant_rows(&mut self, left: ValueId, right: ValueId, at: VertexId) -> Built<Option<Poly>> {
        let size = self.region.function.constant(right).map(|bits| sign_extend(bits, self.region.value(right).ty));
        let is_wanted =
            self.survey.variation(left) == Variation::Static && !matches!(self.mode, Mode::Free | Mode::Sizes);
        let Some(size) = size.filter(|&size| is_wanted && size >= limits::MIN_CONSTANT_ROW) else { return Ok(None) };
        let Some(outermost) = self.graph.around(at).map(|x| self.graph[x].level).find(|&it| self.graph[it].depth == 1)
        else {
            return Ok(None);
        };
        let Some(numerator) = self.signed(left, at).if_affine()? else { return Ok(None) };
        let (start, divisor) = (numerator.invariant_part(), Poly::constant(size));
        let counter = (&numerator - &start).as_var().cloned();
        let Some(flat) = self.flat_loop_of(outermost) else {
            if counter == Some(Var::Counter(0)) && self.survey.is_divided(left, right) {
                self.ask_for_rows(0, right, (!start.is_zero()).then_some(left), at);
            }
            return Ok(None);
        };
        let (whole, rest) = numerator.divide(&divisor);
        let mut is_within = true;
        for side in [rest.clone(), divisor - rest - 1] {
            is_within &= self.is_plainly_true(&Condition::non_negative(side), at)?;
        }
        if is_within && self.require(&Condition::non_negative(numerator), at, AssumptionKind::NoWrap)? {
            return Ok(Some(whole));
        }
        let cut = self.graph[flat].cut.clone().expect("a flat loop is cut");
        if let Some(Var::Counter(counter)) = counter
            && (counter == 0 || counter == cut.sizes.len() && self.divides_row(right, &cut))
        {
            self.ask_for_planes(counter, right, None, at);
        }
        Ok(None)
    }

    /// Whether `position` counts the elements of a flat loop's row, plane or box, and `size` is their number.
    pub(super) fn is_position_within(&mut self, position: &Poly, size: &Poly, at: VertexId) -> Built<bool> {
        let flat = self.graph.around(at).map(|x| self.graph[x].level).find(|&level| self.graph[level].cut.is_some());
        let Some(flat) = flat else { return Ok(false) };
        let (mut inner, mut elements) = (Poly::default(), Poly::constant(1));
        for (count, counter) in self.rows_of(flat)?.0.iter().rev().zip((0..self.graph[flat].depth).rev()) {
            inner = inner + Poly::counter(counter) * &elements;
            elements = elements * self.facts.simplify(count, Scope::Anywhere);
            if (&inner, &elements) == (position, size) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a vertex lies in a loop that is cut into rows.
    pub(super) fn is_in_rows(&self, at: VertexId) -> bool {
        self.graph.around(at).any(|x| self.graph.level(x).cut.is_some())
    }

    /// Whether a vertex lies in a loop that is cut into planes.
    pub(super) fn is_in_planes(&self, at: VertexId) -> bool {
        self.graph.around(at).any(|x| self.graph.level(x).cut.as_ref().is_some_and(|cut| cut.sizes.len() > 1))
    }

    /// The first value of an index that follows a phi of a loop. A wrong answer only misplaces the rows.
    fn first_index(&self, index: ValueId, level: LevelId) -> Option<(ValueId, i64)> {
        let (index, header) = (self.survey.forward(index), self.graph[self.graph[level].vertices[0]].block);
        match &self.region.value(index).kind {
            ValueKind::Phi(_) if self.region.home(index) == Some(header) => {
                Some((self.entries(index, level).first()?.1, 0))
            }
            ValueKind::Apply(Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc) | Op::Freeze, _, operands) => {
                self.first_index(operands[0], level)
            }
            ValueKind::Apply(Op::Binary(Binary::Add), _, operands) => {
                let is_fixed = |&operand: &ValueId| self.survey.variation(operand) == Variation::Fixed;
                let (fixed, moving): (Vec<ValueId>, Vec<ValueId>) = operands.iter().copied().partition(is_fixed);
                let (added, (value, offset)) = (*fixed.first()?, self.first_index(*moving.first()?, level)?);
                let number =
                    |value| Some(sign_extend(self.region.function.constant(value)?, self.region.value(value).ty));
                match number(added) {
                    Some(added) => Some((value, offset.checked_add(added)?)),
                    None => Some((added, offset.checked_add(number(value)?)?)),
                }
            }
            _ => None,
        }
    }

    /// The trip counts of the loops that a flat one is cut into, but for the outermost, and the elements that it leaves out
    /// of that one's first iteration.
    pub(super) fn rows_of(&mut self, flat: LevelId) -> Built<(Vec<Poly>, Poly)> {
        let Cut { sizes, start } = self.graph[flat].cut.clone().expect("a flat loop is cut");
        let start = start
            .map_or(Ok(Poly::default()), |(value, offset)| self.signed(value, VertexId::ENTRY).map(|it| it + offset))?;
        let (mut size, mut counts) = (Poly::constant(1), Vec::new());
        for &part in &sizes {
            let (count, rest) = match part {
                Size::Digit(limit, excess) => (self.digit_count(limit, excess, &start)?, Poly::default()),
                Size::Rows(height) => (self.signed(height, VertexId::ENTRY)?, Poly::default()),
                Size::Elements(elements) => self.signed(elements, VertexId::ENTRY)?.divide(&size),
            };
            size = size * &count;
            counts.insert(0, Some(count).filter(|_| rest.is_zero()).or_not_affine()?);
        }
        if !counts.iter().chain([&start]).all(Poly::is_invariant) {
            return not_affine();
        }
        let is_within = start.is_zero() || matches!(sizes[0], Size::Digit(..));
        let before = if is_within { Poly::default() } else { self.facts.quotient_symbol(&start, &size)? };
        Ok((counts, start - before * size))
    }

    /// How many iterations a loop of the original has finished.
    pub(super) fn iteration(&mut self, level: LevelId) -> Built<Poly> {
        if self.block_loop(level).is_some() {
            return not_affine();
        }
        let depth = self.graph[level].depth - 1;
        if self.graph[level].cut.is_none() {
            return Ok(Poly::counter(depth));
        }
        let (counts, skipped) = self.rows_of(level)?;
        let outermost = depth - counts.len();
        let inner = (outermost + 1..).zip(counts);
        Ok(inner.fold(Poly::counter(outermost), |outer, (depth, count)| outer * count + Poly::counter(depth)) - skipped)
    }

    /// The flat loop that a level is a part of.
    pub(super) fn flat_loop_of(&self, level: LevelId) -> Option<LevelId> {
        match self.graph[level].cycle {
            Some(_) => self.graph[level].cut.as_ref().map(|_| level),
            None => self.flat_loop_of(self.graph[*self.graph[level].vertices.first()?].inner?),
        }
    }

    /// Sets the trips of all levels of a flat loop. It must end at its latch.
    pub(super) fn count_rows(&mut self, flat: LevelId) -> Built<()> {
        let (cut, depth) = (self.graph[flat].cut.clone().expect("a flat loop is cut"), self.graph[flat].depth - 1);
        let (iteration, mut exits) =
            (self.iteration(flat)?, self.in_mode(Mode::Defer, |evolution| evolution.exits(flat))?);
        exits.retain(|exit| exit.condition != Condition::FALSE);
        let [Exit { condition, later }] = exits.as_slice() else { return not_affine() };
        if !later.is_empty() {
            return not_affine();
        }
        let (counts, skipped) = self.rows_of(flat)?;
        let mut counts: Vec<Poly> = counts.iter().map(|count| self.facts.simplify(count, Scope::Anywhere)).collect();
        let size = counts.iter().fold(Poly::constant(1), |size, count| size * count);
        let count = match self.last_iteration(condition, &iteration, depth).if_affine()? {
            Some(last) => last + 1,
            None => self.count_carries(flat, condition)? * &size,
        };
        self.facts.assume(&Condition::non_negative(&count - 1), AssumptionKind::InRange)?;
        let (whole, rest) = count.divide(&size);
        let ends_within =
            size.degree() == 0 || !whole.is_zero() && counts.iter().any(|count| rest.divide(count).1.degree() == 0);
        let (height, ragged) = if cut.start.is_some() || ends_within && !rest.is_zero() {
            self.ragged_height(&count, &counts, &skipped, depth - counts.len())?
        } else {
            (counts.iter().rev().try_fold(count, |count, width| self.whole_height(&count, width))?, Vec::new())
        };
        let mut ragged = ragged.into_iter();
        counts.insert(0, height);
        let entries: Vec<VertexId> = self.graph.around(self.graph.entry(flat)).take(counts.len()).collect();
        for (position, (count, &entry)) in counts.into_iter().zip(entries.iter().rev()).enumerate() {
            self.bound_symbols(&count)?;
            let trips = Trips {
                ragged: if position > 0 { ragged.next() } else { None },
                ..self.set_trips(count - 1, Vec::new(), entry)?
            };
            let level = self.graph[entry].inner.expect("it stands for a loop");
            self.graph[level].trips = Some(trips);
        }
        Ok(())
    }

    /// The rows of a loop of `count` iterations, assuming that they are whole.
    fn whole_height(&mut self, count: &Poly, width: &Poly) -> Built<Poly> {
        let (whole, rest) = count.divide(width);
        let height = if rest.is_zero() { whole } else { self.facts.quotient_symbol(count, width)? };
        let sides = [width - 1, &height - 1].map(Condition::non_negative);
        let is_whole = Condition::all(sides).and(Condition::zero(&(count - &height * width)));
        self.facts.assume(&is_whole, AssumptionKind::InRange).map(|()| height)
    }

    /// The outermost trip count of one that may start and end anywhere, and the part that it covers of each of the loops inside,
    /// which have these `counts`. The outermost counter is at `depth`. Positions are in order by the number of their row times a
    /// long constant row, plus the column, which keeps the domain convex.
    fn ragged_height(
        &mut self,
        count: &Poly,
        counts: &[Poly],
        skipped: &Poly,
        depth: usize,
    ) -> Built<(Poly, Vec<Ragged>)> {
        let size = |from: usize| counts[from..].iter().fold(Poly::constant(1), |size, count| size * count);
        let last_element = skipped + count - 1;
        let last = self.facts.quotient_symbol(&last_element, &size(0))?;
        let all = |polys: &[Poly]| Condition::all(polys.iter().cloned().map(Condition::non_negative));
        let (most, longest) = match counts.len() {
            1 => (limits::MAX_RAGGED_ROW, &[limits::MAX_RAGGED_ROW][..]),
            2 => (limits::MAX_RAGGED_PLANES, &[limits::MAX_RAGGED_PLANE, limits::MAX_RAGGED_ROW][..]),
            _ => (limits::MAX_RAGGED_BOXES, &[limits::MAX_RAGGED_SIDE; 3][..]),
        };
        self.facts.assume(&all(&[Poly::constant(most) - &last]), AssumptionKind::InRange)?;
        let mut rests = [skipped.clone(), last_element - &last * size(0)];
        let (mut past_start, mut before_end) = (Poly::counter(depth), &last - Poly::counter(depth));
        let (mut levels, mut span) = (Vec::new(), last.clone());
        for (at, (width, &long)) in counts.iter().zip(longest).enumerate() {
            let (mut ends, inner) = (Vec::new(), size(at + 1));
            for rest in &mut rests {
                let end =
                    if at + 1 == counts.len() { rest.clone() } else { self.facts.quotient_symbol(rest, &inner)? };
                *rest = &*rest - &end * &inner;
                ends.push(Poly::from(Var::Symbol(self.facts.symbol_of(&end)?)));
            }
            let (start, end, column) = (ends[0].clone(), ends[1].clone(), Poly::counter(depth + 1 + at));
            let fit = |it: &Poly| [it.clone(), width - it - 1, Poly::constant(long) - it];
            // The end follows the start. Without that, the sets would not show that the loop runs at all.
            span = span * long + &end - &start;
            let tests =
                [&fit(&start)[..], &fit(&end), &[width - 1, Poly::constant(long) - width, span.clone()]].concat();
            self.facts.assume(&all(&tests), AssumptionKind::InRange)?;
            (past_start, before_end) = (past_start * long + &column - &start, before_end * long + &end - column);
            levels.push(Ragged { within: all(&[past_start.clone(), before_end.clone()]), start, end });
        }
        Ok((last + 1, levels))
    }

    /// The invariant that `iteration` reaches when an exit is taken, and only then. It rises with the counter at `depth`.
    fn last_iteration(&self, exit: &Condition, iteration: &Poly, depth: usize) -> Built<Poly> {
        let (mut lasts, mut has_rising) = (Vec::new(), false);
        for part in exit.conjuncts() {
            let Condition::NonNegative(poly) = part else { return not_affine() };
            let (slope, _) = poly.split(&Var::Counter(depth)).or_not_affine()?;
            let slope = slope.as_constant().filter(|slope| slope.abs() == 1).or_not_affine()?;
            let last = self.facts.simplify(&(iteration * Poly::constant(&slope) - poly), Scope::Anywhere);
            has_rising |= slope.is_positive();
            lasts.push(last * Poly::constant(slope));
        }
        match lasts.as_slice() {
            [last] if has_rising && last.is_invariant() => Ok(last.clone()),
            [last, same] if has_rising && last.is_invariant() && last == same => Ok(last.clone()),
            _ => not_affine(),
        }
    }
}
