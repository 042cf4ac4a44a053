//! Runs a statement's body for one instance, or for a vector of lanes. A value stays a scalar for as
//! long as all lanes agree on it.

mod calls;
mod instance;
mod lookup;
mod masks;
mod memory;
mod quiet;
pub(super) mod shorts;
mod terms;

pub(super) use instance::{Home, Instance, Register, narrowed};
pub(super) use masks::repeated_mask;
pub(super) use memory::{Address, Memory};

use super::error::Result;
use super::scalar::division::by_reciprocal;
use super::scalar::operation::{Vector, apply, with_bits};
use crate::ffi::Value;
use calls::Call;
use conure_scop_model::op::Op;
use conure_scop_model::program::{LaneForm, Skip, call_parts};
use conure_scop_model::{Body, Node, NodeId, NodeKind};
use cranelift_entity::EntityRef;
use indexmap::IndexMap;

/// Returns the value of each node.
pub(super) fn statement(memory: Memory, body: &Body, at: &Instance) -> Result<Vec<Value>> {
    statement_with(memory, body, at, |_, _| Ok(None))
}

/// As [`statement`]. `intercept` may emit a load or store itself, given the values of the nodes before it.
pub(super) fn statement_with(
    memory: Memory,
    body: &Body,
    at: &Instance,
    mut intercept: impl FnMut(NodeId, &[Value]) -> Result<Option<Value>>,
) -> Result<Vec<Value>> {
    let mut emitter = Emitter { memory, body, at, values: Vec::with_capacity(body.len()) };
    let mut ahead = IndexMap::new();
    for id in if memory.eval.f.interface.is_some() { first_loads(body, at) } else { Vec::new() } {
        memory.eval.f.locate(body[id].source);
        ahead.insert(id, intercept(id, &[])?.map_or_else(|| emitter.under_condition(id), Ok)?);
    }
    let mut emit_up_to = |emitter: &mut Emitter, end: usize| {
        for (id, node) in body.iter().take(end).skip(emitter.values.len()) {
            memory.eval.f.locate(node.source);
            if at.width > 1
                && let Some(parts) = call_parts(body, id)
            {
                ahead.extend(emitter.call(id).by_lane(&parts, &emitter.values)?);
            }
            let given = match ahead.get(&id) {
                None if node.access().is_some() => intercept(id, &emitter.values)?,
                known => known.copied(),
            };
            let value = given.map_or_else(|| emitter.under_condition(id), Ok)?;
            emitter.values.push(value);
        }
        Ok(())
    };
    // Outside a tile, a branch would be in the way of LLVM's vectorizer.
    let skips = if at.placement.is_empty() { Vec::new() } else { Skip::all_in(body) };
    for skip in skips {
        emit_up_to(&mut emitter, skip.nodes.start)?;
        emitter.unless_idle(&skip, |emitter| emit_up_to(emitter, skip.nodes.end))?;
    }
    emit_up_to(&mut emitter, body.len())?;
    Ok(emitter.values)
}

/// The loads that a body starts with, in an order that does not hang on the source's, so that more shared functions are equal.
fn first_loads(body: &Body, at: &Instance) -> Vec<NodeId> {
    let is_plain = |node: &Node| match &node.kind {
        NodeKind::Load(access) => node.when.is_none() && access.is_exact(),
        kind => matches!(kind, NodeKind::Constant(_) | NodeKind::Invariant(_) | NodeKind::Prefetch(_)),
    };
    let first = body.keys().take_while(|&id| is_plain(&body[id]));
    let mut loads: Vec<NodeId> = first.filter(|&id| body[id].is_load()).collect();
    loads.sort_by_key(|&id| match at.homes[id] {
        Home::Register(_) => 0,
        Home::Memory(LaneForm::Broadcast) => 2,
        Home::Memory(_) => 1,
    });
    loads
}

/// One copy of a body.
struct Emitter<'a> {
    memory: Memory<'a>,
    body: &'a Body,
    at: &'a Instance<'a>,
    /// Those of the nodes so far.
    values: Vec<Value>,
}

/// The lanes that a node runs on.
#[derive(Clone, Copy)]
struct Active {
    /// `None` for all.
    mask: Option<Value>,
    /// Whether there may be none, so that even what all lanes agree on must be masked.
    may_be_empty: bool,
}

impl Emitter<'_> {
    fn call(&self, id: NodeId) -> Call<'_> {
        Call { eval: self.memory.eval, body: self.body, id, at: self.at }
    }

    /// Has `emit` add the nodes of `skip`, behind a branch that is taken if any lane needs them.
    fn unless_idle(&mut self, skip: &Skip, emit: impl FnOnce(&mut Self) -> Result) -> Result {
        let (f, mut is_needed) = (self.memory.eval.f, self.values[skip.when.index()]);
        let b = &f.b;
        if is_needed.lanes().is_some() {
            is_needed = b.any_lane(narrowed(b, self.at.mask, is_needed));
        }
        let (before, needed, join) = (b.current(), f.block(), f.block());
        b.branch(is_needed, needed, join);
        b.move_to_end(needed);
        f.skippable(|| emit(self))?;
        let computed = b.current();
        b.jump(join);
        b.move_to_end(join);
        for index in skip.nodes.clone().filter(|&index| self.body[NodeId::new(index)].when.is_some()) {
            let value = &mut self.values[index];
            let merged = b.phi(value.ty());
            merged.add_incoming(*value, computed);
            merged.add_incoming(quiet::when_idle(f, &self.body[NodeId::new(index)], *value), before);
            *value = merged;
        }
        Ok(())
    }

    /// Emits a node so that it has no effect where its condition is false.
    fn under_condition(&self, id: NodeId) -> Result<Value> {
        let (f, node, at) = (self.memory.eval.f, &self.body[id], self.at);
        let is_harmless = match node.kind {
            NodeKind::Apply(op, ..) if op.hazard().is_some() => {
                return quiet::apply(f, self.body, id, &self.values, at);
            }
            NodeKind::Apply(op, ..) => op.is_speculatable() && !matches!(op, Op::Opaque { .. }),
            NodeKind::Load(_) | NodeKind::Store(..) => false,
            NodeKind::Constant(_) | NodeKind::Invariant(_) | NodeKind::Index(_) | NodeKind::Prefetch(_) => true,
        };
        let on_some = |mask| self.node(id, Active { mask, may_be_empty: false });
        let condition = match node.when {
            Some(condition) if !is_harmless => self.values[condition.index()],
            _ => return on_some(at.mask),
        };
        if at.width == 1 || condition.lanes().is_none() {
            return f.value_when(condition, || on_some(at.mask));
        }
        let mask = narrowed(&f.b, at.mask, condition);
        if node.access().is_some() && matches!(at.homes[id], Home::Memory(_)) && !self.is_beside_others(id) {
            // An access with an empty mask takes hundreds of cycles on a page that was never touched.
            return f.value_when(f.b.any_lane(mask), || on_some(Some(mask)));
        }
        self.node(id, Active { mask: Some(mask), may_be_empty: true })
    }

    /// Whether a node loads adjacent elements of a row that the body also reads under other conditions, or none. Its page is then
    /// in use, and a branch on its mask would often be mispredicted.
    fn is_beside_others(&self, id: NodeId) -> bool {
        let node = &self.body[id];
        let is_near = |other: &Node| match (&node.kind, &other.kind) {
            (NodeKind::Load(ours), NodeKind::Load(theirs)) => {
                let row = ours.subscripts.len().saturating_sub(1);
                ours.array == theirs.array && ours.subscripts[..row] == theirs.subscripts[..row]
            }
            _ => false,
        };
        matches!(self.at.homes[id], Home::Memory(LaneForm::Contiguous))
            && self.body.values().any(|other| other.when != node.when && is_near(other))
    }

    fn node(&self, id: NodeId, Active { mask, may_be_empty }: Active) -> Result<Value> {
        let (memory, eval, node, at) = (self.memory, self.memory.eval, &self.body[id], self.at);
        let (f, b) = (eval.f, &eval.f.b);
        let value_of = |id: NodeId| self.values[id.index()];
        let address = |access, form| memory.address(access, node.moved_type(self.body), form, at, mask, &self.values);
        Ok(match &node.kind {
            NodeKind::Constant(bits) => with_bits(f, b.i64(*bits as i64), node.ty)?,
            NodeKind::Invariant(id) => eval.invariant(*id),
            NodeKind::Index(index) => with_bits(f, eval.index(&at.place(index), &at.dims)?, node.ty)?,
            NodeKind::Apply(Op::LibrarySqrt, flags, operands) if !node.time.is_empty() => {
                self.call(id).timed_sqrt(*flags, value_of(operands[0]), mask)?
            }
            NodeKind::Apply(Op::Binary(op), _, operands)
                if node.divides_by_invariant(self.body) && value_of(operands[0]).lanes().is_some() =>
            {
                by_reciprocal(b, *op, value_of(operands[0]), value_of(operands[1]))
            }
            NodeKind::Apply(op, flags, operands) => {
                let mut operands: Vec<Value> = operands.iter().copied().map(value_of).collect();
                if *op == Op::LibrarySqrt && quiet::may_be_hoisted(self.body, id, at) {
                    operands[0] = quiet::unhoistable(f, operands[0], node.ty);
                }
                if let Some(terms) = terms::added_up(eval, self.body, id, &self.values, at) {
                    return Ok(terms);
                }
                if let Some(product) = shorts::as_product(f.unit.lifted, b, eval.scop(), self.body, id)
                    && let Some(product) = product.emit(b, [operands[0], operands[1]])
                {
                    return Ok(product);
                }
                let varies = may_be_empty || operands.iter().any(|operand| operand.lanes().is_some());
                let vector = (at.width > 1 && varies).then_some(Vector { width: at.width, mask });
                self.call(id).noting_error(None, || apply(f, *op, *flags, node.ty, &operands, vector))?
            }
            NodeKind::Load(access) => match at.homes[id] {
                Home::Register(register) => register.read(b),
                Home::Memory(LaneForm::Gathered)
                    if let Some(value) = lookup::load(memory, self.body, id, at, mask, &self.values)? =>
                {
                    value
                }
                Home::Memory(form) => memory.load(access, f.ty(node.ty), address(access, form)?, at.width, mask),
            },
            NodeKind::Store(access, stored) => match at.homes[id] {
                Home::Register(register) => {
                    let value = if at.width > 1 { b.splat(value_of(*stored), at.width) } else { value_of(*stored) };
                    register.write(b, value, if register.promoted.ignores_masks { None } else { mask })
                }
                Home::Memory(form) => memory.store(access, value_of(*stored), address(access, form)?, at.width, mask),
            },
            // A full tile asks once for all its rows and lanes.
            NodeKind::Prefetch(_) => b.bool(false),
        })
    }
}
