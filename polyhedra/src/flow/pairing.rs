//! The pairs of a sink and a source instance that touch the same element, level by level.
//!
//! Expressions here range over the sink's dimensions followed by the source's. Equalities are solved for
//! the source's dimensions as they arise, so most differences of time become constants, and most levels
//! are dismissed without any set being built. The dimensions that remain unsolved are *free*.

use super::reference::{Reference, greatest};
use crate::{Aff, Atom, Constraint, Int, Result, budget};

/// Pairs whose times agree on some prefix.
#[derive(Clone)]
pub(super) struct Pairing<'a> {
    sink: &'a Reference,
    pub source: &'a Reference,
    /// The value of each of the source's dimensions.
    pub instance: Vec<Aff>,
    /// Expressions that are zero but could not be solved.
    zeros: Vec<Aff>,
}

/// The pairs whose times first differ at `level`, where the source is earlier by `gap`.
pub(super) struct Candidate<'a> {
    pub pairing: Pairing<'a>,
    pub level: usize,
    pub gap: Aff,
}

impl<'a> Pairing<'a> {
    /// Adds to `found` the levels at which `source` may precede `sink`.
    pub fn candidates(sink: &'a Reference, source: &'a Reference, found: &mut Vec<Candidate<'a>>) -> Result<()> {
        budget::spend(20 * (source.dims + sink.time.len()) as u64)?;
        let instance = (sink.dims..sink.dims + source.dims).map(Aff::dim).collect();
        let mut pairing = Pairing { sink, source, instance, zeros: Vec::new() };
        let mut subscripts = Vec::new();
        for (read, written) in sink.element.iter().zip(&source.element) {
            pairing.delinearize(read - written.shift_dims(sink.dims), &mut subscripts);
        }
        for difference in subscripts {
            let solved = |atom: &Atom| match atom {
                Atom::Dim(dim) => Some(pairing.instance[dim.checked_sub(sink.dims)?].clone()),
                _ => None,
            };
            if !pairing.equate(difference.replace(&solved)) {
                return Ok(());
            }
        }
        for level in 0..sink.time.len().max(source.time.len()) {
            let time = pairing.time(level);
            let gap = sink.time.get(level).map_or_else(|| -&time, |later| later - &time);
            if gap.as_constant().is_none_or(Int::is_positive) {
                found.push(Candidate { pairing: pairing.clone(), level, gap: gap.clone() });
            }
            if !pairing.equate(gap) {
                break;
            }
        }
        Ok(())
    }

    /// Splits `aff = 0` where bounds allow: `900(i - i') + j - j' = 0` with both `j` in `0..900` is two equalities.
    fn delinearize(&self, aff: Aff, parts: &mut Vec<Aff>) {
        let mut strides: Vec<Int> =
            aff.terms().iter().map(|(_, factor)| factor.abs()).filter(|size| *size > 1).collect();
        strides.sort();
        strides.dedup();
        let interval = |dim: usize| match dim.checked_sub(self.sink.dims) {
            None => &self.sink.intervals()[dim],
            Some(dim) => &self.source.intervals()[dim],
        };
        for stride in strides.iter().rev() {
            let half = stride.floor_div(&Int::from(2));
            let remainder = |factor: &Int| (factor + &half).floor_mod(stride) - &half;
            let terms = aff.terms().iter().map(|(atom, factor)| (atom.clone(), remainder(factor))).collect();
            let low = Aff::from_terms(terms, aff.constant_term().clone());
            let reach =
                |aff: &Aff| Some((greatest(aff.terms().iter(), interval)? + aff.constant_term()).floor_div(stride));
            // `low` is a multiple of the stride, and only one lies in its range.
            if !low.terms().is_empty()
                && let (Some(most), Some(negated_least)) = (reach(&low), reach(&-&low))
                && most == -negated_least
            {
                let low = low - Aff::constant(most * stride);
                parts.push((&aff - &low).floor_div(stride));
                return self.delinearize(low, parts);
            }
        }
        parts.push(aff);
    }

    /// Keeps the pairs on which `aff` is zero. Returns false if there plainly are none.
    fn equate(&mut self, mut aff: Aff) -> bool {
        if let Some(constant) = aff.as_constant() {
            return constant.is_zero();
        }
        let common = aff.terms().iter().fold(Int::ZERO, |common, (_, factor)| common.gcd(factor));
        if common != 1 {
            if !aff.constant_term().floor_mod(&common).is_zero() {
                return false;
            }
            aff = aff.floor_div(common);
        }
        let mut dims = (self.sink.dims..self.sink.dims + self.source.dims).rev();
        match dims.find_map(|dim| Some((dim, aff.solve_for(dim)?))) {
            Some((dim, value)) => {
                self.instance.iter_mut().chain(&mut self.zeros).for_each(|aff| aff.assign(dim, &value))
            }
            None => self.zeros.push(aff),
        }
        true
    }

    /// The source's time at `level`.
    pub fn time(&self, level: usize) -> Aff {
        self.source.time.get(level).map_or_else(Aff::default, |time| time.substitute(&self.instance))
    }

    /// The positions of the free dimensions.
    pub fn free(&self) -> Vec<usize> {
        let dims = (self.sink.dims..).zip(&self.instance);
        dims.filter(|(dim, value)| value.involves_dim(*dim)).map(|(dim, _)| dim).collect()
    }
}

impl Candidate<'_> {
    /// The source's time from the candidate's level on.
    pub fn time(&self) -> Vec<Aff> {
        (self.level..self.pairing.source.time.len()).map(|level| self.pairing.time(level)).collect()
    }

    /// What holds of the sink's and the free dimensions beyond the sink's domain, unless that is plainly false.
    pub fn constraints(&self) -> Option<Vec<Constraint>> {
        let Pairing { sink, source, instance, zeros } = &self.pairing;
        let domain =
            source.domain.iter().map(|c| Constraint { aff: c.aff.substitute(instance), is_equality: c.is_equality });
        let mut constraints = Vec::with_capacity(source.domain.len() + zeros.len() + 1);
        for constraint in domain.chain(zeros.iter().map(|aff| aff.equals(0))).chain([self.gap.at_least(1)]) {
            match constraint.aff.as_constant() {
                Some(value) if value.is_negative() || (constraint.is_equality && !value.is_zero()) => return None,
                Some(_) => {}
                None if sink.domain.contains(&constraint) => {}
                None => constraints.push(constraint),
            }
        }
        Some(constraints)
    }
}
