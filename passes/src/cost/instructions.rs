//! The events that an operation becomes on a family of processors.

use super::dataflow::Operation;
use super::events::{Counts, Event};
use crate::Machine;
use crate::target::Family;
use crate::vectors::{call_of, saved_around, sums_narrow_integers};
use conure_scop_model::Body;
use conure_scop_model::dependence::Reduction;
use conure_scop_model::op::{Binary, Cast, Hazard, Intrinsic, Op, Type};
use conure_scop_model::program::{LaneForm, Lookup, VectorForm};
use conure_scop_model::{Base, Node, NodeId, NodeKind, RegisterTile, Scop, Storage, Subscript};

/// The operations that a division by a constant becomes, beside its product.
const SHIFTS_IN_DIVISION: f64 = 3.0;
/// The further ones that the signs take, where the divisor is an invariant.
const SIGNS_IN_DIVISION: f64 = 5.0;
/// The lanes whose branches, where masks need them, a predictor copes with.
const FEW_LANES: u32 = 8;
const WORD_BYTES: u32 = 4;
/// The time that a scalar takes in Intel's divider, against a vector of 64 bytes.
const SCALAR_DIVISION: f64 = 0.4;

/// How the operations of a loop are emitted.
#[derive(Clone, Copy)]
pub(super) struct Emitter<'a> {
    pub scop: &'a Scop,
    pub machine: &'a Machine,
    pub shape: RegisterTile,
    /// Whether lanes may be masked off, as at the edge of a tile.
    pub is_masked: bool,
    /// Whether LLVM chooses the vectors, and so shares their loads among the fields of a struct.
    pub is_original: bool,
}

impl Emitter<'_> {
    /// The events of one run of an operation.
    pub fn events(&self, operation: &Operation) -> Counts {
        let (body, mut counts) = (operation.body, Counts::default());
        let node = &body[operation.id];
        match &node.kind {
            // The original selects an address, and gathers from it.
            _ if self.is_original && operation.is_vector && self.is_chosen(body, operation.id) => {
                let is_part = |(id, user): (NodeId, &Node)| {
                    user.inputs().contains(&operation.id)
                        && matches!(user.kind, NodeKind::Apply(..))
                        && self.is_chosen(body, id)
                };
                counts[Event::Blend] += f64::from(node.access().is_none()) * self.registers(Type::Pointer);
                if !body.iter().any(is_part) {
                    self.transfer(LaneForm::Gathered, node.ty, false, false, &mut counts);
                }
            }
            NodeKind::Apply(op, _, operands) => {
                let from = operands.first().map_or(node.ty, |&first| body[first].ty);
                let by_constant = operands.last().is_some_and(|&last| matches!(body[last].kind, NodeKind::Constant(_)));
                match call_of(body, operation.id) {
                    Some(call) if call != operation.id => {}
                    Some(_) if node.is_in_library() => {
                        counts[Event::Call] += if operation.is_vector { self.registers(from) } else { 1.0 }
                    }
                    _ if operation.is_vector && !self.is_original && node.divides_by_invariant(body) => {
                        let registers = self.registers(Type::Int(32));
                        self.on_vectors(*op, [Type::Int(32); 2], true, &mut counts);
                        counts[Event::VectorLogic] += SIGNS_IN_DIVISION * registers;
                        counts[Event::Shuffle] += 2.0 * registers;
                    }
                    // Their terms are computed in 16 bits, and added in pairs.
                    _ if operation.is_vector && self.adds_pairs(body) => {
                        let halved = [from, node.ty].map(|ty| if ty == Type::Int(32) { Type::Int(16) } else { ty });
                        self.on_vectors(*op, halved, by_constant, &mut counts)
                    }
                    _ if operation.is_vector => self.on_vectors(*op, [from, node.ty], by_constant, &mut counts),
                    _ => self.on_scalars(*op, [from, node.ty], by_constant, &mut counts),
                }
                if call_of(body, operation.id) == Some(operation.id) {
                    counts[Event::Spill] += 2.0 * saved_around(body, operation.id) as f64;
                }
                // Idle lanes get operands that raise nothing, which arithmetic hands on.
                let is_arithmetic = |node: &Node| node.hazard() == Some(Hazard::Arithmetic);
                let may_idle = (self.is_masked && operation.is_vector) || node.when.is_some();
                if may_idle && !self.is_original && node.hazard().is_some() {
                    counts[Event::Blend] +=
                        f64::from(!is_arithmetic(node) || !operands.iter().any(|&id| is_arithmetic(&body[id])));
                }
            }
            NodeKind::Index(_) if operation.is_vector => counts[Event::VectorLogic] += self.registers(node.ty),
            NodeKind::Index(_) => counts[Event::Integer] += 0.5,
            NodeKind::Load(access) | NodeKind::Store(access, _) => {
                let (ty, is_store) = (node.moved_type(body), node.is_store());
                let is_masked = operation.is_masked || (operation.is_vector && self.is_masked);
                match &operation.form {
                    _ if let Some(lookup) =
                        operation.lookup.as_ref().filter(|_| self.machine.masks_natively(ty.bytes())) =>
                    {
                        self.lookup(lookup, ty, &mut counts)
                    }
                    VectorForm::Memory(LaneForm::Broadcast) if operation.is_vector && !is_store => {
                        counts[Event::Load] += 1.0
                    }
                    &VectorForm::Memory(form) => self.transfer(form, ty, is_store, is_masked, &mut counts),
                    VectorForm::Field(fields) => {
                        self.field(fields.nodes.len() as u32, ty, is_store, is_masked, &mut counts)
                    }
                    VectorForm::Relayed(relay) => {
                        let mut each = Counts::default();
                        self.transfer(relay.form, ty, is_store, is_masked, &mut each);
                        counts.add(1.0 - f64::from(relay.overwritten_rows) / f64::from(self.shape.rows), &each);
                    }
                    VectorForm::Neighbour => {
                        counts[Event::VectorLoad] += 0.5;
                        counts[Event::Shuffle] += 0.5;
                    }
                    VectorForm::Transposed(_) => {
                        let RegisterTile { rows, width, .. } = self.shape;
                        counts[Event::BlockMove] += f64::from(width / rows) * if is_store { 2.0 } else { 1.0 };
                        counts[Event::Shuffle] += f64::from(width.ilog2());
                    }
                    VectorForm::Register(_) => unreachable!("registers move only in transfers"),
                }
                let is_bent = |subscript: &&Subscript| match subscript {
                    Subscript::Index(index) => index.as_aff().is_none_or(|aff| aff.has_floors()),
                    Subscript::Computed(_) => true,
                };
                // The row of a rolling buffer is found outside the innermost loop.
                let rows =
                    if self.scop.is_visible(access.array) { 0 } else { access.subscripts.len().saturating_sub(1) };
                counts[Event::Integer] += 2.0 * access.subscripts[rows..].iter().filter(is_bent).count() as f64;
                let is_table =
                    matches!(self.scop.arrays[access.array].storage, Storage::Memory { base: Base::Rows { .. }, .. });
                counts[Event::Load] += 0.5 * f64::from(is_table && !self.is_original);
            }
            NodeKind::Constant(_) | NodeKind::Invariant(_) | NodeKind::Prefetch(_) => {}
        }
        counts
    }

    /// Whether a node is one of the loads among which data choose, or a select of those.
    fn is_chosen(&self, body: &Body, id: NodeId) -> bool {
        let is_load = |id: NodeId| body[id].source.is_some_and(|it| self.scop.provenance.chosen_loads.contains(&it));
        let selects = |id: NodeId, is_arm: &dyn Fn(NodeId) -> bool| matches!(&body[id].kind, NodeKind::Apply(Op::Select, _, arms) if arms[1..].iter().all(|&arm| is_arm(arm)));
        is_load(id) || selects(id, &|arm| is_load(arm) || selects(arm, &is_load))
    }

    /// Whether the lanes hold terms of one sum of narrow integers. Only for those does a tile's vector fill two registers.
    fn adds_pairs(&self, body: &Body) -> bool {
        (self.is_original || self.registers(Type::Int(32)) > 1.0)
            && sums_narrow_integers(body)
            && !Reduction::in_body(body).is_empty()
    }

    /// Those that a vector of this type fills.
    fn registers(&self, ty: Type) -> f64 {
        f64::from((ty.bytes() * self.shape.width).div_ceil(self.machine.vector_bytes).max(1))
    }

    /// Returns whether it is an operation on floats, which cost the same as scalars and as vectors.
    fn on_floats(&self, op: Op, ty: Type, times: f64, counts: &mut Counts) -> bool {
        let event = match op {
            Op::Intrinsic(Intrinsic::FMulAdd) if !self.machine.fuses() => {
                counts[Event::FloatSum] += times;
                Event::FloatProduct
            }
            Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma) => Event::FusedProduct,
            Op::Binary(Binary::FMul) => Event::FloatProduct,
            Op::Binary(Binary::FDiv) if ty == Type::F32 => Event::SingleDivision,
            Op::Binary(Binary::FDiv) => Event::DoubleDivision,
            Op::Intrinsic(Intrinsic::Sqrt) | Op::LibrarySqrt => Event::SquareRoot,
            Op::Intrinsic(Intrinsic::MinNum | Intrinsic::MaxNum) => {
                counts[Event::Blend] += times;
                Event::FloatSum
            }
            Op::Binary(Binary::FAdd | Binary::FSub) | Op::FCmp(_) => Event::FloatSum,
            // It joins the operation that uses it.
            Op::FNeg => return true,
            Op::Intrinsic(Intrinsic::FAbs | Intrinsic::CopySign) => Event::VectorLogic,
            // x86-64 adds a half with the operand's sign, and truncates.
            Op::Intrinsic(Intrinsic::Round) if self.machine.family() != Family::Neon => {
                counts[Event::VectorLogic] += 2.0 * times;
                counts[Event::FloatSum] += times;
                Event::Conversion
            }
            Op::Intrinsic(_) if ty.is_float() => Event::Conversion,
            _ => return false,
        };
        counts[event] += times;
        true
    }

    fn on_scalars(&self, op: Op, [from, to]: [Type; 2], by_constant: bool, counts: &mut Counts) {
        let has_narrow_divider = self.machine.family() == Family::Avx512 && !self.machine.is_amd();
        let times = if op == Op::Binary(Binary::FDiv) && has_narrow_divider { SCALAR_DIVISION } else { 1.0 };
        if self.on_floats(op, from, times, counts) {
            return;
        }
        match op {
            Op::Opaque { speculatable: false, .. } => counts[Event::Call] += 1.0,
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) if by_constant => {
                counts[Event::Integer] += 1.0 + SHIFTS_IN_DIVISION;
            }
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => {
                counts[Event::IntegerDivision] += 1.0
            }
            _ if op.saturates() => {
                counts[Event::Conversion] += 1.0;
                counts[Event::FloatSum] += 2.0;
            }
            Op::Cast(_) if from.is_float() || to.is_float() => counts[Event::Conversion] += 1.0,
            Op::Select if to.is_float() => counts[Event::Blend] += 1.0,
            // Loads and stores change the width by themselves.
            Op::Cast(_) | Op::Freeze => {}
            Op::Intrinsic(_) => counts[Event::Integer] += 2.0,
            _ => counts[Event::Integer] += 1.0,
        }
    }

    fn on_vectors(&self, op: Op, [from, to]: [Type; 2], by_constant: bool, counts: &mut Counts) {
        let (registers, lanes) = (self.registers(from).max(self.registers(to)), f64::from(self.shape.width));
        if self.on_floats(op, from, registers, counts) {
            return;
        }
        let product = match to.bytes() {
            2 => Event::ShortProduct,
            4 => Event::WordProduct,
            _ => Event::AwkwardProduct,
        };
        let by_lane = |counts: &mut Counts| {
            let mut lane = Counts::default();
            self.on_scalars(op, [from, to], false, &mut lane);
            lane[Event::Shuffle] += 2.0;
            counts.add(lanes, &lane);
        };
        match op {
            Op::Binary(Binary::Mul) => counts[product] += registers,
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) if by_constant => {
                counts[product] += 2.0 * registers;
                counts[Event::VectorLogic] += SHIFTS_IN_DIVISION * registers;
            }
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) | Op::Opaque { .. } => {
                by_lane(counts)
            }
            _ if op.saturates() && self.machine.family() != Family::Neon => match self.is_original {
                true => by_lane(counts),
                false => {
                    counts[Event::Conversion] += 2.0 * registers;
                    counts[Event::FloatSum] += 3.0 * registers;
                }
            },
            Op::Select | Op::Intrinsic(Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax) => {
                counts[Event::Blend] += registers;
            }
            Op::Cast(Cast::BitCast | Cast::PtrToInt | Cast::IntToPtr) | Op::Freeze => {}
            // SSE2 extends a sign by unpacking and shifting.
            Op::Cast(Cast::SExt) if self.machine.family() == Family::Sse2 => {
                counts[Event::Shuffle] += registers;
                counts[Event::VectorLogic] += registers;
            }
            Op::Cast(_) => counts[Event::Conversion] += registers,
            _ => counts[Event::VectorLogic] += registers,
        }
    }

    /// One load or store of a vector, or of a scalar.
    pub fn transfer(&self, form: LaneForm, ty: Type, is_store: bool, is_masked: bool, counts: &mut Counts) {
        let (registers, lanes) = (self.registers(ty), f64::from(self.shape.width));
        let either = |load, store| if is_store { store } else { load };
        let is_native = self.machine.masks_natively(ty.bytes());
        match form {
            LaneForm::Broadcast if self.shape.width > 1 => counts[either(Event::Broadcast, Event::Store)] += 1.0,
            LaneForm::Broadcast => counts[either(Event::Load, Event::Store)] += 1.0,
            LaneForm::Contiguous if !is_masked => counts[either(Event::VectorLoad, Event::VectorStore)] += registers,
            LaneForm::Contiguous if is_native => counts[either(Event::MaskedLoad, Event::MaskedStore)] += registers,
            LaneForm::Reversed => {
                self.transfer(LaneForm::Contiguous, ty, is_store, is_masked, counts);
                counts[Event::Shuffle] += registers * (1.0 + f64::from(is_masked));
            }
            LaneForm::Strided(stride) if self.is_original && !is_masked => {
                self.field(stride, ty, is_store, false, counts)
            }
            LaneForm::Strided(stride) if is_native => {
                counts[either(Event::MaskedLoad, Event::MaskedStore)] += f64::from(stride) * registers;
                counts[Event::Shuffle] += f64::from(stride) * registers * (1.0 + f64::from(is_masked));
            }
            // At an edge, whole words move under a mask, and a loop takes the few elements that are left.
            LaneForm::Contiguous if self.is_masked && self.machine.masks_natively(WORD_BYTES) => {
                counts[either(Event::MaskedLoad, Event::MaskedStore)] += registers;
                counts[Event::Branch] += 3.0 * registers;
                counts[Event::NarrowMaskedLane] += lanes / 2.0;
            }
            // The idle lanes get another address.
            LaneForm::Gathered if is_masked && !self.is_original && !self.machine.gathers_natively(ty.bytes()) => {
                self.transfer(form, ty, is_store, false, counts);
                counts[Event::Blend] += self.registers(Type::Pointer);
                counts[Event::Shuffle] += lanes;
            }
            LaneForm::Contiguous | LaneForm::Strided(_) | LaneForm::Gathered => {
                counts[match is_masked && !self.machine.gathers_natively(ty.bytes()) {
                    true if self.shape.width > FEW_LANES => Event::NarrowMaskedLane,
                    true => either(Event::MaskedLaneLoad, Event::MaskedLaneStore),
                    false => either(Event::LaneLoad, Event::LaneStore),
                }] += lanes;
                counts[Event::Integer] += lanes * f64::from(form == LaneForm::Gathered);
            }
        }
    }

    fn lookup(&self, lookup: &Lookup, ty: Type, counts: &mut Counts) {
        let vectors = f64::from(lookup.vectors) * self.registers(ty);
        counts[Event::MaskedLoad] += vectors;
        counts[Event::Shuffle] += vectors * f64::from(ty.bytes() / WORD_BYTES);
        counts[Event::Blend] += vectors - self.registers(ty);
        if !lookup.shares_key {
            let steps = f64::from(self.shape.width.ilog2());
            counts[Event::Shuffle] += steps + 1.0;
            counts[Event::VectorLogic] += steps + 2.0 + 3.0 * vectors;
        }
    }

    /// One of so many fields of a struct that move together.
    pub fn field(&self, fields: u32, ty: Type, is_store: bool, is_masked: bool, counts: &mut Counts) {
        self.transfer(LaneForm::Contiguous, ty, is_store, is_masked, counts);
        // Three narrow fields fill no whole vector. Under a mask they move one by one, through the stack.
        if is_masked && !fields.is_power_of_two() && !self.machine.masks_natively(ty.bytes()) {
            let lanes = f64::from(fields * self.shape.width);
            counts[Event::NarrowMaskedLane] += lanes;
            counts[Event::Shuffle] += lanes;
        }
        let sources = (fields * ty.bytes() * self.shape.width).div_ceil(self.machine.vector_bytes);
        counts[Event::Shuffle] += f64::from(sources) * if ty.bytes() < 4 { 2.0 } else { 1.0 };
    }
}
