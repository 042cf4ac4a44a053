//! `spread`, as a copy. A nest can then read the source in place of the result.

use super::{Dim, begin, fill};
use crate::descriptor::{self, DOUBLE_TYPE, ELEMENT, FLOAT_TYPE, KIND, LAST_NUMERIC_TYPE};
use crate::ffi::read::Layout;
use crate::ffi::{Builder, Ty, Value};

/// What is known of a call when compiling.
pub(super) struct Spread {
    /// That of the source.
    rank: i64,
    /// The new dimension, from zero.
    dim: i64,
    element: Ty,
    bytes: i64,
}

impl Spread {
    pub fn of(b: &Builder, call: Value, layout: Layout) -> Option<Spread> {
        let ("_FortranASpread", &[result, source, dim, copies, _, _]) = (&*call.callee()?.name(), &*call.operands())
        else {
            return None;
        };
        let (rank, dim) = (descriptor::rank(source, layout)?, dim.constant_bits()? as i64 - 1);
        let bytes = descriptor::constant_field(source, ELEMENT)?;
        let element = match (descriptor::constant_field(source, KIND + 1)?, bytes) {
            (FLOAT_TYPE, 4) => b.float(),
            (DOUBLE_TYPE, 8) => b.double(),
            (1..=LAST_NUMERIC_TYPE, 1 | 2 | 4 | 8) => b.int(8 * bytes as u32),
            _ => return None,
        };
        let fits =
            descriptor::rank(result, layout)? == rank + 1 && (0..=rank).contains(&dim) && copies.ty() == b.int(64);
        fits.then_some(Spread { rank, dim, element, bytes: bytes as i64 })
    }

    /// A function of the two descriptors and the number of copies.
    pub fn define(&self, b: &Builder) -> Value {
        let function = begin(b, "conure.spread", b.void(), &[b.pointer(), b.pointer(), b.int(64)]);
        let [result, source, copies] = [0, 1, 2].map(|position| function.parameter(position));
        let mut dims: Vec<Dim> = (0..self.rank).map(|dim| Dim::of(b, source, dim)).collect();
        let extent = b.intrinsic("smax", &[b.int(64)], &[copies, b.i64(0)]);
        dims.insert(self.dim as usize, Dim { extent, stride: b.i64(0) });
        fill(b, [result, source], self.bytes, &dims, &|[to, from]| {
            _ = b.store(b.load(self.element, from).aligned(1), to)
        });
        b.ret(None);
        function
    }
}
