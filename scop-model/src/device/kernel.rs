//! Divides a SCoP's loops between the host and its kernels.
//!
//! A loop stays on the host if it lies around a loop on the GPU and in none. Each outermost loop on the GPU is a kernel, and what
//! lies between those runs in kernels of one thread, so that the data stay on the device.

use super::registers::Promotion;
use super::threads::{Division, Role, THREAD};
use super::{GridAxis, Kernel, Space, WARP, param, span};
use crate::guard::InvariantId;
use crate::program::{Code, loops_around};
use crate::{ArrayId, Body, LoopId, LoopKind, NodeKind, Scop, Statement, Storage};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Name, Result, Set, Tuple};
use indexmap::{IndexMap, IndexSet};

fn counter_name(depth: usize) -> String {
    format!("_counter{depth}")
}

/// The host's loops and the kernels for the first `count` statements.
pub(super) fn split(scop: &mut Scop, count: usize, barrier: usize) -> Result<(Code, Vec<Kernel>)> {
    let bound_at = |statement: &Statement| statement.loops.iter().position(|&id| scop.loops[id].kind.is_on_gpu());
    let statements = &scop.statements[..count];
    let on_host: IndexSet<LoopId> =
        statements.iter().flat_map(|it| &it.loops[..bound_at(it).unwrap_or(0)]).copied().collect();
    let places: Vec<(Vec<LoopId>, Option<LoopId>)> = statements
        .iter()
        .map(|it| {
            (it.loops.iter().copied().filter(|id| on_host.contains(id)).collect(), bound_at(it).map(|at| it.loops[at]))
        })
        .collect();
    let (mut launches, mut kernels) = (Vec::new(), Vec::new());
    for members in (0..count).collect::<Vec<_>>().chunk_by(|&a, &b| places[a] == places[b]) {
        let loops = places[members[0]].0.clone();
        let domain =
            shadow(scop, members, loops.len())?.with_tuple(Tuple::named(format!("K{}", kernels.len()), loops.len()))?;
        let kernel = kernel(scop, members, loops.len(), barrier)?;
        launches.push((kernels.len(), Statement { domain, loops, body: Body::new() }));
        kernels.push(kernel);
    }
    Ok((loops_around(launches, &scop.context)?, kernels))
}

/// At least the values of the first `depth` counters at which any of the statements runs.
fn shadow(scop: &Scop, members: &[usize], depth: usize) -> Result<Set> {
    let tuple = Tuple::anonymous(depth);
    let mut all = Set::empty(tuple.clone());
    for statement in members.iter().map(|&index| &scop.statements[index]) {
        let outer = statement.domain.project_out(depth, statement.dims() - depth)?.without_floors()?;
        all = all.union(&outer.with_tuple(tuple.clone())?)?;
    }
    all.coalesce()
}

/// The set where its first `depth` counters are the parameters for them.
fn pinned(set: &Set, depth: usize) -> Result<Set> {
    set.constrain((0..depth).map(|dim| Aff::dim(dim).equals(Aff::param(counter_name(dim)))))
}

/// The kernel for some statements, which lie in `host` loops of the host.
fn kernel(scop: &mut Scop, members: &[usize], host: usize, barrier: usize) -> Result<Kernel> {
    let loops = scop.statements[members[0]].loops.clone();
    let outer = host + loops[host..].iter().take_while(|&&id| scop.loops[id].kind == LoopKind::GpuBlocks).count();
    let mut counters: Vec<InvariantId> = (0..outer).map(|depth| param(scop, &counter_name(depth)).0).collect();
    let blocks = pinned(&shadow(scop, members, outer)?, host)?;
    let axis =
        |(dim, counter)| span(&blocks, dim, &scop.context).map(|[first, count]| GridAxis { counter, first, count });
    let grid = (host..).zip(counters.split_off(host)).map(axis).collect::<Result<Vec<_>>>()?;
    let groups = |&index: &usize| {
        scop.statements[index].loops.iter().filter_map(|&id| scop.loops[id].kind.gpu_groups()).product()
    };
    let threads = members.iter().map(groups).fold(WARP, u32::max);

    let mut spaces = spaces(scop, members);
    let mut outlines: Vec<(Role, Statement)> =
        members.iter().map(|&index| (Role::Plain(index), scop.statements[index].clone())).collect();
    for &index in members {
        if let Some(promotion) = Promotion::find(scop, index, members, outer, &spaces)? {
            promotion.apply(scop, &mut outlines, &mut spaces)?;
        }
    }
    let (roles, outlines): (Vec<Role>, Vec<Statement>) = outlines.into_iter().unzip();
    let pin = |(index, outline): (usize, Statement)| {
        Ok((index, Statement { domain: pinned(&outline.domain, outer)?, ..outline }))
    };
    let code = loops_around(outlines.into_iter().enumerate().map(pin).collect::<Result<_>>()?, &scop.context)?;
    let code = Division { scop, roles: &roles, threads, barrier }.of(&code);

    let touched = code.runs().flat_map(|(index, _)| scop.statements[index].accesses());
    let arrays: IndexMap<ArrayId, Space> = touched.map(|(_, access)| (access.array, spaces[&access.array])).collect();
    let mut inputs = inputs(scop, &code, &arrays);
    inputs.retain(|&id| id != scop.params[THREAD] && grid.iter().all(|axis| axis.counter != id));
    Ok(Kernel { counters, grid, threads, code, arrays, inputs: inputs.into_iter().collect() })
}

/// An array that is local to a loop on the GPU belongs to a thread, unless further loops inside that divide the threads.
fn spaces(scop: &Scop, members: &[usize]) -> IndexMap<ArrayId, Space> {
    let mut spaces = IndexMap::new();
    for statement in members.iter().map(|&index| &scop.statements[index]) {
        let any_on_gpu = |loops: &[LoopId]| loops.iter().any(|&id| scop.loops[id].kind.is_on_gpu());
        for (_, access) in statement.accesses() {
            let scope = statement.loops.iter().position(|&id| scop.loops[id].locals.contains(&access.array));
            let space = match scope.map(|depth| statement.loops.split_at(depth + 1)) {
                Some((around, inside)) if any_on_gpu(around) && any_on_gpu(inside) => Space::Shared,
                Some((around, _)) if any_on_gpu(around) => Space::Private,
                _ => Space::Global,
            };
            let known = spaces.entry(access.array).or_insert(space);
            if space == Space::Shared {
                *known = space;
            }
        }
    }
    spaces
}

fn add_params(expr: &Expr, names: &mut IndexSet<Name>) {
    if let Expr::Param(name) = expr {
        names.insert(name.clone());
    }
    expr.operands().into_iter().for_each(|operand| add_params(operand, names));
}

/// The invariants that code names, with those in the shapes of its arrays.
fn inputs(scop: &Scop, code: &Code, arrays: &IndexMap<ArrayId, Space>) -> IndexSet<InvariantId> {
    let (mut names, mut values) = (IndexSet::new(), IndexSet::new());
    for part in code.parts() {
        match part {
            Code::For(header) => [&header.lower, &header.upper].into_iter().for_each(|it| add_params(it, &mut names)),
            Code::If(test, ..) => add_params(test, &mut names),
            Code::Run(index, arguments) => {
                arguments.iter().for_each(|argument| add_params(argument, &mut names));
                for node in scop.statements[*index].body.values() {
                    names.extend(node.indices().flat_map(|index| index.affs()).flat_map(Aff::params));
                    values.extend(if let NodeKind::Invariant(id) = node.kind { Some(id) } else { None });
                }
            }
            Code::Block(_) | Code::Tile(..) => {}
        }
    }
    for &array in arrays.keys() {
        let Storage::Scratch { extents } = &scop.arrays[array].storage else { unreachable!("kernels work on mirrors") };
        names.extend(extents.iter().flat_map(Aff::params));
    }
    names.iter().map(|name| scop.params[name]).chain(values).collect()
}
