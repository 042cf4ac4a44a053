//! Turns instructions into nodes, starting from the stores and the values that leave the region.

use super::draft::{Draft, END, Sketch, Touch, blank_access};
use super::graph::{LevelId, VertexId};
use super::poly::{Poly, Var};
use super::variation::Variation;
use super::{Builder, Built, Failure, Mode, Recover};
use crate::detect::Reason;
use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::op::{Binary, Flags, IntCompare, Op, Type};
use crate::{Access, ArrayId, Node, NodeId, NodeKind, ScalarKind};

impl Builder<'_> {
    pub(super) fn draft_statements(&mut self) -> Built<Draft> {
        let (function, mut draft) = (self.function, Draft::default());
        self.lay_out(LevelId::TOP, None, &mut draft.layout)?;
        draft.sketches.resize_with(draft.layout.segments.len(), Sketch::default);
        for &id in self.live.keys().skip(1).rev().flat_map(|&block| function.blocks[block].instructions.iter().rev()) {
            // A math function may set `errno`, even if its result is not used.
            let is_call = |op| matches!(op, Op::LibrarySqrt | Op::Opaque { speculatable: false, .. });
            if matches!(function.values[id].kind, ValueKind::Store(..))
                || matches!(function.values[id].kind, ValueKind::Apply(op, ..) if is_call(op))
            {
                self.own_node(&mut draft, id);
            }
        }
        self.fill_pending(&mut draft)?;
        self.draft_outputs(&mut draft)?;
        self.fill_pending(&mut draft)?;
        self.draft_transfers(&mut draft)?;
        self.fill_pending(&mut draft)?;
        Ok(draft)
    }

    fn vertex_of(&self, value: ValueId) -> VertexId {
        self.function.values[value].block.map_or(VertexId::ENTRY, |block| self.graph.of_block(block))
    }

    /// The node that computes an instruction in its own segment.
    fn own_node(&self, draft: &mut Draft, value: ValueId) -> NodeId {
        *draft.computed.entry(value).or_insert_with(|| {
            let (segment, position) = draft.layout.of_value[&value];
            draft.pending.push(value);
            let blank =
                Node { source: Some(value), ..Node::new(NodeKind::Constant(0), self.function.values[value].ty) };
            draft.sketches[segment].place((self.vertex_of(value), position), blank)
        })
    }

    /// The node of a value where `at`, which lies in `segment`, uses it.
    pub(super) fn node(&mut self, draft: &mut Draft, segment: usize, value: ValueId, at: VertexId) -> Built<NodeId> {
        let value = self.forward(value);
        if let Some(node) = self.static_node(draft, segment, value, at)? {
            return Ok(node);
        }
        if draft.layout.of_value[&value].0 == segment {
            return Ok(self.own_node(draft, value));
        }
        let access = Access::scalar(self.carrier(draft, value));
        Ok(draft.sketches[segment].pure(NodeKind::Load(access), self.function.values[value].ty))
    }

    /// The node of a value that needs nothing from other statements or from memory.
    pub(super) fn static_node(
        &mut self,
        draft: &mut Draft,
        segment: usize,
        value: ValueId,
        at: VertexId,
    ) -> Built<Option<NodeId>> {
        let ty = self.function.values[value].ty;
        if let Some(bits) = self.function.constant(value) {
            return Ok(Some(draft.sketches[segment].constant(bits, ty)));
        }
        if self.variation[value] == Variation::Fixed {
            let id = self.in_mode(Mode::Free, |builder| builder.invariant(value, at)).if_affine()?;
            return Ok(id.map(|id| draft.sketches[segment].pure(NodeKind::Invariant(id), ty)));
        }
        if self.variation[value] != Variation::Static || ty == Type::BOOL {
            return Ok(None);
        }
        let Some(poly) = self.in_mode(Mode::Free, |builder| builder.evolve(value, at)).if_affine()? else {
            return Ok(None);
        };
        self.simple_node(draft, segment, &poly, ty, at)
    }

    /// The scalar that holds an instruction's latest value.
    pub(super) fn carrier(&mut self, draft: &mut Draft, value: ValueId) -> ArrayId {
        if let Some(&scalar) = draft.carriers.get(&value) {
            return scalar;
        }
        let (node, scalar) =
            (self.own_node(draft, value), draft.scalar(self.function.values[value].ty, ScalarKind::Value));
        draft.sketches[draft.layout.of_value[&value].0].store_scalar((self.vertex_of(value), END), scalar, node, None);
        draft.carriers.insert(value, scalar);
        scalar
    }

    pub(super) fn fill_pending(&mut self, draft: &mut Draft) -> Built<()> {
        while let Some(value) = draft.pending.pop() {
            conure_polyhedra::budget::spend(50)?;
            let (segment, id) = (draft.layout.of_value[&value].0, draft.computed[&value]);
            let at = self.vertex_of(value);
            self.location = self.function.values[value].location.clone();
            let (kind, may_run_anyway) = self.meaning(draft, segment, value, at)?;
            let when = if may_run_anyway { None } else { self.predicate(draft, segment, at)? };
            let node = &mut draft.sketches[segment].nodes[id];
            (node.kind, node.when) = (kind, when);
        }
        Ok(())
    }

    /// What an instruction's node does, and whether it may do so where the instruction would not run.
    fn meaning(&mut self, draft: &mut Draft, segment: usize, value: ValueId, at: VertexId) -> Built<(NodeKind, bool)> {
        let (function, node) = (self.function, draft.computed[&value]);
        let ty = function.values[value].ty;
        Ok(match &function.values[value].kind {
            ValueKind::Apply(op, flags, operands) => {
                let may_raise = op.may_raise(operands.iter().map(|&operand| function.values[operand].ty));
                // Who allows reassociation has given up the exceptions.
                let is_harmless = op.is_speculatable() && (!may_raise || flags.contains(Flags::REASSOC));
                let operands =
                    operands.iter().map(|&operand| self.node(draft, segment, operand, at)).collect::<Built<_>>()?;
                (NodeKind::Apply(*op, *flags, operands), is_harmless)
            }
            ValueKind::Address { base, offset, terms } => {
                let bytes = terms
                    .iter()
                    .fold(Poly::constant(*offset), |sum, term| sum + Poly::from(Var::Data(term.0)) * term.1);
                let operands = [self.node(draft, segment, *base, at)?, self.wide_node(draft, segment, &bytes, at)?];
                (NodeKind::Apply(Op::PointerAdd, Default::default(), operands.as_slice().into()), true)
            }
            ValueKind::Load(from) => {
                let address = self.place_address(from.pointer, value, at)?;
                self.touch(draft, Touch { segment, node, address, at, ty, is_write: false, source: value })?;
                (NodeKind::Load(blank_access(from.align)), false)
            }
            ValueKind::Store(to, stored) => {
                let (address, ty) = (self.place_address(to.pointer, value, at)?, function.values[*stored].ty);
                self.touch(draft, Touch { segment, node, address, at, ty, is_write: true, source: value })?;
                (NodeKind::Store(blank_access(to.align), self.node(draft, segment, *stored, at)?), false)
            }
            ValueKind::Phi(_) if draft.layout.segments[segment].head == at => {
                (NodeKind::Load(Access::scalar(self.phi_scalar(draft, value, ScalarKind::Phi)?)), false)
            }
            ValueKind::Phi(_) => (self.phi_select(draft, segment, value, at)?, true),
            _ => return Err(Failure::at(Reason::Effect(crate::ir::Effect::Other), function, value)),
        })
    }

    pub(super) fn place_address(&mut self, pointer: ValueId, user: ValueId, at: VertexId) -> Built<Poly> {
        let function = self.function;
        self.address(pointer, at).or_blame(|| Failure::at(Reason::Base, function, user))
    }

    /// Notes an access, and asks for the data that its address depends on.
    pub(super) fn touch(&mut self, draft: &mut Draft, touch: Touch) -> Built<()> {
        for var in touch.address.vars() {
            if let Var::Data(value) = var {
                self.node(draft, touch.segment, *value, touch.at)?;
            }
        }
        draft.accesses.push(touch);
        Ok(())
    }

    /// A scalar that each predecessor of a phi's block writes.
    pub(super) fn phi_scalar(&mut self, draft: &mut Draft, phi: ValueId, kind: ScalarKind) -> Built<ArrayId> {
        let scalar = draft.scalar(self.function.values[phi].ty, kind);
        let incoming = self.live_incoming(phi);
        for &(from, value) in &incoming {
            let at = self.source_of_edge(from, value, self.vertex_of(phi), &incoming);
            let segment = draft.layout.of_vertex[&at].1;
            let (value, when) = (self.node(draft, segment, value, at)?, self.predicate(draft, segment, at)?);
            draft.sketches[segment].store_scalar((at, END), scalar, value, when);
        }
        Ok(scalar)
    }

    /// Where to store the value of an edge: after the loops that the edge leaves, unless they compute it.
    fn source_of_edge(
        &self,
        from: BlockId,
        value: ValueId,
        target: VertexId,
        edges: &[(BlockId, ValueId)],
    ) -> VertexId {
        let value = self.forward(value);
        let mut at = self.graph.of_block(from);
        loop {
            let level = self.graph.vertices[at].level;
            let holds = |block| self.graph.within(level, self.graph.of_block(block)).is_some();
            let is_computed = self.variation[value] >= Variation::Table && self.home(value).is_some_and(holds);
            let is_only_edge = edges.iter().all(|edge| edge.0 == from || !holds(edge.0));
            match self.graph.levels[level].vertex {
                Some(outer) if self.graph.within(level, target).is_none() && is_only_edge && !is_computed => at = outer,
                _ => return at,
            }
        }
    }

    /// A phi whose predecessors, of which there are several, all lie in its own segment.
    pub(super) fn phi_select(
        &mut self,
        draft: &mut Draft,
        segment: usize,
        phi: ValueId,
        at: VertexId,
    ) -> Built<NodeKind> {
        let (block, ty) = (self.graph.vertices[at].block, self.function.values[phi].ty);
        let mut options = Vec::new();
        for (from, value) in self.live_incoming(phi) {
            let from = self.graph.of_block(from);
            options.push((from, self.node(draft, segment, value, from)?));
        }
        let mut options = options.into_iter();
        let mut chosen = options.next().map_or_else(super::not_affine, Ok)?.1;
        for (from, value) in options {
            let taken = self.edge_predicate(draft, from, block)?;
            chosen = draft.sketches[segment].apply(Op::Select, &[taken, value, chosen], ty);
        }
        Ok(draft.sketches[segment].nodes[chosen].kind.clone())
    }

    /// The truth value under which a vertex of a segment runs; `None` for always.
    pub(super) fn predicate(&mut self, draft: &mut Draft, segment: usize, vertex: VertexId) -> Built<Option<NodeId>> {
        let (head, gate, leader) =
            (draft.layout.segments[segment].head, draft.layout.segments[segment].gate, self.graph.leader(vertex));
        if leader == self.graph.leader(head) {
            let Some(edge) = gate else { return Ok(None) };
            let access = Access::scalar(self.gate_scalar(draft, edge)?);
            return Ok(Some(draft.sketches[segment].pure(NodeKind::Load(access), Type::BOOL)));
        }
        if leader != vertex && draft.layout.of_vertex.get(&leader).is_some_and(|ends| ends.1 == segment) {
            return self.predicate(draft, segment, leader);
        }
        if let Some(&known) = draft.predicates.get(&vertex) {
            return Ok(known);
        }
        let mut any = None;
        for from in self.graph.vertices[vertex].incoming.clone() {
            let taken = self.edge_predicate(draft, from, self.graph.vertices[vertex].block)?;
            any =
                Some(any.map_or(taken, |any| {
                    draft.sketches[segment].apply(Op::Binary(Binary::Or), &[any, taken], Type::BOOL)
                }));
        }
        draft.predicates.insert(vertex, any);
        Ok(any)
    }

    fn gate_scalar(&mut self, draft: &mut Draft, edge: (VertexId, BlockId)) -> Built<ArrayId> {
        if let Some(&scalar) = draft.gates.get(&edge) {
            return Ok(scalar);
        }
        let (taken, scalar) =
            (self.edge_predicate(draft, edge.0, edge.1)?, draft.scalar(Type::BOOL, ScalarKind::Value));
        draft.sketches[draft.layout.of_vertex[&edge.0].1].store_scalar((edge.0, END), scalar, taken, None);
        draft.gates.insert(edge, scalar);
        Ok(scalar)
    }

    /// Whether a block runs and then goes to `to`, in the segment where that block ends.
    fn edge_predicate(&mut self, draft: &mut Draft, from: VertexId, to: BlockId) -> Built<NodeId> {
        let (function, block, segment) =
            (self.function, self.graph.vertices[from].block, draft.layout.of_vertex[&from].1);
        let runs = self.predicate(draft, segment, from)?;
        let (yes, no) =
            (draft.sketches[segment].constant(1, Type::BOOL), draft.sketches[segment].constant(0, Type::BOOL));
        let (test, is_negated) = match &function.blocks[block].terminator {
            _ if self.live[&block].len() == 1 => return Ok(runs.unwrap_or(yes)),
            Terminator::Branch(test, then, _) => (self.node(draft, segment, *test, from)?, *then != to),
            Terminator::Switch(value, cases, default) => {
                let (selector, sketch) = (self.node(draft, segment, *value, from)?, &mut draft.sketches[segment]);
                let hit = cases.iter().filter(|case| (case.1 == to) != (*default == to)).fold(no, |hit, case| {
                    let label = sketch.constant(case.0, function.values[*value].ty);
                    let is_label = sketch.apply(Op::ICmp(IntCompare::Eq), &[selector, label], Type::BOOL);
                    sketch.apply(Op::Binary(Binary::Or), &[hit, is_label], Type::BOOL)
                });
                (hit, *default == to)
            }
            _ => (yes, false),
        };
        let sketch = &mut draft.sketches[segment];
        let test = if is_negated { sketch.apply(Op::Binary(Binary::Xor), &[test, yes], Type::BOOL) } else { test };
        // Unlike `and`, a select keeps out the poison of a test that the original would not have run.
        Ok(runs.map_or(test, |runs| sketch.apply(Op::Select, &[runs, test, no], Type::BOOL)))
    }
}
