//! Loops on a GPU: the kernels, and the host's code that runs them.
//!
//! The device does all its work as the last test of the guard, on mirrors of the user's arrays. If any step fails, nothing has
//! changed, and the processor's code runs. The function of loops only copies the results out.

mod bodies;
mod dialect;
mod kernels;

use super::body::{Instance, Memory, statement};
use super::environment::Environment;
use super::error::{Result, Unsupported};
use super::function::Function;
use super::scalar::Evaluator;
use super::scalar::walk::walk;
use super::unit::Unit;
use crate::contraction::has_multiply_add;
use crate::ffi::{Ty, Value};
use crate::runtime::device_symbol;
use conure_runtime::{CALLER_WORDS, MOST_BUFFERS, PROGRAM_WORDS};
use conure_scop_model::device::{Buffer, Kernel, Offload, Space};
use conure_scop_model::op::{Cast, Flags, FloatCompare, IntCompare, Intrinsic, Op, Type};
use conure_scop_model::program::Code;
use conure_scop_model::{Node, NodeKind};
use dialect::Dialect;

/// Every driver takes so many arguments of 8 bytes.
const MOST_ARGUMENTS: usize = 128;

/// A version for a GPU, with its kernels compiled.
pub(super) struct Device<'a> {
    /// That of the offload's own SCoP.
    pub unit: &'a Unit<'a>,
    pub offload: &'a Offload,
    ptx: Vec<u8>,
    spirv: Vec<u8>,
}

/// A kernel takes the buffers of these arrays, then its inputs, and then the first value and the length of each axis of its grid.
fn buffers_of(kernel: &Kernel) -> impl Iterator<Item = conure_scop_model::ArrayId> {
    kernel.arrays.iter().filter(|(_, space)| **space == Space::Global).map(|(&array, _)| array)
}

fn word_count(kernel: &Kernel) -> usize {
    kernel.inputs.len() + 2 * kernel.grid.len()
}

fn kernel_name(index: usize) -> String {
    format!("kernel{index}")
}

/// Calls a function of the device runtime.
pub(super) fn call(f: &Function, name: &str, result: Ty, arguments: &[Value]) -> Value {
    f.unit.uses_runtime.set(true);
    f.b.call_library(&device_symbol(name), result, arguments, None)
}

/// Emits code whose statements are those of the function's SCoP.
pub(super) fn run(eval: Evaluator, code: &Code) -> Result {
    walk(eval, code, &[], &|index, dims| {
        statement(Memory::new(eval), &eval.scop().statements[index].body, &Instance::single(dims)).map(drop)
    })
}

impl<'a> Device<'a> {
    pub fn new(f: &Function, unit: &'a Unit<'a>, offload: &'a Offload) -> Result<Device<'a>> {
        let is_large = |kernel: &Kernel| buffers_of(kernel).count() + word_count(kernel) > MOST_ARGUMENTS;
        if !unit.lifted.services.gpu {
            return Err(Unsupported::Gpu.into());
        } else if offload.buffers.len() > MOST_BUFFERS || offload.kernels.iter().any(is_large) {
            return Err(Unsupported::LargeKernel.into());
        }
        let [ptx, spirv] = [Dialect::Ptx, Dialect::Spirv].map(|dialect| kernels::compile(&f.b, unit, offload, dialect));
        let ptx = ptx?;
        tracing::debug!(target: "conure::ptx", "{}\n{}", unit.scop.name, String::from_utf8_lossy(&ptx));
        Ok(Device { unit, offload, ptx, spirv: spirv? })
    }

    /// Whether the host fuses products just if the kernels do. Its back end may be given features that the function does not name.
    fn fuses_alike(&self, f: &Function) -> Value {
        let (b, mut nodes) = (&f.b, self.unit.scop.statements.iter().flat_map(|statement| statement.body.values()));
        let may_fuse = |node: &Node| match node.kind {
            NodeKind::Apply(op, flags, _) if !flags.contains(Flags::REASSOC) => {
                op == Op::Intrinsic(Intrinsic::FMulAdd) || flags.contains(Flags::CONTRACT)
            }
            _ => false,
        };
        if !nodes.any(may_fuse) {
            return b.bool(true);
        }
        // Rounded, this product is 1.
        let operands = [1.0 + f64::EPSILON, 1.0 - f64::EPSILON, -1.0].map(|value| b.fence(b.real(b.double(), value)));
        let is_fused = b.fcmp(FloatCompare::One, b.intrinsic("fmuladd", &[b.double()], &operands), b.double().zero());
        b.icmp(IntCompare::Eq, is_fused, b.bool(has_multiply_add(&b.triple(), self.unit.lifted.llvm)))
    }

    /// Saves the caller's state, and takes the device for a call that should save so many cycles. Gives the state, and whether the
    /// device must be closed.
    pub fn open(&self, f: &Function, saving: Value) -> Result<(Value, Value)> {
        let (b, mut nodes) = (&f.b, self.unit.scop.statements.iter().flat_map(|statement| statement.body.values()));
        // `-ffast-math` has a program flush denormals, and promises no bits.
        let is_fast =
            nodes.any(|node| matches!(node.kind, NodeKind::Apply(_, flags, _) if flags.contains(Flags::REASSOC)));
        let caller = f.alloca(b.int(64).array_of(CALLER_WORDS));
        let is_usual = f.call_runtime("caller_save", b.int(64), &[caller, b.i64(is_fast.into())]);
        let program = b
            .add_global("conure.program", b.int(64).array_of(PROGRAM_WORDS + self.offload.kernels.len() as u64).zero());
        let [ptx, spirv] =
            [("conure.ptx", &self.ptx), ("conure.spirv", &self.spirv)].map(|(name, code)| b.add_bytes(name, code));
        let arguments = [program, ptx, spirv, b.i64(self.spirv.len() as i64), saving];
        let is_open = f.value_when(b.and(b.is_nonzero(is_usual), self.fuses_alike(f)), || {
            Ok(call(f, "device_open", b.int(64), &arguments))
        })?;
        Ok((caller, b.is_nonzero(is_open)))
    }

    /// Emits a function that does all but copy the results out. Gives whether it has succeeded.
    pub fn compute(&self, f: &Function, environment: &Environment) -> Result<Value> {
        environment.outline(f, ".device", f.b.int(1), |f, environment| {
            let (b, eval, offload) = (&f.b, Evaluator { f, environment: &environment }, self.offload);
            let transfer = |name: &str, moves: fn(&Buffer) -> bool| {
                let slots = (0..).zip(&offload.buffers).filter(|(_, buffer)| moves(buffer));
                slots.for_each(|(slot, _)| _ = call(f, name, b.void(), &[b.i64(slot)]));
            };
            run(eval, &offload.copy_in)?;
            transfer("device_upload", |buffer| buffer.is_uploaded);
            walk(eval, &offload.launches, &[], &|index, counters| self.launch(eval, index, &counters))?;
            transfer("device_download", |buffer| buffer.is_downloaded);
            let has_run = b.is_nonzero(call(f, "device_finish", b.int(64), &[]));
            let Some(flag) = offload.error else { return Ok(has_run) };
            let has_error = b.is_nonzero(b.load(f.ty(offload.scop.arrays[flag].element), environment.slots[&flag]));
            Ok(b.select(has_run, b.xor(has_error, b.bool(true)), has_run))
        })
    }

    fn launch(&self, eval: Evaluator, index: usize, counters: &[Value]) -> Result {
        let (f, b, kernel, mut environment) =
            (eval.f, &eval.f.b, &self.offload.kernels[index], eval.environment.clone());
        environment.invariants.extend(kernel.counters.iter().copied().zip(counters.iter().copied()));
        let eval = Evaluator { f, environment: &environment };
        let slot = |array| {
            self.offload.buffers.iter().position(|buffer| buffer.array == array).expect("an array has a buffer")
        };
        let mut words: Vec<Value> = buffers_of(kernel).map(|array| b.i64(slot(array) as i64)).collect();
        let (buffers, mut blocks) = (words.len(), b.i64(1));
        for &id in &kernel.inputs {
            let (value, ty) = (eval.invariant(id), self.offload.scop.guard.invariants[id]);
            let bits = match ty {
                Type::Int(_) => value,
                Type::Pointer => b.cast(Cast::PtrToInt, value, b.int(64)),
                _ => b.cast(Cast::BitCast, value, b.int(8 * ty.bytes())),
            };
            words.push(b.cast(Cast::ZExt, bits, b.int(64)));
        }
        for axis in &kernel.grid {
            let count = eval.expr(&axis.count, &[])?;
            words.extend([eval.expr(&axis.first, &[])?, count]);
            blocks = b.intrinsic("umul.fix.sat", &[b.int(64)], &[blocks, count, b.i32(0)]);
        }
        let arguments = f.shared_slot(b.int(64).array_of(MOST_ARGUMENTS as u64));
        (0..).zip(&words).for_each(|(at, &word)| _ = b.store(word, b.offset(arguments, b.i64(8 * at))));
        let [number, threads, buffers, count] =
            [index, kernel.threads as usize, buffers, words.len()].map(|it| b.i64(it as i64));
        let name = b.add_string(&kernel_name(index));
        call(f, "device_launch", b.void(), &[number, name, blocks, threads, arguments, buffers, count]);
        Ok(())
    }
}
