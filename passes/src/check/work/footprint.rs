//! Lower bounds of the data that a nest touches, as functions of the parameters.

use crate::sizes::Sizes;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Result, Set};
use conure_scop_model::guard::Formula;
use conure_scop_model::{Scop, Storage, Stride};
use indexmap::IndexSet;

/// A box of elements.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Volume {
    pub element_bytes: u32,
    /// For each dimension, the functions of the parameters whose least is its extent.
    pub extents: Vec<Vec<Aff>>,
    /// Those of the last dimensions, if rows may overlap, as the windows of a filter do.
    pub strides: Vec<Stride>,
}

impl Volume {
    /// Its bytes, if no rows overlap.
    pub fn bytes(&self, sizes: &Sizes) -> f64 {
        let extent = |bounds: &Vec<Aff>| bounds.iter().map(|bound| sizes.of(bound)).min().unwrap_or(0).max(0) as f64;
        f64::from(self.element_bytes) * self.extents.iter().map(extent).product::<f64>()
    }

    /// Its bytes, for the guard of `scop`.
    pub fn formula(&self, scop: &Scop) -> Result<Formula> {
        let mut bytes = Formula::Constant(self.element_bytes.into());
        let mut strides = self.strides.iter().rev();
        for bounds in self.extents.iter().rev() {
            if let Some(stride) = strides.next() {
                let stride = match *stride {
                    Stride::Fixed(stride) => Formula::Constant(stride),
                    Stride::Runtime(id) => Formula::Signed(id),
                };
                let negated = Formula::Sub(Box::new(Formula::Constant(0)), Box::new(stride.clone()));
                bytes = Formula::Min(vec![bytes, Formula::Max(vec![stride, negated])]);
            }
            let least = Expr::Min(bounds.iter().map(Expr::from_aff).collect());
            let extent = Formula::from_expr(&Expr::Max(vec![least, Expr::Constant(0.into())]), &scop.params)?;
            bytes = Formula::Mul(Box::new(bytes), Box::new(extent));
        }
        Ok(bytes)
    }
}

pub(super) fn sum(mut terms: impl Iterator<Item = Result<Formula>>) -> Result<Formula> {
    terms.try_fold(Formula::Constant(0), |sum, term| Ok(Formula::Add(Box::new(sum), Box::new(term?))))
}

/// Boxes with no more elements than a nest is sure to touch.
pub(super) struct Footprint {
    /// The boxes of one group may overlap, so only its largest counts.
    groups: Vec<IndexSet<Volume>>,
}

impl Footprint {
    /// That of `scop`, wherever `context` holds.
    pub fn of(scop: &Scop, context: &Set) -> Result<Footprint> {
        // A written array overlaps no other. Those that are only read may all be one.
        let (mut groups, mut read) = (Vec::new(), IndexSet::new());
        for (id, array) in &scop.arrays {
            let Storage::Memory { strides, .. } = &array.storage else { continue };
            let strides = if scop.is_written(id) { &[][..] } else { strides };
            let volume = |extents| Volume { element_bytes: array.element.bytes(), extents, strides: strides.to_vec() };
            let mut boxes = IndexSet::new();
            for (place, access) in scop.accesses_to(id) {
                if scop[place].when.is_none() && access.is_exact() {
                    let elements = scop.statements[place.statement].elements(access, array)?.range()?;
                    let elements = elements.intersect_params(context)?.coalesce()?.gist_params(context)?;
                    boxes.extend(boxes_within(&elements)?.into_iter().map(volume));
                }
            }
            if scop.is_written(id) { groups.push(boxes) } else { read.extend(boxes) }
        }
        groups.push(read);
        groups.retain(|group| !group.is_empty());
        Ok(Footprint { groups })
    }

    pub fn bytes(&self, sizes: &Sizes) -> f64 {
        self.groups.iter().map(|group| group.iter().map(|volume| volume.bytes(sizes)).fold(0.0, f64::max)).sum()
    }

    /// Its bytes, for the guard of `scop`.
    pub fn formula(&self, scop: &Scop) -> Result<Formula> {
        let largest = |group: &IndexSet<Volume>| {
            Ok(Formula::Max(group.iter().map(|volume| volume.formula(scop)).collect::<Result<_>>()?))
        };
        sum(self.groups.iter().map(largest))
    }
}

/// The extents of boxes that each have no more points than `set`.
fn boxes_within(set: &Set) -> Result<Vec<Vec<Vec<Aff>>>> {
    let mut boxes = Vec::new();
    for conjunction in set.constraints()? {
        let sides = conjunction
            .iter()
            .flat_map(|bound| bound.is_equality.then(|| -&bound.aff).into_iter().chain([bound.aff.clone()]));
        let mut inequalities: Vec<Aff> = sides.collect();
        while let Some(at) = inequalities.iter().position(|aff| dims_of(aff, set.dims()).len() > 1) {
            let Some(straight) = straighten(set, &inequalities[at])? else { break };
            inequalities.splice(at..=at, straight);
        }
        boxes.extend(box_extents(&inequalities, set.dims()));
    }
    Ok(boxes)
}

fn dims_of(aff: &Aff, dims: usize) -> Vec<usize> {
    (0..dims).filter(|&dim| aff.involves_dim(dim)).collect()
}

/// Two inequalities with fewer dimensions that together imply `slanted >= 0`. They cut its first dimension at the middle
/// of its range in `set`, which leaves the largest square of a triangle.
fn straighten(set: &Set, slanted: &Aff) -> Result<Option<[Aff; 2]>> {
    let dim = dims_of(slanted, set.dims())[0];
    let (lowest, highest) = (set.dim_min(dim)?, set.dim_max(dim)?);
    let (Some((_, lowest)), Some((_, highest))) = (lowest.pieces().first(), highest.pieces().first()) else {
        return Ok(None);
    };
    let slope = slanted.coefficient(dim);
    let beyond_middle = Aff::dim(dim) - (lowest + highest).floor_div(2);
    let at_middle = slanted - &beyond_middle * &slope;
    let side = if slope.is_positive() { beyond_middle } else { -beyond_middle };
    Ok((!at_middle.involves_dim(dim)).then_some([side, at_middle]))
}

/// The extents of the box on which all `inequalities` are non-negative, if that is a box.
fn box_extents(inequalities: &[Aff], dims: usize) -> Option<Vec<Vec<Aff>>> {
    let (mut lower, mut upper) = (vec![Vec::new(); dims], vec![Vec::new(); dims]);
    let mut extents = Vec::new();
    for aff in inequalities {
        match dims_of(aff, dims)[..] {
            // A condition on the parameters is an extent of 1 where it holds.
            [] => extents.push(vec![aff + 1, Aff::constant(1)]),
            [dim] if !(aff - Aff::dim(dim)).involves_dim(dim) => lower[dim].push(Aff::dim(dim) - aff),
            [dim] if !(aff + Aff::dim(dim)).involves_dim(dim) => upper[dim].push(aff + Aff::dim(dim)),
            _ => return None,
        }
    }
    for (lower, upper) in lower.iter().zip(&upper) {
        extents.push(upper.iter().flat_map(|upper| lower.iter().map(move |lower| upper - lower + 1)).collect());
    }
    extents.iter().all(|bounds| !bounds.is_empty()).then_some(extents)
}
