//! The chunks of a slice, which the survey takes to be whole.

use crate::guard::AssumptionKind;
use crate::model::algebra::Condition;
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Failure};
use crate::model::reason::Reason;

/// Has the guard test that the chunks which were taken to be whole are.
pub fn require_whole_chunks(evolution: &mut Evolution) -> Built<()> {
    for block in evolution.survey.live_blocks() {
        for &id in &evolution.region.block(block).instructions {
            let Some((size, left)) = evolution.survey.chunk_size(id) else { continue };
            if evolution.survey.forward(id) == id {
                continue;
            }
            let at = evolution.graph.of_block(block);
            let (size, left) = (evolution.signed(size, at)?, evolution.signed(left, at)?);
            let is_whole = Condition::non_negative(left - &size).and(Condition::non_negative(size));
            if !evolution.require(&is_whole, at, AssumptionKind::InRange)? {
                return Err(Failure::at(Reason::TripCount, evolution.region.function, id));
            }
        }
    }
    Ok(())
}
