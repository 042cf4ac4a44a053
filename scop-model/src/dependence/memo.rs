//! Remembers the answers of the dataflow analysis. Each pass asks again about the arrays that the last has left as they were.

use conure_polyhedra::flow::{self, Access, Sources};
use conure_polyhedra::{Aff, Map, Result};
use std::cell::RefCell;

/// An [`Access`] that is kept.
#[derive(Clone, Debug)]
struct Kept {
    cells: Map,
    time: Vec<Aff>,
    is_must: bool,
}

impl Kept {
    fn new(access: &Access) -> Kept {
        Kept { cells: access.cells.clone(), time: access.time.to_vec(), is_must: access.is_must }
    }

    fn is(&self, access: &Access) -> bool {
        self.is_must == access.is_must && self.time == access.time && self.cells.is_plainly_equal(access.cells)
    }
}

/// Some sources, and what each sink has got from them.
#[derive(Clone, Debug)]
struct Answers {
    sources: Vec<Kept>,
    sinks: Vec<(Kept, Sources)>,
}

/// The answers that the dataflow analysis has given.
#[derive(Clone, Debug, Default)]
pub struct KnownFlows(Vec<Answers>);

thread_local! {
    static KNOWN: RefCell<Option<KnownFlows>> = const { RefCell::new(None) };
}

/// Takes the answers back, and restores those of the enclosing scope, also when unwinding.
struct Loan<'a> {
    lender: &'a mut KnownFlows,
    outer: Option<KnownFlows>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        *self.lender = KNOWN.replace(self.outer.take()).expect("the answers are on loan");
    }
}

impl KnownFlows {
    /// Runs `work`, in which each [`Dataflow`](super::Dataflow) of this thread takes its answers from these, and adds those that are new.
    pub fn serve<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let _loan = Loan { outer: KNOWN.replace(Some(std::mem::take(self))), lender: self };
        work()
    }
}

/// As [`flow::last_sources`].
pub(super) fn last_sources(sink: &Access, sources: &[Access]) -> Result<Sources> {
    KNOWN.with_borrow_mut(|known| {
        let Some(KnownFlows(all)) = known else { return flow::last_sources(sink, sources) };
        let has_sources = |answers: &Answers| {
            answers.sources.len() == sources.len() && answers.sources.iter().zip(sources).all(|(old, new)| old.is(new))
        };
        let at = all.iter().rposition(has_sources).unwrap_or_else(|| {
            all.push(Answers { sources: sources.iter().map(Kept::new).collect(), sinks: Vec::new() });
            all.len() - 1
        });
        if let Some((_, found)) = all[at].sinks.iter().find(|(old, _)| old.is(sink)) {
            return Ok(found.clone());
        }
        let found = flow::last_sources(sink, sources)?;
        all[at].sinks.push((Kept::new(sink), found.clone()));
        Ok(found)
    })
}
