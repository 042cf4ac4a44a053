//! Builds the model of one region: a [`Scop`], and the guard under which it does what the region does.
//!
//! In `for (i = 0; i < n; i++) for (j = 0; j < m; j++) a[i * w + j] = b[j];` the values `n`, `m`, `w`, `a` and `b`
//! are *invariants*: the guard can compute them before the loops start. The store's address is the *polynomial*
//! `a + 8·w·i + 8·j`. It becomes `A0[i][j]` on the *domain* `0 <= i < n, 0 <= j < m`. That is exact only if no
//! subscript wraps, `m <= w`, and `a` does not overlap `b`. Each of these is an *obligation*: it is proved, or it
//! becomes a *test* of the guard.
//!
//! Each folder uses only those above it.
//!
//! | Folder | State | Answers |
//! |---|---|---|
//! | [`algebra`] | none | What are polynomials, conditions and ranges? |
//! | [`control`] | `Region`, `Graph` | Which branch decides that a block runs, and what comes first? |
//! | [`survey`] | `Survey` | Which edges are live, and which values look invariant? |
//! | [`facts`] | `Facts`, `Tables` | What does the guard compute and test, and what follows from that? |
//! | [`evolution`] | `Evolution` | What is a value's polynomial, a block's domain, a loop's trip count? |
//! | [`idioms`] | none | Which of the compiler's copies, checks and allocations can be assumed away? |
//! | [`statements`] | `Draft` | What does each statement compute? |
//! | [`memory`] | `Memory` | What shapes do the arrays have, and which may overlap? |
//! | [`guard`] | `Writer` | In which order can the guard run safely? |
//!
//! [`attempt`] calls them in turn, and lastly [`assemble`](mod@assemble) and [`reroll`]. Only `evolution` and
//! `algebra` are recursive across their files, and their headers say why.

mod algebra;
mod assemble;
mod control;
mod evolution;
mod facts;
mod failure;
mod guard;
mod idioms;
mod memory;
pub(crate) mod reason;
mod reroll;
mod statements;
mod survey;

pub(crate) use failure::Failure;

use crate::analysis::ControlFlow;
use crate::ir::Function;
use crate::{Scop, Site};
use assemble::assemble;
use control::{Region, Widths};
use evolution::Evolution;
use failure::Built;
use guard::define_lengths;
use idioms::{find_temporaries, prune, require_whole_chunks, rule_out_dead_ends};
use memory::{Memory, confirm_slots};
use reason::{Limit, Reason};
use statements::Draft;

/// The model of a region, which has passed the guard's checker.
pub(crate) fn build(
    function: &Function,
    flow: &ControlFlow,
    site: &Site,
    name: &str,
    statement_per_block: bool,
) -> Built<Scop> {
    let region = Region::new(function, flow, site);
    let (mut widths, mut first_failure) = (Widths::new(), None);
    loop {
        let mut evolution = Evolution::new(&region, widths.clone());
        let latest = match attempt(&mut evolution, name, statement_per_block) {
            Ok(scop) => return Ok(scop),
            Err(failure) => evolution.explain(failure),
        };
        if matches!(latest.reason, Reason::Budget | Reason::Internal(_)) {
            return Err(latest);
        }
        // Flat loops are tried again as two loops each. If that fails too, the first reason is the one in the source.
        let first = first_failure.get_or_insert(latest);
        if evolution.widths().len() == widths.len() {
            return Err(first.clone());
        }
        widths = evolution.widths().clone();
    }
}

fn attempt(evolution: &mut Evolution, name: &str, statement_per_block: bool) -> Built<Scop> {
    prune(evolution)?;
    evolution.find_levels()?;
    find_temporaries(evolution)?;
    evolution.count_trips()?;
    require_whole_chunks(evolution)?;
    let bounds_checks = rule_out_dead_ends(evolution)?;

    let mut draft = Draft::default();
    draft.draft_statements(evolution, statement_per_block)?;
    Limit::Accesses.check(draft.accesses().len())?;
    confirm_slots(evolution, &draft)?;
    draft.time_errors(evolution);

    let mut memory = Memory::new(bounds_checks);
    let extents = memory.shape_arrays(evolution, &mut draft)?;
    memory.settle_tables(evolution)?;
    define_lengths(evolution)?;
    memory.rule_out_overlap(evolution, extents)?;

    let mut scop = assemble(evolution, &memory, draft, name)?;
    reroll::reroll(&mut scop)?;
    debug_assert_eq!(scop.verify(), Ok(()));
    crate::guard::check(evolution.region.function, evolution.region.site, &scop).map_err(Reason::from)?;
    Ok(scop)
}
