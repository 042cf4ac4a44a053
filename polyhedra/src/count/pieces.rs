//! Lists of disjoint sets with a value on each.

use std::hash::Hash;

use indexmap::IndexMap;

use super::QPolynomial;
use crate::{Aff, Atom, Name, Result, Set, budget};

/// The pieces on which both lists have a value, combined, and those on which only one has.
/// No piece is empty if none of the operands' is.
pub fn overlay<T: Clone>(
    a: &[(Set, T)],
    b: &[(Set, T)],
    combine: impl Fn(&T, &T) -> Result<T>,
) -> Result<Vec<(Set, T)>> {
    let (mut pieces, mut rests) = (Vec::new(), b.to_vec());
    for (set, value) in a {
        let mut rest = set.clone();
        for ((other, other_value), (other_rest, _)) in b.iter().zip(&mut rests) {
            if rest.is_plainly_empty() || other_rest.is_plainly_empty() {
                continue;
            }
            let both = set.intersect(other)?;
            if !both.is_empty()? {
                pieces.push((both, combine(value, other_value)?));
                (rest, *other_rest) = (rest.subtract(other)?, other_rest.subtract(set)?);
            }
        }
        pieces.push((rest, value.clone()));
    }
    pieces.append(&mut rests);
    pieces.retain(|(set, _)| !set.is_plainly_empty());
    Ok(pieces)
}

/// One piece for each value, in few disjuncts.
pub fn merged<T: Eq + Hash>(pieces: Vec<(Set, T)>) -> Result<Vec<(Set, T)>> {
    let mut sets: IndexMap<T, Set, rustc_hash::FxBuildHasher> = IndexMap::default();
    for (set, value) in pieces {
        match sets.get_mut(&value) {
            Some(known) => *known = known.union(&set)?,
            None => drop(sets.insert(value, set)),
        }
    }
    let mut merged = Vec::with_capacity(sets.len());
    for (value, set) in sets {
        let set = set.coalesce()?;
        if !set.is_plainly_empty() {
            merged.push((set, value));
        }
    }
    Ok(merged)
}

/// Like [`merged`], and without zeros. A piece that lies in a hyperplane joins another whose polynomial agrees
/// with it there, or else gets the simpler polynomial that its equalities allow.
pub fn simplified(mut pieces: Vec<(Set, QPolynomial)>) -> Result<Vec<(Set, QPolynomial)>> {
    pieces.retain(|(_, value)| !value.is_zero());
    let (mut pieces, mut has_joined) = (merged(pieces)?, false);
    for index in 0..pieces.len() {
        let (set, value) = &pieces[index];
        let solved = solved_equalities(set)?;
        if solved.is_empty() {
            continue;
        }
        let reduce = |value: &QPolynomial| {
            value.replace(&|atom| solved.iter().find(|(pivot, _)| pivot == atom).map(|(_, aff)| aff.clone()))
        };
        let mut chosen = reduce(value)?;
        if pieces.len() > 1 && !chosen.is_zero() {
            let point = set.sample()?.expect("a coalesced set has no empty disjunct");
            let param = |name: &Name| {
                Some(
                    point
                        .params
                        .iter()
                        .find(|(own, _)| own == name)
                        .map(|(_, value)| value.clone())
                        .unwrap_or_default(),
                )
            };
            let at_point = |value: &QPolynomial, scale: &QPolynomial| {
                value.numerator_at(&point.dims, &param).map(|numerator| numerator * scale.polynomial.denominator())
            };
            for (_, other) in pieces[..index].iter().chain(&pieces[index + 1..]) {
                budget::spend(4 + other.polynomial.terms().len() as u64)?;
                if at_point(other, &chosen) == at_point(&chosen, other) && reduce(other)? == chosen {
                    (chosen, has_joined) = (other.clone(), true);
                    break;
                }
            }
        }
        pieces[index].1 = chosen;
    }
    pieces.retain(|(_, value)| !value.is_zero());
    if has_joined { merged(pieces) } else { Ok(pieces) }
}

/// The variables that the equalities of a set of one disjunct give a value, each with that value.
fn solved_equalities(set: &Set) -> Result<Vec<(Atom, Aff)>> {
    let scope = crate::engine::Scope::enter();
    if !matches!(&set.polys(&scope)[..], [poly] if !poly.equalities.is_empty() && !poly.has_unknowns()) {
        return Ok(Vec::new());
    }
    let solve = |aff: &Aff| match aff.terms().last()? {
        (pivot @ (Atom::Param(_) | Atom::Dim(_)), factor) if *factor == 1 => {
            Some((pivot.clone(), Aff::from(pivot.clone()) - aff))
        }
        _ => None,
    };
    let constraints = set.constraints()?;
    let equalities = constraints.iter().flatten().filter(|constraint| constraint.is_equality);
    Ok(equalities.filter_map(|equality| solve(&equality.aff)).collect())
}

/// The sum of functions that are zero outside their pieces.
pub fn total(mut addends: Vec<Vec<(Set, QPolynomial)>>) -> Result<Vec<(Set, QPolynomial)>> {
    addends.retain(|addend| !addend.is_empty());
    let mut addends = addends.into_iter();
    let mut sum = simplified(addends.next().unwrap_or_default())?;
    for addend in addends {
        sum = simplified(overlay(&sum, &addend, QPolynomial::add)?)?;
    }
    Ok(sum)
}

/// The items of `a`, and then those of `b` that are new.
pub fn united<T: Clone + Eq + Hash>(a: &[T], b: &[T]) -> Vec<T> {
    let all: indexmap::IndexSet<&T, rustc_hash::FxBuildHasher> = a.iter().chain(b).collect();
    all.into_iter().cloned().collect()
}
