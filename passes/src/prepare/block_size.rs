//! Decides whether blocks of a run-time size may be given another, for the model.

use super::scalars::{delicm, forward, simplify};
use crate::CheckError;
use crate::check::{check_any_size, check_own_scalars, check_values};
use conure_scop_model::Block;

/// Whether a loop over blocks is proved to compute the same with blocks of any size.
///
/// This is for [`DetectOptions::block_prover`](conure_scop_model::DetectOptions::block_prover).
pub fn allows_any_size(block: &Block) -> bool {
    let verdict = check_any_size(block, &block.body).or_else(|_| check_without_scalars(block));
    verdict.inspect_err(|why| tracing::debug!(target: "conure::detect", "its blocks keep their size: {why}")).is_ok()
}

/// Each block may load an operand or a partial sum into a scalar, outside the loop through its elements.
fn check_without_scalars(block: &Block) -> Result<(), CheckError> {
    check_own_scalars(&block.body)?;
    let mut body = block.body.clone();
    for pass in [simplify, forward, simplify, delicm, simplify] {
        pass(&mut body)?;
    }
    check_any_size(block, &body)?;
    check_values(&block.body, &body)
}
