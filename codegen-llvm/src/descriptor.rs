//! `CFI_cdesc_t`, the descriptor of a Fortran array.

use crate::ffi::Value;
use crate::ffi::read::{Layout, Opcode};

/// Where it keeps its fields, in bytes. It starts with the pointer to the first element. The four bytes of `KIND` are the rank,
/// the type's code, the attribute, and flags for what follows the dimensions.
pub(crate) const ELEMENT: i64 = 8;
pub(crate) const KIND: i64 = 20;
pub(crate) const DIMS: i64 = 24;
/// Each dimension has a lower bound, an extent and a stride.
pub(crate) const DIM: i64 = 24;
/// The codes from 1 to this are of numbers and truth values.
pub(crate) const LAST_NUMERIC_TYPE: u64 = 39;
pub(crate) const FLOAT_TYPE: u64 = 27;
pub(crate) const DOUBLE_TYPE: u64 = 28;

/// The rank of a descriptor that is a variable, by its size.
pub(crate) fn rank(descriptor: Value, layout: Layout) -> Option<i64> {
    if descriptor.opcode() != Some(Opcode::LLVMAlloca) && !descriptor.is_global_variable() {
        return None;
    }
    let bytes = layout.pitch(descriptor.pointee_type()?)? as i64;
    Some((bytes - DIMS) / DIM).filter(|rank| DIMS + rank * DIM == bytes)
}

/// The pointers to the fields of a descriptor, each with its offset.
fn fields(descriptor: Value) -> impl Iterator<Item = (Value, u64)> {
    let constant_offset = |address: Value| match address.operands()[..] {
        [_, bytes] if address.pointee_type()?.int_width() == Some(8) => Some((address, bytes.constant_bits()?)),
        _ => None,
    };
    let addresses = descriptor.instruction_users().into_iter().filter(|user| user.is(&[Opcode::LLVMGetElementPtr]));
    addresses.filter_map(constant_offset).chain([(descriptor, 0)])
}

/// The one constant that the function stores to a field of a descriptor.
pub(crate) fn constant_field(descriptor: Value, offset: i64) -> Option<u64> {
    let addresses = fields(descriptor).filter(|field| field.1 == offset as u64);
    let stores = addresses.flat_map(|field| field.0.instruction_users()).filter(|user| user.is(&[Opcode::LLVMStore]));
    stores.map(|store| store.operands()[0].constant_bits()).reduce(|first, other| first.filter(|_| first == other))?
}

/// The bytes that an argument is known to have as a descriptor. It is null if it is absent. One whose rank is asked may have any.
pub(crate) fn known_bytes(argument: Value, layout: Layout) -> u64 {
    let is_field = |load: &Value| {
        let accessed = load.metadata("tbaa").and_then(|tag| tag.elements().get(1).copied()?);
        let name = accessed.and_then(|ty| ty.elements().first().copied()??.text());
        load.opcode() == Some(Opcode::LLVMLoad) && name.as_deref() == Some("descriptor member")
    };
    let mut end = 0;
    for (address, offset) in fields(argument) {
        if offset == KIND as u64 {
            return 0;
        }
        let sizes =
            address.instruction_users().into_iter().filter(is_field).filter_map(|it| layout.store_size(it.ty()));
        end = sizes.filter_map(|bytes| offset.checked_add(bytes)).fold(end, u64::max);
    }
    end
}
