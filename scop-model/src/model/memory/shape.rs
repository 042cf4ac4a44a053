//! Recovers the dimensions of an array from the strides in its offsets.
//!
//! Offsets are divided by the strides, largest first (after Grosser et al., "Optimistic
//! delinearization of parametrically sized arrays"): `8·n·i + 8·n - 8·j - 8` gives `[i + 1][-j - 1]`,
//! and a borrow makes that `[i][n - j - 1]`. Any such split is exact. What needs a test, if the array
//! is written, is that different subscripts are different elements: each stride must be at least the
//! reach of the dimensions inside it.

use super::constant_rows::split_constant_rows;
use super::guesses::assume_unit_stride;
use super::layout::{Offset, Shape, spread};
use super::strides::{divide, stride_options};
use crate::guard::{AssumptionKind, Definition, InvariantId};
use crate::model::algebra::{Condition, Poly, Term, Var};
use crate::model::control::{Graph, Scope};
use crate::model::evolution::Evolution;
use crate::model::facts::Facts;
use crate::model::failure::{Built, Failure, Recover};
use crate::model::reason::Reason;
use conure_polyhedra::Int;

/// The order of dimensions that moves none.
const AS_GIVEN: &[usize] = &[];

/// How badly a shape fits at typical sizes, in bytes.
#[derive(PartialEq)]
struct Slack {
    /// By how much its rows overlap.
    excess: Int,
    /// How far they reach.
    width: Int,
}

/// Only if the base `can_move` does the origin take what all subscripts share.
pub(super) fn shape(
    evolution: &mut Evolution,
    offsets: &mut [Offset],
    is_written: bool,
    can_move: bool,
) -> Built<Shape> {
    assume_unit_stride(evolution, offsets)?;
    offsets
        .iter_mut()
        .for_each(|offset| offset.bytes = evolution.facts.simplify(&offset.bytes, evolution.graph.scope(offset.at)));
    let mut shapes: Vec<Shape> =
        stride_options(evolution, offsets).into_iter().filter_map(|strides| divide(offsets, strides)).collect();
    for shape in &mut shapes {
        if can_move {
            move_to_origin(&evolution.graph, shape);
        }
        borrow(evolution, shape, offsets)?;
        into_elements(shape, offsets);
    }
    if let Some(shape) = tightest(evolution, shapes, offsets)? {
        if is_written {
            refuse_flat_loops(evolution, &shape, offsets)?;
        }
        if !is_written || assume_distinct(evolution, &shape, offsets).if_affine()? == Some(true) {
            return with_constant_rows(evolution, shape, offsets, is_written);
        }
    }
    let subscripts = offsets.iter().map(|offset| vec![offset.bytes.clone()]).collect();
    let mut flat = Shape { origin: Poly::default(), strides: vec![Poly::constant(1)], subscripts };
    if can_move {
        move_to_origin(&evolution.graph, &mut flat);
    }
    into_elements(&mut flat, offsets);
    Ok(flat)
}

/// Moves into the origin what all accesses share, unless the domains speak of it too.
fn move_to_origin(graph: &Graph, shape: &mut Shape) {
    let is_known = |var: &Var| {
        let bounds = graph.levels().values().filter_map(|level| Some(&level.trips.as_ref()?.last));
        bounds.chain(&shape.strides).any(|poly| poly.mentions(var))
    };
    for dim in 0..shape.strides.len() {
        let shared = shape.subscripts[0][dim].invariant_part().without_constant();
        let is_shared = |term: &&Term| {
            !matches!(term.monomial.as_slice(), [var] if is_known(var))
                && shape.subscripts.iter().all(|row| row[dim].terms().contains(term))
        };
        let shared: Poly = shared.terms().iter().filter(is_shared).cloned().collect();
        shape.subscripts.iter_mut().for_each(|row| row[dim] = &row[dim] - &shared);
        shape.origin = &shape.origin + shared * &shape.strides[dim];
    }
}

/// Makes subscripts that are always negative count from the start of the row before.
fn borrow(evolution: &mut Evolution, shape: &mut Shape, offsets: &[Offset]) -> Built<()> {
    for dim in (1..shape.strides.len()).rev() {
        let (row, rest) = shape.strides[dim - 1].divide(&shape.strides[dim]);
        let mut negative = Vec::new();
        let mut has_halo = !rest.is_zero();
        for (position, (subscripts, offset)) in shape.subscripts.iter().zip(offsets).enumerate() {
            let subscript = &subscripts[dim];
            if evolution.facts.is_non_negative(subscript, evolution.graph.scope(offset.at)) {
                continue;
            }
            let Some(most) = evolution.upper_bound(subscript, offset.at).if_affine()? else { continue };
            if evolution.facts.is_non_negative(&(-most - 1), Scope::Anywhere) {
                negative.push(position);
            } else if let Some(least) = evolution.lower_bound(subscript, offset.at).if_affine()? {
                has_halo |= least.as_constant().is_some_and(|least| least.is_negative());
            }
        }
        if has_halo {
            continue;
        }
        for position in negative {
            let subscripts = &mut shape.subscripts[position];
            (subscripts[dim - 1], subscripts[dim]) = (&subscripts[dim - 1] - 1, &subscripts[dim] + &row);
        }
    }
    Ok(())
}

/// The shape whose rows overlap least at typical sizes; the first of several.
fn tightest(evolution: &mut Evolution, mut shapes: Vec<Shape>, offsets: &[Offset]) -> Built<Option<Shape>> {
    if shapes.len() <= 1 {
        return Ok(shapes.pop());
    }
    let mut fits = Vec::new();
    for shape in &shapes {
        let (mut excess, mut width) = (Int::default(), Int::default());
        let typical = |size: Option<Int>| size.map_or(Int::from(i64::MAX), |size| size.max(Int::default()));
        for dim in 1..shape.strides.len() {
            let reach =
                spread(evolution, shape, dim, offsets).if_affine()?.map(|spread| (spread + 1) * &shape.strides[dim]);
            excess +=
                typical(reach.as_ref().and_then(|reach| evolution.facts.sample(&(reach - &shape.strides[dim - 1]))));
            width += typical(reach.and_then(|reach| evolution.facts.sample(&reach)));
        }
        fits.push(Slack { excess, width });
    }
    let best = (0..fits.len()).min_by_key(|&position| &fits[position].excess).expect("there are several shapes");
    // Loops that start on the diagonal step by a row and an element. The rows are no wider for that.
    let is_plain = |shape: &Shape| shape.strides.iter().all(|stride| stride.terms().len() == 1);
    let plain = (0..fits.len()).find(|&other| is_plain(&shapes[other]) && fits[other] == fits[best]);
    Ok(Some(shapes.swap_remove(plain.unwrap_or(best))))
}

/// Fails if a loop runs through a matrix as through one long row, since the guard would never pass.
fn refuse_flat_loops(evolution: &mut Evolution, shape: &Shape, offsets: &[Offset]) -> Built<()> {
    for dim in 1..shape.strides.len() {
        let (mut flat, mut known) = (Vec::new(), shape.strides[dim - 1].clone());
        for (subscripts, offset) in shape.subscripts.iter().zip(offsets) {
            let Some(most) = evolution.upper_bound(&subscripts[dim], offset.at).if_affine()? else { continue };
            // So may a loop through each of many matrices.
            let stays = if most.degree() > 1 { &subscripts[dim - 1..dim] } else { &subscripts[..dim] };
            if stays.iter().all(Poly::is_invariant) && !subscripts[dim].is_invariant() {
                flat.push((most * &shape.strides[dim], offset.at));
            } else {
                let counts =
                    (0..evolution.graph.depth(offset.at)).filter_map(|depth| evolution.graph.trips(offset.at, depth));
                let sizes = counts.map(|trips| trips.last.invariant_part()).chain([most]);
                known = sizes.fold(known, |sum, size| sum + size.map_coefficients(Int::abs) * &shape.strides[dim]);
            }
        }
        flat.retain(|(most, _)| {
            let is_related = most.degree() == 0 || most.any(&mut |var| is_mentioned(&evolution.facts, var, &known));
            !is_related || most.degree() > known.degree()
        });
        // Outside other loops, a flat loop is better off in a SCoP of its own.
        if let Some(&Var::Symbol(row)) = shape.strides[dim - 1].divide(&shape.strides[dim]).0.as_var()
            && let Some(width) = evolution.facts.invariants[row].origin
        {
            for &(_, at) in &flat {
                if let depth @ 2.. = evolution.graph.depth(at) {
                    evolution.ask_for_rows(depth - 1, width, None, at);
                }
            }
        }
        if let Some(&(_, at)) = flat.first() {
            return Err(Failure::in_block(Reason::FlatLoop, evolution.region.function, evolution.graph[at].block));
        }
    }
    Ok(())
}

/// Whether a variable is in a polynomial, or is a symbol for something made of that polynomial's.
fn is_mentioned(facts: &Facts, var: &Var, poly: &Poly) -> bool {
    let &Var::Symbol(id) = var else { return false };
    let definition = &facts.invariants[id].definition;
    let is_part = |part: InvariantId| poly.mentions(&Var::Symbol(part));
    let parts = definition.inputs();
    is_part(id) || matches!(definition, Definition::Exact(_)) && parts.into_iter().any(is_part)
}

/// Has the guard test that different subscripts are different elements. Returns whether they can be.
fn assume_distinct(evolution: &mut Evolution, shape: &Shape, offsets: &[Offset]) -> Built<bool> {
    let dims = shape.strides.len();
    let is_multiple = |dim: usize| shape.strides[dim].divide(&shape.strides[dim + 1]).1.is_zero();
    let run_time = shape.strides.iter().filter(|stride| stride.degree() > 0).count();
    let are_nested = (1..run_time).all(|dim| is_multiple(dim - 1));
    // Unrelated strides, as from a descriptor, may be in any order.
    let orders: &[&[usize]] = match (are_nested, run_time) {
        (false, 2) => &[AS_GIVEN, &[1, 0]],
        (false, 3) => &[AS_GIVEN, &[0, 2, 1], &[1, 0, 2], &[1, 2, 0], &[2, 0, 1], &[2, 1, 0]],
        _ => &[AS_GIVEN],
    };
    let mut alternatives = Vec::new();
    for order in orders {
        let order: Vec<usize> = order.iter().copied().chain(order.len()..dims).collect();
        let (mut reach, mut tests) = (shape.strides[dims - 1].clone(), Vec::new());
        for pair in order.windows(2).rev() {
            let (outer, inner) = (&shape.strides[pair[0]], &shape.strides[pair[1]]);
            let spread = spread(evolution, shape, pair[1], offsets)?;
            reach = reach + &spread * inner;
            let (ratio, rest) = outer.divide(inner);
            tests.push(Condition::non_negative(if rest.is_zero() { ratio - spread - 1 } else { outer - &reach }));
            // The reach is right only for strides that are not negative.
            tests.push(Condition::non_negative(outer - 1));
        }
        alternatives.push(Condition::all(tests));
    }
    let condition = evolution.facts.decide(&Condition::any_of(alternatives), Scope::Anywhere);
    if condition.as_constant() == Some(false) {
        return Ok(false);
    }
    evolution.facts.assume(&condition, AssumptionKind::InRange).map(|()| true)
}

/// A shape whose last dimension is split further, unless written rows could then overlap.
fn with_constant_rows(evolution: &mut Evolution, whole: Shape, offsets: &[Offset], is_written: bool) -> Built<Shape> {
    let mut split = whole.clone();
    split_constant_rows(evolution, &mut split, offsets)?;
    let outer = whole.strides.len() - 1;
    let inner = Shape {
        origin: Poly::default(),
        strides: split.strides[outer..].to_vec(),
        subscripts: split.subscripts.iter().map(|subscripts| subscripts[outer..].to_vec()).collect(),
    };
    let is_distinct = !is_written || assume_distinct(evolution, &inner, offsets).if_affine()? == Some(true);
    Ok(if is_distinct { split } else { whole })
}

/// Counts the last subscript in the largest elements that every access covers whole.
fn into_elements(shape: &mut Shape, offsets: &[Offset]) {
    let dim = shape.strides.len() - 1;
    let start = shape.subscripts[0][dim].constant_term();
    let sizes = || offsets.iter().map(|offset| Int::from(i64::from(offset.size)));
    let steps = shape.subscripts.iter().map(|row| (&row[dim] - Poly::constant(&start)).content());
    let element = sizes().chain(steps).fold(Int::default(), |element, bytes| element.gcd(&bytes));
    let element = if sizes().any(|size| size == element) { element } else { element.gcd(&8.into()) };
    shape.origin = &shape.origin + Poly::constant(start.floor_mod(&element));
    shape.subscripts.iter_mut().for_each(|row| row[dim] = row[dim].floor_div(&element));
    shape.strides[dim] = Poly::constant(element);
}
