//! Leaves in `errno` the error that the original would, where a SCoP's calls can set different codes.
//!
//! Each such call starts from a cleared `errno`. On the rare path where it sets one, the runtime keeps the code if the
//! call comes later in the original's order than any that has failed so far.

use super::body::Instance;
use super::frame::Frame;
use super::{LowerError, Result};
use crate::ffi::Value;
use conure_scop_model::op::{Cast, FloatCompare, Intrinsic, Op};
use conure_scop_model::{ArrayId, LoopKind, Node, NodeKind};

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

impl Frame<'_> {
    /// The address of this thread's `errno`.
    pub fn errno(&self) -> Result<Value> {
        let (triple, b) = (self.b.triple(), self.at_start());
        let Some((_, name)) = LOCATIONS.iter().find(|(system, _)| triple.contains(system)) else {
            return Err(LowerError::Unsupported("a use of `errno` on this target"));
        };
        // As the C libraries declare it, so that one call serves a function.
        let function = b.library_function(name, b.pointer().function_returning(&[], false));
        if function.is_declaration() {
            ["memory", "nounwind", "willreturn"].into_iter().for_each(|attribute| b.add_attribute(function, attribute));
        }
        Ok(b.call_library(name, b.pointer(), &[], None))
    }

    /// The record of the last error has the slot after those of the SCoP's arrays, so that threads share it too.
    fn last_error_slot(&self) -> ArrayId {
        self.unit.scop.arrays.next_key()
    }

    /// Emits the SCoP's `loops`, and then sets `errno` to the last error of its timed calls, if it has any.
    pub fn keeping_last_error(&mut self, loops: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut nodes = self.unit.scop.statements.iter().flat_map(|statement| statement.body.values());
        if nodes.all(|node| node.time.is_empty()) {
            return loops(self);
        }
        if !self.unit.lifted.services.scratch {
            return Err(LowerError::Unsupported("calls that set `errno` to different codes in this function"));
        }
        let (b, errno) = (&self.b, self.errno()?);
        let words = b.int(64).array_of(CODE as u64 + 1 + MAX_TIME as u64);
        let (record, before) = (self.alloca(words), b.load(b.int(32), errno).volatile());
        b.store(words.zero(), record);
        self.slots.insert(self.last_error_slot(), record);
        loops(self)?;
        let b = &self.b;
        let code = b.cast(Cast::Trunc, b.load(b.int(64), b.offset(record, b.i64(8 * CODE))), b.int(32));
        b.store(b.select(b.is_nonzero(code), code, before), errno).volatile();
        Ok(())
    }

    /// Makes the `call` of a node, for the instance with these counters, and notes its error if the node has a time.
    pub fn noting_error(
        &mut self,
        node: &Node,
        (at, lane): (&Instance, Option<Value>),
        call: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        if node.time.is_empty() {
            return call(self);
        }
        assert!(node.time.len() <= MAX_TIME, "loops are nested too deeply for the runtime");
        // Volatile, since LLVM may know that some function leaves `errno` alone where the library's does not.
        let errno = self.errno()?;
        self.b.store(self.b.i32(0), errno).volatile();
        let result = call(self)?;
        let code = self.b.load(self.b.int(32), errno).volatile();
        self.rarely(self.b.is_nonzero(code), |frame| {
            let b = &frame.b;
            let dims: Vec<Value> = at.dims.iter().map(|&dim| lane.map_or(dim, |lane| b.lane_at(dim, lane))).collect();
            let time = frame.alloca(b.int(64).array_of(node.time.len() as u64));
            for (word, index) in (0..).zip(&node.time) {
                b.store(frame.index(&at.place(index), &dims)?, b.offset(time, b.i64(8 * word)));
            }
            let record = *frame.slots.get(&frame.last_error_slot()).ok_or(LowerError::Invalid)?;
            let arguments = [record, b.cast(Cast::SExt, code, b.int(64)), time, b.i64(node.time.len() as i64)];
            frame.call_runtime("error_note", b.void(), &arguments);
            Ok(())
        })?;
        Ok(result)
    }

    /// A square root with a time. The instruction gives the result, and the library is called where that is no number.
    pub fn timed_sqrt(&mut self, node: &Node, operand: Value, at: &Instance, mask: Option<Value>) -> Result<Value> {
        let NodeKind::Apply(op, flags, _) = node.kind else { return Err(LowerError::Invalid) };
        let lanes = (at.width > 1).then_some((at.width, None));
        // Idle lanes take the root of zero.
        let counted = mask.map_or(Ok(operand), |mask| self.or_stand_in(mask, operand, node.ty, 0.0))?;
        let root = self.operation(Op::Intrinsic(Intrinsic::Sqrt), flags, node.ty, &[counted], lanes)?;
        let b = &self.b;
        // The fence keeps LLVM from testing for a negative operand, which raises an exception on a NaN.
        let failed = b.fcmp(FloatCompare::Uno, b.fence(root), self.ty(node.ty)?.zero());
        let call = |frame: &mut Self, lane: Option<Value>| {
            let operand = lane.map_or(operand, |lane| frame.b.lane_at(operand, lane));
            frame
                .noting_error(node, (at, lane), |frame| frame.operation(op, flags, node.ty, &[operand], None))
                .map(drop)
        };
        if lanes.is_none() {
            self.rarely(failed, |frame| call(frame, None))?;
            return Ok(root);
        }
        self.rarely(b.any_lane(failed), |frame| {
            let range = (frame.b.i64(0), frame.b.i64(i64::from(at.width) - 1));
            frame.count(range, 1, LoopKind::Cold, |frame, lane| {
                frame.when(frame.b.lane_at(failed, lane), |frame| call(frame, Some(lane)))
            })
        })?;
        Ok(root)
    }
}
