//! What a pass did.

/// A kind of change that a pass makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// A part of a statement became a statement.
    NewStatement,
    /// A store to an array went, as its value is replaced before anything reads it.
    OverwrittenWrite,
    /// A store went, as the element holds the value already.
    RedundantWrite,
    /// Two stores of one value to one array became one.
    CoalescedWrite,
    /// An access went, as it has no instance.
    EmptyAccess,
    /// A load, or a store to a scalar, went, as nothing needs it.
    DeadAccess,
    /// An operation went, as nothing needs it.
    DeadInstruction,
    /// A statement went.
    RemovedStatement,
    /// The load of a scalar became a constant, a load from an array, or a copy of operations.
    ForwardedTree,
    /// A load from an array was put into a statement.
    ForwardedLoad,
    /// An operation was copied into a statement.
    CopiedInstruction,
    /// A value from before the SCoP was copied into a statement.
    CopiedReadOnly,
    /// A value's scalar was mapped to an array element.
    MappedValue,
    /// A phi's scalar was mapped to an array element.
    MappedPhi,
    /// Such a mapping holds for only some of the instances.
    PartialMapping,
    /// A scalar was mapped to another.
    CoalescedScalar,
    /// A reduction got an accumulator of its own.
    DetachedReduction,
    /// An array or scalar got a copy per iteration.
    ExpandedArray,
    /// A statement lost instances.
    NarrowedStatement,
}

/// How many changes of each kind a pass made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes(indexmap::IndexMap<Change, usize>);

impl Changes {
    /// The number of one kind.
    pub fn count(&self, change: Change) -> usize {
        self.0.get(&change).copied().unwrap_or(0)
    }

    /// Whether the pass left the SCoP as it was.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The kinds that occurred, with their numbers.
    pub fn iter(&self) -> impl Iterator<Item = (Change, usize)> {
        self.0.iter().map(|(&change, &count)| (change, count))
    }

    pub(crate) fn add(&mut self, change: Change, count: usize) {
        if count > 0 {
            *self.0.entry(change).or_default() += count;
        }
    }

    pub(crate) fn of(change: Change, count: usize) -> Changes {
        let mut changes = Changes::default();
        changes.add(change, count);
        changes
    }
}
