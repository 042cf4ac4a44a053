//! Rolls up an inner loop that LLVM unrolled in full, where that left a long chain such as a dot product.
//!
//! Each *link* of a chain applies one operation to the link before and to *terms*. The terms of all links have the
//! same form, and their subscripts advance by a constant from one link to the next. The statement
//! `y[i] = 0 + A[i][0] + A[i][1] + .. + A[i][15]` becomes three:
//!
//! ```text
//! total = 0
//! for (k = 0; k < 16; k++) total = total + A[i][k]
//! y[i] = total
//! ```
//!
//! The legality checker takes the result for the original, so [`check`] has to accept each edit first.

mod chain;
mod check;
mod roll;
mod slice;
#[cfg(test)]
mod tests;

use super::reason::Limit;
use crate::Scop;
use chain::{Chain, find_chain};
use conure_polyhedra::Result;

pub(crate) use chain::MIN_LINKS;

/// Rolls up every chain. If any edit fails its check, the SCoP stays as it was.
pub(super) fn reroll(scop: &mut Scop) -> Result<()> {
    reroll_by(scop, roll::roll)
}

fn reroll_by(original: &mut Scop, roll: impl Fn(&Scop, usize, Chain) -> Result<Scop>) -> Result<()> {
    let (mut position, mut latest) = (0, None);
    loop {
        let scop: &Scop = latest.as_ref().unwrap_or(original);
        if position == scop.statements.len() || Limit::Statements.check(scop.statements.len() + 2).is_err() {
            break;
        }
        let Some(chain) = find_chain(scop, position) else {
            position += 1;
            continue;
        };
        let links = chain.links;
        let rolled = roll(scop, position, chain)?;
        if !check::unrolls_to(&rolled, scop, position, links)? {
            tracing::debug!(target: "conure::detect", "{}: a rerolled loop failed its check", scop.name);
            return Ok(());
        }
        // The rest of the statement may hold another chain.
        position += 2;
        latest = Some(rolled);
    }
    let Some(rolled) = latest else { return Ok(()) };
    let cleaned = roll::without_unread_scalars(&rolled);
    if check::lacks_only_dead_code(&cleaned, &rolled) {
        *original = cleaned;
    }
    Ok(())
}
