//! Checks that each scheduled statement has the body of the one that it stands for, with values
//! followed through packed buffers and elements through contracted arrays.

use super::parts::{Part, Promise, parts_of};
use super::rolling::{self, RolledAccess};
use super::{Result, agree_on, dims_from, ensure, has_any, is_zero_on};
use crate::plan::{Origin, Scheduled};
use conure_polyhedra::{Aff, Map, Set};
use conure_scop_model::dependence::Place;
use conure_scop_model::{Access, ArrayId, Body, LoopId, NodeId, NodeKind, Scop, Subscript};
use indexmap::{IndexMap, IndexSet};

/// What the check of the order must know about storage.
#[derive(Default)]
pub(super) struct Storage {
    /// For each local array, the number of loops up to and including its own, and that loop.
    pub scopes: IndexMap<ArrayId, (usize, LoopId)>,
    /// For a new statement and a load of its old body that it leaves to a copy, the depth of the scope of each buffer
    /// that the load feeds.
    pub packed: IndexMap<(usize, NodeId), Vec<usize>>,
    /// For the same, each snapshot that makes the load, with the map from the statement's instances to the snapshot's.
    pub snapshots: IndexMap<(usize, NodeId), Vec<(usize, Map)>>,
    /// The loads that are made otherwise, perhaps as well.
    pub unsaved: IndexSet<(usize, NodeId)>,
}

struct Matcher<'a> {
    old: &'a Scop,
    scheduled: &'a Scheduled,
    storage: Storage,
    /// How far each dimension of a contracted array is shifted, as a function of the counters of its scope.
    shifts: IndexMap<(ArrayId, usize), Aff>,
    /// For each store of a copy, the elements that it writes and that no statement so far has read.
    unread: IndexMap<Place, Set>,
    /// The accesses to each rolling buffer.
    rolled: IndexMap<ArrayId, Vec<RolledAccess>>,
}

/// A new body that is being compared with the old body of `part`.
struct View<'a> {
    part: Part<'a>,
    old: &'a Body,
    new: &'a Body,
    /// The part's instances; for a copy, each followed by the copy's instance that it reads.
    instances: Set,
    /// The new body's counters among those dimensions.
    counters: Vec<Aff>,
    /// For a copy, its number and the depth of its buffer's scope.
    copy: Option<(usize, usize)>,
    /// The old node that each new node stands for.
    matched: IndexMap<NodeId, NodeId>,
}

pub(super) fn check(old: &Scop, scheduled: &Scheduled) -> Result<Storage> {
    let mut matcher = Matcher {
        old,
        scheduled,
        storage: Storage::default(),
        shifts: IndexMap::new(),
        unread: IndexMap::new(),
        rolled: IndexMap::new(),
    };
    matcher.scratch_arrays()?;
    for (index, statement) in old.statements.iter().enumerate() {
        parts_of(scheduled, index).into_iter().try_for_each(|part| matcher.part(&statement.body, part))?;
    }
    let mut packs =
        scheduled.origins.iter().enumerate().filter(|(_, origin)| !matches!(origin, Origin::Instance { .. }));
    let mut used = IndexSet::new();
    for (store, unread) in &matcher.unread {
        used.extend(unread.is_empty()?.then_some(store.statement));
    }
    ensure(packs.all(|(index, _)| used.contains(&index)), || "a copy runs that nothing uses".into())?;
    for (&array, accesses) in &matcher.rolled {
        let depth = matcher.storage.scopes.get(&array).map_or(0, |scope| scope.0);
        rolling::check(old, scheduled, array, depth, accesses)?;
    }
    Ok(matcher.storage)
}

fn effects(body: &Body) -> Vec<NodeId> {
    crate::edit::roots(body).collect()
}

impl<'a> Matcher<'a> {
    /// Scratch subscripts stay within their extents, and local arrays within their loops.
    fn scratch_arrays(&mut self) -> Result {
        let scop = &self.scheduled.scop;
        for statement in &scop.statements {
            for (depth, &id) in statement.loops.iter().enumerate() {
                self.storage.scopes.extend(scop.loops[id].locals.iter().map(|&array| (array, (depth + 1, id))));
            }
        }
        for (place, access) in scop.accesses() {
            let (statement, array) = (&scop.statements[place.statement], &scop.arrays[access.array]);
            let mut is_inside = self.storage.scopes.get(&access.array).is_none_or(|&(depth, id)| {
                // Each thread has a copy of its own, but the lanes of LLVM's vectors have none.
                let is_shared = |id: &LoopId| Promise::of(scop.loops[*id].kind) == Promise::Lanes;
                statement.loops.contains(&id)
                    && !statement.loops[..depth].iter().any(is_shared)
                    && !scop.is_visible(access.array)
            });
            if let conure_scop_model::Storage::Scratch { extents } = &array.storage {
                let domain = statement.domain.intersect_params(&scop.context)?;
                is_inside &= access.affs().is_some() && access.span == 1;
                for (aff, extent) in access.affs().unwrap_or_default().into_iter().zip(extents) {
                    is_inside = is_inside
                        && !has_any(&domain, [aff.less_than(0)])?
                        && !has_any(&domain, [aff.at_least(extent)])?;
                }
            }
            ensure(is_inside, || format!("{} reaches outside {}", statement.name(), array.name))?;
        }
        Ok(())
    }

    fn part(&mut self, old: &'a Body, part: Part<'a>) -> Result {
        let (new, instances) = (&part.statement.body, part.statement.domain.intersect_params(&self.old.context)?);
        let counters = dims_from(0, instances.dims());
        let mut view = View { part, old, new, instances, counters, copy: None, matched: IndexMap::new() };
        let differs = || format!("{} does not do the work of its origin", part.statement.name());
        ensure(effects(old).len() == effects(new).len(), differs)?;
        effects(old)
            .into_iter()
            .zip(effects(new))
            .try_for_each(|(before, after)| self.node(&mut view, before, after))?;
        view.matched.sort_keys();
        ensure(view.matched.values().is_sorted(), differs)
    }

    fn node(&mut self, view: &mut View<'a>, before: NodeId, after: NodeId) -> Result {
        let name = view.part.statement.name();
        let differs = || format!("{after} of {name} does not compute what its origin does");
        if let Some(known) = view.matched.insert(after, before) {
            return ensure(known == before, differs);
        }
        let (old, new) = (&view.old[before], &view.new[after]);
        ensure(old.ty == new.ty && old.when.is_some() == new.when.is_some(), differs)?;
        ensure(old.time.len() == new.time.len(), differs)?;
        for (ours, theirs) in old.time.iter().zip(&new.time) {
            let (ours, theirs) = (ours.substitute(view.part.dims), theirs.substitute(&view.counters));
            ensure(agree_on(&view.instances, &ours, &theirs)?, differs)?;
        }
        let is_same = match (&old.kind, &new.kind) {
            (_, NodeKind::Load(buffer)) if !self.old.arrays.is_valid(buffer.array) && view.copy.is_none() => {
                return self.packed(view, before, buffer);
            }
            (NodeKind::Load(ours), NodeKind::Load(theirs)) => {
                // No dependence tells of a store in the same instance, which a copy would miss.
                let is_first = |(id, node): (NodeId, &conure_scop_model::Node)| {
                    id > before || !node.is_store() || node.access().is_some_and(|store| store.array != ours.array)
                };
                self.note_load(view, before)?;
                (view.copy.is_none() || view.old.iter().all(is_first))
                    && self.same_element(view, ours, theirs, false)?
            }
            (NodeKind::Store(ours, _), NodeKind::Store(theirs, _)) => self.same_element(view, ours, theirs, true)?,
            (NodeKind::Index(ours), NodeKind::Index(theirs)) => {
                agree_on(&view.instances, &ours.substitute(view.part.dims), &theirs.substitute(&view.counters))?
            }
            (NodeKind::Apply(a, ours, _), NodeKind::Apply(b, theirs, _)) => (a, ours) == (b, theirs),
            (ours, theirs) => ours == theirs,
        };
        ensure(is_same && old.inputs().len() == new.inputs().len(), differs)?;
        old.inputs().into_iter().zip(new.inputs()).try_for_each(|(before, after)| self.node(view, before, after))
    }

    /// Notes which statement makes a load of the old body.
    fn note_load(&mut self, view: &View, load: NodeId) -> Result {
        let key = (view.part.index, load);
        match view.copy {
            Some((copy, _)) if matches!(self.scheduled.origins[copy], Origin::Snapshot) => {
                self.storage.snapshots.entry(key).or_default().push((copy, view.instances.unwrap()?));
                return Ok(());
            }
            Some((_, depth)) => self.storage.packed.entry(key).or_default().push(depth),
            None => {}
        }
        self.storage.unsaved.insert(key);
        Ok(())
    }

    fn same_element(&mut self, view: &View, ours: &Access, theirs: &Access, is_store: bool) -> Result<bool> {
        let mut is_same = (ours.array, ours.span, ours.subscripts.len())
            == (theirs.array, theirs.span, theirs.subscripts.len())
            && theirs.align <= ours.align;
        for (dim, pair) in ours.subscripts.iter().zip(&theirs.subscripts).enumerate() {
            let (old, new) = match pair {
                (Subscript::Index(old), Subscript::Index(new)) => {
                    (old.substitute(view.part.dims), new.substitute(&view.counters))
                }
                (Subscript::Computed(_), Subscript::Computed(_)) => continue,
                _ => return Ok(false),
            };
            if let Some(rolling) = self.scheduled.rolling.get(&ours.array).filter(|rolling| rolling.dim == dim) {
                let row = old.otherwise;
                is_same &= view.copy.is_none()
                    && old.cases.is_empty()
                    && agree_on(&view.instances, &rolling.place(&row).into(), &new)?;
                self.rolled.entry(ours.array).or_default().push(RolledAccess {
                    statement: view.part.index,
                    row,
                    is_store,
                });
                continue;
            }
            is_same &= match self.storage.scopes.get(&ours.array) {
                None => agree_on(&view.instances, &old, &new)?,
                Some(&(depth, _)) => {
                    let difference = &old.otherwise - &new.otherwise;
                    let shift = self.shifts.entry((ours.array, dim)).or_insert_with(|| difference.clone());
                    let is_outer = !(depth..view.instances.dims()).any(|inner| shift.involves_dim(inner));
                    is_outer && old.cases.is_empty() && is_zero_on(&view.instances, &(difference - &*shift))?
                }
            };
        }
        Ok(is_same)
    }

    /// A load from a buffer must read what one copy computed for it, earlier in the same iteration of the buffer's scope.
    fn packed(&mut self, view: &View<'a>, before: NodeId, buffer: &Access) -> Result {
        let (scop, reader) = (&self.scheduled.scop, view.part.statement);
        let unfilled = || {
            format!(
                "{} reads an element of {} that was not packed for it",
                reader.name(),
                scop.arrays[buffer.array].name
            )
        };
        let stores: Vec<(Place, &Access)> =
            scop.accesses_to(buffer.array).filter(|(place, _)| scop[*place].is_store()).collect();
        let (&[(store, element)], Some(&(depth, _))) = (&stores[..], self.storage.scopes.get(&buffer.array)) else {
            return ensure(false, unfilled);
        };
        let copy = &scop.statements[store.statement];
        let is_earlier =
            store.statement < view.part.index && copy.common_depth(reader) == depth && scop[store].when.is_none();
        let only_packs =
            copy.accesses().all(|(node, access)| copy.body[node].is_load() || !self.old.arrays.is_valid(access.array));
        let place = |statement: &conure_scop_model::Statement, access: &Access| {
            let affs: Vec<Aff> =
                dims_from(0, depth).into_iter().chain(access.affs().unwrap_or_default().into_iter().cloned()).collect();
            Map::from_affs(
                &statement.domain.intersect_params(&scop.context)?,
                conure_polyhedra::Tuple::anonymous(affs.len()),
                &affs,
            )
        };
        let (written, read) = (place(copy, element)?, place(reader, buffer)?);
        let (filled, needed) = (written.range()?, read.range()?);
        ensure(is_earlier && only_packs && written.is_injective()? && needed.is_subset(&filled)?, unfilled)?;
        let unread = self.unread.entry(store).or_insert(filled);
        *unread = unread.subtract(&needed)?;

        let instances = read.apply_range(&written.reverse())?.wrap();
        let counters = dims_from(reader.dims(), copy.dims());
        let mut inner = View {
            new: &copy.body,
            instances,
            counters,
            copy: Some((store.statement, depth)),
            matched: IndexMap::new(),
            ..*view
        };
        self.node(&mut inner, before, scop[store].inputs()[0])
    }
}
