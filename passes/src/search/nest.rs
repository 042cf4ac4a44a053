//! Generates the loops of a checked SCoP, and holds them to the bounds that no option lifts.

use crate::check::work::{self, Fit};
use crate::prepare::dense::{self, Premise};
use crate::{Action, Declined, Journal, Machine, Optimized, StageKind};
use conure_scop_model::Scop;

/// What does not change from one plan to the next.
pub(crate) struct Nest<'a> {
    /// As it was modelled.
    pub original: &'a Scop,
    /// What the guard must find in the data.
    pub premises: &'a [Premise],
    pub machine: &'a Machine,
}

/// Loops within the bounds on code and scratch memory.
pub(crate) struct Bounded {
    pub optimized: Optimized,
    /// Whether their scratch memory grows no faster than the data.
    pub(super) has_small_scratch: bool,
}

impl Nest<'_> {
    pub fn bounded_loops(
        &self,
        mut scop: Scop,
        actions: Vec<Action>,
        journal: &mut Journal,
    ) -> Result<Bounded, Declined> {
        let code = journal.stage(StageKind::GeneratingLoops, || scop.program())?;
        work::check_code(&scop, &code, self.machine)?;
        let fit = journal.stage(StageKind::GuardingSizes, || {
            let fit = work::bound_scratch(self.original, &mut scop)?;
            dense::inspect(&mut scop, self.premises).map(|()| fit)
        })?;
        let has_small_scratch = match fit {
            Fit::Proportionate => true,
            Fit::Outgrowing => false,
            Fit::Never(refusal) => return Err(refusal),
        };
        Ok(Bounded { optimized: Optimized { scop, code, actions, gain: 1.0 }, has_small_scratch })
    }
}
