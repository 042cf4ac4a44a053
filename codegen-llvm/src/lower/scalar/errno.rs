//! Leaves in `errno` the error that the original would, where a SCoP's calls can set different codes.
//!
//! Each such call starts from a cleared `errno`. On the rare path where it sets one, the runtime keeps the code if the
//! call comes later in the original's order than any that has failed so far.

use super::arithmetic::Evaluator;
use crate::ffi::Value;
use crate::lower::environment::Environment;
use crate::lower::error::{Result, Unsupported};
use crate::lower::function::Function;
use conure_scop_model::Index;
use conure_scop_model::op::Cast;

/// The words in the runtime's `struct last_error`: a lock, the code, and then the time.
const CODE: i64 = 1;
const MAX_TIME: usize = 32;

/// The function that gives the address of `errno`, by a part of the target's triple.
const LOCATIONS: &[(&str, &str)] = &[
    ("android", "__errno"),
    ("linux", "__errno_location"),
    ("apple", "__error"),
    ("freebsd", "__error"),
    ("netbsd", "__errno"),
    ("openbsd", "__errno"),
    ("solaris", "___errno"),
    ("windows", "_errno"),
];

/// The address of this thread's `errno`.
pub fn location(f: &Function) -> Result<Value> {
    let (triple, b) = (f.b.triple(), &f.at_start);
    let (_, name) = LOCATIONS.iter().find(|(system, _)| triple.contains(system)).ok_or(Unsupported::Errno)?;
    // As the C libraries declare it, so that one call serves a function.
    let function = b.library_function(name, b.pointer().function_returning(&[], false));
    if function.is_declaration() {
        for attribute in ["memory", "nounwind", "willreturn"] {
            b.add_attribute(function, attribute);
        }
    }
    Ok(b.call_library(name, b.pointer(), &[], None))
}

/// Emits the SCoP's `loops`, and then sets `errno` to the last error of its timed calls, if it has any.
pub fn keeping_last_error(
    f: &Function,
    environment: &mut Environment,
    loops: impl FnOnce(&Environment) -> Result,
) -> Result {
    let mut nodes = f.unit.scop.statements.iter().flat_map(|statement| statement.body.values());
    if nodes.all(|node| node.time.is_empty()) {
        return loops(environment);
    }
    if !f.unit.lifted.services.scratch {
        return Err(Unsupported::ErrnoOrder.into());
    }
    let (b, errno) = (&f.b, location(f)?);
    let words = b.int(64).array_of(CODE as u64 + 1 + MAX_TIME as u64);
    let (last_error, before) = (f.alloca(words), b.load(b.int(32), errno).volatile());
    b.store(words.zero(), last_error);
    environment.last_error = Some(last_error);
    loops(environment)?;
    let code = b.cast(Cast::Trunc, b.load(b.int(64), b.offset(last_error, b.i64(8 * CODE))), b.int(32));
    b.store(b.select(b.is_nonzero(code), code, before), errno).volatile();
    Ok(())
}

/// Makes a `call`, and notes its error under its `time` in the original's order. `dims` emits the instance's counters.
pub fn noting_error(
    eval: Evaluator,
    time: &[Index],
    dims: impl FnOnce() -> Vec<Value>,
    call: impl FnOnce() -> Result<Value>,
) -> Result<Value> {
    assert!(time.len() <= MAX_TIME, "loops are nested too deeply for the runtime");
    let (f, b) = (eval.f, &eval.f.b);
    // Volatile, since LLVM may know that some function leaves `errno` alone where the library's does not.
    let errno = location(f)?;
    b.store(b.i32(0), errno).volatile();
    let result = call()?;
    let code = b.load(b.int(32), errno).volatile();
    f.rarely(b.is_nonzero(code), || {
        let (dims, words) = (dims(), f.alloca(b.int(64).array_of(time.len() as u64)));
        for (word, index) in (0..).zip(time) {
            b.store(eval.index(index, &dims)?, b.offset(words, b.i64(8 * word)));
        }
        let last_error = eval.environment.last_error.expect("timed calls run within `keeping_last_error`");
        let arguments = [last_error, b.cast(Cast::SExt, code, b.int(64)), words, b.i64(time.len() as i64)];
        f.call_runtime("error_note", b.void(), &arguments);
        Ok(())
    })?;
    Ok(result)
}
