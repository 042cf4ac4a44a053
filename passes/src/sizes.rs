//! Picks values of the parameters at which to count work or to estimate cycles.
//!
//! Parameters need not be sizes: a loop may run from `lo` to `hi`, or up to `-p`. So the sizes are the *extents*: the
//! expressions in the parameters that bound some counter from above, such as `hi - lo`.

use crate::{clips, ragged};
use conure_polyhedra::{Aff, Atom, Int, Name, Result, Set, Tuple};
use conure_scop_model::{Node, Scop};
use indexmap::{IndexMap, IndexSet};
use std::cmp::Reverse;

/// The extent of a long loop. No tile size divides it.
pub(crate) const LONG: i64 = 1201;
/// The most extents that are each tried as the only short one, and as the only long one.
const MAX_SKINNY: usize = 6;

/// A value for each parameter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sizes(Vec<(Name, Int)>);

impl Sizes {
    pub fn get(&self, name: &Name) -> Option<Int> {
        self.0.iter().find(|(parameter, _)| parameter == name).map(|(_, value)| value.clone())
    }

    /// The value of a function of the parameters.
    pub fn of(&self, aff: &Aff) -> i64 {
        let value = aff.eval(&[], &|name| self.get(name)).and_then(|value| value.to_i64());
        value.expect("the context bounds every parameter")
    }

    /// With another length of one of the `extents`, if that has a parameter of its own. They may lie outside the context.
    pub fn with_length(&self, extents: &[Aff], at: usize, length: i64) -> Option<Sizes> {
        let names = |atom: &Atom| extents.iter().filter(|it| it.terms().iter().any(|term| term.0 == *atom)).count();
        let (name, sign) = extents[at].terms().iter().find_map(|(atom, factor)| match (atom, factor.to_i64()) {
            (Atom::Param(name), Some(sign @ (1 | -1))) if names(atom) == 1 => Some((name, sign)),
            _ => None,
        })?;
        let mut moved = self.clone();
        let (_, value) = moved.0.iter_mut().find(|(parameter, _)| parameter == name)?;
        *value = &*value + Int::from(sign * (length - self.of(&extents[at])));
        (moved.of(&extents[at]) == length).then_some(moved)
    }
}

/// What the parameters mean to the loops.
pub(crate) struct Extents {
    /// Those of the deepest statements come first.
    pub all: Vec<Aff>,
    /// The positions of those that are the sides of a window, which are mostly short.
    pub windows: IndexSet<usize>,
    /// By how much the far corner of a nest stays within each bound that only cuts a border off, as the size of an image does
    /// with its windows. Such a bound is no extent, since it follows the others.
    clips: Vec<Aff>,
    /// The expressions that only bound counters from below, or shift subscripts.
    offsets: Vec<Aff>,
    /// Where statements run at all, those of the deepest first.
    running: Vec<Set>,
    /// How many of them are of the deepest.
    alternatives: usize,
}

impl Extents {
    pub fn of(scop: &Scop) -> Result<Extents> {
        let mut statements: Vec<_> = scop.statements.iter().collect();
        statements.sort_by_key(|statement| Reverse(statement.dims()));
        // By their terms, so that those a constant apart count once.
        let (mut extents, mut offsets) = (IndexMap::new(), IndexMap::new());
        let (mut running, mut alternatives) = (Vec::<Set>::new(), 0);
        for statement in &statements {
            let runs = statement.domain.params()?.gist(&scop.context)?;
            if !scop.context.is_subset(&runs)? && !running.iter().any(|known| known.is_equal(&runs) == Ok(true)) {
                alternatives += usize::from(statement.dims() == statements[0].dims());
                running.push(runs);
            }
        }
        let (mut windows, mut clips) = (IndexSet::new(), IndexMap::new());
        for statement in statements {
            let (origin, sliding) = (vec![Aff::default(); statement.dims()], crate::plan::windows(statement));
            for constraint in statement.domain.constraints()?.into_iter().flatten() {
                let rest = constraint.aff.substitute(&origin);
                if constraint.is_equality || rest.as_constant().is_some() {
                    continue;
                }
                let slopes: Vec<Int> = (0..statement.dims()).map(|dim| constraint.aff.coefficient(dim)).collect();
                // It only tells the parts of a domain apart.
                if slopes.iter().all(Int::is_zero) && statement.domain.disjunct_count() > 1 {
                    continue;
                }
                if ragged::is_steep(&constraint.aff) && !slopes.iter().any(Int::is_positive) {
                    let slack = clips::at_far_corner(&constraint.aff, &ragged::with_whole_rows(&statement.domain)?)?;
                    clips.extend(slack.map(|slack| (rest.terms().to_vec(), slack)));
                } else if slopes.iter().any(Int::is_positive) && !slopes.iter().any(Int::is_negative) {
                    offsets.entry(rest.terms().to_vec()).or_insert(rest);
                } else if let Some(slack) = clips::at_far_corner(&constraint.aff, &statement.domain)? {
                    clips.entry(rest.terms().to_vec()).or_insert(slack);
                } else {
                    let entry = extents.entry(rest.terms().to_vec());
                    let is_side = (0..slopes.len()).all(|dim| slopes[dim].is_zero() || sliding.contains(&dim));
                    windows.extend((is_side && !sliding.is_empty()).then_some(entry.index()));
                    entry.or_insert(rest + 1);
                }
            }
        }
        // A parameter that only shifts subscripts still decides how wide their borders are.
        let nodes = scop.statements.iter().flat_map(|statement| statement.body.values());
        for test in nodes.flat_map(Node::indices).flat_map(|index| &index.cases).flat_map(|case| &case.0) {
            let is_border = test.aff.terms().iter().any(|(atom, _)| matches!(atom, Atom::Dim(_)));
            for (atom, _) in test.aff.terms().iter().filter(|(atom, _)| is_border && matches!(atom, Atom::Param(_))) {
                let shift = Aff::from(atom.clone());
                let mut bounds = extents.keys().chain(offsets.keys()).chain(clips.keys());
                if !bounds.any(|terms| terms.iter().any(|(other, _)| other == atom)) {
                    offsets.insert(shift.terms().to_vec(), shift);
                }
            }
        }
        Ok(Extents {
            all: extents.into_values().collect(),
            windows,
            clips: clips.into_values().collect(),
            offsets: offsets.into_values().collect(),
            running,
            alternatives,
        })
    }

    /// The sets of extents to make short: none, each alone, all but each, and all.
    pub fn shapes(&self) -> IndexSet<Vec<usize>> {
        let (all, varied) = (0..self.all.len(), 0..self.all.len().min(MAX_SKINNY));
        let all_but = |long: usize| all.clone().filter(|&at| at != long).collect();
        let skinny = varied.clone().map(|short| vec![short]).chain(varied.map(all_but));
        [Vec::new()].into_iter().chain(skinny).chain([all.clone().collect()]).collect()
    }

    /// The point of `accepted` at which the `short` extents are least, though no less than `least` if they can be, and
    /// the others are nearest to [`LONG`]. `accepted` must not be empty.
    pub fn pick(&self, accepted: &Set, short: &[usize], least: i64) -> Result<Sizes> {
        let mut left = accepted.clone();
        for (_, extent) in self.all.iter().enumerate().filter(|(at, _)| !short.contains(at)) {
            left = nearest(&left, extent, LONG)?;
        }
        for &at in short {
            let narrowed = left.constrain([self.all[at].at_least(least)])?;
            left = if narrowed.is_empty()? { nearest(&left, &self.all[at], least)? } else { narrowed };
        }
        self.settle(nearest(&left, &short.iter().map(|&at| self.all[at].clone()).sum(), 0)?, 0)
    }

    /// The point of `accepted` at which each extent in turn is nearest to its target. Where flags choose among the deepest
    /// statements, the one at `turn` runs.
    pub fn near(&self, accepted: &Set, targets: &[i64], turn: usize) -> Result<Sizes> {
        let exact = accepted.constrain(self.all.iter().zip(targets).map(|(extent, &target)| extent.equals(target)))?;
        let mut pairs = self.all.iter().zip(targets);
        let left = match exact.is_empty()? {
            true => pairs.try_fold(accepted.clone(), |left, (extent, &target)| nearest(&left, extent, target))?,
            false => exact,
        };
        self.settle(left, turn % self.alternatives.max(1))
    }

    /// The conditions under which some of the deepest statements run, unless they always do.
    pub fn alternatives(&self) -> &[Set] {
        &self.running[..self.alternatives]
    }

    /// A point at which the offsets are small, and as much runs as can, from the `first` alternative on.
    fn settle(&self, mut left: Set, first: usize) -> Result<Sizes> {
        for offset in self.clips.iter().chain(&self.offsets) {
            left = nearest(&left, offset, 0)?;
        }
        // A flag that is still free must not switch the work off.
        for running in &self.running[first..] {
            let narrowed = left.intersect(running)?;
            if !narrowed.is_empty()? {
                left = narrowed;
            }
        }
        Ok(Sizes(left.sample()?.expect("no step empties the set").params))
    }

    /// The sizes at which at least one of the `short` extents that grew from `before` to `after` is as long as there.
    pub fn some_grown(&self, short: &[usize], before: &Sizes, after: &Sizes) -> Result<Set> {
        let mut sizes = Set::empty(Tuple::anonymous(0));
        for extent in short.iter().map(|&at| &self.all[at]).filter(|extent| after.of(extent) > before.of(extent)) {
            sizes = sizes.union(&Set::from_constraints(Tuple::anonymous(0), [extent.at_least(after.of(extent))])?)?;
        }
        Ok(sizes)
    }
}

/// The part of a set, which is not empty, where `aff` is `target`; or else the next above it, or else the next below.
fn nearest(set: &Set, aff: &Aff, target: i64) -> Result<Set> {
    let exact = set.constrain([aff.equals(target)])?;
    if !exact.is_empty()? {
        return Ok(exact);
    }
    let value = match set.constrain([aff.at_least(target)])?.minimum(aff)? {
        Some(above) => above,
        None => set.maximum(aff)?.expect("the set is not empty"),
    };
    set.constrain([aff.equals(Aff::constant(value))])
}
