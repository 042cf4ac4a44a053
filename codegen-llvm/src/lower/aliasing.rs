//! Alias scopes. Those of the original are dropped, and each written array gets a fresh one, since the guard proves
//! that it overlaps no other.

use crate::ffi::{Builder, Metadata, Value};
use conure_scop_model::{ArrayId, Node, Scop};
use indexmap::{IndexMap, IndexSet};

/// The scopes of one SCoP.
pub(super) struct Aliasing {
    arrays: IndexMap<ArrayId, Lists>,
    /// The scopes of all that is written.
    written: Metadata,
    /// That of `errno`, which overlaps no array either.
    errno: Metadata,
}

struct Lists {
    /// The array's scope, if it is written.
    inside: Metadata,
    /// The scopes that it cannot overlap.
    outside: Metadata,
}

impl Aliasing {
    pub fn new(b: &Builder, scop: &Scop) -> Aliasing {
        Aliasing::among(b, scop, scop.statements.iter().flat_map(|statement| statement.body.values()))
    }

    /// Those for a function that runs only these nodes.
    pub fn among<'s>(b: &Builder, scop: &Scop, nodes: impl Iterator<Item = &'s Node>) -> Aliasing {
        let accesses: Vec<_> = nodes.filter_map(|node| Some((node.access()?.array, node.is_store()))).collect();
        let arrays: IndexSet<ArrayId> = accesses.iter().map(|&(array, _)| array).collect();
        let domain = b.distinct_node(&[]);
        let written =
            arrays.iter().filter(|&&array| !scop.arrays[array].is_scalar() && accesses.contains(&(array, true)));
        let owners = written.copied().map(Some).chain([None]);
        let scopes: IndexMap<Option<ArrayId>, Metadata> = owners.map(|it| (it, b.distinct_node(&[domain]))).collect();
        let list = |keep: &dyn Fn(Option<ArrayId>) -> bool| {
            b.node(&scopes.iter().filter(|(array, _)| keep(**array)).map(|(_, scope)| *scope).collect::<Vec<_>>())
        };
        let lists = |array| Lists { inside: list(&|it| it == Some(array)), outside: list(&|it| it != Some(array)) };
        let arrays = arrays.iter().map(|&array| (array, lists(array))).collect();
        Aliasing { arrays, written: list(&|_| true), errno: list(&|it| it.is_none()) }
    }

    /// Marks an access to `array`. One that only the guard inspects has no scopes.
    pub fn mark(&self, b: &Builder, access: Value, array: ArrayId) {
        if let Some(lists) = self.arrays.get(&array) {
            b.attach(access, "alias.scope", lists.inside);
            b.attach(access, "noalias", lists.outside);
        }
    }

    /// Marks a call that writes nothing but `errno`.
    pub fn mark_call(&self, b: &Builder, call: Value) {
        b.attach(call, "alias.scope", self.errno);
    }

    /// Marks a load of memory that the SCoP does not write.
    pub fn mark_unwritten(&self, b: &Builder, load: Value) {
        b.attach(load, "noalias", self.written);
    }
}
