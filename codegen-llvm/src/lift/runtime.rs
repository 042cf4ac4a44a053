//! Calls of the languages' runtime libraries that a nest may hold: the heap, and Fortran's assignment.

use super::Lifter;
use super::call::attribute;
use crate::descriptor::{self, DIM, DIMS, ELEMENT, KIND, LAST_NUMERIC_TYPE};
use crate::ffi;
use crate::ffi::read::{Opcode, Slot};
use conure_scop_model::ir::{self, Assign, Dim, Effect, Place, Section, ValueId, ValueKind};
use conure_scop_model::op::{Binary, Cast, Flags, IntCompare, Op, Type};
use smallvec::SmallVec;

/// The values of the `allockind` attribute.
const ALLOC_UNINITIALIZED: u64 = 1 | 8;
const ALLOC_ZEROED: u64 = 1 | 16;
const ALIGNED: u64 = 32;
const FREE: u64 = 4;
/// What `malloc` aligns to.
const HEAP_ALIGN: u64 = 16;

impl Lifter {
    /// Adds a step of the instruction `whole`.
    pub(super) fn part(&mut self, whole: ffi::Value, kind: ValueKind, ty: Type) -> ValueId {
        let is_instruction = !matches!(kind, ValueKind::Constant(_));
        self.values.push(whole);
        let id = self.function.values.push(ir::Value { kind, ty, block: None, location: None, object: None });
        self.parts.extend(is_instruction.then_some(id));
        id
    }

    /// A variable-length array whose block has saved the stack, as one in a loop does.
    pub(super) fn scoped_array(&mut self, alloca: ffi::Value) -> Option<ValueKind> {
        let (count, block) = (*alloca.operands().first()?, alloca.containing_block());
        let mut earlier = block.instructions().into_iter().take_while(|&it| it != alloca);
        let is_scoped = earlier.any(super::saves_stack) && block != alloca.containing_function().blocks()[0];
        if !is_scoped || u64::from(alloca.alignment()) > HEAP_ALIGN {
            return None;
        }
        // LLVM moves a constant length into the type, and leaves a narrow count of one.
        let count = match count.constant_bits() {
            Some(bits) => self.part(alloca, ValueKind::Constant(bits), Type::I64),
            None if self.ty(count.ty()) == Type::I64 => self.value(count),
            None => return None,
        };
        let size = self.part(alloca, ValueKind::Constant(self.layout.pitch(alloca.pointee_type()?)?), Type::I64);
        let product = ValueKind::Apply(Op::Binary(Binary::Mul), Flags::NONE, [count, size].into_iter().collect());
        Some(ValueKind::Allocate { bytes: self.part(alloca, product, Type::I64), call: Effect::Allocation })
    }

    /// A call that takes memory or gives it back, and that the language lets a compiler leave out.
    pub(super) fn heap_call(&mut self, call: ffi::Value) -> Option<ValueKind> {
        let (name, operands) = (call.callee()?.name(), call.operands());
        let has = |name| attribute(call, Slot::Function, name);
        if has("nobuiltin").is_some() && has("builtin").is_none() || call.has_operand_bundles() {
            return None;
        }
        let kind = match name.as_str() {
            "_Znwm" | "_Znam" if has("builtin").is_some() => ALLOC_UNINITIALIZED,
            "_ZdlPv" | "_ZdlPvm" | "_ZdaPv" | "_ZdaPvm" if has("builtin").is_some() => FREE,
            // Rust's marker before each allocation, which only has to link.
            _ if name.ends_with("__rust_no_alloc_shim_is_unstable_v2") => return Some(ValueKind::Hint(Vec::new())),
            _ => has("allockind")?,
        };
        if attribute(call, Slot::Result, "align").is_some_and(|bytes| bytes > HEAP_ALIGN) {
            return None;
        }
        let effect = Effect::Call(Some(name.clone()));
        let is_wide = |operand: &ffi::Value| operand.ty().int_width() == Some(64);
        let bytes = match (kind & !ALIGNED, kind & ALIGNED != 0, operands.as_slice()) {
            (FREE, _, &[pointer, ref others @ ..])
                if others.iter().all(is_wide) && call.opcode() == Some(Opcode::LLVMCall) =>
            {
                let others = self.all(others.to_vec());
                self.part(call, ValueKind::Hint(others), Type::Void);
                return Some(ValueKind::Release(self.value(pointer), effect));
            }
            (ALLOC_UNINITIALIZED | ALLOC_ZEROED, _, all) if !all.iter().all(is_wide) => return None,
            // `allockind` does not tell what else an allocator promises, as `valloc` does a whole page.
            (ALLOC_UNINITIALIZED, false, &[bytes]) if ["malloc", "_Znwm", "_Znam"].contains(&name.as_str()) => {
                self.value(bytes)
            }
            (ALLOC_ZEROED, false, &[count, size]) if name == "calloc" => {
                let (count, size) = (self.value(count), self.value(size));
                self.part(
                    call,
                    ValueKind::Apply(Op::Binary(Binary::Mul), Flags::NONE, [count, size][..].into()),
                    Type::I64,
                )
            }
            (ALLOC_UNINITIALIZED | ALLOC_ZEROED, true, &[bytes, align])
                if name.contains("__rust_alloc") && align.constant_bits()? <= HEAP_ALIGN =>
            {
                self.value(bytes)
            }
            _ => return None,
        };
        if kind & !ALIGNED == ALLOC_ZEROED {
            let (pointer, byte) = (self.value(call), self.part(call, ValueKind::Constant(0), Type::Int(8)));
            self.parts.push(pointer);
            self.part(
                call,
                ValueKind::Fill { to: Place { pointer, align: HEAP_ALIGN as u32 }, byte, length: bytes },
                Type::Void,
            );
        }
        Some(ValueKind::Allocate { bytes, call: effect })
    }

    /// `to = from` on whole arrays, which flang leaves to its library when `to` is allocatable.
    pub(super) fn fortran_call(&mut self, name: &str, call: ffi::Value) -> Option<ValueKind> {
        let ("_FortranAAssign", &[to, from, _, _]) = (name, call.operands().as_slice()) else { return None };
        let rank = descriptor::rank(from, self.layout).filter(|&rank| rank > 0)?;

        let descriptors = [self.value(to), self.value(from)];
        let mut field = |base, offset, ty| {
            let pointer = self.part(call, ValueKind::Address { base, offset, terms: SmallVec::new() }, Type::Pointer);
            self.part(call, ValueKind::Load(Place { pointer, align: 1 }), ty)
        };
        let [to, from] = descriptors.map(|descriptor| Section {
            descriptor,
            base: field(descriptor, 0, Type::Pointer),
            dims: (0..rank)
                .map(|dim| [8, 16].map(|part| field(descriptor, DIMS + dim * DIM + part, Type::I64)))
                .map(|[extent, stride]| Dim { extent, stride })
                .collect(),
        });
        let elements = descriptors.map(|descriptor| field(descriptor, ELEMENT, Type::I64));
        let [ranks, types, flags] = [0, 1, 3].map(|byte| descriptors.map(|it| field(it, KIND + byte, Type::Int(8))));

        let [zero, rank, last] =
            [0, rank as u64, LAST_NUMERIC_TYPE].map(|bits| self.part(call, ValueKind::Constant(bits), Type::Int(8)));
        let null = self.part(call, ValueKind::Constant(0), Type::I64);
        let cast = ValueKind::Apply(Op::Cast(Cast::PtrToInt), Flags::NONE, [to.base][..].into());
        let address = self.part(call, cast, Type::I64);
        let equal = [[ranks[0], rank], [ranks[1], rank], types, elements, [flags[0], zero], [flags[1], zero]];
        let others = [
            (IntCompare::Ugt, [types[1], zero]),
            (IntCompare::Ule, [types[1], last]),
            (IntCompare::Ne, [address, null]),
        ];
        let mut truth = |op, operands: [ValueId; 2]| {
            self.part(call, ValueKind::Apply(op, Flags::NONE, operands[..].into()), Type::BOOL)
        };
        let tests = equal.map(|pair| (IntCompare::Eq, pair)).into_iter().chain(others);
        let tests: Vec<ValueId> = tests.map(|(predicate, pair)| truth(Op::ICmp(predicate), pair)).collect();
        let is_plain = tests.into_iter().reduce(|all, test| truth(Op::Binary(Binary::And), [all, test]))?;
        Some(ValueKind::Assign(Box::new(Assign { to, from, element: elements[1], is_plain })))
    }
}
