//! Fortran's `spread`, which flang leaves to its library, as the loops that it stands for. A nest can then read the source
//! in place of the result.

use crate::descriptor::{self, DIM, DIMS, DOUBLE_TYPE, ELEMENT, FLOAT_TYPE, KIND, LAST_NUMERIC_TYPE};
use crate::ffi::read::{Layout, Opcode, Slot};
use crate::ffi::{Builder, Ty, Value};
use conure_scop_model::op::IntCompare;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

/// What is known of a call when compiling.
struct Spread {
    /// That of the source.
    rank: i64,
    /// The new dimension, from zero.
    dim: i64,
    element: Ty,
    bytes: i64,
}

/// One dimension of the result.
struct Dim {
    extent: Value,
    /// The bytes from one element to the next, in the result and in the source.
    strides: [Value; 2],
}

/// Has each call of `spread` in a function call its loops, and returns whether there was any. Run `always-inline` on the module
/// afterwards, and `sroa` on the function.
pub fn expand_spreads(module: &Module, function: FunctionValue) -> bool {
    let (caller, b) = (Value::from(function), Builder::new(module));
    caller.assert_in(module);
    if ["optnone", "optsize", "minsize"].iter().any(|name| caller.attribute_value(Slot::Function, name).is_some()) {
        return false;
    }
    let is_spread = |call: &Value| call.callee().is_some_and(|callee| callee.name() == "_FortranASpread");
    let calls = caller.instructions().filter(|it| it.is(&[Opcode::LLVMCall])).filter(is_spread);
    let known: Vec<(Value, Spread)> =
        calls.filter_map(|call| Some((call, Spread::of(&b, call, Layout::of(module))?))).collect();
    for (call, spread) in &known {
        let (loops, operands) = (spread.define(&b.another()), call.operands());
        b.move_before(*call);
        b.call(loops, &[operands[0], operands[1], operands[3]]);
        call.erase();
    }
    !known.is_empty()
}

impl Spread {
    fn of(b: &Builder, call: Value, layout: Layout) -> Option<Spread> {
        let &[result, source, dim, copies, _, _] = call.operands().as_slice() else { return None };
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

    /// A function of the two descriptors and the number of copies. The caller has filled in the result's type and rank.
    fn define(&self, b: &Builder) -> Value {
        let function =
            b.add_function("conure.spread", b.void().function_returning(&[b.pointer(), b.pointer(), b.int(64)], false));
        b.add_attribute(function, "alwaysinline");
        b.move_to_end(b.add_block(function));
        let [result, source, copies] = [0, 1, 2].map(|position| function.parameter(position));
        let field = |descriptor, dim: i64, word: i64| b.offset(descriptor, b.i64(DIMS + dim * DIM + 8 * word));
        let (mut bytes, mut dims) = (b.i64(self.bytes), Vec::new());
        for dim in 0..=self.rank {
            let of_source = |word| b.load(b.int(64), field(source, dim - i64::from(dim > self.dim), word));
            let (extent, stride) = match dim == self.dim {
                true => (b.intrinsic("smax", &[b.int(64)], &[copies, b.i64(0)]), b.i64(0)),
                false => (of_source(1), of_source(2)),
            };
            (0..).zip([b.i64(1), extent, bytes]).for_each(|(word, value)| _ = b.store(value, field(result, dim, word)));
            dims.push(Dim { extent, strides: [bytes, stride] });
            bytes = b.mul(bytes, extent);
        }
        // An array with no elements counts as allocated too.
        let malloc = b.library_function("malloc", b.pointer().function_returning(&[b.int(64)], false));
        let memory = b.call(malloc, &[b.intrinsic("umax", &[b.int(64)], &[bytes, b.i64(1)])]);
        b.store(memory, result);
        self.copy(b, &dims, [memory, b.load(b.pointer(), source)]);
        b.ret(None);
        function
    }

    fn copy(&self, b: &Builder, dims: &[Dim], [to, from]: [Value; 2]) {
        let Some((Dim { extent, strides }, inner)) = dims.split_last() else {
            b.store(b.load(self.element, from).aligned(1), to);
            return;
        };
        let before = b.current();
        let [body, after] = [(); 2].map(|()| b.add_block(before.function()));
        b.branch(b.icmp(IntCompare::Sgt, *extent, b.i64(0)), body, after);
        b.move_to_end(body);
        let counter = b.phi(b.int(64));
        counter.add_incoming(b.i64(0), before);
        self.copy(
            b,
            inner,
            [(to, 0), (from, 1)].map(|(pointer, side)| b.offset(pointer, b.mul(counter, strides[side]))),
        );
        let next = b.add(counter, b.i64(1));
        counter.add_incoming(next, b.current());
        b.branch(b.icmp(IntCompare::Eq, next, *extent), after, body);
        b.move_to_end(after);
    }
}
