//! Moves adjacent structs, such as complex numbers, as whole vectors, and takes them apart or joins them in registers.

use crate::ffi::Value;
use crate::lower::body::{Address, Instance, Memory, repeated_mask};
use crate::lower::error::Result;
use conure_scop_model::op::Type;
use conure_scop_model::program::{LaneForm, StructFields};
use conure_scop_model::{Access, Body, NodeId, NodeKind};
use cranelift_entity::EntityRef;

/// All fields of a struct in each lane, or a single access of any form.
pub(super) struct Fields<'a> {
    /// The one at the lowest address.
    pub first: &'a Access,
    pub ty: Type,
    pub form: LaneForm,
    pub count: u32,
}

/// Loads one field of the structs, or stores them all if it is the last. `values` are those of the nodes before it.
pub(super) fn move_field(
    memory: Memory,
    body: &Body,
    id: NodeId,
    group: &StructFields,
    at: &Instance,
    values: &[Value],
) -> Result<Value> {
    let (first, count) = (body[group.nodes[0]].access().expect("a field is an access"), group.nodes.len() as u32);
    let fields = Fields { first, ty: group.ty, form: LaneForm::Strided(count), count };
    if body[id].is_load() {
        return Ok(fields.load(memory, at)?[group.position(id)]);
    }
    if group.defers(id) {
        return Ok(memory.eval.f.b.bool(false));
    }
    let stored = |&store: &NodeId| {
        let NodeKind::Store(_, value) = body[store].kind else { unreachable!("all fields are stored") };
        values[value.index()]
    };
    fields.store(memory, at, &group.nodes.iter().map(stored).collect::<Vec<_>>())
}

impl Fields<'_> {
    /// Where the elements of all lanes lie, and which are in use.
    fn elements(&self, memory: Memory, at: &Instance) -> Result<(Address, Option<Value>)> {
        let address = memory.address(self.first, self.ty, self.form, at, at.mask, &[])?;
        if self.count == 1 {
            return Ok((address, at.mask));
        }
        assert_eq!(self.form, LaneForm::Strided(self.count), "the structs of a vector are adjacent");
        let f = memory.eval.f;
        let mask = at.mask.map(|mask| repeated_mask(f, f.b.splat(mask, at.width), self.count, self.ty.bytes()));
        Ok((Address::contiguous(address.pointer), mask))
    }

    /// The elements that move. Those past the last struct are masked off.
    fn length(&self, at: &Instance, mask: Option<Value>) -> u32 {
        mask.and_then(Value::lanes).unwrap_or(at.width * self.count)
    }

    /// Repeats each lane for all fields.
    fn spread(&self, memory: Memory, at: &Instance, value: Value) -> Value {
        let b = &memory.eval.f.b;
        b.shuffle(b.splat(value, at.width), (0..at.width * self.count).map(|element| element / self.count))
    }

    /// A value for each field.
    pub fn load(&self, memory: Memory, at: &Instance) -> Result<Vec<Value>> {
        let (f, count) = (memory.eval.f, self.count);
        let (address, mask) = self.elements(memory, at)?;
        let whole = memory.load(self.first, f.ty(self.ty), address, self.length(at, mask), mask);
        let field = |field| f.b.shuffle(whole, (0..at.width).map(|lane| lane * count + field));
        Ok(if count == 1 { vec![whole] } else { (0..count).map(field).collect() })
    }

    /// Stores a value to each field.
    pub fn store(&self, memory: Memory, at: &Instance, values: &[Value]) -> Result<Value> {
        let (count, length) = (self.count, at.width * self.count);
        let (address, mask) = self.elements(memory, at)?;
        let mut whole = if count == 1 { values[0] } else { self.spread(memory, at, values[0]) };
        for (field, &value) in (0..).zip(values).skip(1) {
            let lanes = (0..length).map(|element| if element % count == field { length + element } else { element });
            whole = memory.eval.f.b.shuffle_pair(whole, self.spread(memory, at, value), lanes);
        }
        let moved = self.length(at, mask);
        if moved > length {
            whole = memory.eval.f.b.shuffle(whole, (0..moved).map(|element| element.min(length - 1)));
        }
        Ok(memory.store(self.first, whole, address, moved, mask))
    }
}
