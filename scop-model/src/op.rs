//! Types and pure operations, shared by the IR, statement bodies and the guard. They mean what
//! LLVM's instructions of the same names mean.

use crate::ir::ValueId;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    /// No value: the type of a store.
    Void,
    /// An integer of 1 to 64 bits.
    Int(u8),
    /// An IEEE single.
    F32,
    /// An IEEE double.
    F64,
    /// A 64-bit pointer in the default address space.
    Pointer,
    /// Any other type. Only opaque operations, selects, loads and stores handle it.
    Other {
        /// Indexes the front end's table of types.
        id: u32,
        /// The bytes that a store of it writes.
        bytes: u32,
    },
}

impl Type {
    /// A truth value.
    pub const BOOL: Type = Type::Int(1);
    /// The type of parameters, counters and strides.
    pub const I64: Type = Type::Int(64);

    /// The bytes that a store of this type writes.
    pub fn bytes(self) -> u32 {
        match self {
            Type::Void => 0,
            Type::Int(bits) => u32::from(bits).div_ceil(8),
            Type::F32 => 4,
            Type::F64 | Type::Pointer => 8,
            Type::Other { bytes, .. } => bytes,
        }
    }

    /// Whether a vector of this type lies in memory as an array does. The elements of a vector are packed bit by bit,
    /// and LLVM loads and stores only those of whole, aligned bytes one by one.
    pub fn is_vector_element(self) -> bool {
        matches!(self, Type::Int(8 | 16 | 32 | 64) | Type::F32 | Type::F64 | Type::Pointer)
    }

    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }
}

/// Declares a plain enum whose variants have the names that LLVM prints.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $(#[doc = concat!("`", $text, "`")] $variant),* }

        impl $name {
            /// Every variant.
            pub const ALL: &[$name] = &[$($name::$variant),*];

            /// LLVM's name for it.
            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $text),* }
            }

            /// The variant that LLVM calls `name`.
            pub fn from_name(name: &str) -> Option<$name> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }
        }
    };
}

named_enum! {
    /// An operation on two values of one type.
    Binary {
        Add = "add", Sub = "sub", Mul = "mul", SDiv = "sdiv", UDiv = "udiv", SRem = "srem", URem = "urem",
        Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv",
    }
}

named_enum! {
    /// A comparison of integers or pointers.
    IntCompare {
        Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

named_enum! {
    /// A comparison of floats. The `U` forms also hold if an operand is NaN.
    FloatCompare {
        Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une",
    }
}

impl FloatCompare {
    /// Its outcome on two numbers.
    pub(crate) fn holds(self, left: f64, right: f64) -> bool {
        use FloatCompare::*;
        use std::cmp::Ordering;
        match left.partial_cmp(&right) {
            None => matches!(self, Uno | Ueq | Ugt | Uge | Ult | Ule | Une),
            Some(Ordering::Less) => matches!(self, Olt | Ole | One | Ord | Ult | Ule | Une),
            Some(Ordering::Equal) => matches!(self, Oeq | Oge | Ole | Ord | Ueq | Uge | Ule),
            Some(Ordering::Greater) => matches!(self, Ogt | Oge | One | Ord | Ugt | Uge | Une),
        }
    }
}

named_enum! {
    /// A conversion to the type of the result.
    Cast {
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        PtrToInt = "ptrtoint", IntToPtr = "inttoptr", BitCast = "bitcast",
        FpToUiSat = "fptoui.sat", FpToSiSat = "fptosi.sat",
    }
}

named_enum! {
    /// An intrinsic whose operands all have the type of its result, and whose vector form gives the
    /// same bits. `Abs` has one operand, and wraps at the smallest integer.
    Intrinsic {
        FMulAdd = "fmuladd", Fma = "fma", Sqrt = "sqrt", FAbs = "fabs", CopySign = "copysign",
        MinNum = "minnum", MaxNum = "maxnum", Minimum = "minimum", Maximum = "maximum",
        MinimumNum = "minimumnum", MaximumNum = "maximumnum",
        Floor = "floor", Ceil = "ceil", Trunc = "trunc", Round = "round", RoundEven = "roundeven", RInt = "rint",
        SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax", Abs = "abs",
        SAddSat = "sadd.sat", UAddSat = "uadd.sat", SSubSat = "ssub.sat", USubSat = "usub.sat",
    }
}

named_enum! {
    /// Integer arithmetic whose exact result may not fit its type.
    Overflow { SAdd = "sadd", UAdd = "uadd", SSub = "ssub", USub = "usub", SMul = "smul", UMul = "umul" }
}

impl Overflow {
    /// The operation that gives the low bits of the result.
    pub fn wrapping(self) -> Binary {
        match self {
            Overflow::SAdd | Overflow::UAdd => Binary::Add,
            Overflow::SSub | Overflow::USub => Binary::Sub,
            Overflow::SMul | Overflow::UMul => Binary::Mul,
        }
    }

    /// Whether it reads its operands as signed.
    pub fn is_signed(self) -> bool {
        matches!(self, Overflow::SAdd | Overflow::SSub | Overflow::SMul)
    }
}

/// An operation that touches no memory, `errno` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Arithmetic or logic.
    Binary(Binary),
    /// Floating-point negation.
    FNeg,
    /// An integer or pointer comparison.
    ICmp(IntCompare),
    /// A floating-point comparison.
    FCmp(FloatCompare),
    /// Whether arithmetic on two integers overflows.
    Overflows(Overflow),
    /// A conversion.
    Cast(Cast),
    /// The second operand if the first is true, else the third.
    Select,
    /// Its operand, or any fixed value if that is poison. Never duplicated.
    Freeze,
    /// A pointer plus a signed 64-bit count of bytes.
    PointerAdd,
    /// A call of an intrinsic.
    Intrinsic(Intrinsic),
    /// The C library's `sqrt` or `sqrtf`, which sets `errno` on a negative operand.
    LibrarySqrt,
    /// A copy of an instruction of the original, with its operands replaced in order. A call's
    /// callee is not among the operands.
    Opaque {
        /// The instruction to copy.
        instruction: ValueId,
        /// Whether it may run where the original would not: it cannot trap or set `errno`.
        speculatable: bool,
        /// What it may do to `errno`.
        errno: Errno,
    },
}

/// How an operation can raise the floating-point exceptions for an invalid operation, a division by zero or overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    /// It raises none if its first or second operand is a quiet NaN, and then gives one.
    Arithmetic,
    /// It compares or converts to an integer, and raises none on zeroes.
    Inspection,
}

/// What an operation may do to `errno`. None reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Errno {
    /// Nothing.
    Kept,
    /// Set it to `EDOM`.
    Domain,
    /// Set it to `ERANGE`.
    Range,
    /// Set it to any code.
    Any,
}

impl Op {
    /// How many operands it may have.
    pub(crate) fn arity(self) -> std::ops::RangeInclusive<usize> {
        use Intrinsic::*;
        match self {
            Op::Opaque { .. } => 0..=usize::MAX,
            // LLVM's has a flag.
            Op::Intrinsic(Abs) => 1..=2,
            Op::FNeg | Op::Cast(_) | Op::Freeze | Op::LibrarySqrt => 1..=1,
            Op::Intrinsic(Sqrt | FAbs | Floor | Ceil | Trunc | Round | RoundEven | RInt) => 1..=1,
            Op::Select | Op::Intrinsic(FMulAdd | Fma) => 3..=3,
            Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Overflows(_) | Op::PointerAdd | Op::Intrinsic(_) => 2..=2,
        }
    }

    /// How it can raise a floating-point exception, if it is speculatable and conure knows its meaning.
    pub fn hazard(self) -> Option<Hazard> {
        use Intrinsic::*;
        match self {
            Op::Binary(Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv)
            | Op::Cast(Cast::FpTrunc | Cast::FpExt)
            | Op::Intrinsic(FMulAdd | Fma | Sqrt) => Some(Hazard::Arithmetic),
            Op::FCmp(_)
            | Op::Cast(Cast::FpToSi | Cast::FpToUi | Cast::FpToSiSat | Cast::FpToUiSat)
            | Op::Intrinsic(MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum)
            | Op::Intrinsic(Floor | Ceil | Trunc | Round | RoundEven | RInt) => Some(Hazard::Inspection),
            _ => None,
        }
    }

    /// Whether running it on any operands is harmless, floating-point exceptions apart.
    pub fn is_speculatable(self) -> bool {
        match self {
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) | Op::LibrarySqrt => false,
            Op::Opaque { speculatable, .. } => speculatable,
            _ => true,
        }
    }

    /// Whether it takes a float to the nearest integer of a type, as Rust's `as` does. For x86-64, LLVM does that lane by lane.
    pub fn saturates(self) -> bool {
        matches!(self, Op::Cast(Cast::FpToSiSat | Cast::FpToUiSat))
    }

    /// What it may do to `errno`.
    pub fn errno(self) -> Errno {
        match self {
            Op::LibrarySqrt => Errno::Domain,
            Op::Opaque { errno, .. } => errno,
            _ => Errno::Kept,
        }
    }

    /// Whether it may raise an invalid, division or overflow exception, given the types of its operands.
    pub fn may_raise(self, operands: impl IntoIterator<Item = Type>) -> bool {
        let may_be_float = |ty: Type| ty.is_float() || matches!(ty, Type::Other { .. });
        self.hazard().is_some()
            || matches!(self, Op::Opaque { .. } | Op::LibrarySqrt) && operands.into_iter().any(may_be_float)
    }
}

/// The flags of an operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

impl Flags {
    /// No flag.
    pub const NONE: Flags = Flags(0);
    /// `reassoc`
    pub const REASSOC: Flags = Flags(1);
    /// `nnan`
    pub const NO_NANS: Flags = Flags(1 << 1);
    /// `ninf`
    pub const NO_INFINITIES: Flags = Flags(1 << 2);
    /// `contract`
    pub const CONTRACT: Flags = Flags(1 << 5);
    /// `afn`
    pub const APPROXIMATE: Flags = Flags(1 << 6);
    /// `nsw`
    pub const NSW: Flags = Flags(1 << 8);
    /// `nuw`
    pub const NUW: Flags = Flags(1 << 9);
    /// `exact`
    pub const EXACT: Flags = Flags(1 << 10);
    /// `disjoint`
    pub const DISJOINT: Flags = Flags(1 << 11);
    /// `nneg`
    pub const NNEG: Flags = Flags(1 << 12);
    /// `samesign`
    pub const SAME_SIGN: Flags = Flags(1 << 13);
    /// `inbounds`
    pub const IN_BOUNDS: Flags = Flags(1 << 14);
    /// Of an opaque call: the user's vector library has a form of it.
    pub const IN_LIBRARY: Flags = Flags(1 << 15);

    /// Fast-math flags, from the seven bits of LLVM's C API.
    pub fn from_fast_math(bits: u32) -> Flags {
        Flags((bits & 0x7f) as u16)
    }

    /// The fast-math flags, as the seven bits of LLVM's C API.
    pub fn fast_math(self) -> u32 {
        u32::from(self.0 & 0x7f)
    }

    /// These flags, but for those of `other`.
    pub fn without(self, other: Flags) -> Flags {
        Flags(self.0 & !other.0)
    }

    /// Whether every flag of `other` is set.
    pub fn contains(self, other: Flags) -> bool {
        self.0 & other.0 == other.0
    }
}

impl std::ops::BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}
