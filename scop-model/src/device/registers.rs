//! Keeps a thread's accumulators in registers across the sequential loops around its loops on threads.
//!
//! In a product, a block takes 64 x 64 elements of `C` through all steps of the sum, on 16 x 16 threads. So each thread has 4 x 4
//! *slots*, the same in every step. It loads them before the first, and stores them after the last.

use super::mirror::copy;
use super::threads::Role;
use super::{Space, add_statement, constant, guarded};
use crate::op::Type;
use crate::program::Code;
use crate::{Access, Array, ArrayId, Body, Node, NodeKind, Scop, Statement, Storage};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};
use indexmap::IndexMap;

/// The most slots of a thread.
const MOST_SLOTS: u32 = 64;

/// The iterations of a loop on threads: `start + groups * slot + group`.
#[derive(Clone)]
struct Window {
    start: Aff,
    groups: u32,
    slots: u32,
}

/// A statement that runs once for each slot of a thread.
pub(super) struct Slots {
    /// The statement whose loops on threads these are.
    pub source: usize,
    /// Whether it is the last that those loops do, so that their barriers come after it.
    pub ends_loops: bool,
    /// It takes the counters of the source, and then the number of the slot in each window.
    statement: usize,
    /// The number of counters outside the loops on threads.
    outer: usize,
    windows: Vec<Window>,
    /// Which slots are in use, unless the others may run too.
    mask: Option<Expr>,
}

pub(super) struct Promotion {
    source: usize,
    /// The depth of the outermost loop that the registers last through, and that of the first loop on threads.
    across: usize,
    outer: usize,
    windows: Vec<Window>,
    /// With the type of each.
    accumulators: Vec<(Access, Type)>,
}

impl Promotion {
    /// Looks at one of a kernel's `members`, whose first `fixed` loops are the host's or the blocks'.
    pub fn find(
        scop: &Scop,
        source: usize,
        members: &[usize],
        fixed: usize,
        spaces: &IndexMap<ArrayId, Space>,
    ) -> Result<Option<Promotion>> {
        let statement = &scop.statements[source];
        let groups: Vec<u32> = statement.loops.iter().filter_map(|&id| scop.loops[id].kind.gpu_groups()).collect();
        let outer = statement.dims() - groups.len();
        if groups.is_empty() || statement.loops[..outer].iter().any(|&id| scop.loops[id].kind.gpu_groups().is_some()) {
            return Ok(None);
        }
        let mut accumulators = Vec::<(Access, Type)>::new();
        for (id, access) in
            statement.accesses().filter(|(id, _)| statement.body[*id].is_store() && statement.body[*id].when.is_none())
        {
            if spaces[&access.array] == Space::Global && accumulators.iter().all(|known| known.0.array != access.array)
            {
                accumulators.push((access.clone(), statement.body[id].moved_type(&statement.body)));
            }
        }
        let domain = statement.domain.intersect_params(&scop.context)?;
        for across in fixed..outer {
            let inside = members.iter().filter(|&&other| scop.statements[other].common_depth(statement) > across);
            let uses = || {
                inside.clone().flat_map(|&index| scop.statements[index].body.values().map(move |node| (index, node)))
            };
            let mut kept = Vec::new();
            for (access, ty) in &accumulators {
                let is_only_use = uses().all(|(index, node)| match node.access() {
                    Some(other) if other.array == access.array => {
                        index == source && other.is_same_element(access) && node.moved_type(&statement.body) == *ty
                    }
                    _ => true,
                });
                if is_only_use && has_own_element(access, &domain, across..outer)? {
                    kept.push((access.clone(), *ty));
                }
            }
            let windows = (outer..).zip(&groups).map(|(dim, &groups)| window(&domain, dim, across, groups));
            if !kept.is_empty()
                && let Some(windows) = windows.collect::<Result<Option<Vec<_>>>>()?
                && windows
                    .iter()
                    .map(|window| window.slots)
                    .try_fold(1, u32::checked_mul)
                    .is_some_and(|all| all <= MOST_SLOTS)
            {
                return Ok(Some(Promotion { source, across, outer, windows, accumulators: kept }));
            }
        }
        Ok(None)
    }

    /// Replaces the statement among the `outlines` of its kernel, and adds those that load and store the registers.
    pub fn apply(
        self,
        scop: &mut Scop,
        outlines: &mut Vec<(Role, Statement)>,
        spaces: &mut IndexMap<ArrayId, Space>,
    ) -> Result<()> {
        let source = scop.statements[self.source].clone();
        let (dims, mut work) = (source.dims(), source.body.clone());
        let (mut loads, mut stores) = (Body::new(), Body::new());
        for (access, ty) in &self.accumulators {
            let storage = Storage::Scratch { extents: self.windows.iter().map(|it| Aff::constant(it.slots)).collect() };
            let array =
                scop.arrays.push(Array { name: format!("kept{}", scop.arrays.len()).into(), element: *ty, storage });
            let register = Access::new(array, (dims..dims + self.windows.len()).map(Aff::dim), ty.bytes());
            spaces.insert(array, Space::Private);
            work.values_mut()
                .filter_map(Node::access_mut)
                .filter(|it| it.array == access.array)
                .for_each(|it| *it = register.clone());
            append(&mut loads, copy(access, &register, *ty));
            append(&mut stores, copy(&register, access, *ty));
        }

        let within = self.windows.iter().zip(self.outer..).flat_map(|(window, dim)| {
            [
                Aff::dim(dim).at_least(&window.start),
                Aff::dim(dim).less_than(&window.start + i64::from(window.groups * window.slots)),
            ]
        });
        let domain = source.domain.intersect_params(&scop.context)?;
        let touched = domain.eliminate(self.across..self.outer)?;
        let all_slots = |depth: usize| domain.eliminate(depth..dims)?.constrain(within.clone());
        let mask = |used: &Set, depth: usize| Expr::from_set(&used.gist(&all_slots(depth)?)?);
        let steps = all_slots(self.outer)?;
        // Slots that are never stored may compute anything.
        let needs_mask = !steps.intersect(&touched)?.is_subset(&domain)? || !is_harmless(scop, &work, &steps, spaces)?;
        let masks = [Some(mask(&touched, self.across)?), needs_mask.then(|| mask(&domain, self.outer)).transpose()?];

        let mut outline =
            |body: Body, depth: usize, mask: &Option<Expr>, ends_loops: bool| -> Result<(Role, Statement)> {
                let statement = add_statement(scop, dims + self.windows.len(), body);
                let domain = source
                    .domain
                    .project_out(depth, dims - depth)?
                    .with_tuple(Tuple::named(scop.statements[statement].name(), depth))?;
                let (windows, mask) = (self.windows.clone(), mask.clone());
                let slots = Slots { source: self.source, ends_loops, statement, outer: self.outer, windows, mask };
                Ok((Role::Slots(slots), Statement { domain, loops: source.loops[..depth].to_vec(), body: Body::new() }))
            };
        let at = outlines.iter().position(|(role, _)| matches!(role, Role::Plain(index) if *index == self.source));
        outlines[at.expect("a statement is promoted once")] = outline(work, self.outer, &masks[1], true)?;
        let is_inside = |(_, other): &(Role, Statement)| other.common_depth(&source) > self.across;
        let ends = outlines.iter().position(is_inside).zip(outlines.iter().rposition(is_inside));
        let (first, last) = ends.expect("the statement lies in its loop");
        outlines.insert(last + 1, outline(stores, self.across, &masks[0], true)?);
        outlines.insert(first, outline(loads, self.across, &masks[0], false)?);
        Ok(())
    }
}

fn append(body: &mut Body, more: Body) {
    let offset = body.len() as u32;
    for mut node in more.values().cloned() {
        node.map_inputs(|input| crate::NodeId::from_u32(input.as_u32() + offset));
        body.push(node);
    }
}

/// Whether an access stays put along the `steps`, and has a different element for each iteration of the loops inside them.
fn has_own_element(access: &Access, domain: &Set, steps: std::ops::Range<usize>) -> Result<bool> {
    let Some(affs) =
        access.affs().filter(|affs| !steps.clone().any(|dim| affs.iter().any(|aff| aff.involves_dim(dim))))
    else {
        return Ok(false);
    };
    let place: Vec<Aff> = (0..steps.end).map(Aff::dim).chain(affs.into_iter().cloned()).collect();
    Map::from_affs(&domain.eliminate(steps)?, Tuple::anonymous(place.len()), &place)?.is_injective()
}

/// The window of a loop on threads, if the first `across` counters fix one that holds all its iterations.
fn window(domain: &Set, dim: usize, across: usize, groups: u32) -> Result<Option<Window>> {
    let lower_bounds = domain.constraints()?.into_iter().flatten().map(|bound| Aff::dim(dim) - bound.aff);
    for start in lower_bounds.filter(|start| !(across..domain.dims()).any(|inner| start.involves_dim(inner))) {
        let (offset, most) = (Aff::dim(dim) - &start, i64::from(groups * MOST_SLOTS));
        let is_aligned = start.floor_div(groups) * i64::from(groups) == start && !start.has_floors();
        if is_aligned
            && domain.constrain([offset.less_than(0)])?.is_empty()?
            && domain.constrain([offset.at_least(most)])?.is_empty()?
            && let Some(last) = domain.maximum(&offset)?.and_then(|last| last.to_i64())
        {
            return Ok(Some(Window { start, groups, slots: last as u32 / groups + 1 }));
        }
    }
    Ok(None)
}

/// Whether a body may run on all these `instances`: it cannot trap, stores only to registers, and loads from the chip.
fn is_harmless(scop: &Scop, body: &Body, instances: &Set, spaces: &IndexMap<ArrayId, Space>) -> Result<bool> {
    for node in body.values() {
        let is_fine = match (&node.kind, node.access().map(|access| spaces[&access.array])) {
            _ if node.when.is_some() => false,
            (NodeKind::Apply(op, ..), _) => op.is_speculatable(),
            (NodeKind::Load(access), Some(Space::Shared)) => stays_inside(scop, access, instances)?,
            (_, space) => space.is_none_or(|space| space == Space::Private),
        };
        if !is_fine {
            return Ok(false);
        }
    }
    Ok(true)
}

fn stays_inside(scop: &Scop, access: &Access, instances: &Set) -> Result<bool> {
    let (Storage::Scratch { extents }, Some(affs)) = (&scop.arrays[access.array].storage, access.affs()) else {
        return Ok(false);
    };
    let inside = affs.into_iter().zip(extents).flat_map(|(aff, extent)| [aff.at_least(0), aff.less_than(extent)]);
    instances.is_subset(&instances.constrain(inside)?)
}

impl Slots {
    /// Runs each slot in turn, given the counters outside and the thread's group in each window.
    pub fn code(&self, outer: &[Expr], groups: &[Expr]) -> Code {
        let mut counters = outer.to_vec();
        counters.resize(self.outer, constant(0));
        let mut all = vec![(counters.clone(), Vec::new())];
        for (window, group) in self.windows.iter().zip(groups) {
            let first = Expr::Add(Expr::from_aff(&window.start).with_counters(&counters).into(), group.clone().into());
            let extended = |(counters, slots): &(Vec<Expr>, Vec<Expr>), slot: u32| {
                let counter = Expr::Add(first.clone().into(), constant(slot * window.groups).into());
                ([&counters[..], &[counter]].concat(), [&slots[..], &[constant(slot)]].concat())
            };
            all = all.iter().flat_map(|known| (0..window.slots).map(|slot| extended(known, slot))).collect();
        }
        let run = |(counters, slots): (Vec<Expr>, Vec<Expr>)| {
            let tests = Vec::from_iter(self.mask.as_ref().map(|mask| mask.with_counters(&counters)));
            guarded(tests, Code::Run(self.statement, [counters, slots].concat()))
        };
        Code::Block(all.into_iter().map(run).collect())
    }
}
