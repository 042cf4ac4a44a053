//! The intrinsics of Fortran that flang leaves to its library, as the loops that they stand for. A nest can then hold them.

mod norm2;
mod spread;

use crate::contraction::{Choice, Fuser};
use crate::descriptor::{DIM, DIMS};
use crate::ffi::read::{Layout, Opcode, Slot};
use crate::ffi::{Builder, Ty, Value};
use conure_scop_model::op::IntCompare;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use norm2::Norm2;
use spread::Spread;

fn is_intrinsic(call: &Value) -> bool {
    let is_known = |callee: Value| ["_FortranASpread", "_FortranANorm2"].iter().any(|it| callee.name().starts_with(it));
    call.is(&[Opcode::LLVMCall]) && call.callee().is_some_and(is_known)
}

/// Whether [`expand_intrinsics`] may find anything in a function.
pub fn calls_intrinsics(function: FunctionValue) -> bool {
    Value::from(function).instructions().any(|instruction| is_intrinsic(&instruction))
}

/// Has each such call in a function call its loops, and returns whether there was any. Run `always-inline` on the module
/// afterwards, and `sroa` on the function.
pub fn expand_intrinsics(module: &Module, function: FunctionValue) -> bool {
    let (caller, b, layout) = (Value::from(function), Builder::new(module), Layout::of(module));
    caller.assert_in(module);
    if ["optnone", "optsize", "minsize"].iter().any(|name| caller.attribute_value(Slot::Function, name).is_some()) {
        return false;
    }
    let calls: Vec<Value> = caller.instructions().filter(is_intrinsic).collect();
    let fuser = if calls.is_empty() { None } else { Fuser::of(&b.triple(), caller) };
    let mut has_expanded = false;
    for call in calls.into_iter().filter(|&call| !fuser.is_some_and(|fuser| lies_in_fusion(fuser, call))) {
        let (loops, arguments) = match (Spread::of(&b, call, layout), Norm2::of(&b, call, layout, fuser)) {
            (Some(spread), _) => (spread.define(&b.another()), [0, 1, 3].map(|at| call.operands()[at]).to_vec()),
            (_, Some(norm)) => (norm.define(&b.another()), norm.descriptors(call)),
            _ => continue,
        };
        b.move_before(call);
        let result = b.call(loops, &arguments);
        for user in call.instruction_users() {
            user.positions_of(call).into_iter().for_each(|position| user.set_operand(position, result));
        }
        call.erase();
        has_expanded = true;
    }
    has_expanded
}

/// Whether the back end may fuse a product before a call with a sum after it. Loops between the two would part them.
fn lies_in_fusion(fuser: Fuser, call: Value) -> bool {
    let instructions = call.containing_block().instructions();
    let (before, after) =
        instructions.split_at(instructions.iter().position(|&it| it == call).expect("it is in its block"));
    after.iter().any(|&sum| match fuser.choice(sum) {
        Choice::Apart => false,
        Choice::Fused(_) | Choice::Unknown => {
            let feeders = sum.operands().into_iter().flat_map(|it| [it].into_iter().chain(it.operands()));
            feeders.filter(|it| it.is(&[Opcode::LLVMFMul])).any(|product| before.contains(&product))
        }
    })
}

/// Starts a function that is inlined into each caller.
fn begin(b: &Builder, name: &str, result: Ty, parameters: &[Ty]) -> Value {
    let function = b.add_function(name, result.function_returning(parameters, false));
    b.add_attribute(function, "alwaysinline");
    b.move_to_end(b.add_block(function));
    function
}

/// One dimension of an array. The stride is in bytes.
#[derive(Clone, Copy)]
struct Dim {
    extent: Value,
    stride: Value,
}

/// The address of the lower bound, the extent or the stride of a dimension.
fn field(b: &Builder, descriptor: Value, dim: i64, word: i64) -> Value {
    b.offset(descriptor, b.i64(DIMS + dim * DIM + 8 * word))
}

impl Dim {
    fn of(b: &Builder, descriptor: Value, dim: i64) -> Dim {
        let [extent, stride] = [1, 2].map(|word| b.load(b.int(64), field(b, descriptor, dim, word)));
        Dim { extent, stride }
    }
}

/// Allocates a result with the extents of `dims`. Calls `emit` in loops over its elements, with the address of each and of the
/// source's that `dims` lead to. The caller has filled in the result's type and rank.
fn fill(b: &Builder, [result, source]: [Value; 2], element_bytes: i64, dims: &[Dim], emit: &dyn Fn([Value; 2])) {
    let (mut bytes, mut loops) = (b.i64(element_bytes), Vec::new());
    for (at, dim) in (0..).zip(dims) {
        (0..)
            .zip([b.i64(1), dim.extent, bytes])
            .for_each(|(word, value)| _ = b.store(value, field(b, result, at, word)));
        loops.push((dim.extent, [bytes, dim.stride]));
        bytes = b.mul(bytes, dim.extent);
    }
    // An array with no elements counts as allocated too.
    let malloc = b.library_function("malloc", b.pointer().function_returning(&[b.int(64)], false));
    let memory = b.call(malloc, &[b.intrinsic("umax", &[b.int(64)], &[bytes, b.i64(1)])]);
    b.store(memory, result);
    walk(b, &loops, [memory, b.load(b.pointer(), source)], emit);
}

/// Moves some pointers through loops, each with its extent and their strides. The first loop is innermost.
pub(crate) fn walk<const N: usize>(
    b: &Builder,
    loops: &[(Value, [Value; N])],
    pointers: [Value; N],
    emit: &dyn Fn([Value; N]),
) {
    let Some((&(extent, strides), inner)) = loops.split_last() else { return emit(pointers) };
    let before = b.current();
    let [body, after] = [(); 2].map(|()| b.add_block(before.function()));
    b.branch(b.icmp(IntCompare::Sgt, extent, b.i64(0)), body, after);
    b.move_to_end(body);
    let counter = b.phi(b.int(64));
    counter.add_incoming(b.i64(0), before);
    walk(b, inner, std::array::from_fn(|at| b.offset(pointers[at], b.mul(counter, strides[at]))), emit);
    let next = b.add(counter, b.i64(1));
    counter.add_incoming(next, b.current());
    b.branch(b.icmp(IntCompare::Eq, next, extent), after, body);
    b.move_to_end(after);
}
