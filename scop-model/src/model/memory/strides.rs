//! The run-time strides that an array may have, and its offsets divided by them.

use super::layout::{Offset, Shape};
use crate::model::algebra::{Monomial, Poly, Term, Var};
use crate::model::evolution::Evolution;
use conure_polyhedra::Int;
use indexmap::IndexMap;
use std::collections::BTreeMap;

/// The most sets of strides that are compared.
const MAX_OPTIONS: usize = 8;

/// The ways to pick the run-time strides. `a[j][i]` with `j` counted from `i` has the slopes `n` and
/// `n + 1`, and either could be the length of a row.
pub(super) fn stride_options(evolution: &Evolution, offsets: &[Offset]) -> Vec<Vec<Poly>> {
    let slopes = offsets.iter().flat_map(|offset| evolution.slopes(&offset.bytes, offset.at));
    let slopes: Vec<Poly> = slopes.map(|slope| one_row(slope, offsets)).collect();
    let mut groups: IndexMap<Monomial, Vec<Poly>> = IndexMap::new();
    let mut monomials: BTreeMap<Monomial, Int> = BTreeMap::new();
    for slope in slopes.iter().filter(|slope| slope.degree() > 0) {
        for Term { monomial, coefficient } in slope.without_constant().terms() {
            let common = monomials.entry(monomial.clone()).or_default();
            *common = common.gcd(coefficient);
        }
        let lead = slope.leading_term().expect("it is no constant").monomial.clone();
        let members = groups.entry(lead).or_default();
        if !members.contains(slope) {
            members.push(slope.clone());
        }
    }
    groups.sort_by_cached_key(|lead, _| std::cmp::Reverse(lead.len()));
    let mut options = vec![Vec::new()];
    for (_, mut members) in groups {
        members
            .sort_by_key(|member| (member.leading_term().map(|term| term.coefficient.clone()), member.terms().len()));
        options = members
            .iter()
            .flat_map(|member| options.iter().map(|outer| [&outer[..], std::slice::from_ref(member)].concat()))
            .collect();
        options.truncate(MAX_OPTIONS);
    }
    let mut by_monomial: Vec<Poly> =
        monomials.into_iter().map(|(monomial, common)| Poly::term(monomial, common)).collect();
    by_monomial.sort_by_key(|stride| std::cmp::Reverse(stride.degree()));
    if options
        .iter()
        .all(|option| option.len() != by_monomial.len() || !option.iter().all(|stride| by_monomial.contains(stride)))
    {
        options.push(by_monomial);
    }
    options
}

/// Divides each offset by the strides in turn. What remains is a last subscript, in bytes.
pub(super) fn divide(offsets: &[Offset], mut strides: Vec<Poly>) -> Option<Shape> {
    let mut subscripts = Vec::new();
    for offset in offsets {
        let (mut row, mut rest) = (Vec::new(), offset.bytes.clone());
        for stride in &strides {
            let (quotient, remainder) = divide_through_selects(&rest, stride);
            row.push(quotient);
            rest = remainder;
        }
        row.push(rest);
        if !row.iter().flat_map(Poly::terms).all(Term::is_linear) {
            return None;
        }
        subscripts.push(row);
    }
    strides.push(Poly::constant(1));
    Some(Shape { origin: Poly::default(), strides, subscripts })
}

/// A slope as the rows that it steps over: `a[2 * i][j]` beside `a[2 * i + 1][j]` shows that it is two.
fn one_row(slope: Poly, offsets: &[Offset]) -> Poly {
    let Some(lead) = slope.leading_term().filter(|lead| !lead.monomial.is_empty()) else { return slope };
    let coefficient = |offset: &Offset| offset.bytes.filter(|monomial| *monomial == *lead.monomial);
    let gaps = offsets.iter().map(|offset| (coefficient(offset) - coefficient(&offsets[0])).content());
    let rows = lead.coefficient.floor_div(&gaps.fold(lead.coefficient.clone(), |common, gap| common.gcd(&gap)));
    let size = Int::from(i64::from(offsets[0].size));
    if slope.content().floor_mod(&(&rows * &size)).is_zero() { slope.floor_div(&rows) } else { slope }
}

/// As [`Poly::divide`], and the sides of each select too: `y == 0 ? 0 : -n` is a choice of rows.
fn divide_through_selects(offset: &Poly, stride: &Poly) -> (Poly, Poly) {
    let (mut quotient, mut remainder) = offset.divide(stride);
    for term in remainder.terms().to_vec() {
        let [choice @ Var::Select(select)] = term.monomial.as_slice() else { continue };
        let side = |side: &Poly| divide_through_selects(&(side * Poly::constant(&term.coefficient)), stride);
        let (then, otherwise) = (side(&select.then), side(&select.otherwise));
        // At a periodic border, the side that is a whole row long only leads back into the row.
        if !choice.is_invariant()
            && then.1 == otherwise.1
            && !select.condition.any(&mut |var| is_in_row(offset, var, stride))
        {
            quotient = quotient + Poly::select(select.condition.clone(), then.0, otherwise.0);
            remainder = remainder - Poly::from_iter([term.clone()]) + then.1;
        }
    }
    (quotient, remainder)
}

/// Whether a counter moves an offset, and by less than a stride.
fn is_in_row(offset: &Poly, var: &Var, stride: &Poly) -> bool {
    matches!(var, Var::Counter(_)) && offset.divide(stride).1.vars().any(|other| other == var)
}
