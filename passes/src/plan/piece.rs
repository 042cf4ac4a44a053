//! Some instances of one statement, and how far the loops so far have settled them.
//!
//! The counters of those loops are parameters here, named by [`counter`]. So opening a loop only adds constraints:
//! `f = c`, or `size * c <= f < size * (c + 1)` for a loop over tiles along `f`. An equality settles one dimension.
//! In `S[i, j]` under a loop along `i + j`, `j` is `c0 - i`, and `i` is still *free*.

use super::step::{Label, Selector};
use crate::edit;
use conure_polyhedra::{Aff, Atom, Int, Name, Result, Set};
use conure_scop_model::{Access, Body, Node, NodeKind};
use std::rc::Rc;

/// A plan can name this many dimensions of a statement.
pub(super) const MAX_DIMS: usize = 32;

/// The name of the new loop counter at `depth`. No parameter of a SCoP starts with an underscore.
pub(super) fn counter_name(depth: usize) -> Name {
    format!("_c{depth}").into()
}

pub(crate) fn counter(depth: usize) -> Aff {
    Aff::param(counter_name(depth))
}

/// The first value in the current tile of the loop at `depth`, whatever its size.
pub(crate) fn tile_start(depth: usize) -> Aff {
    Aff::param(format!("_c{depth}.start"))
}

/// The first value after that tile.
pub(crate) fn tile_end(depth: usize) -> Aff {
    Aff::param(format!("_c{depth}.end"))
}

/// The step in a statement's dimensions when one loop advances and the others stand still.
pub(crate) type Direction = Vec<i64>;

pub(crate) fn unit(dims: usize, dim: usize) -> Direction {
    (0..dims).map(|other| i64::from(other == dim)).collect()
}

/// By how much `aff` changes with each step in a direction.
pub(crate) fn slope(aff: &Aff, direction: &Direction) -> i64 {
    // Any slope that is no machine integer is just steep.
    const STEEP: i64 = 1 << 20;
    let change = |(dim, step): (usize, &i64)| aff.coefficient(dim).to_i64().unwrap_or(STEEP).saturating_mul(*step);
    direction.iter().enumerate().map(change).fold(0, i64::saturating_add)
}

/// The terms of `aff` that are plain dimensions.
pub(crate) fn linear_part(aff: &Aff) -> Aff {
    let is_dim = |(atom, _): &&(Atom, Int)| matches!(atom, Atom::Dim(_));
    if aff.constant_term().is_zero() && aff.terms().iter().all(|term| is_dim(&term)) {
        return aff.clone();
    }
    aff.terms().iter().filter(is_dim).map(|(atom, factor)| Aff::from(atom.clone()) * factor).sum()
}

/// An enclosing loop over tiles.
#[derive(Clone, Debug)]
pub(crate) struct Tiling {
    pub along: Aff,
    pub size: u32,
    /// The number of the current tile.
    pub index: Aff,
}

/// Strips along a dimension. The subscripts of a buffer name their number before any loop counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Strips {
    pub dim: usize,
    pub width: u32,
}

impl Strips {
    pub fn name(self) -> String {
        format!("_strip{}.{}", self.dim, self.width)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub statement: usize,
    pub domain: Set,
    pub body: Rc<Body>,
    /// Whether the body packs operands of the statement, rather than doing its work.
    pub is_copy: bool,
    pub(super) is_snapshot: bool,
    /// Each dimension, in terms of the counters and of the free dimensions, which stand for themselves.
    pub solved: Vec<Aff>,
    /// Whether some loop ties its dimensions together in a way that `solved` cannot express, as `2i + 3j = c` does.
    pub is_implicit: bool,
    pub tilings: Vec<Tiling>,
    /// The hyperplanes of the band that it was last tiled in.
    pub band: Vec<Aff>,
    /// The expected number of values of each dimension, over the whole statement.
    pub extents: Vec<f64>,
    /// The expected number of its instances in a run of the SCoP.
    pub weight: f64,
    pub(super) labels: Vec<Label>,
    /// What the loop on threads runs along, if there is one.
    pub(super) threaded_along: Option<Aff>,
    /// Whether it reads buffers, so that its body still holds the dead nodes that they replace.
    pub reads_buffers: bool,
    pub(super) awaited_strips: Vec<Strips>,
}

impl Piece {
    /// All instances of a statement.
    pub(super) fn whole(statement: usize, domain: Set, body: Body, extents: Vec<f64>) -> Result<Piece> {
        let mut piece = Piece {
            statement,
            solved: edit::counters(domain.dims()),
            domain,
            body: Rc::new(body),
            is_copy: false,
            is_snapshot: false,
            is_implicit: false,
            tilings: Vec::new(),
            band: Vec::new(),
            extents,
            weight: 1.0,
            labels: Vec::new(),
            threaded_along: None,
            reads_buffers: false,
            awaited_strips: Vec::new(),
        };
        piece.solve_equalities()?;
        piece.weight = piece.volume();
        Ok(piece)
    }

    /// The name of its statement.
    pub fn name(&self) -> &str {
        self.domain.tuple().name().expect("a statement has a name")
    }

    /// What tells it from the other pieces of its group, a copy of its operands apart.
    pub fn selector(&self) -> Selector {
        Selector { label: self.labels.last().copied(), ..Selector::of_statement(self.name()) }
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        selector.statement.as_ref().is_none_or(|name| **name == *self.name())
            && selector.label.is_none_or(|label| self.labels.contains(&label))
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.body.values().filter_map(Node::access)
    }

    pub fn stores(&self) -> impl Iterator<Item = &Access> {
        self.body.values().filter(|node| node.is_store()).filter_map(Node::access)
    }

    pub fn dims(&self) -> usize {
        self.solved.len()
    }

    pub fn free_dims(&self) -> Vec<usize> {
        (0..self.dims()).filter(|&dim| self.solved[dim] == Aff::dim(dim)).collect()
    }

    /// `aff` over the free dimensions.
    pub fn reduce(&self, aff: &Aff) -> Aff {
        aff.substitute(&self.solved)
    }

    /// Whether `aff` still varies.
    pub fn moves(&self, aff: &Aff) -> bool {
        let reduced = self.reduce(aff);
        (0..self.dims()).any(|dim| reduced.involves_dim(dim))
    }

    /// The free dimension that `aff` is, but for an offset.
    pub fn dim_along(&self, aff: &Aff) -> Option<usize> {
        let linear = linear_part(&self.reduce(aff));
        self.free_dims().into_iter().find(|&dim| linear == Aff::dim(dim))
    }

    /// Uses `zero = 0` to settle a free dimension. Returns false if it involves some, and settles none.
    pub fn solve(&mut self, zero: &Aff) -> bool {
        let zero = self.reduce(zero);
        let involved: Vec<usize> = (0..self.dims()).filter(|&dim| zero.involves_dim(dim)).collect();
        let rest = |dim| &zero - Aff::dim(dim) * &zero.coefficient(dim);
        let is_solvable =
            |&&dim: &&usize| !rest(dim).involves_dim(dim) && (zero.coefficient(dim).abs() == 1 || involved.len() == 1);
        let Some(&dim) = involved.iter().rfind(is_solvable) else { return involved.is_empty() };
        let factor = zero.coefficient(dim);
        let mut values = edit::counters(self.dims());
        values[dim] = (if factor.is_negative() { rest(dim) } else { -rest(dim) }).floor_div(factor.abs());
        self.solved = self.solved.iter().map(|aff| aff.substitute(&values)).collect();
        true
    }

    /// Settles the dimensions that the domain itself fixes.
    pub(super) fn solve_equalities(&mut self) -> Result<()> {
        for constraint in self.domain.affine_hull()?.without_floors()?.constraints()?.into_iter().flatten() {
            let reduced = self.reduce(&constraint.aff);
            let has_unit = (0..self.dims()).any(|dim| reduced.coefficient(dim).abs() == 1);
            if constraint.is_equality && !constraint.aff.has_floors() && has_unit {
                self.solve(&constraint.aff);
            }
        }
        Ok(())
    }

    /// Notes that the domain now has `zero = 0`. A quotient that equals something is a tiling.
    pub(super) fn note_equality(&mut self, zero: &Aff) {
        let zero = if zero.has_floors() { self.with_tile_numbers(zero) } else { zero.clone() };
        if self.solve(&zero) {
            return;
        }
        match self.as_tiling(&zero) {
            Some(tiling) => self.note_tiling(tiling),
            None => self.is_implicit = true,
        }
    }

    /// The one quotient in `aff` that varies, and whether it is added or subtracted.
    fn moving_quotient(&self, aff: &Aff) -> Option<(Atom, Int)> {
        let is_moving = |(atom, _): &&(Atom, Int)| matches!(atom, Atom::Floor(_)) && self.moves(&atom.clone().into());
        match aff.terms().iter().filter(is_moving).collect::<Vec<_>>()[..] {
            [only] if only.1.abs() == 1 => Some(only.clone()),
            _ => None,
        }
    }

    fn as_tiling(&self, zero: &Aff) -> Option<Tiling> {
        let zero = self.reduce(zero);
        let (atom, sign) = self.moving_quotient(&zero)?;
        let index = Aff::from(atom.clone()) - zero * &sign;
        let Atom::Floor(floor) = atom else { return None };
        let size = floor.denominator.to_i64()?.try_into().ok()?;
        (!self.moves(&index)).then(|| Tiling { along: floor.numerator.clone(), size, index })
    }

    /// `aff` with the number of each enclosing tile in place of the quotient that equals it.
    fn with_tile_numbers(&self, aff: &Aff) -> Aff {
        let mut aff = self.reduce(aff);
        for tiling in &self.tilings {
            let quotient = self.reduce(&tiling.along).floor_div(tiling.size);
            let Some((atom, sign)) = self.moving_quotient(&quotient) else { continue };
            if let Some((_, factor)) = aff.terms().iter().find(|term| term.0 == atom).cloned() {
                aff = aff - (quotient - &tiling.index) * &(&factor * &sign);
            }
        }
        aff
    }

    pub(super) fn note_tiling(&mut self, tiling: Tiling) {
        let is_counted = |strips: &Strips| strips.width == tiling.size && tiling.along == Aff::dim(strips.dim);
        if let Some(&strips) = self.awaited_strips.iter().find(|strips| is_counted(strips)) {
            self.number_strips(strips, &tiling.index);
        }
        self.tilings.push(tiling);
    }

    fn number_strips(&mut self, strips: Strips, number: &Aff) {
        self.awaited_strips.retain(|&other| other != strips);
        edit::map_affs(Rc::make_mut(&mut self.body), |aff| aff.substitute_param(&strips.name(), number));
    }

    /// Drops what packing has made dead, and computes the number of each strip that no loop counts.
    pub(super) fn finish_body(&mut self) {
        for strips in self.awaited_strips.clone() {
            self.number_strips(strips, &Aff::dim(strips.dim).floor_div(strips.width));
        }
        if self.reads_buffers {
            let prefetches = self.body.iter().filter(|(_, node)| matches!(node.kind, NodeKind::Prefetch(_)));
            self.body = Rc::new(edit::keep(&self.body, edit::roots(&self.body).chain(prefetches.map(|(id, _)| id))));
        }
    }

    /// The enclosing tilings along `aff`, whatever their offsets, outermost first.
    pub fn tilings_along(&self, aff: &Aff) -> impl DoubleEndedIterator<Item = &Tiling> {
        let wanted = linear_part(&self.reduce(aff));
        self.tilings.iter().filter(move |tiling| linear_part(&self.reduce(&tiling.along)) == wanted)
    }

    /// The one of them that bounds `aff` most tightly.
    pub fn tiling_of(&self, aff: &Aff) -> Option<&Tiling> {
        self.tilings_along(aff).min_by_key(|tiling| tiling.size)
    }

    /// The expected trip count of a loop along `aff`.
    pub fn extent(&self, aff: &Aff) -> f64 {
        let reduced = self.reduce(aff);
        let involved = (0..self.dims()).filter(|&dim| reduced.involves_dim(dim));
        let whole = involved.map(|dim| self.extents[dim]).fold(1.0, f64::max);
        self.tiling_of(aff).map_or(whole, |tiling| whole.min(tiling.size.into()))
    }

    /// Expects at most `count` values of the dimension that `aff` follows.
    pub fn shorten(&mut self, aff: &Aff, count: u32) {
        if let Some(dim) = self.dim_along(aff) {
            self.extents[dim] = self.extents[dim].min(count.into());
        }
    }

    /// The expected number of its instances in one iteration of the loops so far.
    pub fn volume(&self) -> f64 {
        self.free_dims().into_iter().map(|dim| self.extent(&Aff::dim(dim))).product()
    }

    /// The expected number of those iterations.
    pub fn runs(&self) -> f64 {
        self.weight / self.volume()
    }

    /// The direction of each loop in a nest along `affs`, if they leave no dimension free and none is idle.
    pub fn directions(&self, affs: &[&Aff]) -> Option<Vec<Direction>> {
        let mut probe = self.clone();
        let names: Vec<Name> = (0..affs.len()).map(|index| format!("_loop{index}").into()).collect();
        for (&aff, name) in affs.iter().zip(&names) {
            if !probe.moves(aff) || !probe.solve(&(aff - Aff::param(name))) {
                return None;
            }
        }
        if !probe.free_dims().is_empty() || probe.solved.iter().any(Aff::has_floors) {
            return None;
        }
        let step = |aff: &Aff, name: &Name| {
            let term = aff.terms().iter().find(|(atom, _)| matches!(atom, Atom::Param(other) if other == name));
            term.map_or(Some(0), |(_, factor)| factor.to_i64())
        };
        names.iter().map(|name| probe.solved.iter().map(|aff| step(aff, name)).collect()).collect()
    }
}
