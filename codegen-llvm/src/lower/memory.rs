//! Addresses, loads and stores, for one instance or for a vector of lanes.

use super::arithmetic::small;
use super::body::Instance;
use super::frame::Frame;
use super::{LowerError, Result};
use crate::ffi::{Builder, Metadata, Ty, Value};
use conure_polyhedra::Aff;
use conure_scop_model::op::{Cast, IntCompare, Type};
use conure_scop_model::{Access, ArrayId, Base, NodeId, RegisterTile, Scop, Storage, Stride, Subscript};
use indexmap::{IndexMap, IndexSet};

/// A fresh alias scope per array, since the guard proves that a written array overlaps no other.
pub(super) struct Aliasing {
    /// Per array: the list of its own scope, and that of the scopes it cannot overlap.
    lists: IndexMap<ArrayId, (Metadata, Metadata)>,
    /// The scopes of all written arrays.
    written: Metadata,
}

impl Aliasing {
    pub fn new(b: &Builder, scop: &Scop) -> Aliasing {
        let arrays: IndexSet<ArrayId> = scop.accesses().map(|(_, access)| access.array).collect();
        let domain = b.distinct_node(&[]);
        let written = arrays.iter().filter(|&&array| !scop.arrays[array].is_scalar() && scop.is_written(array));
        let scopes: IndexMap<ArrayId, Metadata> = written.map(|&array| (array, b.distinct_node(&[domain]))).collect();
        let list = |keep: &dyn Fn(ArrayId) -> bool| {
            b.node(&scopes.iter().filter(|(array, _)| keep(**array)).map(|(_, scope)| *scope).collect::<Vec<_>>())
        };
        let lists =
            arrays.iter().map(|&own| (own, (list(&|other| other == own), list(&|other| other != own)))).collect();
        Aliasing { lists, written: list(&|_| true) }
    }
}

/// Where the lanes of an access are.
#[derive(Clone, Copy)]
pub(super) enum Address {
    /// All at one address.
    Single(Value),
    /// Adjacent, upwards from an address.
    Rising(Value),
    /// Adjacent, downwards to an address.
    Falling(Value),
    /// So many cells apart, upwards from an address.
    Strided(Value, u32),
    /// At a vector of addresses.
    Scattered(Value),
}

impl Frame<'_> {
    /// The strides of a scratch array with the given extents, then its whole size, in bytes.
    pub fn scratch_strides(&self, element: Type, extents: &[Aff]) -> Result<Vec<Value>> {
        let mut strides = vec![self.b.i64(element.bytes().into())];
        for extent in extents.iter().rev() {
            strides.insert(0, self.b.mul(strides[0], self.aff(extent, &[])?));
        }
        strides.rotate_left(1);
        Ok(strides)
    }

    fn strides(&self, array: ArrayId) -> Result<Vec<Value>> {
        let array = &self.unit.scop.arrays[array];
        let stride = |stride: &Stride| match *stride {
            Stride::Fixed(bytes) => Ok(self.b.i64(bytes)),
            Stride::Runtime(id) => self.invariant(id),
        };
        match &array.storage {
            Storage::Memory { strides, .. } => strides.iter().map(stride).collect(),
            Storage::Scratch { extents } => Ok(self.scratch_strides(array.element, extents)?[..extents.len()].to_vec()),
            _ => Ok(Vec::new()),
        }
    }

    /// The start of the array, given the value of the subscript that picks it.
    fn base(&self, array: ArrayId, pick: impl FnOnce() -> Result<Value>, mask: Option<Value>) -> Result<Value> {
        let b = &self.b;
        let Storage::Memory { base, .. } = &self.unit.scop.arrays[array].storage else {
            return self.slots.get(&array).copied().ok_or(LowerError::Invalid);
        };
        match base {
            Base::Pointer(pointer) => self.invariant(*pointer),
            Base::Choice(pointers) => {
                let (pick, mut chosen) = (pick()?, None);
                for (index, &pointer) in pointers.iter().enumerate() {
                    let (is_picked, pointer) =
                        (b.icmp(IntCompare::Eq, pick, b.i64(index as i64)), self.invariant(pointer)?);
                    chosen = Some(chosen.map_or(pointer, |other| b.select(is_picked, pointer, other)));
                }
                chosen.ok_or(LowerError::Invalid)
            }
            Base::Rows { table, pitch } => {
                let entry = b.offset(self.invariant(*table)?, b.mul(pick()?, b.i64(*pitch)));
                let row = match entry.lanes() {
                    None => b.load(b.pointer(), entry).aligned(1),
                    Some(lanes) => {
                        self.masked_load("gather", b.pointer().with_lanes(Some(lanes)).zero(), entry, mask, 1)
                    }
                };
                b.attach(row, "noalias", self.unit.aliasing.written);
                Ok(row)
            }
            _ => Err(LowerError::Unsupported("an array's base")),
        }
    }

    /// The address of an access of type `ty`. `computed` gives the values of nodes that it uses as subscripts.
    pub fn address(
        &self,
        access: &Access,
        ty: Type,
        at: &Instance,
        mask: Option<Value>,
        computed: &dyn Fn(NodeId) -> Value,
    ) -> Result<Address> {
        let b = &self.b;
        let strides = self.strides(access.array)?;
        let picks = access.subscripts.len().checked_sub(strides.len()).ok_or(LowerError::Invalid)?;
        let bytes = i64::from(ty.bytes());
        let step = at.lane().and_then(|lane| self.step(access, lane));
        let is_near = |cells: &i64| *cells == -1 || (1..=RegisterTile::MAX_LANE_STRIDE.into()).contains(cells);
        let cells = step.filter(|step| step % bytes == 0).map(|step| step / bytes).filter(is_near);
        let dims = if cells.is_some() { at.first_lane(b) } else { at.dims.clone() };
        // Constant parts come last, so that neighbouring accesses share the rest of the address.
        let value_of = |subscript: &Subscript| match subscript {
            Subscript::Computed(node) => Ok((computed(*node), 0)),
            Subscript::Index(index) => match at.place(index) {
                index if index.as_aff().is_none() => Ok((self.index(&index, &dims)?, 0)),
                index => {
                    let constant = small(index.otherwise.constant_term())?;
                    Ok((self.aff(&(&index.otherwise - constant), &dims)?, constant))
                }
            },
        };
        let pick = || value_of(&access.subscripts[0]).map(|(value, constant)| b.add(value, b.i64(constant)));
        let mut pointer = self.base(access.array, pick, mask)?;
        let parts = access.subscripts[picks..].iter().map(value_of).collect::<Result<Vec<_>>>()?;
        let varying = parts.iter().zip(&strides).map(|(&(value, _), &stride)| (value, stride));
        let constant = parts.iter().zip(&strides).map(|(&(_, value), &stride)| (b.i64(value), stride));
        for (value, stride) in varying.chain(constant).filter(|&(value, _)| value != b.i64(0)) {
            pointer = b.offset(pointer, b.mul(value, stride));
        }
        Ok(match cells {
            Some(1) => Address::Rising(pointer),
            Some(-1) => Address::Falling(b.offset(pointer, b.i64(-bytes * (i64::from(at.width) - 1)))),
            Some(cells) => Address::Strided(pointer, cells as u32),
            None if pointer.lanes().is_some() => Address::Scattered(pointer),
            None => Address::Single(pointer),
        })
    }

    /// The bytes by which an access moves along dimension `along`, if that is a constant.
    pub fn step(&self, access: &Access, along: usize) -> Option<i64> {
        let array = &self.unit.scop.arrays[access.array];
        let part = |(dim, subscript): (usize, &Subscript)| match subscript {
            Subscript::Index(index) if !index.involves_dim(along) => Some(0),
            Subscript::Index(index) => {
                let (aff, factor) = (index.as_aff()?, index.otherwise.coefficient(along));
                let is_linear = !(aff - Aff::dim(along) * &factor).involves_dim(along);
                array.stride(dim).filter(|_| is_linear)?.checked_mul(factor.to_i64()?)
            }
            Subscript::Computed(_) => None,
        };
        access.subscripts.iter().enumerate().map(part).try_fold(0i64, |sum, part| sum.checked_add(part?))
    }

    fn mask_or_all(&self, mask: Option<Value>, lanes: Option<u32>) -> Value {
        self.b.splat(mask.unwrap_or(self.b.bool(true)), lanes.unwrap_or(1))
    }

    fn masked_load(&self, kind: &str, otherwise: Value, pointer: Value, mask: Option<Value>, align: u32) -> Value {
        let (types, mask) = ([otherwise.ty(), pointer.ty()], self.mask_or_all(mask, otherwise.lanes()));
        let load = self.b.intrinsic(&format!("masked.{kind}"), &types, &[pointer, mask, otherwise]);
        self.b.align_argument(load, 0, align);
        load
    }

    /// Keeps a masked load an instruction of its own. With AVX-512, LLVM 22 folds one into an operation
    /// with the same mask, and may unfold it again without the mask, which then reads past the array.
    fn unfoldable(&self, load: Value) -> Value {
        let b = &self.b;
        match load.ty().vector_bits().filter(|bits| bits % 32 == 0 && b.triple().starts_with("x86_64")) {
            Some(bits) => {
                let floats = b.cast(Cast::BitCast, load, b.float().with_lanes(Some(bits / 32)));
                b.cast(Cast::BitCast, b.fence(floats), load.ty())
            }
            None => load,
        }
    }

    fn masked_store(&self, kind: &str, value: Value, pointer: Value, mask: Option<Value>, align: u32) -> Value {
        let (types, mask) = ([value.ty(), pointer.ty()], self.mask_or_all(mask, value.lanes()));
        let store = self.b.intrinsic(&format!("masked.{kind}"), &types, &[value, pointer, mask]);
        self.b.align_argument(store, 1, align);
        store
    }

    fn reversed(&self, vector: Value) -> Value {
        self.b.shuffle(vector, (0..vector.lanes().unwrap_or(1)).rev())
    }

    /// The mask of the cells that lanes `cells` apart touch.
    fn spread_mask(&self, mask: Option<Value>, width: u32, cells: u32) -> Option<Value> {
        let mask = self.mask_or_all(mask, Some(width));
        let lanes = (0..width * cells).map(|cell| if cell % cells == 0 { cell / cells } else { width });
        Some(self.b.shuffle_pair(mask, mask.ty().zero(), lanes))
    }

    fn annotated(&self, instruction: Value, array: ArrayId) -> Value {
        if let Some(&(own, others)) = self.unit.aliasing.lists.get(&array) {
            self.b.attach(instruction, "alias.scope", own);
            self.b.attach(instruction, "noalias", others);
        }
        // The older form of the claim, since the C API cannot make an access group.
        if let Some(id) = self.independent_loop {
            self.b.attach(instruction, "llvm.mem.parallel_loop_access", id);
        }
        instruction
    }

    /// Loads the lanes in `mask` and zeroes the rest. A single address is loaded whatever the mask.
    pub fn load(&self, access: &Access, ty: Ty, address: Address, width: u32, mask: Option<Value>) -> Value {
        let vector = ty.with_lanes(Some(width));
        let load = match address {
            Address::Single(pointer) => self.b.load(ty, pointer).aligned(access.align),
            Address::Rising(pointer) if mask.is_none() => self.b.load(vector, pointer).aligned(access.align),
            Address::Rising(pointer) => {
                let load = self.masked_load("load", vector.zero(), pointer, mask, access.align);
                return self.unfoldable(self.annotated(load, access.array));
            }
            Address::Scattered(pointers) => self.masked_load("gather", vector.zero(), pointers, mask, access.align),
            Address::Falling(pointer) => {
                let mask = mask.map(|mask| self.reversed(mask));
                return self.reversed(self.load(access, ty, Address::Rising(pointer), width, mask));
            }
            Address::Strided(pointer, cells) => {
                let mask = self.spread_mask(mask, width, cells);
                let spread = self.load(access, ty, Address::Rising(pointer), width * cells, mask);
                return self.b.shuffle(spread, (0..width).map(|lane| lane * cells));
            }
        };
        self.annotated(load, access.array)
    }

    /// Stores the lanes in `mask`.
    pub fn store(&self, access: &Access, value: Value, address: Address, width: u32, mask: Option<Value>) -> Value {
        let vector = || self.b.splat(value, width);
        let store = match address {
            Address::Single(pointer) if width == 1 => self.b.store(value, pointer).aligned(access.align),
            Address::Rising(pointer) if mask.is_none() => self.b.store(vector(), pointer).aligned(access.align),
            Address::Rising(pointer) => self.masked_store("store", vector(), pointer, mask, access.align),
            Address::Single(pointers) | Address::Scattered(pointers) => {
                self.masked_store("scatter", vector(), self.b.splat(pointers, width), mask, access.align)
            }
            Address::Falling(pointer) => {
                let mask = mask.map(|mask| self.reversed(mask));
                return self.store(access, self.reversed(vector()), Address::Rising(pointer), width, mask);
            }
            Address::Strided(pointer, cells) => {
                let spread = self.b.shuffle(vector(), (0..width * cells).map(|cell| cell / cells));
                let mask = self.spread_mask(mask, width, cells);
                return self.store(access, spread, Address::Rising(pointer), width * cells, mask);
            }
        };
        self.annotated(store, access.array)
    }
}
