//! Has a factorization that sums down each column and then updates it work on a copy of its matrix.
//!
//! The [strategy for panels](crate::strategy) moves the copying into its loop over them, and the copy then shrinks to one panel. So
//! the panel's rows are aligned and adjacent, and its columns lie side by side in vectors, however the user's matrix is laid out.
//!
//! Where the steps take their vectors from the matrix itself, later panels read those in the user's matrix. Whatever stores them
//! does so in both places.

use super::copies::{Copies, bounds};
use super::layout::move_to_end;
use crate::edit;
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::{Access, ArrayId, LoopId, Node, Scop, Statement};
use indexmap::IndexSet;

/// The steps, the columns and the rows.
const DEPTH: usize = 3;

/// The matrix of such a factorization.
pub(crate) struct Factorized {
    matrix: ArrayId,
    /// The position of the subscript that picks a column.
    column: usize,
    steps: LoopId,
}

impl Factorized {
    pub fn find(scop: &Scop) -> Option<Factorized> {
        let deepest: Vec<&Statement> = scop.statements.iter().filter(|it| it.dims() >= DEPTH).collect();
        let [sum, update] = deepest[..] else { return None };
        updated_matrix(scop, sum, update).map(|(matrix, column)| Factorized { matrix, column, steps: update.loops[0] })
    }

    /// The SCoP with the copy, if what the steps touch has simple bounds.
    pub fn copied(&self, scop: &Scop) -> Result<Option<Scop>> {
        let mut copied = scop.clone();
        Ok(copy(&mut copied, self.matrix, self.column, self.steps)?.then_some(copied))
    }
}

fn only_store(statement: &Statement) -> Option<&Access> {
    let mut stores = statement.accesses().filter(|(id, _)| statement.body[*id].is_store());
    stores.next().filter(|_| stores.next().is_none()).map(|(_, access)| access)
}

/// Whether an access moves with the steps.
fn is_of_step(access: &Access) -> bool {
    access.affs().is_none_or(|affs| affs.iter().any(|aff| aff.involves_dim(0)))
}

/// The matrix that `sum` reads and `update` changes in each step, and the position of the subscript that picks a column.
fn updated_matrix(scop: &Scop, sum: &Statement, update: &Statement) -> Option<(ArrayId, usize)> {
    let (total, element) = (only_store(sum)?, only_store(update)?);
    let (matrix, array) = (element.array, &scop.arrays[element.array]);
    let is_plain = array.is_memory() && array.dims() == 2 && array.element.is_vector_element();
    let are_steps = [sum, update].map(Statement::dims) == [DEPTH; 2] && sum.common_depth(update) > 0;
    if !is_plain || !are_steps || total.array == matrix || is_of_step(element) || !scop.has_exact_flow(matrix) {
        return None;
    }
    let follows =
        |aff: &Aff| (1..DEPTH).find(|&dim| aff.involves_dim(dim)).filter(|dim| !aff.involves_dim(DEPTH - dim));
    // The loop that each subscript follows, if a statement sweeps the matrix in just one way.
    let swept = |statement: &Statement| {
        let mut all = statement.accesses().map(|(_, it)| it).filter(|it| it.array == matrix && !is_of_step(it));
        let first = all.next()?;
        let dims: Vec<usize> = first.affs()?.into_iter().map(follows).collect::<Option<_>>()?;
        (dims[0] != dims[1] && all.all(|other| other.is_same_element(first))).then_some(dims)
    };
    let (dims, total) = (swept(update).and(swept(sum))?, total.affs()?);
    let has_own_total = |at: usize| total.iter().any(|aff| aff.involves_dim(dims[at]));
    (0..2).find(|&at| has_own_total(at) && !has_own_total(1 - at)).map(|column| (matrix, column))
}

/// The elements that some accesses touch.
fn touched<'a>(scop: &Scop, places: impl IntoIterator<Item = &'a Place>) -> Result<Set> {
    let mut all = Set::empty(Tuple::anonymous(2));
    for &place in places {
        let domain = &scop.statements[place.statement].domain;
        all =
            all.union(&Map::from_affs(domain, Tuple::anonymous(2), &subscripts(scop, place))?.range()?)?.coalesce()?;
    }
    Ok(all)
}

fn subscripts(scop: &Scop, place: Place) -> Vec<Aff> {
    scop[place].access().and_then(Access::affs).expect("the subscripts are affine").into_iter().cloned().collect()
}

/// Has an outermost loop work on a copy of a matrix, if what it touches has simple bounds.
fn copy(scop: &mut Scop, matrix: ArrayId, column: usize, nest: LoopId) -> Result<bool> {
    let is_inside = |place: &Place| scop.statements[place.statement].loops.first() == Some(&nest);
    let is_deep = |place: &Place| scop.statements[place.statement].dims() == DEPTH;
    let accesses: Vec<(Place, &Access)> = scop.accesses_to(matrix).filter(|(place, _)| is_inside(place)).collect();
    if accesses.iter().any(|(place, access)| access.affs().is_none() || scop[*place].when.is_some()) {
        return Ok(false);
    }
    let (dataflow, mut moved, mut twice) = (Dataflow::new(scop), Vec::new(), IndexSet::new());
    for (place, access) in &accesses {
        if is_deep(place) && is_of_step(access) {
            twice.extend(dataflow.sources(*place, access)?.stores.into_iter().map(|it| it.0).filter(is_inside));
        } else {
            moved.push(*place);
        }
    }
    let filled = touched(scop, &moved)?;
    let mut returned = Set::empty(Tuple::anonymous(2));
    for (store, last) in dataflow.final_sources(matrix)?.stores {
        if !is_inside(&store) && store > accesses[0].0 {
            return Ok(false);
        } else if is_inside(&store) && !twice.contains(&store) {
            returned = returned.union(&last.domain()?.with_tuple(Tuple::anonymous(2))?)?.coalesce()?;
        }
    }
    let returned = returned.intersect_params(&scop.context)?.coalesce()?.gist_params(&scop.context)?;
    let is_simple = filled.disjunct_count() == 1 && returned.disjunct_count() <= 1 && !twice.iter().any(is_deep);
    let Some(bounds) = bounds(&filled, &scop.context)?.filter(|_| is_simple) else { return Ok(false) };

    let align = accesses.iter().map(|(_, access)| access.align).min().expect("it has an access");
    let copies = Copies::add(scop, matrix, "panel", bounds);
    // In the order of their bodies.
    twice.sort();
    let again: Vec<(usize, Node)> = twice.iter().map(|&store| (store.statement, scop[store].clone())).collect();
    for place in moved {
        let copy = copies.at(subscripts(scop, place));
        scop[place].access_mut().into_iter().for_each(|old| *old = copy.clone());
    }
    for (statement, store) in again {
        scop.statements[statement].body.push(store);
    }
    let (element, copy) = (Access::new(matrix, edit::counters(2), align), copies.at(edit::counters(2)));
    let array = copy.array;
    edit::copy_ahead(scop, nest, &filled, [element.clone(), copy.clone()])?;
    if returned.disjunct_count() > 0 {
        edit::copy_after(scop, nest, &returned, [copy, element])?;
    }
    move_to_end(scop, array, column);
    Ok(true)
}
