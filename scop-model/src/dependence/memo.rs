//! Remembers the answers of the dataflow analysis. Each pass asks again about the arrays that the last has left as they were.

use conure_polyhedra::flow::{self, Access, Sources};
use conure_polyhedra::{Aff, Map, Result};
use std::cell::RefCell;
use std::collections::HashMap;

/// The time of each access, and whether it is sure to happen. The sink comes first.
type Times = Vec<(Vec<Aff>, bool)>;
/// For accesses with those times: their elements, and the answer.
type Answers = HashMap<Times, Vec<(Vec<Map>, Sources)>>;

thread_local! {
    static ANSWERS: RefCell<Option<Answers>> = const { RefCell::new(None) };
}

/// Restores the answers of the enclosing scope, also when unwinding.
struct Outer(Option<Answers>);

impl Drop for Outer {
    fn drop(&mut self) {
        ANSWERS.set(self.0.take());
    }
}

/// Runs `work`, in which this thread searches only once for the sources of the same accesses. It starts with no answers, so the steps
/// that it takes depend on nothing before it.
pub fn remembering_dataflow<T>(work: impl FnOnce() -> T) -> T {
    let _outer = Outer(ANSWERS.replace(Some(Answers::new())));
    work()
}

/// As [`flow::last_sources`].
pub(super) fn last_sources(sink: &Access, sources: &[Access]) -> Result<Sources> {
    ANSWERS.with_borrow_mut(|answers| {
        let Some(answers) = answers else { return flow::last_sources(sink, sources) };
        let accesses = || [sink].into_iter().chain(sources);
        let known = answers.entry(accesses().map(|it| (it.time.to_vec(), it.is_must)).collect()).or_default();
        let is_same = |cells: &[Map]| cells.iter().zip(accesses()).all(|(old, new)| old.is_plainly_equal(new.cells));
        if let Some((_, found)) = known.iter().find(|(cells, _)| is_same(cells)) {
            return Ok(found.clone());
        }
        let found = flow::last_sources(sink, sources)?;
        known.push((accesses().map(|it| it.cells.clone()).collect(), found.clone()));
        Ok(found)
    })
}
