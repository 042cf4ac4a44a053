//! Checks that a SCoP is well formed, which every pass assumes of its input.

use super::{LoopId, LoopKind, NodeKind, Scop, Statement};
use crate::op::Type;
use indexmap::IndexSet;

/// What is wrong with a SCoP.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject} {fault}")]
#[non_exhaustive]
pub struct Malformed {
    /// The statement, the array or the output.
    pub subject: String,
    /// What is wrong with it.
    pub fault: Fault,
}

/// A way in which a SCoP can be malformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// No two statements share a name, nor do two arrays.
    #[error("has the name of another")]
    Name,
    /// A loop, an array, an invariant or a parameter does not exist.
    #[error("names something that the SCoP lacks")]
    Dangling,
    /// A statement has a dimension for each loop, and two more in a register tile.
    #[error("has the wrong number of dimensions")]
    Dimensions,
    /// The statements of a loop are adjacent, and have it at one depth.
    #[error("does not lie with the other statements of a loop")]
    Nesting,
    /// A node's inputs come before it, have values and are as many as its operation takes, and its condition is a truth value.
    #[error("has a node with a wrong input")]
    Input,
    /// An access has a subscript for each dimension of its array, and covers an element.
    #[error("has an access that does not fit its array")]
    Access,
}

impl Scop {
    /// Checks the invariants that its fields and those of its parts describe, but for those that need a proof on sets.
    ///
    /// ```
    /// # let scop: conure_scop_model::Scop = "scop f
    /// # context [n] -> { : 1 <= n <= 10000 }
    /// # array A: f64 [*, 8]
    /// # for
    /// #   for
    /// #     [n] -> { S[i, j] : 0 <= i < n and 0 <= j < n }
    /// #       A[j + 1, i] = fadd(A[j, i], 1.0)".parse()?;
    /// let mut broken = scop.clone();
    /// broken.statements[0].loops.pop();
    /// assert!(scop.verify().is_ok());
    /// assert_eq!(broken.verify().unwrap_err().to_string(), "S has the wrong number of dimensions");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn verify(&self) -> Result<(), Malformed> {
        let blame = |subject: &str, fault| Err(Malformed { subject: subject.to_owned(), fault });
        let statements: Vec<&str> = self.statements.iter().map(Statement::name).collect();
        for names in [statements, self.arrays.values().map(|array| &*array.name).collect()] {
            let mut seen = IndexSet::new();
            if let Some(name) = names.into_iter().find(|&name| !seen.insert(name)) {
                return blame(name, Fault::Name);
            }
        }
        if self.outputs.iter().any(|output| !self.arrays.get(output.scalar).is_some_and(|array| array.is_scalar())) {
            return blame("an output", Fault::Dangling);
        }
        let mut opened = IndexSet::<LoopId>::new();
        for (index, statement) in self.statements.iter().enumerate() {
            let shared = index.checked_sub(1).map_or(0, |before| statement.common_depth(&self.statements[before]));
            if !statement.loops[shared..].iter().all(|&id| opened.insert(id)) {
                return blame(statement.name(), Fault::Nesting);
            }
            self.verify_statement(statement).or_else(|fault| blame(statement.name(), fault))?;
        }
        Ok(())
    }

    fn verify_statement(&self, statement: &Statement) -> Result<(), Fault> {
        let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        require(statement.loops.iter().all(|&id| self.loops.is_valid(id)), Fault::Dangling)?;
        let tiles =
            statement.loops.iter().filter(|&&id| matches!(self.loops[id].kind, LoopKind::RegisterTile(_))).count();
        require(tiles <= 1 && statement.dims() == statement.loops.len() + 2 * tiles, Fault::Dimensions)?;
        let body = &statement.body;
        for (id, node) in body {
            require(node.inputs().into_iter().all(|input| input < id && body[input].ty != Type::Void), Fault::Input)?;
            require(node.when.is_none_or(|condition| body[condition].ty == Type::BOOL), Fault::Input)?;
            let mut params = node.indices().flat_map(|index| index.affs()).flat_map(|aff| aff.params());
            require(params.all(|name| self.params.contains_key(&name)), Fault::Dangling)?;
            match &node.kind {
                NodeKind::Invariant(invariant) => require(self.guard.invariants.is_valid(*invariant), Fault::Dangling)?,
                NodeKind::Load(access) | NodeKind::Store(access, _) | NodeKind::Prefetch(access) => {
                    let array = self.arrays.get(access.array).ok_or(Fault::Dangling)?;
                    require(access.subscripts.len() == array.dims() && access.span > 0, Fault::Access)?;
                }
                NodeKind::Apply(op, _, operands) => require(op.arity().contains(&operands.len()), Fault::Input)?,
                NodeKind::Constant(_) | NodeKind::Index(_) => {}
            }
        }
        Ok(())
    }
}
