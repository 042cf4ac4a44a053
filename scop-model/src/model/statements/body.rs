//! Turns instructions into nodes, starting from the stores and the values that leave the region.

use super::draft::{Draft, DraftAccess};
use super::segments::{Seat, SegmentId};
use super::sketch::{Sketch, blank_access};
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::model::algebra::{Poly, Var};
use crate::model::control::{Event, LevelId, Region, VertexId};
use crate::model::evolution::{Evolution, Mode};
use crate::model::failure::{Built, Failure, OrNotAffine, Recover};
use crate::model::reason::Reason;
use crate::model::survey::Variation;
use crate::op::{Binary, Errno, Flags, Op, Type};
use crate::{Access, ArrayId, Index, Node, NodeId, NodeKind, ScalarKind};

impl Draft {
    pub fn draft_statements(&mut self, evolution: &mut Evolution, per_block: bool) -> Built<()> {
        let function = evolution.region.function;
        self.layout.lay_out(evolution, LevelId::TOP, None, per_block)?;
        self.sketches = self.layout.segments.values().map(|_| Sketch::default()).collect();
        for &id in evolution
            .survey
            .live()
            .keys()
            .skip(1)
            .rev()
            .flat_map(|&block| function.blocks[block].instructions.iter().rev())
        {
            // A math function may set `errno`, even if its result is not used.
            let is_call = |op| matches!(op, Op::LibrarySqrt | Op::Opaque { speculatable: false, .. });
            if matches!(function.values[id].kind, ValueKind::Store(..))
                || matches!(function.values[id].kind, ValueKind::Apply(op, ..) if is_call(op))
            {
                self.instruction_node(evolution, id);
            }
        }
        self.fill_pending(evolution)?;
        self.draft_outputs(evolution)?;
        self.fill_pending(evolution)?;
        self.draft_transfers(evolution)?;
        self.fill_pending(evolution)
    }

    /// The node that computes an instruction in its own segment.
    fn instruction_node(&mut self, evolution: &Evolution, value: ValueId) -> NodeId {
        *self.computed.entry(value).or_insert_with(|| {
            let Seat { segment, position } = self.layout.of_value[&value];
            self.pending.push(value);
            let blank =
                Node { source: Some(value), ..Node::new(NodeKind::Constant(0), evolution.region.value(value).ty) };
            self.sketches[segment].place(Event { at: vertex_of(evolution, value), position }, blank)
        })
    }

    /// The node of a value where `at`, which lies in `segment`, uses it.
    pub(super) fn node(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        value: ValueId,
        at: VertexId,
    ) -> Built<NodeId> {
        let value = evolution.survey.forward(value);
        if let Some(node) = self.static_node(evolution, segment, value, at)? {
            return Ok(node);
        }
        if self.layout.of_value[&value].segment == segment {
            return Ok(self.instruction_node(evolution, value));
        }
        let access = Access::scalar(self.carrier(evolution, value));
        Ok(self.sketches[segment].pure(NodeKind::Load(access), evolution.region.value(value).ty))
    }

    /// The node of a value that needs nothing from other statements or from memory.
    pub(super) fn static_node(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        value: ValueId,
        at: VertexId,
    ) -> Built<Option<NodeId>> {
        let ty = evolution.region.value(value).ty;
        if let Some(bits) = evolution.region.function.constant(value) {
            return Ok(Some(self.sketches[segment].constant(bits, ty)));
        }
        if evolution.survey.variation(value) == Variation::Fixed {
            let id = evolution.in_mode(Mode::Free, |evolution| evolution.invariant(value, at)).if_affine()?;
            return Ok(id.map(|id| self.sketches[segment].pure(NodeKind::Invariant(id), ty)));
        }
        if evolution.survey.variation(value) != Variation::Static || ty == Type::BOOL {
            return Ok(None);
        }
        let Some(poly) = evolution.in_mode(Mode::Free, |evolution| evolution.narrowed(value, ty, at)).if_affine()?
        else {
            return Ok(None);
        };
        self.simple_node(evolution, segment, &poly, ty, at)
    }

    /// The scalar that holds an instruction's latest value.
    pub(super) fn carrier(&mut self, evolution: &Evolution, value: ValueId) -> ArrayId {
        if let Some(&scalar) = self.carriers.get(&value) {
            return scalar;
        }
        let (node, scalar) =
            (self.instruction_node(evolution, value), self.scalar(evolution.region.value(value).ty, ScalarKind::Value));
        self.sketches[self.layout.of_value[&value].segment].store_scalar(
            Event::end_of(vertex_of(evolution, value)),
            scalar,
            node,
            None,
        );
        self.carriers.insert(value, scalar);
        scalar
    }

    fn fill_pending(&mut self, evolution: &mut Evolution) -> Built<()> {
        while let Some(value) = self.pending.pop() {
            conure_polyhedra::budget::spend(50)?;
            let (segment, id) = (self.layout.of_value[&value].segment, self.computed[&value]);
            let at = vertex_of(evolution, value);
            evolution.facts.set_location(evolution.region.value(value).location.clone());
            let kind = self.meaning(evolution, segment, value, at)?;
            let may_run_anyway = match evolution.region.value(value).kind {
                // It is a select, unless it starts its segment and so loads a scalar.
                ValueKind::Phi(_) => self.layout.segments[segment].head != at,
                _ => is_harmless(evolution.region, value),
            };
            let mut when = if may_run_anyway { None } else { self.predicate(evolution, segment, at)? };
            if let ValueKind::LoadIf(test, _) = evolution.region.value(value).kind {
                let test = self.node(evolution, segment, test, at)?;
                let sketch = &mut self.sketches[segment];
                let both = |runs| sketch.apply(Op::Binary(Binary::And), &[runs, test], Type::BOOL);
                when = Some(when.map_or(test, both));
            }
            let node = &mut self.sketches[segment].nodes[id];
            (node.kind, node.when) = (kind, when);
        }
        Ok(())
    }

    /// What an instruction's node does.
    fn meaning(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        value: ValueId,
        at: VertexId,
    ) -> Built<NodeKind> {
        let (function, node) = (evolution.region.function, self.computed[&value]);
        let ty = function.values[value].ty;
        if let Some(operands) = evolution.quotient_of_rows(value, at).if_affine()? {
            let nodes = operands.iter().map(|operand| self.low_bits(evolution, segment, operand, ty, at));
            return Ok(NodeKind::Apply(Op::Binary(Binary::SDiv), Flags::NONE, nodes.collect::<Built<_>>()?));
        }
        Ok(match &function.values[value].kind {
            ValueKind::Apply(op, flags, operands) => {
                let operands =
                    operands.iter().map(|&operand| self.node(evolution, segment, operand, at)).collect::<Built<_>>()?;
                NodeKind::Apply(*op, *flags, operands)
            }
            ValueKind::Address { base, offset, terms } => {
                let add = |sum, &(index, factor): &(ValueId, i64)| sum + Poly::from(Var::Data(index)) * factor;
                let bytes: Poly = terms.iter().fold(Poly::constant(*offset), add);
                let operands =
                    [self.node(evolution, segment, *base, at)?, self.wide_node(evolution, segment, &bytes, at)?];
                NodeKind::Apply(Op::PointerAdd, Flags::NONE, operands.as_slice().into())
            }
            ValueKind::Load(from) | ValueKind::LoadIf(_, from) => {
                let address = place_address(evolution, from.pointer, value, at)?;
                self.add_access(
                    evolution,
                    DraftAccess { segment, node, address, at, ty, is_write: false, source: value },
                )?;
                NodeKind::Load(blank_access(from.align))
            }
            ValueKind::Store(to, stored) => {
                let (address, ty) = (place_address(evolution, to.pointer, value, at)?, function.values[*stored].ty);
                self.add_access(
                    evolution,
                    DraftAccess { segment, node, address, at, ty, is_write: true, source: value },
                )?;
                NodeKind::Store(blank_access(to.align), self.node(evolution, segment, *stored, at)?)
            }
            ValueKind::Phi(_) if self.layout.segments[segment].head == at => {
                NodeKind::Load(Access::scalar(self.phi_scalar(evolution, value, ScalarKind::Phi)?))
            }
            ValueKind::Phi(_) => self.phi_select(evolution, segment, value, at)?,
            _ => return Err(Failure::at(Reason::Effect(crate::ir::Effect::Other), function, value)),
        })
    }

    /// Notes an access, and asks for the data that its address depends on.
    pub(super) fn add_access(&mut self, evolution: &mut Evolution, access: DraftAccess) -> Built<()> {
        for var in access.address.vars() {
            if let Var::Data(value) = var {
                self.node(evolution, access.segment, *value, access.at)?;
            }
        }
        self.accesses.push(access);
        Ok(())
    }

    /// A scalar that each predecessor of a phi's block writes.
    pub(super) fn phi_scalar(&mut self, evolution: &mut Evolution, phi: ValueId, kind: ScalarKind) -> Built<ArrayId> {
        let scalar = self.scalar(evolution.region.value(phi).ty, kind);
        let incoming = evolution.survey.live_incoming(phi);
        // What a loop carries is of no use where data skip the loop. Stored under that test, it would seem to live on.
        let block = evolution.region.value(phi).block;
        let is_carried = incoming.len() == 2
            && block
                .is_some_and(|it| evolution.region.contains(it) && evolution.region.flow.cycle_headed_by(it).is_some());
        for &(from, value) in &incoming {
            let at = source_of_edge(evolution, from, value, vertex_of(evolution, phi), &incoming);
            let segment = self.layout.of_vertex[&at];
            let (value, when) = (self.node(evolution, segment, value, at)?, self.predicate(evolution, segment, at)?);
            self.sketches[segment].store_scalar(Event::end_of(at), scalar, value, when.filter(|_| !is_carried));
        }
        Ok(scalar)
    }

    /// A phi whose predecessors, of which there are several, all lie in its own segment.
    pub(super) fn phi_select(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        phi: ValueId,
        at: VertexId,
    ) -> Built<NodeKind> {
        let (block, ty) = (evolution.graph[at].block, evolution.region.value(phi).ty);
        let mut options = Vec::new();
        for (from, value) in evolution.survey.live_incoming(phi) {
            let from = evolution.graph.of_block(from);
            options.push((from, self.node(evolution, segment, value, from)?));
        }
        let mut options = options.into_iter();
        let mut chosen = options.next().or_not_affine()?.1;
        for (from, value) in options {
            let taken = self.edge_predicate(evolution, from, block)?;
            chosen = self.sketches[segment].apply(Op::Select, &[taken, value, chosen], ty);
        }
        Ok(self.sketches[segment].nodes[chosen].kind.clone())
    }

    /// Tells each call when the original makes it, unless all can only set the same code, in any order.
    pub fn time_errors(&mut self, evolution: &Evolution) {
        let calls = evolution.survey.errno_calls();
        if calls.iter().all(|&(_, codes)| codes != Errno::Any && codes == calls[0].1) {
            return;
        }
        let events: Vec<_> = calls.iter().map(|&(call, _)| evolution.graph.event_of(call)).collect();
        for ((call, _), time) in calls.iter().zip(evolution.graph.times(&events)) {
            let node = &mut self.sketches[self.layout.of_value[call].segment].nodes[self.computed[call]];
            node.time = time.into_iter().map(Index::from).collect();
        }
    }
}

fn vertex_of(evolution: &Evolution, value: ValueId) -> VertexId {
    evolution.region.value(value).block.map_or(VertexId::ENTRY, |block| evolution.graph.of_block(block))
}

pub(super) fn place_address(evolution: &mut Evolution, pointer: ValueId, user: ValueId, at: VertexId) -> Built<Poly> {
    let function = evolution.region.function;
    evolution.address(pointer, at).or_blame(|| Failure::at(Reason::Base, function, user))
}

/// Where to store the value of an edge: after the loops that the edge leaves, unless they compute it.
fn source_of_edge(
    evolution: &Evolution,
    from: BlockId,
    value: ValueId,
    target: VertexId,
    edges: &[(BlockId, ValueId)],
) -> VertexId {
    let value = evolution.survey.forward(value);
    let mut at = evolution.graph.of_block(from);
    loop {
        let level = evolution.graph[at].level;
        let holds = |block| evolution.graph.within(level, evolution.graph.of_block(block)).is_some();
        let is_computed =
            evolution.survey.variation(value) >= Variation::Table && evolution.region.home(value).is_some_and(holds);
        let is_only_edge = edges.iter().all(|edge| edge.0 == from || !holds(edge.0));
        match evolution.graph[level].vertex {
            Some(outer) if evolution.graph.within(level, target).is_none() && is_only_edge && !is_computed => {
                at = outer
            }
            _ => return at,
        }
    }
}

/// Whether an instruction may run where the original would not have run it.
fn is_harmless(region: &Region, value: ValueId) -> bool {
    match &region.value(value).kind {
        ValueKind::Apply(op, flags, operands) => {
            let may_raise = op.may_raise(operands.iter().map(|&operand| region.value(operand).ty));
            // Who allows reassociation has given up the exceptions.
            op.is_speculatable() && (!may_raise || flags.contains(Flags::REASSOC))
        }
        ValueKind::Address { .. } => true,
        _ => false,
    }
}
