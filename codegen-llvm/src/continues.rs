//! Joins the two loops that LLVM makes of one with a `continue`.
//!
//! If an iteration that skips the rest leaves some variable as it was, LLVM takes its way back for an inner loop, which runs for as
//! long as the data say. Its own passes part the two again once conure is done.

use crate::ffi::read::Opcode;
use crate::ffi::{Block, Builder, Value};

/// The headers of the two loops, and the branch that closes the inner one.
pub(crate) struct Parted {
    outer: Block,
    inner: Block,
    skip: Value,
}

fn phis(block: Block) -> Vec<Value> {
    block.instructions().into_iter().take_while(|it| it.is(&[Opcode::LLVMPHI])).collect()
}

fn value_from(phi: Value, block: Block) -> Value {
    phi.incoming().into_iter().find(|edge| edge.0 == block).expect("it is a predecessor").1
}

fn is_step(next: Value, counter: Value) -> bool {
    next.is(&[Opcode::LLVMAdd, Opcode::LLVMGetElementPtr]) && next.operands()[0] == counter
}

impl Parted {
    pub fn all_in(function: Value) -> Vec<Parted> {
        function.blocks().into_iter().filter_map(Parted::at).collect()
    }

    fn at(outer: Block) -> Option<Parted> {
        let (jump, kept) = (outer.terminator()?, phis(outer));
        let (&[inner], true) = (&jump.successors()[..], outer.instructions().len() == kept.len() + 1) else {
            return None;
        };
        let (skip, counters) = match inner.entering_terminators()[..] {
            [one, other] if one != other && inner != outer => (if one == jump { other } else { one }, phis(inner)),
            _ => return None,
        };
        // Each counter goes on from the same value whichever way the iteration ends. In a real nest, one starts afresh.
        let goes_on = |&counter: &Value| {
            let (start, next) = (value_from(counter, outer), value_from(counter, skip.containing_block()));
            kept.contains(&start) && start.users() == [counter] && start.operands().contains(&next)
        };
        let counts = |&counter: &Value| is_step(value_from(counter, skip.containing_block()), counter);
        let is_flag = |counter: &Value| counter.ty().int_width() == Some(1);
        let is_own_count = |&phi: &Value| {
            let is_compared = |it: &Value| it.instruction_users().iter().any(|user| user.is(&[Opcode::LLVMICmp]));
            phi.operands().iter().any(|next| is_step(*next, phi) && (is_compared(next) || is_compared(&phi)))
        };
        let is_plain = skip.is(&[Opcode::LLVMBr]) && !skip.successors().contains(&outer);
        (is_plain
            && counters.iter().any(counts)
            && counters.iter().all(|it| goes_on(it) && (counts(it) || is_flag(it)))
            && !kept.iter().any(is_own_count))
        .then_some(Parted { outer, inner, skip })
    }

    /// Blocks of the loop, of which some outlast its rotation.
    pub fn blocks(&self) -> [Block; 2] {
        [self.outer, self.skip.containing_block()]
    }

    /// Whether its exit test comes first, as that of Rust's inclusive range does until LLVM rotates the loop.
    pub fn needs_rotation(&self) -> bool {
        phis(self.inner).iter().any(|phi| phi.ty().int_width() == Some(1))
    }

    /// Has the inner loop go back to the outer header. If the outer has one way back, they share it, so that LLVM can rotate the loop.
    pub fn join(&self, b: &Builder) {
        let (from, counters) = (self.skip.containing_block(), phis(self.inner));
        let (start, next) = (value_from(counters[0], self.outer), value_from(counters[0], from));
        let latch = match start.incoming().into_iter().filter(|edge| edge.1 == next).collect::<Vec<_>>()[..] {
            [(back, _)] if self.needs_rotation() => {
                back.terminator().map(|branch| (back, b.split_edge(branch, self.outer)))
            }
            _ => None,
        };
        for phi in phis(self.outer) {
            let counter = counters.iter().find(|&&counter| value_from(counter, self.outer) == phi);
            let mut merged = phi;
            if let Some((back, jump)) = latch {
                b.move_before(jump);
                merged = b.phi(phi.ty());
                let at = phi
                    .incoming()
                    .iter()
                    .position(|edge| edge.0 == jump.containing_block())
                    .expect("it is a predecessor");
                merged.add_incoming(phi.incoming()[at].1, back);
                phi.set_operand(at, merged);
            }
            merged.add_incoming(counter.map_or(phi, |&counter| value_from(counter, from)), from);
        }
        counters.into_iter().for_each(|counter| counter.replace_by(value_from(counter, self.outer)));
        self.skip.redirect(self.inner, latch.map_or(self.outer, |(_, jump)| jump.containing_block()));
    }
}
