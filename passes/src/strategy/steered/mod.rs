//! Whole plans that the user chose rather than the cost model: by pragmas, by an imported schedule, or by flattening.

pub(crate) mod attributes;
mod bounds;
mod flatten;
mod pragmas;
mod times;

pub(crate) use flatten::flat_times;
pub(crate) use pragmas::follow_pragmas;
pub(crate) use times::plan_for_times;

use crate::plan::{Binding, Group, Plan, Result, Step};

/// Marks each innermost loop whose iterations are independent. With `threads`, the outermost other such loops get them.
pub(crate) fn bind_parallel_loops(plan: &mut Plan, mut group: Group, threads: bool) -> Result<()> {
    let has_inner_loops = plan.inside.iter().any(|part| part.plan.has_loops());
    let innermost = if has_inner_loops { None } else { plan.steps.iter().rposition(Step::opens_loops) };
    for (index, step) in plan.steps.iter_mut().enumerate() {
        if let Step::Tile(tile) = step
            && (Some(index) == innermost || threads && !group.is_threaded())
        {
            let along = group.hyperplane(&tile.along)?;
            let counter = along.values().map(|aff| aff.floor_div(tile.size)).collect();
            if !group.carries(&counter)? && group.allows(&counter)? {
                tile.binding =
                    if Some(index) == innermost { Binding::Independent } else { Binding::Threads { min_work: 0 } };
            }
        }
        group.take(step)?;
    }
    if has_inner_loops {
        for (members, part) in group.distribute(&plan.inside)?.into_iter().zip(&mut plan.inside) {
            bind_parallel_loops(&mut part.plan, members, threads)?;
        }
    }
    Ok(())
}
