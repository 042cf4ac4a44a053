//! Levels of x86-64 that new code may use in a program that is built for any such processor.
//!
//! The loops get the level's features, and run only once the program has found them. They fuse no product that the named
//! target would not, so the bits stay the same.

use crate::Lifted;
use crate::contraction::{is_multiply_add, needs_pinning};
use crate::ffi::{Builder, Value};
use conure_scop_model::ir::ValueKind;
use conure_scop_model::op::{Op, Type};

/// The processors that name no more than a level. A function that names none is for whatever its back end is told.
const PORTABLE: &[&str] = &["generic", "x86-64", "x86-64-v2", "x86-64-v3"];
/// How the features start with which a user rules out wider vectors.
const SWITCHED_OFF: &[&str] = &["-sse", "-ssse", "-avx", "-fma", "-bmi", "-xsave", "-evex"];
/// Wider vectors are passed otherwise once there are registers for them.
const PASSED_ALIKE_BYTES: u32 = 16;

/// A level of the x86-64 instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// `x86-64-v3`: AVX2.
    V3 = 3,
    /// `x86-64-v4`: AVX-512.
    V4 = 4,
}

fn features(function: Value) -> String {
    function.string_attribute("target-features").unwrap_or_default()
}

fn has_feature(function: Value, feature: &str) -> bool {
    let is_in_v3 =
        matches!(feature, "+avx2" | "+fma") && function.string_attribute("target-cpu").as_deref() == Some("x86-64-v3");
    is_in_v3 || features(function).split(',').any(|listed| listed == feature)
}

impl Level {
    /// Its name, as `-march` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Level::V3 => "x86-64-v3",
            Level::V4 => "x86-64-v4",
        }
    }

    /// Whether a function of a module with this triple lacks the level, and may have new code that uses it.
    pub fn can_serve(self, triple: &str, lifted: &Lifted) -> bool {
        let function = lifted.llvm;
        let is_portable = PORTABLE.contains(&&*function.string_attribute("target-cpu").unwrap_or_default())
            && !features(function).split(',').any(|listed| SWITCHED_OFF.iter().any(|off| listed.starts_with(off)));
        // An instruction that is copied as it is cannot be kept from fusing.
        let is_safe = lifted.function.values.values().all(|value| match (value.ty, &value.kind) {
            (Type::Other { bytes, .. }, _) if bytes > PASSED_ALIKE_BYTES => false,
            (Type::Other { .. }, ValueKind::Apply(Op::Opaque { .. }, ..)) => !self.could_fuse(function),
            _ => true,
        });
        let is_higher = !has_feature(function, if self == Level::V3 { "+avx2" } else { "+avx512f" });
        triple.starts_with("x86_64-") && lifted.services.scratch && is_portable && is_higher && is_safe
    }

    /// Whether it has a fused multiply-add that a function's own target lacks. New code does without that of `V3`, but
    /// AVX-512 always has one.
    pub(crate) fn could_fuse(self, original: Value) -> bool {
        self == Level::V4 && !has_feature(original, "+fma")
    }

    /// Lets a function that has the target of `original` use the level.
    pub(crate) fn grant(self, b: &Builder, function: Value, original: Value) {
        b.add_string_attribute(function, "tune-cpu", self.name());
        // A list of features would replace those that a back end is given for functions without one, and they decide what
        // the original fuses. This processor has vectors of floats as wide, and fuses nothing.
        let may_fuse = |it: Value| needs_pinning(it) || is_multiply_add(it);
        if self == Level::V3
            && original.string_attribute("target-features").is_none()
            && original.instructions().any(may_fuse)
        {
            return b.add_string_attribute(function, "target-cpu", "sandybridge");
        }
        let added = match self {
            Level::V3 => "+avx2,+bmi,+bmi2,+lzcnt,+popcnt",
            Level::V4 => "+avx2,+bmi,+bmi2,+lzcnt,+popcnt,+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl",
        };
        b.add_string_attribute(
            function,
            "target-features",
            format!("{},{added}", features(function)).trim_start_matches(','),
        );
    }
}
