//! Readies many small problems to run side by side, one in each lane.
//!
//! Each problem's scratch arrays are expanded already. Here its parts of the user's arrays get copies too, which are filled before
//! it starts and written back when it ends. Then all these arrays are laid out with the problems next to each other.

use super::copies::{Copies, bounds};
use crate::edit;
use crate::sizes::Extents;
use conure_polyhedra::{Aff, Constraint, Map, Result, Set, Tuple};
use conure_scop_model::dependence::{Dataflow, Dependences, Place};
use conure_scop_model::{Access, ArrayId, Loop, LoopId, NodeKind, Scop, Statement};
use indexmap::IndexSet;

/// The most conjunctions in the domain of a copy.
const MAX_CONJUNCTIONS: usize = 2;

/// A loop over problems.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Problems {
    pub id: LoopId,
    pub depth: usize,
}

impl Problems {
    /// The innermost parallel loop around the deepest statement that holds several steps, each in loops of its own, and
    /// the extents of one problem.
    pub fn find(scop: &Scop, dependences: &Dependences) -> Result<Option<(Problems, Vec<Aff>)>> {
        let computes =
            |statement: &&Statement| statement.body.values().any(|it| matches!(it.kind, NodeKind::Apply(..)));
        let Some(deepest) = scop.statements.iter().filter(computes).max_by_key(|it| it.dims()) else { return Ok(None) };
        // A step with one loop has no reuse to make up for the copies.
        for (depth, &id) in deepest.loops.iter().enumerate().rev().skip(2) {
            let problems = Problems { id, depth };
            let steps: IndexSet<_> = problems.inside(scop).filter(computes).map(|it| &it.loops).collect();
            let has_steps = steps.iter().filter(|loops| loops.len() > depth + 1).count() > 1;
            let is_batch = has_steps && dependences.carried_by(scop, id)?.is_empty() && problems.has_own_scratch(scop);
            if is_batch && let Some(sizes) = problems.sizes(scop)? {
                return Ok(Some((problems, sizes)));
            }
        }
        Ok(None)
    }

    fn inside(self, scop: &Scop) -> impl Iterator<Item = &Statement> {
        scop.statements.iter().filter(move |statement| statement.loops.get(self.depth) == Some(&self.id))
    }

    /// Whether each problem has an array that it works in.
    fn has_own_scratch(self, scop: &Scop) -> bool {
        let is_row = |statement: &Statement, access: &Access| {
            let moves = |dim| access.affs().is_some_and(|affs| affs.iter().any(|aff| aff.involves_dim(dim)));
            !scop.arrays[access.array].is_memory() && moves(self.depth) && (self.depth + 1..statement.dims()).any(moves)
        };
        self.inside(scop).any(|statement| statement.accesses().any(|(_, access)| is_row(statement, access)))
    }

    /// The extents of one problem, unless one of them is also the number of problems.
    fn sizes(self, scop: &Scop) -> Result<Option<Vec<Aff>>> {
        let (mut outer, mut inner) = (IndexSet::new(), IndexSet::new());
        for statement in self.inside(scop) {
            let origin = vec![Aff::default(); statement.dims()];
            for Constraint { aff, .. } in statement.domain.constraints()?.into_iter().flatten() {
                let Some(dim) = (0..statement.dims()).rfind(|&dim| aff.involves_dim(dim)) else { continue };
                let terms = aff.substitute(&origin).terms().to_vec();
                if dim > self.depth {
                    inner.insert(terms);
                } else if dim == self.depth && !terms.is_empty() {
                    outer.insert(terms);
                }
            }
        }
        let mut extents = Extents::of(scop)?.all;
        extents.retain(|extent| inner.contains(extent.terms()));
        Ok(inner.is_disjoint(&outer).then_some(extents))
    }

    /// Copies what is worth it, and has the problems lie next to each other in each scratch array.
    pub fn interleave(self, scop: &mut Scop) -> Result<()> {
        for array in scop.arrays.keys().filter(|&array| scop.arrays[array].is_memory()).collect::<Vec<_>>() {
            self.copy(scop, array)?;
        }
        for array in scop.arrays.keys() {
            let is_inside = |(place, _): &(Place, &Access)| scop.statements[place.statement].loops.contains(&self.id);
            let affs = scop.accesses_to(array).find(is_inside).and_then(|(_, access)| access.affs());
            if let Some(dim) = affs.and_then(|affs| affs.iter().position(|aff| aff.involves_dim(self.depth))) {
                super::layout::move_to_end(scop, array, dim);
            }
        }
        Ok(())
    }

    /// The subscripts of an array that tell the elements of one problem apart, if all others are the same in its accesses.
    fn own_subscripts(self, scop: &Scop, accesses: &[(Place, Access)]) -> Option<Vec<usize>> {
        let first = accesses.first()?.1.affs()?;
        let (shared, own): (Vec<usize>, Vec<usize>) =
            (0..first.len()).partition(|&at| first[at].involves_dim(self.depth));
        let fits = |(place, access): &(Place, Access)| {
            let (node, statement) = (&scop[*place], &scop.statements[place.statement]);
            let is_outer = |aff: &Aff| !(self.depth + 1..statement.dims()).any(|dim| aff.involves_dim(dim));
            let is_plain = node.when.is_none()
                && access.span == 1
                && node.moved_type(&statement.body) == scop.arrays[access.array].element;
            is_plain
                && access.affs().is_some_and(|affs| {
                    shared.iter().all(|&at| affs[at] == first[at] && is_outer(affs[at]))
                        && own.iter().all(|&at| !affs[at].involves_dim(self.depth))
                })
        };
        let element = scop.arrays[accesses[0].1.array].element;
        let is_adjacent = scop.step(&accesses[0].1, self.depth) == Some(element.bytes().into());
        (!shared.is_empty() && !is_adjacent && element.is_vector_element() && accesses.iter().all(fits)).then_some(own)
    }

    /// Has the problems work on copies of their parts of an array, unless they touch each element once.
    fn copy(self, scop: &mut Scop, array: ArrayId) -> Result<()> {
        let is_inside = |place: &Place| scop.statements[place.statement].loops.contains(&self.id);
        let accesses = scop.accesses_to(array).filter(|(place, _)| is_inside(place));
        let accesses: Vec<(Place, Access)> = accesses.map(|(place, access)| (place, access.clone())).collect();
        let Some(own) = self.own_subscripts(scop, &accesses).filter(|_| scop.has_exact_flow(array)) else {
            return Ok(());
        };
        let outer = self.depth + 1;
        // A copy has a subscript for each outer loop, and then the problem's own.
        let subscripts = |access: &Access| -> Vec<Aff> {
            let affs = access.affs().expect("its subscripts are affine");
            edit::counters(outer).into_iter().chain(own.iter().map(|&at| affs[at].clone())).collect()
        };
        let space = Tuple::anonymous(outer + own.len());
        let (mut filled, mut stored, mut is_reused) =
            (Set::empty(space.clone()), Set::empty(space.clone()), accesses.len() > 1);
        let dataflow = Dataflow::new(scop);
        for (place, access) in &accesses {
            let statement = &scop.statements[place.statement];
            let mut instances = statement.domain.intersect_params(&scop.context)?;
            is_reused = is_reused || !Map::from_affs(&instances, space.clone(), &subscripts(access))?.is_injective()?;
            if scop[*place].is_load() {
                for (_, sources) in
                    dataflow.sources(*place, access)?.stores.iter().filter(|(store, _)| is_inside(store))
                {
                    let same_problem = (0..outer).map(|dim| Aff::dim(dim).equals(Aff::dim(statement.dims() + dim)));
                    instances = instances.subtract(&sources.constrain(same_problem)?.domain()?)?;
                }
            }
            let all = if scop[*place].is_load() { &mut filled } else { &mut stored };
            *all = all.union(&Map::from_affs(&instances, space.clone(), &subscripts(access))?.range()?)?.coalesce()?;
        }
        let is_simple = |set: &Set| set.disjunct_count() <= MAX_CONJUNCTIONS;
        let Some(bounds) = bounds(&filled.union(&stored)?, &scop.context)? else { return Ok(()) };
        if !is_reused || !is_simple(&filled) || !is_simple(&stored) {
            return Ok(());
        }

        let copies = Copies::add(scop, array, "each", bounds);
        for (place, access) in &accesses {
            scop[*place].access_mut().into_iter().for_each(|old| *old = copies.at(subscripts(access)));
        }
        let mut element = accesses[0].1.clone();
        element.align = accesses.iter().map(|(_, access)| access.align).min().expect("it has an access");
        own.iter().zip(outer..).for_each(|(&at, dim)| element.subscripts[at] = Aff::dim(dim).into());
        let copy = copies.at(edit::counters(outer + own.len()));
        let is_inside = |statement: &Statement| statement.loops.contains(&self.id);
        let last = scop.statements.iter().rposition(is_inside).expect("the loop has a statement");
        let first = scop.statements.iter().position(is_inside).expect("the loop has a statement");
        self.insert_copy(scop, [last, last + 1], &stored, [copy.clone(), element.clone()])?;
        self.insert_copy(scop, [first, first], &filled, [element, copy])
    }

    /// Adds a statement at index `at` that copies on `domain`, in the loops over problems of the one at `beside`.
    fn insert_copy(self, scop: &mut Scop, [beside, at]: [usize; 2], domain: &Set, accesses: [Access; 2]) -> Result<()> {
        if domain.is_empty()? {
            return Ok(());
        }
        let body = edit::copy_of(scop.arrays[accesses[0].array].element, accesses);
        let mut loops = scop.statements[beside].loops[..=self.depth].to_vec();
        loops.resize_with(domain.dims(), || scop.loops.push(Loop::default()));
        let tuple = Tuple::named(edit::fresh_name(scop, "C"), domain.dims());
        let domain = domain.gist_params(&scop.context)?.with_tuple(tuple)?;
        scop.statements.insert(at, Statement { domain, loops, body });
        Ok(())
    }
}
