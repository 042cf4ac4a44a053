//! Describes an LLVM function in conure's small IR. The module is only read.

mod arithmetic;
mod bytes;
mod call;
mod fusion;
mod instruction;
mod runtime;
mod source;

pub(crate) use source::odds;

use crate::Services;
use crate::contraction::Fuser;
use crate::ffi;
use crate::ffi::read::{Layout, Opcode, Slot, TypeKind};
use conure_scop_model::ir::{self, BlockId, Location, Object, Reach, Terminator, ValueId, ValueKind, Veto};
use conure_scop_model::op::Type;
use cranelift_entity::PrimaryMap;
use indexmap::IndexSet;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

/// A function in the small IR, with what each of its ids stands for.
///
/// It borrows its module:
///
/// ```
/// # fn example(module: inkwell::module::Module) {
/// let lifted = conure_codegen_llvm::lift(&module, module.get_first_function().unwrap());
/// lifted.names();
/// drop(module);
/// # }
/// ```
///
/// So the module cannot be freed first:
///
/// ```compile_fail,E0505
/// # fn example(module: inkwell::module::Module) {
/// let lifted = conure_codegen_llvm::lift(&module, module.get_first_function().unwrap());
/// drop(module);
/// lifted.names();
/// # }
/// ```
pub struct Lifted<'m> {
    /// The description.
    pub function: ir::Function,
    /// What its new code may ask of the runtime.
    pub services: Services,
    /// Whether its back end chooses which products to fuse.
    pub(crate) may_fuse: bool,
    pub(crate) llvm: ffi::Value,
    pub(crate) values: PrimaryMap<ValueId, ffi::Value>,
    pub(crate) blocks: PrimaryMap<BlockId, ffi::Block>,
    /// Indexed by the ids of [`Type::Other`].
    pub(crate) types: Vec<ffi::Ty>,
    module: PhantomData<&'m ()>,
}

/// Describes `function`, which is valid IR.
///
/// # Panics
///
/// If it does not belong to `module`.
pub fn lift<'m>(module: &'m Module, function: FunctionValue) -> Lifted<'m> {
    describe(module, function, None)
}

/// As [`lift`], for a function that must stay as it is for this reason. Its back end is asked nothing.
pub fn lift_vetoed<'m>(module: &'m Module, function: FunctionValue, reason: Veto) -> Lifted<'m> {
    describe(module, function, Some(reason))
}

fn describe<'m>(module: &'m Module, function: FunctionValue, given: Option<Veto>) -> Lifted<'m> {
    let llvm = ffi::Value::from(function);
    llvm.assert_in(module);
    let (layout, triple) = (Layout::of(module), module.get_triple().as_str().to_string_lossy().into_owned());
    let blocks: PrimaryMap<BlockId, ffi::Block> = llvm.blocks().into_iter().collect();
    let veto = given.or_else(|| veto(llvm, layout));
    let mut lifter = Lifter {
        layout,
        fuser: if veto.is_some() { None } else { Fuser::of(&triple, llvm) },
        has_fixed_stack: has_fixed_stack(llvm),
        function: ir::Function {
            name: llvm.name(),
            veto,
            may_resume: llvm.instructions().any(call::returns_twice),
            ..Default::default()
        },
        values: PrimaryMap::new(),
        value_ids: HashMap::new(),
        block_ids: blocks.iter().map(|(id, &block)| (block, id)).collect(),
        types: IndexSet::new(),
        files: IndexSet::new(),
        parts: Vec::new(),
    };
    for (position, argument) in (0..).zip(llvm.arguments()) {
        let id = lifter.value(argument);
        lifter.function.values[id].object = argument_object(llvm, position, argument, layout);
    }
    for (id, &block) in &blocks {
        let block = lifter.block(id, block);
        lifter.function.blocks.push(block);
    }
    for load in lifter.function.split_chosen_loads() {
        lifter.values.push(lifter.values[load]);
    }
    Lifted {
        function: lifter.function,
        services: Services::of(&triple, llvm),
        may_fuse: lifter.fuser.is_some(),
        llvm,
        values: lifter.values,
        blocks,
        types: lifter.types.into_iter().collect(),
        module: PhantomData,
    }
}

/// Why a function must stay as it is, if it must.
fn veto(function: ffi::Value, layout: Layout) -> Option<Veto> {
    let has = |name: &str| {
        function.attribute_value(Slot::Function, name).is_some() || function.string_attribute(name).is_some()
    };
    let attributes = [
        ("optnone", Veto::Unoptimized),
        ("strictfp", Veto::StrictFloats),
        ("naked", Veto::Naked),
        ("presplitcoroutine", Veto::Coroutine),
        ("noimplicitfloat", Veto::NoImplicitFloat),
        ("interrupt", Veto::Interrupt),
        ("no_caller_saved_registers", Veto::KeepsRegisters),
    ];
    if let Some((_, veto)) = attributes.into_iter().find(|(name, _)| has(name)) {
        return Some(veto);
    }
    if !layout.is_little_endian_64() {
        return Some(Veto::DataLayout);
    }
    // Kernels and interrupt handlers do not save those registers.
    let features = function.string_attribute("target-features").unwrap_or_default();
    let is_off = |feature: &str| {
        features.rsplit(',').find(|it| it.get(1..) == Some(feature)).is_some_and(|it| it.starts_with('-'))
    };
    let is_soft =
        function.string_attribute("use-soft-float").as_deref() == Some("true") || features.contains("+soft-float");
    if is_soft || ["sse", "sse2", "neon", "fp-armv8"].into_iter().any(is_off) {
        return Some(Veto::NoVectorRegisters);
    }
    function.has_interrupt_convention().then_some(Veto::Interrupt)
}

fn saves_stack(instruction: ffi::Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().starts_with("llvm.stacksave"))
}

/// Whether nothing is put on the stack once it has been saved, so that restoring it changes nothing.
fn has_fixed_stack(function: ffi::Value) -> bool {
    let mut blocks = function.blocks().into_iter().map(ffi::Block::instructions);
    let first = blocks.next().into_iter().flatten().skip_while(|&instruction| !saves_stack(instruction));
    !first.chain(blocks.flatten()).any(|instruction| instruction.opcode() == Some(Opcode::LLVMAlloca))
}

fn argument_object(function: ffi::Value, position: u32, argument: ffi::Value, layout: Layout) -> Option<Object> {
    let attribute = |name| function.attribute_value(Slot::Argument(position), name);
    argument.ty().is_plain_pointer().then(|| Object {
        reach: if attribute("noalias").is_some() { Reach::Unique } else { Reach::Argument },
        readable: attribute("dereferenceable").unwrap_or(0),
        readable_unless_null: attribute("dereferenceable_or_null")
            .unwrap_or_else(|| crate::descriptor::known_bytes(argument, layout)),
        ..Object::default()
    })
}

struct Lifter {
    layout: Layout,
    fuser: Option<Fuser>,
    has_fixed_stack: bool,
    function: ir::Function,
    values: PrimaryMap<ValueId, ffi::Value>,
    value_ids: HashMap<ffi::Value, ValueId>,
    block_ids: HashMap<ffi::Block, BlockId>,
    types: IndexSet<ffi::Ty>,
    files: IndexSet<Arc<str>>,
    /// The steps that the current instruction is spelled out in, which LLVM has no values for.
    parts: Vec<ValueId>,
}

impl Lifter {
    /// The id of a value. An instruction gets its kind when its block is lifted.
    fn value(&mut self, value: ffi::Value) -> ValueId {
        if let Some(&id) = self.value_ids.get(&value) {
            return id;
        }
        let is_constant_address = value.kind() == ffi::read::Kind::LLVMConstantExprValueKind
            && value.opcode() == Some(Opcode::LLVMGetElementPtr);
        let address = if is_constant_address { self.address(value) } else { None };
        let kind = address.or(value.constant_bits().map(ValueKind::Constant)).unwrap_or(ValueKind::External);
        let lifted =
            ir::Value { kind, ty: self.ty(value.ty()), block: None, location: None, object: self.object(value) };
        self.values.push(value);
        let id = self.function.values.push(lifted);
        self.value_ids.insert(value, id);
        id
    }

    fn all<C: FromIterator<ValueId>>(&mut self, values: Vec<ffi::Value>) -> C {
        values.into_iter().map(|value| self.value(value)).collect()
    }

    fn ty(&mut self, ty: ffi::Ty) -> Type {
        match (ty.kind(), ty.int_width()) {
            (TypeKind::LLVMVoidTypeKind, _) => Type::Void,
            (TypeKind::LLVMFloatTypeKind, _) => Type::F32,
            (TypeKind::LLVMDoubleTypeKind, _) => Type::F64,
            (_, Some(bits @ ..=64)) => Type::Int(bits as u8),
            _ if ty.is_plain_pointer() => Type::Pointer,
            _ => {
                let bytes = self.layout.store_size(ty).and_then(|bytes| bytes.try_into().ok());
                Type::Other { id: self.types.insert_full(ty).0 as u32, bytes: bytes.unwrap_or(0) }
            }
        }
    }

    fn object(&self, value: ffi::Value) -> Option<Object> {
        let size = || value.pointee_type().and_then(|ty| self.layout.pitch(ty));
        if value.is_literal() && value.is_null() {
            return Some(Object { is_null: true, ..Object::default() });
        }
        let sized =
            |reach, bytes: Option<u64>| Object { reach, readable: bytes.unwrap_or(0), bytes, ..Object::default() };
        if value.is_global_variable() {
            let bytes = if value.has_final_definition() { size() } else { None };
            return Some(Object { is_constant: value.is_constant_global(), ..sized(Reach::Global, bytes) });
        }
        if value.opcode() == Some(Opcode::LLVMAlloca) {
            let count = value.operands().first().and_then(|count| count.constant_bits());
            return Some(sized(Reach::Unique, count.and_then(|count| count.checked_mul(size()?))));
        }
        if call::is_errno_location(value) {
            return Some(Object { reach: Reach::Errno, ..Object::default() });
        }
        call::attribute(value, Slot::Result, "noalias").map(|_| sized(Reach::Unique, None))
    }

    fn location(&mut self, instruction: ffi::Value) -> Option<Location> {
        let (file, line, column) = source::position(instruction)?;
        let (index, _) = self.files.insert_full(file.into());
        Some(Location { file: self.files[index].clone(), line, column })
    }

    fn block(&mut self, id: BlockId, block: ffi::Block) -> ir::Block {
        let last = block.terminator();
        let terminator = last.map_or(Terminator::Stop, |last| self.terminator(last));
        let mut instructions = block.instructions();
        // A terminator that does more than choose a block is an instruction as well.
        if !matches!(terminator, Terminator::Indirect { .. })
            && last.is_none_or(|last| last.opcode() != Some(Opcode::LLVMResume))
        {
            instructions.pop();
        }
        let mut lift = |instruction| {
            let (value, kind, location) =
                (self.value(instruction), self.instruction(instruction), self.location(instruction));
            self.function.values[value].kind = kind;
            let mut parts = std::mem::take(&mut self.parts);
            if !parts.contains(&value) {
                parts.push(value);
            }
            for &part in &parts {
                let lifted = &mut self.function.values[part];
                (lifted.block, lifted.location) = (Some(id), location.clone());
            }
            parts
        };
        let instructions = instructions.into_iter().flat_map(&mut lift).collect();
        ir::Block { instructions, terminator, location: last.and_then(|last| self.location(last)) }
    }

    fn terminator(&mut self, last: ffi::Value) -> Terminator {
        let targets: Vec<BlockId> = last.successors().iter().map(|block| self.block_ids[block]).collect();
        let operand = last.uses().first().map(|&value| self.value(value));
        let cases: Option<Vec<u64>> = last.case_values().iter().map(|case| case.constant_bits()).collect();
        match (last.opcode(), targets.as_slice(), operand, cases) {
            (Some(Opcode::LLVMBr), &[target], ..) => Terminator::Jump(target),
            (Some(Opcode::LLVMBr), &[then, otherwise], Some(condition), _) => {
                Terminator::Branch(condition, then, otherwise)
            }
            (Some(Opcode::LLVMSwitch), &[default, ref others @ ..], Some(value), Some(cases)) => {
                Terminator::Switch(value, cases.into_iter().zip(others.iter().copied()).collect(), default)
            }
            (Some(Opcode::LLVMRet), ..) => Terminator::Return(operand),
            (Some(Opcode::LLVMUnreachable | Opcode::LLVMResume), ..) => Terminator::Stop,
            (Some(Opcode::LLVMInvoke), &[normal, unwind], ..) => {
                Terminator::Indirect { targets: vec![normal], unwind: Some(unwind) }
            }
            _ => Terminator::Indirect { targets, unwind: None },
        }
    }
}
