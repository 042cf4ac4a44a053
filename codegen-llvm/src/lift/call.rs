//! The meaning of a call: an intrinsic that the passes know, a pure function, or an effect.

use super::Lifter;
use crate::ffi;
use crate::ffi::read::{Opcode, Slot};
use conure_scop_model::ir::{Effect, Place, ValueKind};
use conure_scop_model::op::{Errno, Flags, Intrinsic, Op, Overflow, Type};

/// The bit of the `memory` attribute that stands for writing `errno`.
const ERRNO_WRITE: u64 = 0b10 << 4;

/// The compiler's own routines for complex products and quotients. They are pure, but not declared so.
const COMPLEX_HELPERS: [&str; 4] = ["__mulsc3", "__muldc3", "__divsc3", "__divdc3"];

/// The functions of `<math.h>` that have no pole and cannot overflow or underflow, and those that are defined everywhere.
const ONLY_DOMAIN_ERRORS: &[&str] = &["acos", "acosh", "cos", "sqrt"];
const ONLY_RANGE_ERRORS: &[&str] = &[
    "asinh", "atan", "cbrt", "cosh", "erf", "erfc", "exp", "exp10", "exp2", "expm1", "fdim", "hypot", "ldexp",
    "scalbn", "sinh", "tanh",
];

/// How the C libraries call the function that gives the address of `errno`.
const ERRNO_LOCATIONS: [&str; 5] = ["__errno_location", "__errno", "___errno", "__error", "_errno"];

/// Parts of the names of the functions that give a full vector more room, in Rust, libstdc++ and libc++.
const GROWTH: [&str; 5] =
    ["8grow_one", "21do_reserve_and_handle", "17_M_realloc_append", "17_M_realloc_insert", "_back_slow_path"];

/// Whether a value is the address of `errno`.
pub(super) fn is_errno_location(value: ffi::Value) -> bool {
    value.callee().is_some_and(|callee| ERRNO_LOCATIONS.contains(&callee.name().as_str()))
}

/// The codes to which a function of the C library may set `errno`.
fn library_errors(name: &str) -> Errno {
    let is_among = |stems: &[&str]| stems.iter().any(|stem| matches!(name.strip_prefix(stem), Some("" | "f" | "l")));
    if is_among(ONLY_DOMAIN_ERRORS) {
        Errno::Domain
    } else if is_among(ONLY_RANGE_ERRORS) {
        Errno::Range
    } else {
        Errno::Any
    }
}

/// The effect of a call of this function, which is not pure.
pub(super) fn effect_of(name: String) -> Effect {
    if GROWTH.iter().any(|part| name.contains(part)) { Effect::Growth(name) } else { Effect::Call(Some(name)) }
}

/// The arithmetic of a call of `llvm.*.with.overflow`.
pub(super) fn checked_arithmetic(call: ffi::Value) -> Option<Overflow> {
    Overflow::from_name(call.callee()?.name().strip_prefix("llvm.")?.split_once(".with.overflow.")?.0)
}

/// An attribute of a call, or else of its callee.
pub(super) fn attribute(call: ffi::Value, slot: Slot, name: &str) -> Option<u64> {
    let callee = call.callee()?;
    call.attribute_value(slot, name).or_else(|| callee.attribute_value(slot, name))
}

pub(super) fn returns_twice(call: ffi::Value) -> bool {
    let is_marked = |it: ffi::Value| it.attribute_value(Slot::Function, "returns_twice").is_some();
    call.is(&[Opcode::LLVMCall, Opcode::LLVMInvoke])
        && (is_marked(call) || call.callee().is_some_and(|it| is_marked(it) || it.name() == "llvm.eh.sjlj.setjmp"))
}

impl Lifter {
    pub(super) fn call(&mut self, call: ffi::Value) -> ValueKind {
        let Some(callee) = call.callee() else {
            return self.effect(Effect::Call(None), call);
        };
        let name = callee.name();
        if let Some(kind) = name.strip_prefix("llvm.").and_then(|name| self.intrinsic(name, call)) {
            return kind;
        }
        if let Some(kind) = self.heap_call(call).or_else(|| self.fortran_call(&name, call)) {
            return kind;
        }
        let has = |name| attribute(call, Slot::Function, name).is_some();
        let touched = |value: ffi::Value| value.attribute_value(Slot::Function, "memory").unwrap_or(u64::MAX);
        let memory = touched(call) & touched(callee);
        let is_library = callee.blocks().is_empty() && !has("nobuiltin");
        let is_pure = memory & !ERRNO_WRITE == 0 && has("nounwind") && has("willreturn");
        let is_pinned = call.has_operand_bundles() || ["convergent", "noduplicate", "strictfp"].into_iter().any(has);
        if is_pinned || !(is_pure || is_library && COMPLEX_HELPERS.contains(&name.as_str())) {
            return self.effect(effect_of(name), call);
        }
        let is_unary = matches!(call.operands().as_slice(), [operand] if operand.ty() == call.ty());
        match (name.as_str(), self.ty(call.ty())) {
            ("sqrt", Type::F64) | ("sqrtf", Type::F32) if is_library && is_unary => self.apply(Op::LibrarySqrt, call),
            _ if memory == 0 && !crate::variants::of(call).is_empty() => match self.opaque(call, has("speculatable")) {
                ValueKind::Apply(op, flags, operands) => ValueKind::Apply(op, flags | Flags::IN_LIBRARY, operands),
                effect => effect,
            },
            _ if !is_pure || memory == 0 => self.opaque(call, memory == 0 && has("speculatable")),
            _ => self.opaque_call(call, false, if is_library { library_errors(&name) } else { Errno::Any }),
        }
    }

    fn intrinsic(&mut self, name: &str, call: ffi::Value) -> Option<ValueKind> {
        let operands = call.operands();
        let mut place = |position: u32| {
            let align = attribute(call, Slot::Argument(position), "align").map_or(1, |bytes| bytes.min(1 << 12) as u32);
            Place { pointer: self.value(operands[position as usize]), align }
        };
        let is_plain = |volatile: ffi::Value| volatile.constant_bits() == Some(0);
        // What follows the last dot names the types that the intrinsic is specialized for.
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        Some(match (stem, operands.as_slice()) {
            ("memset.p0", &[_, byte, length, volatile]) if is_plain(volatile) => {
                ValueKind::Fill { to: place(0), byte: self.value(byte), length: self.value(length) }
            }
            ("memcpy.p0.p0" | "memmove.p0.p0", &[_, _, length, volatile]) if is_plain(volatile) => {
                let (to, from) = (place(0), place(1));
                ValueKind::Copy { to, from, length: self.value(length), may_overlap: stem.starts_with("memmove") }
            }
            (
                "assume" | "lifetime.start" | "lifetime.end" | "experimental.noalias.scope" | "prefetch" | "donothing",
                _,
            ) => ValueKind::Hint(self.all(call.uses())),
            ("stacksave" | "stackrestore", _) if self.has_fixed_stack => ValueKind::Hint(self.all(call.operands())),
            ("stacksave", _) => ValueKind::Hint(Vec::new()),
            ("stackrestore", &[mark]) => ValueKind::Release(self.value(mark), Effect::Allocation),
            ("abs", &[operand, _]) if self.is_scalar(call) => {
                ValueKind::Apply(Op::Intrinsic(Intrinsic::Abs), call.flags(), self.all(vec![operand]))
            }
            _ if let Some(kind) = self.arithmetic(name, call) => kind,
            _ => {
                let intrinsic = Intrinsic::from_name(stem)?;
                if !self.is_scalar(call) {
                    return None;
                }
                self.apply(Op::Intrinsic(intrinsic), call)
            }
        })
    }
}
