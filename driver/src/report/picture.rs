//! Draws two dimensions of a statement's iteration space, with its dependences and its smallest tiles, as SVG.

use crate::markup::escape;
use conure_passes::Reordering;
use conure_polyhedra::{Aff, Int, Result, Set};
use conure_scop_model::Scop;
use conure_scop_model::dependence::{Dependences, Kind};
use indexmap::IndexSet;
use std::fmt::Write;

/// The most points down and across.
const GRID: [i64; 2] = [16, 32];
/// The pixels from one point to the next.
const PITCH: i64 = 20;
/// Each size is as near to this as the guard allows.
const SIZE: i64 = 48;
/// Dependences are drawn into one point in so many, along each axis.
const SPARSENESS: i64 = 5;

/// `set` with `value` fixed, at the point nearest above `wanted`, or else below.
fn settle(set: &Set, value: &Aff, wanted: i64) -> Result<Set> {
    let above = set.constrain([value.at_least(wanted)])?.minimum(value)?;
    let nearest = above.map_or_else(|| set.maximum(value), |above| Ok(Some(above)))?;
    set.constrain([value.equals(nearest.unwrap_or_default())])
}

fn ends(set: &Set, dim: usize) -> Result<[i64; 2]> {
    let small = |end: Option<Int>| end.and_then(|end| end.to_i64()).unwrap_or(0);
    Ok([small(set.minimum(&Aff::dim(dim))?), small(set.maximum(&Aff::dim(dim))?)])
}

/// The picture of a statement along two of its loops, the first downwards. `names` label them.
pub(super) fn draw(
    scop: &Scop,
    dependences: &Dependences,
    reordering: Option<&Reordering>,
    statement: usize,
    axes: [usize; 2],
    names: [String; 2],
) -> Result<String> {
    let whole = scop.statements[statement].domain.intersect_params(&scop.context)?;
    let sized = scop.params.keys().try_fold(whole, |set, name| settle(&set, &Aff::param(name), SIZE))?;
    let mut plane = sized.clone();
    for dim in (0..plane.dims()).filter(|dim| !axes.contains(dim)) {
        let [first, last] = ends(&plane, dim)?;
        plane = settle(&plane, &Aff::dim(dim), first + (last - first) / 2)?;
    }
    let corner = [ends(&plane, axes[0])?[0], ends(&plane, axes[1])?[0]];
    let window = plane.constrain([0, 1].map(|axis| Aff::dim(axes[axis]).less_than(corner[axis] + GRID[axis])))?;
    let sizes = sized.params()?;
    let value_of = |name: &_| sizes.minimum(&Aff::param(name)).ok().flatten();
    let points = window.points(&value_of)?.collect::<Result<Vec<_>>>()?;
    let cell = |point: &[Int]| [0, 1].map(|axis| point[axes[axis]].to_i64().unwrap_or(0) - corner[axis]);
    let pixel = |[row, column]: [i64; 2]| (PITCH * (column + 2), PITCH * (row + 2));

    let mut shapes = String::new();
    let tiles = reordering.map_or(Ok(Vec::new()), |order| tiles(order, statement, &points, &sizes))?;
    for (point, tile) in points.iter().zip(tiles) {
        let ((x, y), hue) = (pixel(cell(point)), tile * 137 % 360);
        let (x, y) = (x - PITCH / 2, y - PITCH / 2);
        _ = write!(
            shapes,
            r#"<rect x="{x}" y="{y}" width="{PITCH}" height="{PITCH}" fill="hsl({hue} 70% 60% / .35)"/>"#
        );
    }
    points
        .iter()
        .map(|point| pixel(cell(point)))
        .for_each(|(x, y)| _ = write!(shapes, r#"<circle cx="{x}" cy="{y}" r="2"/>"#));
    let mut arrows = IndexSet::new();
    for point in points.iter().filter(|point| cell(point).iter().all(|at| at % SPARSENESS == 2)) {
        let only = sized.constrain(point.iter().enumerate().map(|(dim, value)| Aff::dim(dim).equals(value)))?;
        for dependence in dependences
            .iter()
            .filter(|dependence| dependence.sink.statement == statement && dependence.kind == Kind::Flow)
        {
            if dependence.pairs.domain_tuple().len() == point.len() {
                for source in dependence.pairs.intersect_range(&only)?.domain()?.points(&value_of)?.take(4) {
                    arrows.insert((cell(&source?), cell(point)));
                }
            }
        }
    }
    for ((x1, y1), (x2, y2)) in
        arrows.into_iter().filter(|(from, to)| from != to).map(|(from, to)| (pixel(from), pixel(to)))
    {
        _ = write!(shapes, r##"<path class="flow" d="M{x1} {y1}L{x2} {y2}" marker-end="url(#tip)"/>"##);
    }
    let (width, height) =
        pixel([0, 1].map(|axis| points.iter().map(|point| cell(point)[axis]).max().unwrap_or(0).max(8) + 1));
    let [down, across] = names.map(|name| escape(&name.replace('`', "")));
    Ok(format!(
        r#"<svg role="img" aria-label="iteration space" viewBox="0 0 {width} {height}" width="{width}">{shapes}<text x="34" y="18">{across} →</text><text transform="translate(8 34) rotate(90)">{down} →</text></svg>"#
    ))
}

/// Numbers each point by its smallest tile: the deepest new loop of which some iteration holds several of the points.
fn tiles(order: &Reordering, statement: usize, points: &[Vec<Int>], sizes: &Set) -> Result<Vec<usize>> {
    let mut paths = Vec::new();
    for point in points {
        let mut path = Vec::new();
        for (index, part) in order.result().statements.iter().enumerate() {
            let Some((_, dims)) = order.origin(index).filter(|(origin, _)| *origin == statement && path.is_empty())
            else {
                continue;
            };
            let instance = part
                .domain
                .intersect_params(sizes)?
                .constrain(dims.iter().zip(point).map(|(dim, value)| dim.equals(value)))?;
            path.extend(instance.sample()?.into_iter().flat_map(|found| part.loops.iter().copied().zip(found.dims)));
        }
        paths.push(path);
    }
    let numbered = |depth: usize| {
        let mut groups = IndexSet::new();
        let numbers: Vec<usize> =
            paths.iter().map(|path| groups.insert_full(&path[..depth.min(path.len())]).0).collect();
        (2 * groups.len() <= numbers.len()).then_some(numbers)
    };
    Ok((1..=paths.iter().map(Vec::len).max().unwrap_or(0)).rev().find_map(numbered).unwrap_or_default())
}
