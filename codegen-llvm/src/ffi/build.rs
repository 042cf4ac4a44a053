//! Builds types, constants and instructions.

use super::{Block, Ty, Value};
use conure_scop_model::op::{Binary, Cast, FloatCompare, IntCompare};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBuilderRef, LLVMContextRef, LLVMModuleRef};
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMAtomicRMWBinOp, LLVMIntPredicate, LLVMLinkage, LLVMOpcode};
use inkwell::llvm_sys::{LLVMRealPredicate, LLVMTypeKind};
use inkwell::module::Module;
use std::ffi::{CString, c_char};

const UNNAMED: *const c_char = c"".as_ptr();

/// An insertion point in a module.
pub(crate) struct Builder {
    pub(super) raw: LLVMBuilderRef,
    pub(super) module: LLVMModuleRef,
    pub(super) context: LLVMContextRef,
}

impl Drop for Builder {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

fn raw_values(values: &[Value]) -> Vec<*mut inkwell::llvm_sys::LLVMValue> {
    values.iter().map(|value| value.0).collect()
}

fn raw_types(types: &[Ty]) -> Vec<*mut inkwell::llvm_sys::LLVMType> {
    types.iter().map(|ty| ty.0).collect()
}

impl Ty {
    /// A vector of this type, or the type itself if there are no lanes.
    pub(crate) fn with_lanes(self, lanes: Option<u32>) -> Ty {
        lanes.map_or(self, |lanes| Ty(unsafe { LLVMVectorType(self.0, lanes) }))
    }

    /// The size of a vector of numbers.
    pub(crate) fn vector_bits(self) -> Option<u32> {
        unsafe {
            let element =
                (LLVMGetTypeKind(self.0) == LLVMTypeKind::LLVMVectorTypeKind).then(|| LLVMGetElementType(self.0))?;
            let bits = match LLVMGetTypeKind(element) {
                LLVMTypeKind::LLVMIntegerTypeKind => LLVMGetIntTypeWidth(element),
                LLVMTypeKind::LLVMFloatTypeKind => 32,
                LLVMTypeKind::LLVMDoubleTypeKind => 64,
                _ => return None,
            };
            Some(bits * LLVMGetVectorSize(self.0))
        }
    }

    pub(crate) fn array_of(self, count: u64) -> Ty {
        Ty(unsafe { LLVMArrayType2(self.0, count) })
    }

    /// A value that nothing may depend on, and that takes no instruction to make.
    pub(crate) fn poison(self) -> Value {
        Value(unsafe { LLVMGetPoison(self.0) })
    }

    pub(crate) fn zero(self) -> Value {
        Value(unsafe { LLVMConstNull(self.0) })
    }

    pub(crate) fn constant(self, bits: u64) -> Value {
        let width = unsafe { LLVMGetIntTypeWidth(self.0) };
        Value(unsafe { LLVMConstInt(self.0, bits & (u64::MAX >> (64 - width.min(64))), 0) })
    }

    pub(crate) fn function_returning(self, parameters: &[Ty], is_variadic: bool) -> Ty {
        let mut parameters = raw_types(parameters);
        Ty(unsafe { LLVMFunctionType(self.0, parameters.as_mut_ptr(), parameters.len() as u32, is_variadic.into()) })
    }
}

impl Value {
    /// The number of its lanes, if it is a vector.
    pub(crate) fn lanes(self) -> Option<u32> {
        let ty = self.ty().0;
        unsafe { (LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMVectorTypeKind).then(|| LLVMGetVectorSize(ty)) }
    }

    /// Gives a call the calling convention of a function.
    pub(crate) fn with_convention_of(self, function: Value) -> Value {
        unsafe { LLVMSetInstructionCallConv(self.0, LLVMGetFunctionCallConv(function.0)) };
        self
    }

    /// The number of lanes of a vector.
    pub(crate) fn width(self) -> u32 {
        self.lanes().expect("the value is a vector")
    }

    pub(crate) fn is_literal(self) -> bool {
        unsafe { LLVMIsConstant(self.0) != 0 }
    }

    /// Whether it means the same in any function and on any thread, so that it need not be passed.
    pub(crate) fn is_universal(self) -> bool {
        self.is_literal() && !self.is_thread_dependent()
    }

    pub(crate) fn parameter(self, index: usize) -> Value {
        Value(unsafe { LLVMGetParam(self.0, index as u32) })
    }

    pub(crate) fn add_incoming(self, mut value: Value, mut block: Block) {
        unsafe { LLVMAddIncoming(self.0, &mut value.0, &mut block.0, 1) }
    }

    /// Sets the alignment of a load, store, alloca or function.
    pub(crate) fn aligned(self, bytes: u32) -> Value {
        unsafe { LLVMSetAlignment(self.0, bytes) };
        self
    }

    /// Keeps a load or store as it is.
    pub(crate) fn thread_local(self) -> Value {
        unsafe { LLVMSetThreadLocal(self.0, 1) };
        self
    }

    /// Makes a load or a store of a word atomic, and orders nothing by it.
    pub(crate) fn relaxed(self) -> Value {
        unsafe { LLVMSetOrdering(self.0, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic) };
        self.aligned(8)
    }

    /// The same, but LLVM moves other accesses past it as freely as past a plain one.
    pub(crate) fn unordered(self) -> Value {
        unsafe { LLVMSetOrdering(self.0, LLVMAtomicOrdering::LLVMAtomicOrderingUnordered) };
        self.aligned(8)
    }

    pub(crate) fn volatile(self) -> Value {
        unsafe { LLVMSetVolatile(self.0, 1) };
        self
    }

    /// Sets fast-math flags, if it is an instruction that takes them.
    pub(crate) fn with_fast_math(self, bits: u32) -> Value {
        unsafe {
            if bits != 0 && !LLVMIsAInstruction(self.0).is_null() && LLVMCanValueUseFastMathFlags(self.0) != 0 {
                LLVMSetFastMathFlags(self.0, bits);
            }
        }
        self
    }

    /// Sets `nsw`, if it is an instruction and was not folded to a constant.
    pub(crate) fn without_signed_wrap(self) -> Value {
        if !self.is_literal() {
            unsafe { LLVMSetNSW(self.0, 1) };
        }
        self
    }
}

/// Types, constants and globals.
impl Builder {
    pub(crate) fn new(module: &Module) -> Builder {
        Builder::in_module(module.as_mut_ptr())
    }

    /// Another insertion point in the same module.
    pub(crate) fn another(&self) -> Builder {
        Builder::in_module(self.module)
    }

    pub(super) fn in_module(module: LLVMModuleRef) -> Builder {
        let context = unsafe { LLVMGetModuleContext(module) };
        Builder { raw: unsafe { LLVMCreateBuilderInContext(context) }, module, context }
    }

    pub(crate) fn triple(&self) -> String {
        unsafe { std::ffi::CStr::from_ptr(LLVMGetTarget(self.module)) }.to_string_lossy().into_owned()
    }

    pub(crate) fn void(&self) -> Ty {
        Ty(unsafe { LLVMVoidTypeInContext(self.context) })
    }

    pub(crate) fn int(&self, bits: u32) -> Ty {
        Ty(unsafe { LLVMIntTypeInContext(self.context, bits) })
    }

    pub(crate) fn float(&self) -> Ty {
        Ty(unsafe { LLVMFloatTypeInContext(self.context) })
    }

    pub(crate) fn double(&self) -> Ty {
        Ty(unsafe { LLVMDoubleTypeInContext(self.context) })
    }

    pub(crate) fn pointer(&self) -> Ty {
        Ty(unsafe { LLVMPointerTypeInContext(self.context, 0) })
    }

    pub(crate) fn struct_of(&self, fields: &[Ty]) -> Ty {
        let mut fields = raw_types(fields);
        Ty(unsafe { LLVMStructTypeInContext(self.context, fields.as_mut_ptr(), fields.len() as u32, 0) })
    }

    pub(crate) fn i64(&self, value: i64) -> Value {
        self.int(64).constant(value as u64)
    }

    pub(crate) fn i32(&self, value: u32) -> Value {
        self.int(32).constant(value.into())
    }

    pub(crate) fn real(&self, ty: Ty, value: f64) -> Value {
        Value(unsafe { LLVMConstReal(ty.0, value) })
    }

    pub(crate) fn bool(&self, value: bool) -> Value {
        self.int(1).constant(value.into())
    }

    pub(crate) fn constant_vector(&self, lanes: impl Iterator<Item = Value>) -> Value {
        let mut lanes: Vec<_> = lanes.map(|lane| lane.0).collect();
        Value(unsafe { LLVMConstVector(lanes.as_mut_ptr(), lanes.len() as u32) })
    }

    /// A new function or global that only this module sees.
    fn private(value: Value) -> Value {
        unsafe { LLVMSetLinkage(value.0, LLVMLinkage::LLVMInternalLinkage) };
        value
    }

    pub(crate) fn add_function(&self, name: &str, ty: Ty) -> Value {
        Builder::private(Value(unsafe { LLVMAddFunction(self.module, c_string(name).as_ptr(), ty.0) }))
    }

    pub(crate) fn add_global(&self, name: &str, initial: Value) -> Value {
        let global = unsafe { LLVMAddGlobal(self.module, initial.ty().0, c_string(name).as_ptr()) };
        unsafe { LLVMSetInitializer(global, initial.0) };
        Builder::private(Value(global))
    }

    /// A constant array.
    pub(crate) fn add_table(&self, name: &str, words: &[i64]) -> Value {
        let mut elements: Vec<_> = words.iter().map(|&word| self.i64(word).0).collect();
        let array = unsafe { LLVMConstArray2(self.int(64).0, elements.as_mut_ptr(), words.len() as u64) };
        let global = self.add_global(name, Value(array));
        unsafe { LLVMSetGlobalConstant(global.0, 1) };
        global
    }

    /// The module's one constant of so many words of zeros.
    pub(crate) fn zeros(&self, words: usize) -> Value {
        let name = format!("conure.zeros{words}");
        let known = unsafe { LLVMGetNamedGlobal(self.module, c_string(&name).as_ptr()) };
        if known.is_null() { self.add_table(&name, &vec![0; words]) } else { Value(known) }
    }

    pub(crate) fn add_string(&self, text: &str) -> Value {
        let bytes = unsafe { LLVMConstStringInContext2(self.context, text.as_ptr().cast(), text.len(), 0) };
        self.add_global("conure.text", Value(bytes))
    }
}

/// Blocks and control flow.
impl Builder {
    pub(crate) fn add_block(&self, function: Value) -> Block {
        Block(unsafe { LLVMAppendBasicBlockInContext(self.context, function.0, UNNAMED) })
    }

    pub(crate) fn current(&self) -> Block {
        Block(unsafe { LLVMGetInsertBlock(self.raw) })
    }

    pub(crate) fn move_to_end(&self, block: Block) {
        unsafe { LLVMPositionBuilderAtEnd(self.raw, block.0) }
    }

    pub(crate) fn move_before(&self, instruction: Value) {
        unsafe { LLVMPositionBuilderBefore(self.raw, instruction.0) }
    }

    pub(crate) fn jump(&self, target: Block) -> Value {
        Value(unsafe { LLVMBuildBr(self.raw, target.0) })
    }

    pub(crate) fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(unsafe { LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0) })
    }

    /// Branches to `rare` if `condition` holds, and lays the code out for the other case.
    pub(crate) fn branch_rarely(&self, condition: Value, rare: Block, usual: Block) {
        let [once, often] = [1, 1 << 20].map(|weight| self.as_metadata(self.i32(weight)));
        self.attach(
            self.branch(condition, rare, usual),
            "prof",
            self.node(&[self.text("branch_weights"), once, often]),
        );
    }

    /// Has the callee of a rare call save the general registers, where the target can, so that the caller need not.
    pub(crate) fn keep_registers(&self, call: Value) {
        const PRESERVE_MOST: u32 = 14;
        if ["x86_64-", "aarch64-"].iter().any(|architecture| self.triple().starts_with(architecture)) {
            call.with_convention(PRESERVE_MOST);
        }
    }

    /// Leading arguments for such a call that send its other integers to the stack. On x86-64 those would displace values from
    /// six of the caller's few registers, and LLVM may then leave these in memory throughout a loop.
    pub(crate) fn unused_argument_registers(&self) -> Vec<Value> {
        vec![self.int(64).poison(); if self.triple().starts_with("x86_64-") { 6 } else { 0 }]
    }

    pub(crate) fn unreachable(&self) {
        unsafe { LLVMBuildUnreachable(self.raw) };
    }

    pub(crate) fn ret(&self, value: Option<Value>) {
        unsafe { value.map_or_else(|| LLVMBuildRetVoid(self.raw), |value| LLVMBuildRet(self.raw, value.0)) };
    }

    pub(crate) fn phi(&self, ty: Ty) -> Value {
        Value(unsafe { LLVMBuildPhi(self.raw, ty.0, UNNAMED) })
    }

    pub(super) fn call_as(&self, ty: Ty, callee: Value, arguments: &[Value]) -> Value {
        let mut arguments = raw_values(arguments);
        let count = arguments.len() as u32;
        Value(unsafe { LLVMBuildCall2(self.raw, ty.0, callee.0, arguments.as_mut_ptr(), count, UNNAMED) })
    }

    pub(crate) fn call(&self, function: Value, arguments: &[Value]) -> Value {
        self.call_as(Ty(unsafe { LLVMGlobalGetValueType(function.0) }), function, arguments)
    }

    /// Calls `llvm.NAME`, overloaded on `types`.
    pub(crate) fn intrinsic(&self, name: &str, types: &[Ty], arguments: &[Value]) -> Value {
        let (name, mut types) = (format!("llvm.{name}"), raw_types(types));
        let function = unsafe {
            let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            LLVMGetIntrinsicDeclaration(self.module, id, types.as_mut_ptr(), types.len())
        };
        self.call(Value(function), arguments)
    }
}

/// Operations on values.
impl Builder {
    pub(crate) fn binary(&self, op: Binary, left: Value, right: Value) -> Option<Value> {
        use LLVMOpcode::*;
        let opcode = match op {
            Binary::Add => LLVMAdd,
            Binary::Sub => LLVMSub,
            Binary::Mul => LLVMMul,
            Binary::SDiv => LLVMSDiv,
            Binary::UDiv => LLVMUDiv,
            Binary::SRem => LLVMSRem,
            Binary::URem => LLVMURem,
            Binary::Shl => LLVMShl,
            Binary::LShr => LLVMLShr,
            Binary::AShr => LLVMAShr,
            Binary::And => LLVMAnd,
            Binary::Or => LLVMOr,
            Binary::Xor => LLVMXor,
            Binary::FAdd => LLVMFAdd,
            Binary::FSub => LLVMFSub,
            Binary::FMul => LLVMFMul,
            Binary::FDiv => LLVMFDiv,
            _ => return None,
        };
        Some(self.opcode(opcode, left, right))
    }

    fn opcode(&self, opcode: LLVMOpcode, left: Value, right: Value) -> Value {
        let [left, right] = self.widened([left, right]);
        Value(unsafe { LLVMBuildBinOp(self.raw, opcode, left.0, right.0, UNNAMED) })
    }

    pub(crate) fn add(&self, left: Value, right: Value) -> Value {
        self.opcode(LLVMOpcode::LLVMAdd, left, right)
    }

    pub(crate) fn sub(&self, left: Value, right: Value) -> Value {
        self.opcode(LLVMOpcode::LLVMSub, left, right)
    }

    pub(crate) fn mul(&self, left: Value, right: Value) -> Value {
        self.opcode(LLVMOpcode::LLVMMul, left, right)
    }

    pub(crate) fn udiv(&self, left: Value, right: Value) -> Value {
        self.opcode(LLVMOpcode::LLVMUDiv, left, right)
    }

    pub(crate) fn ashr(&self, left: Value, right: Value) -> Value {
        self.opcode(LLVMOpcode::LLVMAShr, left, right)
    }

    pub(crate) fn and(&self, left: Value, right: Value) -> Value {
        self.opcode(LLVMOpcode::LLVMAnd, left, right)
    }

    pub(crate) fn or(&self, left: Value, right: Value) -> Value {
        self.opcode(LLVMOpcode::LLVMOr, left, right)
    }

    pub(crate) fn xor(&self, left: Value, right: Value) -> Value {
        self.opcode(LLVMOpcode::LLVMXor, left, right)
    }

    pub(crate) fn fneg(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildFNeg(self.raw, value.0, UNNAMED) })
    }

    /// The same floats, of which LLVM knows nothing.
    pub(crate) fn fence(&self, value: Value) -> Value {
        self.intrinsic("arithmetic.fence", &[value.ty()], &[value])
    }

    pub(crate) fn freeze(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildFreeze(self.raw, value.0, UNNAMED) })
    }

    pub(crate) fn icmp(&self, predicate: IntCompare, left: Value, right: Value) -> Value {
        use LLVMIntPredicate::*;
        let table = [LLVMIntEQ, LLVMIntNE, LLVMIntUGT, LLVMIntUGE, LLVMIntULT, LLVMIntULE];
        let signed = [LLVMIntSGT, LLVMIntSGE, LLVMIntSLT, LLVMIntSLE];
        let predicate = [&table[..], &signed].concat()[predicate as usize];
        let [left, right] = self.widened([left, right]);
        Value(unsafe { LLVMBuildICmp(self.raw, predicate, left.0, right.0, UNNAMED) })
    }

    pub(crate) fn is_nonzero(&self, value: Value) -> Value {
        self.icmp(IntCompare::Ne, value, value.ty().zero())
    }

    pub(crate) fn fcmp(&self, predicate: FloatCompare, left: Value, right: Value) -> Value {
        use LLVMRealPredicate::*;
        let ordered = [LLVMRealOEQ, LLVMRealOGT, LLVMRealOGE, LLVMRealOLT, LLVMRealOLE, LLVMRealONE, LLVMRealORD];
        let unordered = [LLVMRealUNO, LLVMRealUEQ, LLVMRealUGT, LLVMRealUGE, LLVMRealULT, LLVMRealULE, LLVMRealUNE];
        let predicate = [ordered, unordered].concat()[predicate as usize];
        let [left, right] = self.widened([left, right]);
        Value(unsafe { LLVMBuildFCmp(self.raw, predicate, left.0, right.0, UNNAMED) })
    }

    pub(crate) fn cast(&self, cast: Cast, value: Value, to: Ty) -> Value {
        use LLVMOpcode::*;
        let opcode = match cast {
            Cast::Trunc => LLVMTrunc,
            Cast::ZExt => LLVMZExt,
            Cast::SExt => LLVMSExt,
            Cast::FpTrunc => LLVMFPTrunc,
            Cast::FpExt => LLVMFPExt,
            Cast::FpToUi => LLVMFPToUI,
            Cast::FpToSi => LLVMFPToSI,
            Cast::UiToFp => LLVMUIToFP,
            Cast::SiToFp => LLVMSIToFP,
            Cast::PtrToInt => LLVMPtrToInt,
            Cast::IntToPtr => LLVMIntToPtr,
            _ => LLVMBitCast,
        };
        // A cast to the value's own type builds nothing.
        Value(unsafe { LLVMBuildCast(self.raw, opcode, value.0, to.0, UNNAMED) })
    }

    pub(crate) fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        let (then, otherwise) = match condition.lanes() {
            Some(lanes) => (self.splat(then, lanes), self.splat(otherwise, lanes)),
            None => self.widened([then, otherwise]).into(),
        };
        Value(unsafe { LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED) })
    }

    /// A vector with `value` in each lane, unless it is a vector already.
    pub(crate) fn splat(&self, value: Value, lanes: u32) -> Value {
        if value.lanes().is_some() {
            return value;
        }
        let empty = unsafe { LLVMGetPoison(value.ty().with_lanes(Some(lanes)).0) };
        let first = unsafe { LLVMBuildInsertElement(self.raw, empty, value.0, self.i32(0).0, UNNAMED) };
        self.shuffle(Value(first), (0..lanes).map(|_| 0))
    }

    /// The values, as vectors if any of them is one.
    pub(crate) fn widened<const N: usize>(&self, values: [Value; N]) -> [Value; N] {
        let lanes = values.iter().find_map(|value| value.lanes());
        lanes.map_or(values, |lanes| values.map(|value| self.splat(value, lanes)))
    }

    pub(crate) fn shuffle(&self, vector: Value, lanes: impl Iterator<Item = u32>) -> Value {
        let unused = Value(unsafe { LLVMGetPoison(vector.ty().0) });
        self.shuffle_pair(vector, unused, lanes)
    }

    pub(crate) fn shuffle_pair(&self, first: Value, second: Value, lanes: impl Iterator<Item = u32>) -> Value {
        let mask = self.constant_vector(lanes.map(|lane| self.i32(lane)));
        Value(unsafe { LLVMBuildShuffleVector(self.raw, first.0, second.0, mask.0, UNNAMED) })
    }

    /// Joins vectors of one length, of which there are a power of two.
    pub(crate) fn concatenate(&self, mut vectors: Vec<Value>) -> Value {
        while vectors.len() > 1 {
            let lanes = vectors[0].width();
            vectors = vectors.chunks(2).map(|pair| self.shuffle_pair(pair[0], pair[1], 0..2 * lanes)).collect();
        }
        vectors[0]
    }

    pub(crate) fn with_lane(&self, vector: Value, lane: u32, value: Value) -> Value {
        self.with_lane_at(vector, self.i32(lane), value)
    }

    pub(crate) fn with_lane_at(&self, vector: Value, lane: Value, value: Value) -> Value {
        Value(unsafe { LLVMBuildInsertElement(self.raw, vector.0, value.0, lane.0, UNNAMED) })
    }

    /// One lane of a vector, or a scalar as it is.
    pub(crate) fn lane_at(&self, value: Value, lane: Value) -> Value {
        value.lanes().map_or(value, |_| Value(unsafe { LLVMBuildExtractElement(self.raw, value.0, lane.0, UNNAMED) }))
    }

    /// Hints that an address will be read soon. It need not be valid.
    pub(crate) fn prefetch(&self, pointer: Value) {
        self.intrinsic("prefetch", &[pointer.ty()], &[pointer, self.i32(0), self.i32(3), self.i32(1)]);
    }

    /// Whether any lane of a mask is set.
    pub(crate) fn any_lane(&self, mask: Value) -> Value {
        let bits = self.int(mask.lanes().unwrap_or(1));
        self.is_nonzero(self.cast(Cast::BitCast, mask, bits))
    }

    pub(crate) fn field(&self, aggregate: Value, index: usize) -> Value {
        Value(unsafe { LLVMBuildExtractValue(self.raw, aggregate.0, index as u32, UNNAMED) })
    }

    pub(crate) fn with_field(&self, aggregate: Value, index: usize, value: Value) -> Value {
        Value(unsafe { LLVMBuildInsertValue(self.raw, aggregate.0, value.0, index as u32, UNNAMED) })
    }

    /// A copy of an instruction with other operands, and no metadata but the current debug location.
    pub(crate) fn copy(&self, instruction: Value, operands: &[Value]) -> Value {
        unsafe {
            let copy = LLVMInstructionClone(instruction.0);
            for (index, operand) in operands.iter().enumerate() {
                LLVMSetOperand(copy, index as u32, operand.0);
            }
            Value(copy).clear_metadata();
            Value(copy).tolerate_poison();
            LLVMInsertIntoBuilder(self.raw, copy);
            Value(copy)
        }
    }
}

/// Memory.
impl Builder {
    pub(crate) fn alloca(&self, ty: Ty) -> Value {
        Value(unsafe { LLVMBuildAlloca(self.raw, ty.0, UNNAMED) })
    }

    /// A pointer, or a vector of them, moved by a count of bytes.
    pub(crate) fn offset(&self, pointer: Value, mut bytes: Value) -> Value {
        Value(unsafe { LLVMBuildGEP2(self.raw, self.int(8).0, pointer.0, &mut bytes.0, 1, UNNAMED) })
    }

    pub(crate) fn field_address(&self, aggregate: Ty, pointer: Value, index: usize) -> Value {
        Value(unsafe { LLVMBuildStructGEP2(self.raw, aggregate.0, pointer.0, index as u32, UNNAMED) })
    }

    pub(crate) fn load(&self, ty: Ty, pointer: Value) -> Value {
        Value(unsafe { LLVMBuildLoad2(self.raw, ty.0, pointer.0, UNNAMED) })
    }

    pub(crate) fn store(&self, value: Value, pointer: Value) -> Value {
        Value(unsafe { LLVMBuildStore(self.raw, value.0, pointer.0) })
    }

    /// Adds to a counter that threads share.
    pub(crate) fn fetch_add(&self, pointer: Value, value: Value) {
        let (add, relaxed) =
            (LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic);
        unsafe { LLVMBuildAtomicRMW(self.raw, add, pointer.0, value.0, relaxed, 0) };
    }
}
