//! Bounds that only cut a border off a box of instances, as the size of an image does with the windows that slide over it.

use conure_polyhedra::{Aff, Constraint, Result, Set};

/// If a bound of a domain falls with several counters, which all have bounds of their own: its value where they reach those.
pub(crate) fn at_far_corner(bound: &Aff, domain: &Set) -> Result<Option<Aff>> {
    let dims = 0..domain.dims();
    let falling: Vec<usize> = dims.clone().filter(|&dim| bound.involves_dim(dim)).collect();
    if falling.len() < 2 || falling.iter().any(|&dim| !bound.coefficient(dim).is_negative()) {
        return Ok(None);
    }
    let constraints = domain.constraints()?.concat();
    let last = |dim: usize| {
        let mut lasts = constraints.iter().map(|it| &it.aff + Aff::dim(dim));
        match falling.contains(&dim) {
            true => lasts.find(|last| !dims.clone().any(|dim| last.involves_dim(dim))),
            false => Some(Aff::default()),
        }
    };
    Ok(dims.clone().map(last).collect::<Option<Vec<_>>>().map(|corner| bound.substitute(&corner)))
}

/// A domain without such bounds, on whichever side of them it lies.
pub(crate) fn unclipped(domain: &Set) -> Result<Set> {
    let mut whole = Set::empty(domain.tuple().clone());
    for conjunction in domain.constraints()? {
        let mut kept = Vec::<Constraint>::new();
        for it in conjunction {
            let is_clip = at_far_corner(&it.aff, domain)?.is_some() || at_far_corner(&-&it.aff, domain)?.is_some();
            kept.extend((it.is_equality || !is_clip).then_some(it));
        }
        whole = whole.union(&Set::from_constraints(domain.tuple().clone(), kept)?)?;
    }
    Ok(whole)
}
