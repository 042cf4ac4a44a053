//! How a kernel stores its data: its types, and the layout of its arrays.

use super::nests::Nests;
use super::random::Random;

/// The rows and columns of an array of a fixed size.
pub const SIDE: i64 = 72;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Rust,
    Fortran,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Language::C => "c",
            Language::Rust => "rust",
            Language::Fortran => "fortran",
        }
    }

    /// For what C and Rust share, and Fortran does not.
    pub fn either<T>(self, c: T, rust: T) -> T {
        assert!(self != Language::Fortran);
        if self == Language::C { c } else { rust }
    }
}

/// A type of number.
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub c: &'static str,
    pub rust: &'static str,
    pub bytes: u32,
}

const fn number(c: &'static str, rust: &'static str, bytes: u32) -> Number {
    Number { c, rust, bytes }
}

const F64: Number = number("double", "f64", 8);
const F32: Number = number("float", "f32", 4);
const C64: Number = number("_Complex double", "f64", 8);
const C32: Number = number("_Complex float", "f32", 4);
const I64: Number = number("long", "i64", 8);
const I32: Number = number("int", "i32", 4);
const I16: Number = number("short", "i16", 2);
const I8: Number = number("signed char", "i8", 1);
const U64: Number = number("unsigned long", "usize", 8);
const U32: Number = number("unsigned", "u32", 4);
const U16: Number = number("unsigned short", "u16", 2);
const U8: Number = number("unsigned char", "u8", 1);
pub const INTEGERS: [Number; 8] = [I64, I32, I16, I8, U64, U32, U16, U8];
/// Only C has these.
pub const ODD_WIDTHS: [Number; 6] = [
    number("unsigned _BitInt(5)", "u8", 1),
    number("unsigned _BitInt(12)", "u16", 2),
    number("_BitInt(24)", "i32", 4),
    number("unsigned _BitInt(40)", "u64", 8),
    number("unsigned _BitInt(24)", "u32", 4),
    number("unsigned _BitInt(63)", "u64", 8),
];

impl Number {
    pub fn is_complex(self) -> bool {
        self.c.starts_with("_Complex")
    }

    /// The bytes of a whole number, which for a complex one are those of two parts.
    pub fn size(self) -> u32 {
        self.bytes << u32::from(self.is_complex())
    }

    /// The name in Fortran of a floating-point type.
    pub fn fortran(self) -> String {
        format!("{}({})", if self.is_complex() { "complex" } else { "real" }, self.bytes)
    }

    pub fn is_float(self) -> bool {
        self.rust.starts_with('f')
    }

    pub fn is_signed(self) -> bool {
        self.rust.starts_with('i')
    }

    pub fn most(self) -> i64 {
        (u64::MAX >> (64 - 8 * self.bytes + u32::from(self.is_signed()))) as i64
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// `a[i * ld + j]`
    Flat,
    /// The same, with the pointers and sizes in a struct.
    Fields,
    /// `a[i * ld + j * step]`
    Strided,
    /// `T a[][ld]`
    Variable,
    /// `T a[][SIDE]`
    Fixed,
    /// `static T a[SIDE][SIDE]`
    Global,
    /// `T **a`
    Rows,
    /// Fortran's `a(:, :)`, given every `step`th row
    Assumed,
}

#[derive(Clone)]
pub struct Style {
    pub language: Language,
    pub element: Number,
    /// The element of `b` and `y`.
    pub narrow: Number,
    pub index: Number,
    pub layout: Layout,
    /// What stands for `n`, `m` and `p`: itself, `n` or a constant.
    pub sizes: [&'static str; 3],
    /// The length of a flat row.
    pub stride: &'static str,
    /// Whether the arrays are known to be apart.
    pub is_restricted: bool,
    /// Whether sums may be reordered, which the data make harmless.
    pub is_exact: bool,
}

impl Style {
    pub fn new(random: &mut Random, language: Language, nests: &Nests) -> Style {
        use Layout::*;
        let has = |tag| nests.tags.contains(&tag);
        let is_c = language == Language::C;
        let usual = [F64, F64, F64, F64, F64, F32, F32, F32, F32, U32, U32, U64, I32, I64, I16, U8, I8];
        let elements: &[Number] = match language {
            Language::Fortran => &[F64, F64, F64, F64, F64, F64, F32, F32, F32, F32, C64, C32],
            _ if has("floats") => &[F64, F32],
            _ if has("integers") => &[I32, I32, I64, U32, U64],
            _ if has("bytes") => &[U8],
            Language::C if has("odd") || random.one_in(10) => &ODD_WIDTHS,
            Language::C if random.one_in(10) => &[C64, C32],
            _ => &usual,
        };
        let element = random.pick(elements);
        let narrow = match element {
            _ if has("plain") || has("rows") || !random.one_in(4) => element,
            F64 => F32,
            U32 | U64 if is_c && random.one_in(3) => random.pick(&ODD_WIDTHS[..2]),
            U32 | I32 | U64 | I64 => random.pick(&[I8, U8, U16]),
            _ if ODD_WIDTHS.contains(&element) => U8,
            _ => element,
        };
        let is_unusual = random.one_in(12);
        let index = random.pick::<Number>(match language {
            Language::Fortran => &[I32, I32, I32, I64],
            _ if is_unusual => &INTEGERS,
            Language::C => &[I32, I32, I32, I64, I64, U64, U32],
            Language::Rust => &[U64, U64, U64, U64, U64, I32, U32],
        });
        let layouts: &[Layout] = match language {
            _ if has("plain") => &[Flat],
            _ if has("rows") => &[Rows],
            Language::C if has("cubes") => &[Flat, Flat, Fields],
            Language::C => &[Flat, Flat, Flat, Fields, Strided, Variable, Variable, Fixed, Global, Rows, Rows],
            _ if has("cubes") => &[Flat],
            Language::Fortran => &[Flat, Strided, Variable, Variable, Variable, Fixed, Assumed, Assumed],
            Language::Rust => &[Flat, Flat, Flat, Fixed, Rows],
        };
        let layout = random.pick(layouts);
        let (sizes, stride) = match random.below(12) {
            _ if has("plain") => (["n", "m", "p"], "ld"),
            0 | 1 => (["n", "n", "p"], random.pick(&["n", "n", "(n + 2)", "ld"])),
            2 => (["n", "n", "n"], random.pick(&["n", "ld"])),
            3 => ([random.pick(&["n", "21"]), random.pick(&["m", "16", "33"]), random.pick(&["3", "14", "32"])], "ld"),
            _ => (["n", "m", "p"], "ld"),
        };
        Style {
            language,
            element,
            narrow,
            index: if has("plain") && !is_c { U64 } else { index },
            layout,
            sizes,
            stride,
            is_restricted: !is_c || has("apart") || (layout != Rows && random.one_in(3)),
            is_exact: has("exact") && is_c && matches!(element, F64 | F32) && random.one_in(2),
        }
    }

    /// What stands for a word, if that is a size.
    pub fn size<'a>(&self, word: &'a str) -> &'a str {
        ["n", "m", "p"].iter().position(|&size| size == word).map_or(word, |at| self.sizes[at])
    }

    /// The type of `ld`, which must hold the length of a row.
    pub fn wide_index(&self) -> Number {
        if self.index.bytes < 4 && self.language == Language::C { I32 } else { self.index }
    }
}
