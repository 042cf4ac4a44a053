//! Reading IR. Each method checks what kind of value it is given before LLVM casts it.

use super::{Block, Ty, Value};
use conure_scop_model::op::Flags;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMAttributeRef, LLVMValueRef};
use inkwell::llvm_sys::target::{
    LLVMABISizeOfType, LLVMByteOrder, LLVMByteOrdering, LLVMGetModuleDataLayout, LLVMOffsetOfElement, LLVMPointerSize,
    LLVMStoreSizeOfType, LLVMTargetDataRef,
};
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMAttributeFunctionIndex, LLVMGEPFlagInBounds};
pub(crate) use inkwell::llvm_sys::{
    LLVMIntPredicate as IntPredicate, LLVMOpcode as Opcode, LLVMRealPredicate as RealPredicate,
    LLVMTypeKind as TypeKind, LLVMValueKind as Kind,
};
use inkwell::module::Module;
use std::ffi::c_char;
use std::iter::successors;

/// What an attribute is attached to.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Function,
    Result,
    Argument(u32),
}

/// The sizes and offsets of a module's target.
#[derive(Clone, Copy)]
pub(crate) struct Layout(LLVMTargetDataRef);

fn present(value: LLVMValueRef) -> Option<Value> {
    (!value.is_null()).then_some(Value(value))
}

/// `start` is null, or points to `length` bytes.
pub(super) unsafe fn string_at(start: *const c_char, length: usize) -> String {
    if start.is_null() {
        return String::new();
    }
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) }).into_owned()
}

impl Value {
    pub(crate) fn kind(self) -> Kind {
        unsafe { LLVMGetValueKind(self.0) }
    }

    pub(crate) fn ty(self) -> Ty {
        Ty(unsafe { LLVMTypeOf(self.0) })
    }

    pub(crate) fn name(self) -> String {
        let mut length = 0;
        unsafe { string_at(LLVMGetValueName2(self.0, &mut length), length) }
    }

    /// The opcode of an instruction or constant expression.
    pub(crate) fn opcode(self) -> Option<Opcode> {
        match self.kind() {
            Kind::LLVMInstructionValueKind => Some(unsafe { LLVMGetInstructionOpcode(self.0) }),
            Kind::LLVMConstantExprValueKind => Some(unsafe { LLVMGetConstOpcode(self.0) }),
            _ => None,
        }
    }

    pub(crate) fn is(self, opcodes: &[Opcode]) -> bool {
        self.opcode().is_some_and(|opcode| opcodes.contains(&opcode))
    }

    fn is_call(self) -> bool {
        self.is(&[Opcode::LLVMCall, Opcode::LLVMInvoke, Opcode::LLVMCallBr])
    }

    /// The operands of an instruction or constant expression; of a call, only its arguments.
    pub(crate) fn operands(self) -> Vec<Value> {
        let count = match self.opcode() {
            None => 0,
            Some(_) if self.is_call() => unsafe { LLVMGetNumArgOperands(self.0) },
            Some(_) => unsafe { LLVMGetNumOperands(self.0) as u32 },
        };
        (0..count).filter_map(|index| present(unsafe { LLVMGetOperand(self.0, index) })).collect()
    }

    /// Every value that an instruction uses, apart from blocks and metadata.
    pub(crate) fn uses(self) -> Vec<Value> {
        let count = if self.opcode().is_some() { unsafe { LLVMGetNumOperands(self.0) as u32 } } else { 0 };
        let is_data =
            |value: &Value| !matches!(value.kind(), Kind::LLVMBasicBlockValueKind | Kind::LLVMMetadataAsValueValueKind);
        (0..count).filter_map(|index| present(unsafe { LLVMGetOperand(self.0, index) })).filter(is_data).collect()
    }

    /// The function that a call names.
    pub(crate) fn callee(self) -> Option<Value> {
        let callee = self.is_call().then(|| Value(unsafe { LLVMGetCalledValue(self.0) }))?;
        let fits = || unsafe { LLVMGetCalledFunctionType(self.0) == LLVMGlobalGetValueType(callee.0) };
        (callee.kind() == Kind::LLVMFunctionValueKind && fits()).then_some(callee)
    }

    pub(crate) fn has_operand_bundles(self) -> bool {
        self.is_call() && unsafe { LLVMGetNumOperandBundles(self.0) } > 0
    }

    /// The blocks of a function.
    pub(crate) fn blocks(self) -> Vec<Block> {
        let block = |raw: inkwell::llvm_sys::prelude::LLVMBasicBlockRef| (!raw.is_null()).then_some(Block(raw));
        let is_function = self.kind() == Kind::LLVMFunctionValueKind;
        let first = if is_function { block(unsafe { LLVMGetFirstBasicBlock(self.0) }) } else { None };
        successors(first, |previous| block(unsafe { LLVMGetNextBasicBlock(previous.0) })).collect()
    }

    /// The instructions of a function.
    pub(crate) fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().into_iter().flat_map(Block::instructions)
    }

    /// The arguments of a function.
    pub(crate) fn arguments(self) -> Vec<Value> {
        let count = if self.kind() == Kind::LLVMFunctionValueKind { unsafe { LLVMCountParams(self.0) } } else { 0 };
        (0..count).map(|index| Value(unsafe { LLVMGetParam(self.0, index) })).collect()
    }

    /// The targets of a terminator, in LLVM's order.
    pub(crate) fn successors(self) -> Vec<Block> {
        let is_terminator = unsafe { !LLVMIsATerminatorInst(self.0).is_null() };
        let count = if is_terminator { unsafe { LLVMGetNumSuccessors(self.0) } } else { 0 };
        (0..count).map(|index| Block(unsafe { LLVMGetSuccessor(self.0, index) })).collect()
    }

    /// The case values of a switch, one for each successor after the first.
    pub(crate) fn case_values(self) -> Vec<Value> {
        let count = if self.is(&[Opcode::LLVMSwitch]) { unsafe { LLVMGetNumSuccessors(self.0) } } else { 0 };
        (1..count).map(|index| Value(unsafe { LLVMGetSwitchCaseValue(self.0, index) })).collect()
    }

    /// The pad or `catchswitch` that a `catchret`, `catchpad` or `catchswitch` belongs to.
    pub(crate) fn catch_parent(self) -> Option<Value> {
        match self.opcode()? {
            Opcode::LLVMCatchRet | Opcode::LLVMCatchSwitch => self.operands().first().copied(),
            Opcode::LLVMCatchPad => self.operands().last().copied(),
            _ => None,
        }
    }

    /// Whether it is a constant that names a thread-local variable, and so differs between threads.
    pub(crate) fn is_thread_dependent(self) -> bool {
        match self.kind() {
            Kind::LLVMGlobalVariableValueKind => unsafe { LLVMIsThreadLocal(self.0) != 0 },
            Kind::LLVMConstantExprValueKind => self.operands().into_iter().any(Value::is_thread_dependent),
            _ => false,
        }
    }

    /// Whether it is a function that x86 calls on an interrupt.
    pub(crate) fn has_interrupt_convention(self) -> bool {
        self.kind() == Kind::LLVMFunctionValueKind
            && unsafe { LLVMGetFunctionCallConv(self.0) } == inkwell::llvm_sys::LLVMCallConv::LLVMX86INTRCallConv as u32
    }

    pub(crate) fn is_undefined(self) -> bool {
        unsafe { LLVMIsUndef(self.0) != 0 }
    }

    /// The value of a function's string attribute.
    pub(crate) fn string_attribute(self, key: &str) -> Option<String> {
        let (function, mut length) = (present(unsafe { LLVMIsAFunction(self.0) })?, 0);
        unsafe {
            let found = LLVMGetStringAttributeAtIndex(
                function.0,
                LLVMAttributeFunctionIndex,
                key.as_ptr().cast(),
                key.len() as u32,
            );
            (!found.is_null()).then(|| string_at(LLVMGetStringAttributeValue(found, &mut length), length as usize))
        }
    }

    /// The value of a call's own string attribute.
    pub(crate) fn call_attribute(self, key: &str) -> Option<String> {
        let (call, mut length) = (present(unsafe { LLVMIsACallInst(self.0) })?, 0);
        unsafe {
            let found = LLVMGetCallSiteStringAttribute(
                call.0,
                LLVMAttributeFunctionIndex,
                key.as_ptr().cast(),
                key.len() as u32,
            );
            (!found.is_null()).then(|| string_at(LLVMGetStringAttributeValue(found, &mut length), length as usize))
        }
    }

    /// The function of this name in a function's module.
    pub(crate) fn sibling(self, name: &str) -> Option<Value> {
        present(unsafe {
            LLVMGetNamedFunctionWithLength(LLVMGetGlobalParent(self.0), name.as_ptr().cast(), name.len())
        })
    }

    /// The incoming blocks and values of a phi.
    pub(crate) fn incoming(self) -> Vec<(Block, Value)> {
        let count = if self.is(&[Opcode::LLVMPHI]) { unsafe { LLVMCountIncoming(self.0) } } else { 0 };
        let pair = |i| unsafe { (Block(LLVMGetIncomingBlock(self.0, i)), Value(LLVMGetIncomingValue(self.0, i))) };
        (0..count).map(pair).collect()
    }

    /// The bits of an integer of up to 64 bits, a single or a double, zero-extended. A NaN has none,
    /// as its payload would not survive the C API.
    pub(crate) fn constant_bits(self) -> Option<u64> {
        let real = || Some(unsafe { LLVMConstRealGetDouble(self.0, &mut 0) }).filter(|real| !real.is_nan());
        match (self.kind(), self.ty().kind()) {
            (Kind::LLVMConstantIntValueKind, _) if self.ty().int_width()? <= 64 => {
                Some(unsafe { LLVMConstIntGetZExtValue(self.0) })
            }
            (Kind::LLVMConstantFPValueKind, TypeKind::LLVMDoubleTypeKind) => Some(real()?.to_bits()),
            (Kind::LLVMConstantFPValueKind, TypeKind::LLVMFloatTypeKind) => Some((real()? as f32).to_bits().into()),
            _ => None,
        }
    }

    /// The value of a floating-point constant, or of the first lane of a vector of them.
    pub(crate) fn uniform_real(self) -> Option<f64> {
        let is_vector = self.is_literal() && self.lanes().is_some();
        let number = if is_vector { present(unsafe { LLVMGetAggregateElement(self.0, 0) })? } else { self };
        (number.kind() == Kind::LLVMConstantFPValueKind).then(|| unsafe { LLVMConstRealGetDouble(number.0, &mut 0) })
    }

    pub(crate) fn int_predicate(self) -> Option<IntPredicate> {
        self.is(&[Opcode::LLVMICmp]).then(|| unsafe { LLVMGetICmpPredicate(self.0) })
    }

    pub(crate) fn real_predicate(self) -> Option<RealPredicate> {
        self.is(&[Opcode::LLVMFCmp]).then(|| unsafe { LLVMGetFCmpPredicate(self.0) })
    }

    /// The fast-math and poison-generating flags of an instruction.
    pub(crate) fn flags(self) -> Flags {
        use Opcode::*;
        let (Some(opcode), Kind::LLVMInstructionValueKind) = (self.opcode(), self.kind()) else {
            return Flags::NONE;
        };
        let flag = |is_set: i32, flag| if is_set != 0 { flag } else { Flags::NONE };
        unsafe {
            match opcode {
                LLVMAdd | LLVMSub | LLVMMul | LLVMShl => {
                    flag(LLVMGetNSW(self.0), Flags::NSW) | flag(LLVMGetNUW(self.0), Flags::NUW)
                }
                LLVMSDiv | LLVMUDiv | LLVMLShr | LLVMAShr => flag(LLVMGetExact(self.0), Flags::EXACT),
                LLVMOr => flag(LLVMGetIsDisjoint(self.0), Flags::DISJOINT),
                LLVMZExt | LLVMUIToFP => flag(LLVMGetNNeg(self.0), Flags::NNEG),
                LLVMGetElementPtr => {
                    flag((LLVMGEPGetNoWrapFlags(self.0) & LLVMGEPFlagInBounds) as i32, Flags::IN_BOUNDS)
                }
                _ if LLVMCanValueUseFastMathFlags(self.0) != 0 => Flags::from_fast_math(LLVMGetFastMathFlags(self.0)),
                _ => Flags::NONE,
            }
        }
    }

    pub(crate) fn is_volatile(self) -> bool {
        self.is(&[Opcode::LLVMLoad, Opcode::LLVMStore]) && unsafe { LLVMGetVolatile(self.0) } != 0
    }

    pub(crate) fn is_atomic(self) -> bool {
        self.is(&[Opcode::LLVMAtomicRMW, Opcode::LLVMAtomicCmpXchg, Opcode::LLVMFence])
            || self.is(&[Opcode::LLVMLoad, Opcode::LLVMStore])
                && unsafe { LLVMGetOrdering(self.0) } != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
    }

    /// The size of an alloca, if it is a constant.
    pub(crate) fn allocated_bytes(self, layout: Layout) -> Option<u64> {
        self.operands().first()?.constant_bits()?.checked_mul(layout.pitch(self.pointee_type()?)?)
    }

    /// The alignment of a load, a store or an alloca.
    pub(crate) fn alignment(self) -> u32 {
        if self.is(&[Opcode::LLVMLoad, Opcode::LLVMStore, Opcode::LLVMAlloca]) {
            unsafe { LLVMGetAlignment(self.0) }
        } else {
            1
        }
    }

    /// The type that a GEP indexes, an alloca allocates or a global variable holds.
    pub(crate) fn pointee_type(self) -> Option<Ty> {
        match self.opcode() {
            Some(Opcode::LLVMGetElementPtr) => Some(Ty(unsafe { LLVMGetGEPSourceElementType(self.0) })),
            Some(Opcode::LLVMAlloca) => Some(Ty(unsafe { LLVMGetAllocatedType(self.0) })),
            _ if self.is_global_variable() => Some(Ty(unsafe { LLVMGlobalGetValueType(self.0) })),
            _ => None,
        }
    }

    pub(crate) fn is_global_variable(self) -> bool {
        self.kind() == Kind::LLVMGlobalVariableValueKind
    }

    pub(crate) fn is_constant_global(self) -> bool {
        self.is_global_variable() && unsafe { LLVMIsGlobalConstant(self.0) } != 0
    }

    /// Whether no other module can name this global.
    pub(super) fn is_local(self) -> bool {
        use inkwell::llvm_sys::LLVMLinkage::{LLVMInternalLinkage, LLVMPrivateLinkage};
        matches!(unsafe { LLVMGetLinkage(self.0) }, LLVMInternalLinkage | LLVMPrivateLinkage)
    }

    /// Whether it is a variable that may change, and that no other module can name.
    pub(crate) fn is_private_variable(self) -> bool {
        self.is_global_variable() && !self.is_constant_global() && self.is_local()
    }

    /// Of a global variable.
    pub(crate) fn initializer(self) -> Option<Value> {
        present(unsafe { LLVMGetInitializer(self.0) })
    }

    /// Whether it is a constant of all zeros.
    pub(crate) fn is_null(self) -> bool {
        unsafe { LLVMIsNull(self.0) != 0 }
    }

    /// Whether this is a function or variable whose definition here is the one that the program uses.
    pub(crate) fn has_final_definition(self) -> bool {
        use inkwell::llvm_sys::LLVMLinkage::*;
        (self.is_global_variable() || self.kind() == Kind::LLVMFunctionValueKind)
            && unsafe { LLVMIsDeclaration(self.0) } == 0
            && !matches!(
                unsafe { LLVMGetLinkage(self.0) },
                LLVMLinkOnceAnyLinkage | LLVMWeakAnyLinkage | LLVMCommonLinkage | LLVMAppendingLinkage
            )
            && !self.may_be_interposed()
    }

    /// Whether the module lets another part of the program replace this global when it is loaded.
    fn may_be_interposed(self) -> bool {
        const FLAG: &str = "SemanticInterposition";
        unsafe {
            let module = LLVMGetGlobalParent(self.0);
            let flag = LLVMGetModuleFlag(module, FLAG.as_ptr().cast(), FLAG.len());
            let is_zero = || {
                let operands = Value(LLVMMetadataAsValue(LLVMGetModuleContext(module), flag)).elements();
                operands.first().and_then(|&value| value?.constant_bits()) == Some(0)
            };
            !flag.is_null()
                && !is_zero()
                && !self.is_local()
                && LLVMGetVisibility(self.0) == inkwell::llvm_sys::LLVMVisibility::LLVMDefaultVisibility
        }
    }

    /// The number, or else 0, that an attribute of a function or of a call site carries.
    /// Not for attributes that carry a type or a range.
    pub(crate) fn attribute_value(self, slot: Slot, name: &str) -> Option<u64> {
        let index = match slot {
            Slot::Function => LLVMAttributeFunctionIndex,
            Slot::Result => 0,
            Slot::Argument(position) => position + 1,
        };
        let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
        let attribute: LLVMAttributeRef = match self.kind() {
            Kind::LLVMFunctionValueKind => unsafe { LLVMGetEnumAttributeAtIndex(self.0, index, kind) },
            _ if self.is_call() => unsafe { LLVMGetCallSiteEnumAttribute(self.0, index, kind) },
            _ => return None,
        };
        (!attribute.is_null()).then(|| unsafe { LLVMGetEnumAttributeValue(attribute) })
    }
}

impl Block {
    /// Its instructions, the terminator last.
    pub(crate) fn instructions(self) -> Vec<Value> {
        let first = present(unsafe { LLVMGetFirstInstruction(self.0) });
        successors(first, |previous| present(unsafe { LLVMGetNextInstruction(previous.0) })).collect()
    }

    pub(crate) fn terminator(self) -> Option<Value> {
        present(unsafe { LLVMGetBasicBlockTerminator(self.0) })
    }
}

impl Ty {
    pub(crate) fn kind(self) -> TypeKind {
        unsafe { LLVMGetTypeKind(self.0) }
    }

    pub(crate) fn int_width(self) -> Option<u32> {
        (self.kind() == TypeKind::LLVMIntegerTypeKind).then(|| unsafe { LLVMGetIntTypeWidth(self.0) })
    }

    /// Whether it is a pointer in the default address space.
    pub(crate) fn is_plain_pointer(self) -> bool {
        self.kind() == TypeKind::LLVMPointerTypeKind && unsafe { LLVMGetPointerAddressSpace(self.0) } == 0
    }

    /// The type of an array's or vector's elements.
    pub(crate) fn element(self) -> Option<Ty> {
        matches!(self.kind(), TypeKind::LLVMArrayTypeKind | TypeKind::LLVMVectorTypeKind)
            .then(|| Ty(unsafe { LLVMGetElementType(self.0) }))
    }

    fn fields(self) -> Vec<Ty> {
        let is_record = self.kind() == TypeKind::LLVMStructTypeKind;
        let count = if is_record { unsafe { LLVMCountStructElementTypes(self.0) } } else { 0 };
        (0..count).map(|index| Ty(unsafe { LLVMStructGetTypeAtIndex(self.0, index) })).collect()
    }

    /// Whether it has a size that is known when compiling. LLVM aborts if asked for any other's.
    fn has_fixed_size(self) -> bool {
        (unsafe { LLVMTypeIsSized(self.0) }) != 0
            && !matches!(self.kind(), TypeKind::LLVMScalableVectorTypeKind | TypeKind::LLVMTargetExtTypeKind)
            && self.element().into_iter().chain(self.fields()).all(Ty::has_fixed_size)
    }
}

impl Layout {
    pub(crate) fn of(module: &Module) -> Layout {
        Layout(unsafe { LLVMGetModuleDataLayout(module.as_mut_ptr()) })
    }

    pub(crate) fn is_little_endian_64(self) -> bool {
        unsafe { LLVMPointerSize(self.0) == 8 && LLVMByteOrder(self.0) == LLVMByteOrdering::LLVMLittleEndian }
    }

    /// The bytes that a store writes.
    pub(crate) fn store_size(self, ty: Ty) -> Option<u64> {
        ty.has_fixed_size().then(|| unsafe { LLVMStoreSizeOfType(self.0, ty.0) })
    }

    /// The bytes from one element of an array to the next.
    pub(crate) fn pitch(self, ty: Ty) -> Option<u64> {
        ty.has_fixed_size().then(|| unsafe { LLVMABISizeOfType(self.0, ty.0) })
    }

    /// The offset and type of a field of a struct.
    pub(crate) fn field(self, aggregate: Ty, index: u64) -> Option<(u64, Ty)> {
        let ty = *aggregate.fields().get(usize::try_from(index).ok()?)?;
        aggregate.has_fixed_size().then(|| (unsafe { LLVMOffsetOfElement(self.0, aggregate.0, index as u32) }, ty))
    }
}

impl Value {
    /// That of a conditional branch.
    pub(crate) fn branch_condition(self) -> Option<Value> {
        let is_conditional = self.is(&[Opcode::LLVMBr]) && self.successors().len() == 2;
        is_conditional.then(|| Value(unsafe { LLVMGetCondition(self.0) }))
    }
}

impl Block {
    /// One for each edge that leads to it.
    pub(crate) fn entering_terminators(self) -> Vec<Value> {
        Value(unsafe { LLVMBasicBlockAsValue(self.0) }).instruction_users()
    }
}
