//! Gives a nest a copy for each likely value of its [`SmallSizes`]. LLVM's own passes then unroll its short loops.

use crate::contraction::{can_pin, pin};
use crate::ffi::read::{Opcode, Slot};
use crate::ffi::{Block, Builder, Copies, Fidelity, Snapshot, Value};
use crate::inline::open_fusion;
use crate::{Lifted, LowerError};
use conure_scop_model::SmallSizes;
use conure_scop_model::op::IntCompare;
use indexmap::{IndexMap, IndexSet};
use inkwell::module::Module;

/// The most operations through which a value ahead of the nest is computed again from the constant.
const MAX_DEPTH: usize = 6;

/// A nest that can be copied. It stays valid while passes only add phis.
pub struct Specialization<'m, 'ctx> {
    module: &'m Module<'ctx>,
    sizes: Vec<Value>,
    likely: Vec<Vec<u64>>,
    /// The header first.
    blocks: IndexSet<Block>,
    /// The branch into the loop.
    entering: Value,
}

impl<'m, 'ctx> Specialization<'m, 'ctx> {
    /// `None` if the function is to stay small, or if a copy might fuse other products.
    pub fn new(module: &'m Module<'ctx>, lifted: &Lifted, nest: &SmallSizes) -> Option<Self> {
        lifted.llvm.assert_in(module);
        let blocks: IndexSet<Block> = nest.blocks.iter().map(|&block| lifted.blocks[block]).collect();
        let mut entering = blocks[0].entering_terminators();
        entering.retain(|branch| !blocks.contains(&branch.containing_block()));
        let is_small =
            ["optsize", "minsize"].iter().any(|it| lifted.llvm.attribute_value(Slot::Function, it).is_some());
        let is_settled = open_fusion(module, lifted.llvm).is_none_or(|fuser| can_pin(fuser, lifted.llvm));
        let (&[entering], false, true) = (&entering[..], is_small, is_settled) else {
            return None;
        };
        let sizes: Vec<Value> = nest.sizes.iter().map(|&size| lifted.values[size]).collect();
        let is_number = |size: &Value| size.ty().int_width().is_some_and(|bits| bits >= 8);
        let is_plain = entering.is(&[Opcode::LLVMBr]) && sizes.iter().all(is_number);
        is_plain.then_some(Specialization { module, sizes, likely: nest.likely.clone(), blocks, entering })
    }

    /// Settles which products are fused, as unrolling moves them, and gives each nest a preheader, in which the copies of an earlier one
    /// meet. This comes before any other change to their function.
    pub fn prepare(nests: &mut [Self]) {
        let Some(first) = nests.first() else { return };
        let (b, function) = (&Builder::new(first.module), first.entering.containing_function());
        if let Some(fuser) = open_fusion(first.module, function) {
            pin(b, fuser, function);
        }
        nests.iter_mut().for_each(|nest| nest.entering = b.split_edge(nest.entering, nest.blocks[0]));
    }

    /// Adds the copies. The function must be prepared, and then in LCSSA form. If the result is not valid, it is restored.
    pub fn apply(&self) -> Result<(), LowerError> {
        let (b, header, function) = (&Builder::new(self.module), self.blocks[0], self.entering.containing_function());
        let snapshot = Snapshot::of(b, function);
        let mut jump = b.split_edge(self.entering, header);
        b.move_before(jump);
        let frozen: Vec<Value> = self.sizes.iter().map(|&size| b.freeze(size)).collect();
        for likely in &self.likely {
            let constants: Vec<Value> =
                frozen.iter().zip(likely).map(|(size, &value)| size.ty().constant(value)).collect();
            let test = jump.containing_block();
            let (rest, start) = (b.split_off(jump), b.add_block(function));
            b.move_to_end(test);
            let tests = frozen.iter().zip(&constants).map(|(&size, &constant)| b.icmp(IntCompare::Eq, size, constant));
            b.branch(tests.reduce(|all, test| b.and(all, test)).expect("it has a size"), start, rest);
            jump = rest.terminator().expect("it holds the jump");

            let copy = b.clone_loop(&self.blocks, header, &[(rest, start)].into(), &[], Fidelity::Whole);
            b.move_to_end(start);
            let mut known = self.sizes.iter().copied().zip(constants).collect();
            for old in self.blocks.iter().flat_map(|block| block.instructions()) {
                for (position, operand) in old.operands().into_iter().enumerate() {
                    let is_ahead = copy.of(operand) == operand;
                    let new = if is_ahead { with_constant(b, operand, &mut known, MAX_DEPTH) } else { operand };
                    if new != operand {
                        copy.of(old).set_operand(position, new);
                    }
                }
            }
            b.jump(copy.block(header));
            self.join_exits(&copy);
        }
        function.passes_verifier().then(|| snapshot.keep_edits()).ok_or(LowerError::Invalid)
    }

    fn join_exits(&self, copy: &Copies) {
        let successors = self.blocks.iter().filter_map(|block| block.terminator()).flat_map(Value::successors);
        for exit in successors.filter(|it| !self.blocks.contains(it)).collect::<IndexSet<_>>() {
            for phi in exit.instructions().into_iter().take_while(|it| it.is(&[Opcode::LLVMPHI])) {
                let edges = phi.incoming().into_iter().filter(|edge| self.blocks.contains(&edge.0));
                edges.for_each(|(from, value)| phi.add_incoming(copy.of(value), copy.block(from)));
            }
        }
    }
}

/// A value from ahead of the nest, computed again if it is integer arithmetic on the sizes.
fn with_constant(b: &Builder, value: Value, known: &mut IndexMap<Value, Value>, depth: usize) -> Value {
    if let Some(&new) = known.get(&value) {
        return new;
    }
    if depth == 0 || !is_arithmetic(value) {
        return value;
    }
    let operands: Vec<Value> = value.operands().into_iter().map(|it| with_constant(b, it, known, depth - 1)).collect();
    let new = if operands == value.operands() { value } else { b.copy(value, &operands) };
    known.insert(value, new);
    new
}

fn is_arithmetic(value: Value) -> bool {
    use Opcode::*;
    let is_extreme = |callee: Value| {
        ["smin", "smax", "umin", "umax"].iter().any(|it| callee.name().starts_with(&format!("llvm.{it}.")))
    };
    value.is_instruction()
        && (value.is(&[
            LLVMAdd, LLVMSub, LLVMMul, LLVMUDiv, LLVMSDiv, LLVMShl, LLVMLShr, LLVMAShr, LLVMAnd, LLVMOr, LLVMXor,
        ]) || value.is(&[LLVMZExt, LLVMSExt, LLVMTrunc, LLVMICmp, LLVMSelect, LLVMFreeze, LLVMGetElementPtr])
            || value.is(&[LLVMCall]) && value.callee().is_some_and(is_extreme))
}
