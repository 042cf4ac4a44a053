//! Emits the kernels of one nest into a module of their own.

use super::bodies::{restated, stored_type, value_type};
use super::dialect::Dialect;
use super::{buffers_of, kernel_name, word_count};
use crate::contraction::has_multiply_add;
use crate::ffi::{Builder, Value};
use crate::lower::body::{Instance, Memory, statement};
use crate::lower::environment::Environment;
use crate::lower::error::{LowerError, Result};
use crate::lower::function::Function;
use crate::lower::scalar::Evaluator;
use crate::lower::scalar::operation::with_bits;
use crate::lower::scalar::walk::walk;
use crate::lower::stack::constant_bytes;
use crate::lower::unit::Unit;
use conure_scop_model::Body;
use conure_scop_model::device::{Kernel, Offload, Space};
use conure_scop_model::op::Cast;
use cranelift_entity::EntityRef;

/// The address spaces, which both dialects number alike.
const GLOBAL: u32 = 1;
const SHARED: u32 = 3;

pub(super) fn compile(host: &Builder, unit: &Unit, offload: &Offload, dialect: Dialect) -> Result<Vec<u8>> {
    let fuses = has_multiply_add(&host.triple(), unit.lifted.llvm);
    let bodies: Vec<Body> = offload.scop.statements.iter().map(|statement| restated(&statement.body, fuses)).collect();
    host.with_module(dialect.triple(), |module| {
        for (index, kernel) in offload.kernels.iter().enumerate() {
            let f = begin(Builder::new(module), unit, kernel, index, dialect);
            let environment = receive(&f, offload, kernel, dialect)?;
            let eval = Evaluator { f: &f, environment: &environment };
            walk(eval, &kernel.code, &[], &|index, dims| {
                if index == offload.barrier {
                    dialect.barrier(&f.b);
                }
                statement(Memory::new(eval), &bodies[index], &Instance::single(dims)).map(drop)
            })?;
            f.b.ret(None);
        }
        module.verify().map_err(|_| LowerError::Invalid)?;
        dialect.compile(module.write_bitcode_to_memory().as_slice())
    })
}

fn begin<'a>(b: Builder, unit: &'a Unit<'a>, kernel: &Kernel, index: usize, dialect: Dialect) -> Function<'a> {
    let buffers = buffers_of(kernel).count();
    let parameters = [vec![b.pointer_in(GLOBAL); buffers], vec![b.int(64); word_count(kernel)]].concat();
    let llvm = b.add_function(&kernel_name(index), b.void().function_returning(&parameters, false));
    dialect.mark_kernel(&b, llvm, kernel.threads);
    ["convergent", "nounwind"].into_iter().for_each(|attribute| b.add_attribute(llvm, attribute));
    Function::begin(unit, b, llvm, None)
}

/// What a thread knows from its arguments and its position.
fn receive(f: &Function, offload: &Offload, kernel: &Kernel, dialect: Dialect) -> Result<Environment> {
    let (b, scop, mut environment) = (&f.b, &offload.scop, Environment::default());
    let mut arguments = (0..).map(|position| f.llvm.parameter(position));
    environment.slots.extend(buffers_of(kernel).zip(arguments.by_ref()));
    for (&id, word) in kernel.inputs.iter().zip(arguments.by_ref()) {
        environment.invariants.insert(id, with_bits(f, word, value_type(scop.guard.invariants[id]))?);
    }
    for (&id, &space) in kernel.arrays.iter().filter(|(_, space)| **space != Space::Global) {
        let (array, bytes) = (&scop.arrays[id], scop.arrays[id].element.bytes());
        let elements =
            constant_bytes(array).expect("the checker bounds what lies on the chip") as u64 / u64::from(bytes);
        let ty = f.ty(stored_type(array.element)).array_of(elements);
        // PoCL gives each block its own only if the name starts with the kernel's and a dot.
        let shared = || b.add_global_in(SHARED, &format!("{}.shared{}", f.llvm.name(), id.index()), ty);
        environment.slots.insert(id, if space == Space::Shared { shared() } else { f.alloca(ty) }.aligned(bytes));
    }

    let wide = |number: Value| b.cast(Cast::ZExt, number, b.int(64));
    let [mut block, thread] = dialect.position(b);
    environment.invariants.insert(offload.thread, wide(thread));
    let axes: Vec<Value> = arguments.take(2 * kernel.grid.len()).collect();
    for (position, (axis, words)) in kernel.grid.iter().zip(axes.chunks(2)).enumerate().rev() {
        let count = b.cast(Cast::Trunc, words[1], b.int(32));
        let outer = if position == 0 { b.i32(0) } else { b.udiv(block, count) };
        environment.invariants.insert(axis.counter, b.add(words[0], wide(b.sub(block, b.mul(outer, count)))));
        block = outer;
    }
    Ok(environment)
}
