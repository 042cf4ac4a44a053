//! Proves that the size of a loop's blocks makes no difference to its result.
//!
//! Each statement must have a *point loop*, which runs through the elements of the block, and do for an element what it would
//! in any other block. The blocks then share out the instances of the *whole*, which is the one block that has all elements. They
//! keep the order of two instances unless the later has the lesser element, so no dependence of the whole may run that way.

use super::{Result, ensure, has_any};
use crate::edit;
use conure_polyhedra::{Aff, Set};
use conure_scop_model::dependence::{Dataflow, Dependences, Kind, Precision};
use conure_scop_model::{Block, Scop, Statement};

/// Checks that a block takes no scalar over from the one before, so that its scalars are its own.
pub(crate) fn check_own_scalars(body: &Scop) -> Result {
    let dataflow = Dataflow::new(body);
    for (place, access) in body.accesses() {
        if body[place].is_load() && body.arrays[access.array].is_scalar() && body.is_written(access.array) {
            let is_own = dataflow.sources(place, access)?.initial.intersect_params(&body.context)?.is_empty()?;
            ensure(is_own, || format!("{} passes from block to block", body.arrays[access.array].name))?;
        }
    }
    Ok(())
}

/// Checks that running `body`, which does what that of `block` does, gives the same with blocks of any size.
pub(crate) fn check_any_size(block: &Block, body: &Scop) -> Result {
    check_own_scalars(body)?;
    let (mut whole, mut points) = (body.clone(), Vec::new());
    whole.context = body.context.project_out_params(&[block.start.clone(), block.size.clone()])?;
    for (statement, joined) in body.statements.iter().zip(&mut whole.statements) {
        *joined = in_one_block(block, statement)?;
        let mut point = None;
        for dim in 0..statement.dims() {
            point = point.or(is_point_loop(block, statement, joined, dim, &body.context)?.then_some(dim));
        }
        ensure(point.is_some(), || format!("{} depends on the blocks", statement.name()))?;
        points.extend(point);
    }
    for dependence in Dependences::compute(&whole, Precision::Value)?.iter() {
        // A scalar that stays with one element is written anew before each use, whatever comes between two elements.
        let is_scalar = whole.arrays[dependence.array].is_scalar();
        if is_scalar && dependence.kind != Kind::Flow {
            continue;
        }
        let [source, sink] = [dependence.source, dependence.sink].map(|place| points[place.statement]);
        let distance = Aff::dim(dependence.pairs.domain_tuple().len() + sink) - Aff::dim(source);
        let pairs = dependence.pairs.wrap().intersect_params(&whole.context)?;
        let is_broken =
            has_any(&pairs, [distance.less_than(0)])? || is_scalar && has_any(&pairs, [distance.at_least(1)])?;
        ensure(!is_broken, || format!("the blocks cut a dependence on {}", whole.arrays[dependence.array].name))?;
    }
    Ok(())
}

fn in_one_block(block: &Block, statement: &Statement) -> Result<Statement> {
    let first = statement.domain.constrain([Aff::param(block.start.clone()).equals(0)])?;
    let domain = first.project_out_params(&[block.start.clone(), block.size.clone()])?;
    let mut joined = Statement { domain, ..statement.clone() };
    edit::map_affs(&mut joined.body, |aff| aff.substitute_param(&block.start, &Aff::default()));
    Ok(joined)
}

/// Whether a statement runs just the instances of `joined` whose counter at `dim` lies in its block, counted from the start of that.
fn is_point_loop(block: &Block, statement: &Statement, joined: &Statement, dim: usize, context: &Set) -> Result<bool> {
    let (start, size) = (Aff::param(block.start.clone()), Aff::param(block.size.clone()));
    let mut counters = edit::counters(statement.dims());
    counters[dim] = Aff::dim(dim) + &start;
    let mut body = joined.body.clone();
    edit::substitute(&mut body, &counters);
    let mut affs = body.values().flat_map(|node| node.indices()).flat_map(|index| index.affs());
    if affs.any(|aff| aff.params().contains(&block.size)) || body != statement.body {
        return Ok(false);
    }
    let share = joined.domain.preimage(statement.tuple().clone(), &counters)?;
    let share = share.constrain([Aff::dim(dim).at_least(0), Aff::dim(dim).less_than(size)])?;
    // If a block may start at each element, the blocks cover them all.
    let sizes = context.project_out_params(std::slice::from_ref(&block.start))?;
    let elements = joined.domain.intersect_params(&sizes)?.constrain([Aff::dim(dim).equals(start)])?;
    Ok(share.intersect_params(context)?.is_equal(&statement.domain.intersect_params(context)?)?
        && elements.params()?.is_subset(context)?)
}
