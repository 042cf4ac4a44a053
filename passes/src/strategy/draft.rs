//! What a strategy proposes: the first steps of a plan, with the rest left open.

use crate::plan::{Descent, PieceId};
use crate::target::{Cycles, Overheads};

pub(crate) struct Draft {
    pub descent: Descent,
    pub inside: Inside,
    /// What its loops cost beyond those inside them.
    pub overheads: Overheads,
    /// Whether it is pointless unless some loop in it gets threads.
    pub is_for_threads: bool,
}

/// What lies inside the loops of a draft.
pub(crate) enum Inside {
    /// Whatever the search finds for the group.
    Open,
    /// These run in turn.
    Parts(Vec<Draft>),
    /// The pieces, in this order. All their instances together take `cycles`.
    Settled { order: Vec<PieceId>, cycles: Cycles },
}

impl Draft {
    pub fn new(descent: Descent, inside: Inside) -> Draft {
        Draft { descent, inside, overheads: Overheads::default(), is_for_threads: false }
    }

    pub fn open(descent: Descent) -> Draft {
        Draft::new(descent, Inside::Open)
    }

    /// A draft in which each set of pieces is planned by itself.
    pub fn distributed(descent: Descent, parts: &[Vec<PieceId>]) -> Draft {
        let parts = parts.iter().map(|members| Draft::open(descent.part(members))).collect();
        Draft::new(descent, Inside::Parts(parts))
    }
}
