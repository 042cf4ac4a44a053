//! A test of the guard that looks at the user's arrays.

use super::InvariantId;
use crate::program::Code;
use crate::{Loop, NodeKind, Scop, Statement};
use conure_polyhedra::{Result, Set};

/// Loops around a body that stores nothing, and whose last node is a truth value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// The instances and the body. It reads the arrays and the parameters of the guard's SCoP.
    pub test: Statement,
    /// Runs each instance of the test, as statement 0. Its loops are none of the SCoP's.
    pub code: Code,
}

impl Inspection {
    /// Tests `body` at each point of `domain`, which must be named.
    pub fn new(scop: &Scop, domain: Set, body: crate::Body) -> Result<Inspection> {
        let mut tests = Scop { statements: Vec::new(), ..scop.clone() };
        let loops = (0..domain.dims()).map(|_| tests.loops.push(Loop::default())).collect();
        let test = Statement { domain, loops, body };
        tests.statements.push(test.clone());
        Ok(Inspection { test, code: tests.program()? })
    }

    pub(super) fn map_inputs(&mut self, replace: &mut dyn FnMut(InvariantId) -> InvariantId) {
        for node in self.test.body.values_mut() {
            if let NodeKind::Invariant(id) = &mut node.kind {
                *id = replace(*id);
            }
        }
    }
}
