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
//! [`attempt`] calls them in turn, and lastly [`assemble`](mod@assemble), [`blocks`] and [`reroll`]; [`small_sizes`] only gives advice. Only `evolution` and
//! `algebra` are recursive across their files, and their headers say why.

mod algebra;
mod assemble;
mod blocks;
mod control;
mod evolution;
mod facts;
mod failure;
mod guard;
mod idioms;
mod memory;
pub(crate) mod reason;
mod reroll;
mod small_sizes;
mod statements;
mod survey;

pub(crate) use algebra::limits::MIN_CONSTANT_ROW;
pub(crate) use control::Region;
pub(crate) use failure::Failure;
pub(crate) use reroll::MIN_LINKS;

use crate::{DetectOptions, Scop};
use assemble::assemble;
use control::Cuts;
use evolution::{BlockSizes, Clips, Evolution};
use failure::Built;
use guard::{assume_first_runs, define_lengths};
use idioms::{find_temporaries, prune, require_whole_chunks, rule_out_dead_ends};
use memory::{Memory, confirm_slots, define_lookups};
use reason::{Limit, Reason};
use statements::Draft;

pub use blocks::{Block, BlockProver};
pub use evolution::Guess;
pub use small_sizes::SmallSizes;

/// The model of a region, which has passed the guard's checker.
pub(crate) fn build(region: &Region, name: &str, options: &DetectOptions, guess: Guess) -> Built<Scop> {
    let (mut cuts, mut block_sizes, mut clips, mut best) = (Cuts::new(), BlockSizes::new(), Clips::new(), None);
    loop {
        let mut evolution = Evolution::new(region, cuts.clone(), block_sizes.clone(), clips.clone(), guess);
        let latest = attempt(&mut evolution, name, options).map_err(|failure| evolution.explain(failure));
        let asks_for_rows = *evolution.cuts() != cuts;
        let asks_for_windows = latest.is_err() && !evolution.more_clips.is_empty();
        let asks_for_blocks = (latest.is_err() || evolution.has_blocks_for_chunks())
            && !asks_for_windows
            && options.block_prover.is_some()
            && !evolution.more_block_sizes.is_empty();
        match &latest {
            Ok(scop) if !asks_for_blocks && (!asks_for_rows || needs_no_rows(scop)) => return latest,
            Err(Failure { reason: Reason::Budget | Reason::Internal(_), .. }) => return latest,
            Err(failure) if best.is_some() => {
                tracing::debug!(target: "conure::detect", "by rows, blocks or whole windows: {failure:?}")
            }
            _ => {}
        }
        // Flat loops are tried again as two to four loops each, loops over blocks by their starts, and windows as whole ones.
        // If that fails, the last model stands, or else the failure of the loops as they are in the source.
        let best = if latest.is_ok() { best.insert(latest) } else { best.get_or_insert(latest) };
        if !asks_for_rows && !asks_for_blocks && !asks_for_windows {
            return best.clone();
        }
        cuts = evolution.cuts().clone();
        if asks_for_windows {
            clips.extend(evolution.more_clips);
        }
        if asks_for_blocks {
            block_sizes.extend(evolution.more_block_sizes);
        }
    }
}

/// Whether it is a nest already, whose subscripts are affine and divide no counter.
fn needs_no_rows(scop: &Scop) -> bool {
    scop.statements.iter().any(|statement| statement.dims() > 1)
        && scop.accesses().all(|(_, access)| access.affs().is_some_and(|affs| !affs.iter().any(|aff| aff.has_floors())))
}

fn attempt(evolution: &mut Evolution, name: &str, options: &DetectOptions) -> Built<Scop> {
    prune(evolution)?;
    evolution.find_levels()?;
    // The size of a temporary may need the trip counts. But its call is the better reason to give.
    let counted = evolution.count_trips();
    find_temporaries(evolution)?;
    counted?;
    require_whole_chunks(evolution)?;
    let bounds_checks = rule_out_dead_ends(evolution)?;

    evolution.read_divisions()?;

    let mut draft = Draft::default();
    draft.draft_statements(evolution, options.statement_per_block)?;
    Limit::Accesses.check(draft.accesses().len())?;
    assume_first_runs(evolution)?;
    confirm_slots(evolution, &draft)?;
    refuse_quotients(evolution, &draft)?;
    draft.time_errors(evolution);

    evolution.ask_for_blocks_of_chunks(&draft.accesses().iter().map(|it| (it.at, &it.address)).collect::<Vec<_>>());
    let small_sizes = small_sizes::find(evolution, draft.accesses());
    let mut memory = Memory::new(bounds_checks);
    let extents = memory.shape_arrays(evolution, &mut draft)?;
    memory.settle_tables(evolution)?;
    define_lengths(evolution)?;
    memory.rule_out_overlap(evolution, extents)?;

    define_lookups(evolution)?;
    let mut scop = assemble(evolution, &memory, draft, name)?;
    scop.provenance.small_sizes = small_sizes;
    if let Some(prove) = options.block_prover.filter(|_| !evolution.block_loops.is_empty()) {
        blocks::fix_sizes(evolution, &mut scop, prove)?;
    }
    reroll::reroll(&mut scop)?;
    debug_assert_eq!(scop.verify(), Ok(()));
    crate::guard::check(evolution.region.function, evolution.region.site, &scop).map_err(Reason::from)?;
    Ok(scop)
}

/// A subscript that divides a counter hides the order of the accesses. A nest inside that loop is better off by itself.
fn refuse_quotients(evolution: &Evolution, draft: &Draft) -> Built<()> {
    let added: usize = evolution.cuts().values().map(|cut| cut.sizes.len()).sum();
    let is_deep = evolution.graph.levels().values().any(|level| level.depth > 2 + added);
    match draft.accesses().iter().find(|access| is_deep && evolution.has_quotient(&access.address)) {
        Some(access) => Err(Failure::at(Reason::NotAffine, evolution.region.function, access.source)),
        None => Ok(()),
    }
}
