//! The table of what the guard can compute.

use crate::guard::evidence::Point;
use crate::guard::{Assumption, Definition, InvariantId};
use crate::ir::ValueId;
use crate::model::algebra::{Poly, Range};
use crate::op::{Flags, Op, Type};
use cranelift_entity::{EntityRef, PrimaryMap};
use indexmap::IndexMap;
use std::collections::HashMap;
use std::ops::{Index, IndexMut};

pub struct Invariant {
    pub definition: Definition,
    pub ty: Type,
    /// What holds once the guard has passed.
    pub range: Range,
    /// Why the lower and the upper end of the range were narrowed.
    pub narrowed_by: [Option<Assumption>; 2],
    /// If computing it may trap or raise a floating-point exception, where the original does so.
    pub originals: Vec<Point>,
    /// The first value of the IR that it stood for.
    pub origin: Option<ValueId>,
    /// Whether it has appeared in a set.
    pub is_parameter: bool,
}

#[derive(Default)]
pub struct Invariants {
    table: PrimaryMap<InvariantId, Invariant>,
    ids: HashMap<(Definition, Type), InvariantId>,
    of_value: HashMap<ValueId, InvariantId>,
    /// The loads that moved into the guard, each with its address.
    loads: IndexMap<InvariantId, Poly>,
}

impl Invariants {
    pub fn intern(&mut self, definition: Definition, ty: Type, range: Range) -> InvariantId {
        let key = (definition, ty);
        self.ids.get(&key).copied().unwrap_or_else(|| {
            let id = self.add(key.0.clone(), ty, range);
            self.ids.insert(key, id);
            id
        })
    }

    /// An invariant that equals no other, so that its definition may still change.
    pub fn add(&mut self, definition: Definition, ty: Type, range: Range) -> InvariantId {
        let (narrowed_by, originals) = ([None, None], Vec::new());
        self.table.push(Invariant { definition, ty, range, narrowed_by, originals, origin: None, is_parameter: false })
    }

    pub fn apply(&mut self, op: Op, operands: Vec<InvariantId>, ty: Type) -> InvariantId {
        self.intern(Definition::Apply { op, flags: Flags::NONE, operands, when: None }, ty, Range::of_type(ty))
    }

    pub fn ids(&self) -> impl Iterator<Item = InvariantId> + use<> {
        self.table.keys()
    }

    pub fn iter(&self) -> impl Iterator<Item = (InvariantId, &Invariant)> {
        self.table.iter()
    }

    /// The invariant that a value is known to equal everywhere.
    pub fn of_value(&self, value: ValueId) -> Option<InvariantId> {
        self.of_value.get(&value).copied()
    }

    pub fn set_value(&mut self, value: ValueId, id: InvariantId) {
        self.of_value.insert(value, id);
    }

    pub fn loads(&self) -> &IndexMap<InvariantId, Poly> {
        &self.loads
    }

    pub fn add_load(&mut self, id: InvariantId, address: Poly) {
        self.loads.insert(id, address);
    }

    pub fn parameter_name(id: InvariantId) -> String {
        format!("p{}", id.index())
    }

    /// The invariant behind a parameter.
    pub fn named(name: &str) -> InvariantId {
        let number = name.strip_prefix('p').and_then(|number| number.parse().ok());
        InvariantId::new(number.expect("each parameter is named after its invariant"))
    }
}

impl Index<InvariantId> for Invariants {
    type Output = Invariant;

    fn index(&self, id: InvariantId) -> &Invariant {
        &self.table[id]
    }
}

impl IndexMut<InvariantId> for Invariants {
    fn index_mut(&mut self, id: InvariantId) -> &mut Invariant {
        &mut self.table[id]
    }
}
