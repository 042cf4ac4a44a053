//! Proves that two SCoPs in the same loops leave the same values in every visible element.
//!
//! The proof runs backwards from the last store to each element. A *goal* says that a node of the first
//! SCoP equals one of the second, on a relation between their instances. Loads are replaced by the
//! stores that feed them, and operations by their operands. A goal about one and the same instance is
//! widened to all instances and proved once, which closes the induction over loops. After Verdoolaege,
//! Janssens and Bruynooghe, "Equivalence checking of static affine programs using widening to handle
//! recurrences" (2009).
//!
//! A value may be copied round a loop, with more copies in one SCoP than in the other. Then only the later of
//! the two loads is replaced, until both stand in the same instance.

use super::{CheckError, Result, agree_on, dims_from, ensure, is_zero_on};
use conure_polyhedra::{Aff, Error, Map, Set};
use conure_scop_model::dependence::{Dataflow, Place, Sources};
use conure_scop_model::op::Type;
use conure_scop_model::{Access, ArrayId, Node, NodeId, NodeKind, Scop, Statement, Subscript};
use indexmap::{IndexMap, IndexSet};
use std::borrow::Cow;
use std::cmp::Ordering;
use std::rc::Rc;

/// How often one pair of loads may recur in a chain of copies that never lines up.
const MAX_RECURRENCES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Term {
    Node(Place),
    /// An element before the SCoP.
    Initial(ArrayId, Type),
}

/// The terms that a term may be a copy of, each with the map to its instance or element.
type Copies = Rc<Vec<(Term, Map)>>;

struct Side<'a> {
    scop: &'a Scop,
    dataflow: Dataflow<'a>,
    copies: IndexMap<Place, Copies>,
    cyclic: IndexMap<Term, bool>,
    /// The accesses to arrays without exact dataflow, in order.
    pinned: IndexSet<Place>,
}

impl<'a> Side<'a> {
    fn new(scop: &'a Scop, other: &Scop) -> Self {
        let inexact: Vec<ArrayId> =
            scop.arrays.keys().filter(|&array| !scop.has_exact_flow(array) || !other.has_exact_flow(array)).collect();
        let pinned =
            scop.accesses().filter(|(_, access)| inexact.contains(&access.array)).map(|(place, _)| place).collect();
        Side { scop, dataflow: Dataflow::new(scop), copies: IndexMap::new(), cyclic: IndexMap::new(), pinned }
    }

    fn stored(&self, array: ArrayId, ty: Type, sources: Sources) -> Copies {
        let value =
            |(store, map): (Place, Map)| (Term::Node(Place { node: self.scop[store].inputs()[0], ..store }), map);
        Rc::new(sources.stores.into_iter().map(value).chain([(Term::Initial(array, ty), sources.initial)]).collect())
    }

    /// What a term copies, if it is a load that can be followed.
    fn unfold(&mut self, term: Term) -> Result<Option<Copies>> {
        let Term::Node(place) = term else { return Ok(None) };
        let NodeKind::Load(access) = &self.scop[place].kind else { return Ok(None) };
        if self.pinned.contains(&place) || !access.is_exact() || access.span != 1 {
            return Ok(None);
        }
        if !self.copies.contains_key(&place) {
            let copies = self.stored(access.array, self.scop[place].ty, self.dataflow.sources(place, access)?);
            self.copies.insert(place, copies);
        }
        Ok(self.copies.get(&place).cloned())
    }

    /// Whether following a term's copies can go on for ever.
    fn reaches_cycle(&mut self, term: Term) -> Result<bool> {
        if let Some(&known) = self.cyclic.get(&term) {
            return Ok(known);
        }
        self.cyclic.insert(term, true);
        let mut reaches = false;
        for (source, _) in self.unfold(term)?.iter().flat_map(|copies| copies.iter()) {
            reaches = reaches || self.reaches_cycle(*source)?;
        }
        self.cyclic.insert(term, reaches);
        Ok(reaches)
    }
}

struct Proof<'a> {
    old: Side<'a>,
    new: Side<'a>,
    /// For each new statement, the old one that its name says it comes from. Only the search relies on this.
    ancestors: Vec<Option<usize>>,
    /// Pairs of nodes that are to be equal in every instance, and whether that is a guess about copies.
    claims: IndexMap<(Place, Place), bool>,
    /// Whether the claim being proved is such a guess, so that its failure shows nothing.
    is_guessing: bool,
    /// The loads being followed.
    trail: Vec<(Term, Term)>,
}

/// Checks that `new`, which has the loops of `old`, leaves the same values in the user's memory and the outputs.
///
/// ```
/// use conure_passes::{CheckError, check_values};
/// use conure_scop_model::Scop;
///
/// let nest = |value: &str| {
///     let header = "scop f\ncontext [n] -> { : 1 <= n <= 99 }\narray A: i64 [8]\narray B: i64 [8]";
///     format!("{header}\nfor\n  [n] -> {{ S[i] : 0 <= i < n }}\n    A[i] = {value}").parse::<Scop>()
/// };
/// assert!(check_values(&nest("B[i]")?, &nest("B[i]")?).is_ok());
/// assert!(matches!(check_values(&nest("B[i]")?, &nest("B[i + 1]")?), Err(CheckError::Illegal(_))));
/// # Ok::<(), conure_scop_model::ParseError>(())
/// ```
pub fn check_values(old: &Scop, new: &Scop) -> std::result::Result<(), CheckError> {
    let Err(failure) = same_values(old, new) else { return Ok(()) };
    for statement in &new.statements {
        let Some(before) = old.statements.iter().find(|other| other.name() == statement.name()) else { continue };
        let is_in_place = statement.loops == before.loops
            && statement.dims() == before.dims()
            && statement.domain.intersect_params(&new.context)?.is_subset(&before.domain)?;
        ensure(is_in_place, || format!("the loops differ around {}", statement.name()))?;
    }
    Err(failure)
}

/// The same for SCoPs that are known to share their loops.
pub(super) fn same_values(old: &Scop, new: &Scop) -> Result {
    let idle_arrays: Vec<ArrayId> = idle_stores(old).map(|(_, array)| array).collect();
    let [old, new] = [old, new].map(|scop| without_idle_stores(scop, &idle_arrays));
    let (old, new) = (&*old, &*new);
    let ancestor = |statement: &Statement| {
        let mut names = std::iter::successors(Some(statement.name()), |name| Some(name.rsplit_once('_')?.0));
        names.find_map(|name| old.statements.iter().position(|other| other.name() == name))
    };
    let mut proof = Proof {
        old: Side::new(old, new),
        new: Side::new(new, old),
        ancestors: new.statements.iter().map(ancestor).collect(),
        claims: IndexMap::new(),
        is_guessing: false,
        trail: Vec::new(),
    };
    proof.pinned_accesses()?;
    for (array, contents) in &old.arrays {
        let is_pinned =
            proof.old.pinned.iter().any(|&place| old[place].access().is_some_and(|access| access.array == array));
        if old.is_visible(array) && !is_pinned && (old.is_written(array) || new.is_written(array)) {
            let [before, after] = [&proof.old, &proof.new]
                .map(|side| Ok::<_, Error>(side.stored(array, contents.element, side.dataflow.final_sources(array)?)));
            let elements = Set::universe(contents.tuple()).intersect_params(&new.context)?.identity();
            proof.copies(
                Some(before?),
                Some(after?),
                (Term::Initial(array, contents.element), Term::Initial(array, contents.element)),
                &elements,
            )?;
        }
    }
    let mut proved = 0;
    while let Some((&(before, after), &is_guess)) = proof.claims.get_index(proved) {
        (proved, proof.is_guessing) = (proved + 1, is_guess);
        let (domain, tuple) = (&new.statements[after.statement].domain, old.statements[before.statement].tuple());
        let same =
            Map::from_affs(&domain.intersect_params(&new.context)?, tuple.clone(), &dims_from(0, domain.dims()))?
                .reverse();
        let same = same.intersect_domain(&old.statements[before.statement].domain)?;
        match proof.step(Term::Node(before), Term::Node(after), &same) {
            Err(CheckError::Illegal(_)) if is_guess => return Err(Error::Budget.into()),
            result => result?,
        }
    }
    Ok(())
}

/// The stores that put back what their instance has just loaded from the same element.
fn idle_stores(scop: &Scop) -> impl Iterator<Item = (Place, ArrayId)> {
    let is_idle = |&(place, element): &(Place, &Access)| {
        let (body, NodeKind::Store(_, value)) = (&scop.statements[place.statement].body, &scop[place].kind) else {
            return false;
        };
        let changes_it = |(id, node): (NodeId, &Node)| match &node.kind {
            NodeKind::Store(other, stored) if (*value..place.node).contains(&id) && other.array == element.array => {
                stored != value && !crate::edit::are_apart(other, element)
            }
            _ => false,
        };
        matches!(&body[*value].kind, NodeKind::Load(source) if source.is_same_element(element))
            && body[*value].when.is_none()
            && scop.has_exact_flow(element.array)
            && !body.iter().any(changes_it)
    };
    scop.accesses().filter(is_idle).map(|(place, element)| (place, element.array))
}

fn without_idle_stores<'a>(scop: &'a Scop, arrays: &[ArrayId]) -> Cow<'a, Scop> {
    let mut stripped = Cow::Borrowed(scop);
    for (place, _) in idle_stores(scop).filter(|(_, array)| arrays.contains(array)) {
        stripped.to_mut()[place] = Node::new(NodeKind::Constant(0), Type::BOOL);
    }
    stripped
}

impl Proof<'_> {
    /// Accesses whose dataflow is unknown must be the same, in the same order, on the same instances.
    fn pinned_accesses(&mut self) -> Result {
        let changed = || "an access to an array with uncertain stores was moved or changed".to_owned();
        ensure(self.old.pinned.len() == self.new.pinned.len(), changed)?;
        for (&before, &after) in self.old.pinned.iter().zip(&self.new.pinned) {
            let (old, new) = (&self.old.scop.statements[before.statement], &self.new.scop.statements[after.statement]);
            ensure(old.loops == new.loops, changed)?;
            let [ours, theirs] = [&old.domain, &new.domain.with_tuple(old.tuple().clone())?]
                .map(|set| set.intersect_params(&self.new.scop.context));
            ensure(ours?.is_equal(&theirs?)?, changed)?;
            self.claims.insert((before, after), false);
        }
        Ok(())
    }

    /// Whether the relation pairs only instances of the same iteration of the same loops.
    fn is_aligned(&self, old: Place, new: Place, relation: &Map) -> Result<bool> {
        let loops = &self.old.scop.statements[old.statement].loops;
        Ok(*loops == self.new.scop.statements[new.statement].loops && is_identity(relation)?)
    }

    fn prove(&mut self, old: Term, new: Term, relation: &Map) -> Result {
        if let (Term::Node(before), Term::Node(after)) = (old, new) {
            let is_operation = |kind: &NodeKind| matches!(kind, NodeKind::Apply(..));
            let is_inductive = is_operation(&self.old.scop[before].kind) && is_operation(&self.new.scop[after].kind);
            let is_pinned = self.old.pinned.contains(&before) && self.new.pinned.contains(&after);
            let is_copied_round = self.ancestors[after.statement] == Some(before.statement)
                && self.old.reaches_cycle(old)?
                && self.new.reaches_cycle(new)?;
            if (is_inductive || is_pinned || is_copied_round) && self.is_aligned(before, after, relation)? {
                self.claims.entry((before, after)).or_insert(self.is_guessing || is_copied_round);
                return Ok(());
            }
            // An update that went through a temporary has moved to other loops of the same shape.
            let is_recurring = self.trail.split_last().is_some_and(|(last, earlier)| earlier.contains(last));
            if is_inductive && (is_recurring || self.claims.contains_key(&(before, after))) && is_identity(relation)? {
                self.claims.entry((before, after)).or_insert(true);
                return Ok(());
            }
        }
        if self.trail.iter().filter(|&&pair| pair == (old, new)).count() >= MAX_RECURRENCES {
            return Err(Error::Budget.into());
        }
        self.step(old, new, relation)
    }

    /// Reduces a goal to goals about earlier values.
    fn step(&mut self, old: Term, new: Term, relation: &Map) -> Result {
        conure_polyhedra::budget::spend(100)?;
        match (self.old.unfold(old)?, self.new.unfold(new)?, old, new) {
            (None, None, Term::Node(before), Term::Node(after)) => self.nodes(before, after, relation),
            (None, None, ..) => ensure(old == new && is_identity(relation)?, || self.differ(old, new)),
            (before, after, ..) => {
                // Conditional loads are compared with each other, so one waits until the other side has its own.
                let is_conditional =
                    |scop: &Scop, term| matches!(term, Term::Node(place) if scop[place].when.is_some());
                let (before, after) = match (is_conditional(self.old.scop, old), is_conditional(self.new.scop, new)) {
                    (true, false) if after.is_some() => (None, after),
                    (false, true) if before.is_some() => (before, None),
                    _ => (before, after),
                };
                // A load under a condition gives its value only where that holds.
                if let Term::Node(place) = new
                    && let Some(condition) = self.new.scop[place].when
                    && after.is_some()
                {
                    let Term::Node(theirs) = old else { return ensure(false, || self.differ(old, new)) };
                    let Some(node) = self.old.scop[theirs].when else { return ensure(false, || self.differ(old, new)) };
                    self.prove(
                        Term::Node(Place { node, ..theirs }),
                        Term::Node(Place { node: condition, ..place }),
                        relation,
                    )?;
                }
                self.trail.push((old, new));
                match (old, new) {
                    (Term::Node(ours), Term::Node(theirs))
                        if before.is_some()
                            && after.is_some()
                            && self.new.scop[theirs].when.is_none()
                            && (self.old.reaches_cycle(old)? || self.new.reaches_cycle(new)?) =>
                    {
                        for (order, part) in self.by_order(ours, theirs, relation)? {
                            let (before, after) = match order {
                                Ordering::Less => (None, after.clone()),
                                Ordering::Equal => (before.clone(), after.clone()),
                                Ordering::Greater => (before.clone(), None),
                            };
                            self.copies(before, after, (old, new), &part)?;
                        }
                    }
                    _ => self.copies(before, after, (old, new), relation)?,
                }
                self.trail.pop();
                Ok(())
            }
        }
    }

    /// Divides a relation by whether the old instance runs before the new one, with it, or after it.
    fn by_order(&self, old: Place, new: Place, relation: &Map) -> Result<Vec<(Ordering, Map)>> {
        let statement = &self.old.scop.statements[old.statement];
        let (mut parts, mut level) = (Vec::new(), relation.clone());
        for dim in 0..statement.common_depth(&self.new.scop.statements[new.statement]) {
            let lead = Aff::dim(dim) - Aff::dim(statement.dims() + dim);
            for (order, side) in [(Ordering::Less, lead.less_than(0)), (Ordering::Greater, lead.greater_than(0))] {
                let part = level.constrain([side])?;
                parts.extend((!part.is_empty()?).then_some((order, part)));
            }
            level = level.constrain([lead.equals(0)])?;
        }
        let order = self.ancestors[new.statement].map_or(Ordering::Equal, |ancestor| old.statement.cmp(&ancestor));
        parts.extend((!level.is_empty()?).then_some((order, level)));
        Ok(parts)
    }

    /// Proves a goal through what its two terms copy. A side with no copies stays as it is.
    fn copies(
        &mut self,
        before: Option<Copies>,
        after: Option<Copies>,
        (old, new): (Term, Term),
        relation: &Map,
    ) -> Result {
        let steps = |copies: Option<Copies>, term| {
            copies.map_or(vec![(term, None)], |copies| {
                copies.iter().map(|(term, map)| (*term, Some(map.clone()))).collect()
            })
        };
        let after = steps(after, new);
        for (old, back) in steps(before, old) {
            let relation = back.map_or(Ok(relation.clone()), |back| back.reverse().apply_range(relation))?;
            for (new, forth) in after.iter().take_while(|_| !relation.is_plainly_empty()) {
                let relation = forth.as_ref().map_or(Ok(relation.clone()), |forth| relation.apply_range(forth))?;
                if !relation.is_empty()? {
                    self.prove(old, *new, &relation)?;
                }
            }
        }
        Ok(())
    }

    fn nodes(&mut self, before: Place, after: Place, relation: &Map) -> Result {
        let (old, new) = (&self.old.scop[before], &self.new.scop[after]);
        let order = self.old.pinned.get_index_of(&before);
        let is_in_place = order == self.new.pinned.get_index_of(&after) && (order.is_none() || is_identity(relation)?);
        let same_access = |a: &Access, b: &Access| {
            let kinds = |access: &Access| {
                access.subscripts.iter().map(|subscript| matches!(subscript, Subscript::Index(_))).collect::<Vec<_>>()
            };
            (a.array, a.span, kinds(a)) == (b.array, b.span, kinds(b)) && is_in_place
        };
        let mut is_same =
            old.ty == new.ty && old.when.is_some() == new.when.is_some() && old.inputs().len() == new.inputs().len();
        is_same &= match (&old.kind, &new.kind) {
            (NodeKind::Apply(a, ours, _), NodeKind::Apply(b, theirs, _)) => {
                a == b && ours.fast_math() == theirs.fast_math()
            }
            (NodeKind::Load(a), NodeKind::Load(b)) | (NodeKind::Store(a, _), NodeKind::Store(b, _)) => {
                same_access(a, b)
            }
            (NodeKind::Index(_), NodeKind::Index(_)) => true,
            (a, b) => a == b,
        };
        let shifted = dims_from(relation.domain_tuple().len(), relation.range_tuple().len());
        for (ours, theirs) in old.indices().zip(new.indices()) {
            is_same = is_same && agree_on(&relation.wrap(), ours, &theirs.substitute(&shifted))?;
        }
        ensure(is_same, || self.differ(Term::Node(before), Term::Node(after)))?;
        let term = |place: Place, node: NodeId| Term::Node(Place { node, ..place });
        old.inputs()
            .into_iter()
            .zip(new.inputs())
            .try_for_each(|(ours, theirs)| self.prove(term(before, ours), term(after, theirs), relation))
    }

    fn differ(&self, old: Term, new: Term) -> String {
        let describe = |scop: &Scop, term| match term {
            Term::Node(Place { statement, node }) => format!("{node} of {}", scop.statements[statement].name()),
            Term::Initial(array, _) => format!("an old element of {}", scop.arrays[array].name),
        };
        format!("{} takes the place of another value, {}", describe(self.new.scop, new), describe(self.old.scop, old))
    }
}

fn is_identity(relation: &Map) -> Result<bool> {
    let (dims, pairs) = (relation.domain_tuple().len(), relation.wrap());
    let is_kept = |kept, dim| Ok(kept && is_zero_on(&pairs, &(Aff::dim(dims + dim) - Aff::dim(dim)))?);
    (0..dims).try_fold(dims == relation.range_tuple().len(), is_kept)
}
