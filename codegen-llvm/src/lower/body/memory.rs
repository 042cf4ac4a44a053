//! Addresses, loads and stores, for one instance or for a vector of lanes.

use super::instance::Instance;
use super::masks::Transfer;
use crate::ffi::{Builder, Metadata, Ty, Value};
use crate::lower::error::Result;
use crate::lower::scalar::Evaluator;
use crate::lower::scalar::arithmetic::small;
use conure_scop_model::op::{Cast, IntCompare, Type};
use conure_scop_model::program::LaneForm;
use conure_scop_model::{Access, ArrayId, Base, Storage, Stride, Subscript};
use cranelift_entity::EntityRef;

/// Where the lanes of an access are.
#[derive(Clone, Copy)]
pub struct Address {
    pub form: LaneForm,
    /// The lowest address; for a gather, a vector of all.
    pub pointer: Value,
}

impl Address {
    pub fn contiguous(pointer: Value) -> Address {
        Address { form: LaneForm::Contiguous, pointer }
    }
}

/// Emits accesses to a SCoP's arrays.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    pub eval: Evaluator<'a>,
    /// The ID of the independent loop that they are in.
    pub independent_loop: Option<Metadata>,
}

impl<'a> Memory<'a> {
    /// Outside any independent loop.
    pub fn new(eval: Evaluator<'a>) -> Self {
        Memory { eval, independent_loop: None }
    }

    fn strides(self, array: ArrayId) -> Result<Vec<Value>> {
        let array = &self.eval.scop().arrays[array];
        let stride = |stride: &Stride| match *stride {
            Stride::Fixed(bytes) => self.eval.f.b.i64(bytes),
            Stride::Runtime(id) => self.eval.invariant(id),
        };
        Ok(match &array.storage {
            Storage::Memory { strides, .. } => strides.iter().map(stride).collect(),
            Storage::Scratch { extents } => self.eval.scratch_layout(array.element, extents)?.1,
            Storage::Scalar(_) => Vec::new(),
        })
    }

    /// The start of the array, given the value of the subscript that picks it.
    fn base(self, array: ArrayId, pick: impl FnOnce() -> Result<Value>, mask: Option<Value>) -> Result<Value> {
        let (eval, b) = (self.eval, &self.eval.f.b);
        let Storage::Memory { base, .. } = &eval.scop().arrays[array].storage else {
            return Ok(eval.environment.slots[&array]);
        };
        Ok(match base {
            Base::Pointer(pointer) => eval.invariant(*pointer),
            Base::Choice(pointers) => {
                let (pick, mut chosen) = (pick()?, None);
                for (index, &pointer) in (0..).zip(pointers) {
                    let (is_picked, pointer) = (b.icmp(IntCompare::Eq, pick, b.i64(index)), eval.invariant(pointer));
                    chosen = Some(chosen.map_or(pointer, |other| b.select(is_picked, pointer, other)));
                }
                chosen.expect("a choice has a pointer")
            }
            Base::Rows { table, pitch } => {
                let entry = b.offset(eval.invariant(*table), b.mul(pick()?, b.i64(*pitch)));
                let row = match entry.lanes() {
                    None => b.load(b.pointer(), entry).aligned(1),
                    lanes => self.gather(b.pointer().with_lanes(lanes), entry, mask, 1),
                };
                eval.f.unit.aliasing.mark_unwritten(b, row);
                row
            }
        })
    }

    /// The address of an access of type `ty`. `values` are those of the nodes that it may use as subscripts.
    pub fn address(
        self,
        access: &Access,
        ty: Type,
        form: LaneForm,
        at: &Instance,
        mask: Option<Value>,
        values: &[Value],
    ) -> Result<Address> {
        let (eval, b) = (self.eval, &self.eval.f.b);
        let strides = self.strides(access.array)?;
        let dims = match form {
            LaneForm::Contiguous | LaneForm::Reversed | LaneForm::Strided(_) => at.first_lane(b),
            LaneForm::Broadcast | LaneForm::Gathered => at.dims.clone(),
        };
        // Constant parts come last, so that neighbouring accesses share the rest of the address.
        let value_of = |subscript: &Subscript| -> Result<(Value, i64)> {
            let index = match subscript {
                Subscript::Computed(node) if form == LaneForm::Gathered => return Ok((values[node.index()], 0)),
                Subscript::Computed(node) => return Ok((b.lane_at(values[node.index()], b.i32(0)), 0)),
                Subscript::Index(index) => at.place(index),
            };
            let Some(aff) = index.as_aff() else { return Ok((eval.index(&index, &dims)?, 0)) };
            let constant = small(aff.constant_term())?;
            Ok((eval.aff(&(aff - constant), &dims)?, constant))
        };
        let pick = || value_of(&access.subscripts[0]).map(|(value, constant)| b.add(value, b.i64(constant)));
        let mut pointer = self.base(access.array, pick, mask)?;
        let strided = &access.subscripts[access.subscripts.len() - strides.len()..];
        let parts = strided.iter().map(value_of).collect::<Result<Vec<_>>>()?;
        let varying = parts.iter().zip(&strides).map(|(&(value, _), &stride)| (value, stride));
        let constant = parts.iter().zip(&strides).map(|(&(_, value), &stride)| (b.i64(value), stride));
        for (value, stride) in varying.chain(constant).filter(|&(value, _)| value != b.i64(0)) {
            pointer = b.offset(pointer, b.mul(value, stride));
        }
        Ok(match form {
            LaneForm::Contiguous | LaneForm::Strided(_) => Address { form, pointer },
            LaneForm::Reversed => {
                let to_last_lane = -i64::from(ty.bytes()) * (i64::from(at.width) - 1);
                Address { form, pointer: b.offset(pointer, b.i64(to_last_lane)) }
            }
            // All lanes may agree on a computed subscript.
            LaneForm::Broadcast | LaneForm::Gathered => Address {
                form: if pointer.lanes().is_some() { LaneForm::Gathered } else { LaneForm::Broadcast },
                pointer,
            },
        })
    }

    fn annotated(self, instruction: Value, array: ArrayId) -> Value {
        let f = self.eval.f;
        f.unit.aliasing.mark(&f.b, instruction, array);
        // The older form of the claim, since the C API cannot make an access group.
        if let Some(id) = self.independent_loop {
            f.b.attach(instruction, "llvm.mem.parallel_loop_access", id);
        }
        instruction
    }

    fn gather(self, vector: Ty, pointers: Value, mask: Option<Value>, align: u32) -> Value {
        let (pointers, rest) = Transfer::Load(vector).scattered(self.eval.f, pointers, mask);
        masked_load(&self.eval.f.b, "gather", vector, pointers, rest, if rest == mask { align } else { 1 })
    }

    fn adjacent(self, access: &Access, transfer: Transfer, pointer: Value, mask: Option<Value>) -> Value {
        let (b, align) = (&self.eval.f.b, access.align);
        let annotated = |instruction| self.annotated(instruction, access.array);
        transfer.emit(self.eval.f, pointer, mask, |transfer, mask| match (transfer, mask) {
            (Transfer::Load(vector), None) => annotated(b.load(vector, pointer).aligned(align)),
            (Transfer::Load(vector), _) => {
                unfoldable(b, annotated(masked_load(b, "load", vector, pointer, mask, align)))
            }
            (Transfer::Store(vector), None) => annotated(b.store(vector, pointer).aligned(align)),
            (Transfer::Store(vector), _) => annotated(masked_store(b, "store", vector, pointer, mask, align)),
        })
    }

    /// Loads the lanes in `mask` and zeroes the rest. A broadcast stays a scalar, and is loaded whatever the mask.
    pub fn load(self, access: &Access, ty: Ty, address: Address, width: u32, mask: Option<Value>) -> Value {
        let (b, pointer, vector) = (&self.eval.f.b, address.pointer, ty.with_lanes(Some(width)));
        let annotated = |load| self.annotated(load, access.array);
        match address.form {
            LaneForm::Broadcast => annotated(b.load(ty, pointer).aligned(access.align)),
            LaneForm::Contiguous => self.adjacent(access, Transfer::Load(vector), pointer, mask),
            LaneForm::Gathered => annotated(self.gather(vector, pointer, mask, access.align)),
            LaneForm::Reversed => {
                let mask = mask.map(|mask| reversed(b, mask));
                reversed(b, self.load(access, ty, Address::contiguous(pointer), width, mask))
            }
            LaneForm::Strided(stride) => {
                let mask = Some(spread_mask(b, mask, width, stride));
                let spread = self.load(access, ty, Address::contiguous(pointer), width * stride, mask);
                b.shuffle(spread, (0..width).map(|lane| lane * stride))
            }
        }
    }

    /// Stores the lanes in `mask`.
    pub fn store(self, access: &Access, value: Value, address: Address, width: u32, mask: Option<Value>) -> Value {
        let (b, pointer) = (&self.eval.f.b, address.pointer);
        let vector = || b.splat(value, width);
        let annotated = |store| self.annotated(store, access.array);
        match address.form {
            LaneForm::Broadcast if width == 1 => annotated(b.store(value, pointer).aligned(access.align)),
            LaneForm::Contiguous => self.adjacent(access, Transfer::Store(vector()), pointer, mask),
            LaneForm::Broadcast | LaneForm::Gathered => {
                let vector = vector();
                let (pointers, rest) = Transfer::Store(vector).scattered(self.eval.f, b.splat(pointer, width), mask);
                annotated(masked_store(
                    b,
                    "scatter",
                    vector,
                    pointers,
                    rest,
                    if rest == mask { access.align } else { 1 },
                ))
            }
            LaneForm::Reversed => {
                let mask = mask.map(|mask| reversed(b, mask));
                self.store(access, reversed(b, vector()), Address::contiguous(pointer), width, mask)
            }
            LaneForm::Strided(stride) => {
                let spread = b.shuffle(vector(), (0..width * stride).map(|element| element / stride));
                let mask = Some(spread_mask(b, mask, width, stride));
                self.store(access, spread, Address::contiguous(pointer), width * stride, mask)
            }
        }
    }
}

fn mask_or_all(b: &Builder, mask: Option<Value>, width: u32) -> Value {
    b.splat(mask.unwrap_or(b.bool(true)), width)
}

fn masked_load(b: &Builder, kind: &str, ty: Ty, pointer: Value, mask: Option<Value>, align: u32) -> Value {
    let mask = mask_or_all(b, mask, ty.zero().width());
    let load = b.intrinsic(&format!("masked.{kind}"), &[ty, pointer.ty()], &[pointer, mask, ty.zero()]);
    b.align_argument(load, 0, align);
    load
}

fn masked_store(b: &Builder, kind: &str, value: Value, pointer: Value, mask: Option<Value>, align: u32) -> Value {
    let mask = mask_or_all(b, mask, value.width());
    let store = b.intrinsic(&format!("masked.{kind}"), &[value.ty(), pointer.ty()], &[value, pointer, mask]);
    b.align_argument(store, 1, align);
    store
}

/// Keeps a masked load a separate instruction. With AVX-512, LLVM 22 folds one into an operation
/// with the same mask, and may unfold it again without the mask, which then reads past the array.
fn unfoldable(b: &Builder, load: Value) -> Value {
    match load.ty().vector_bits() {
        Some(bits) if bits % 32 == 0 && b.triple().starts_with("x86_64") => {
            let floats = b.cast(Cast::BitCast, load, b.float().with_lanes(Some(bits / 32)));
            b.cast(Cast::BitCast, b.fence(floats), load.ty())
        }
        _ => load,
    }
}

fn reversed(b: &Builder, vector: Value) -> Value {
    b.shuffle(vector, (0..vector.width()).rev())
}

/// The mask of the elements that lanes `stride` apart touch.
fn spread_mask(b: &Builder, mask: Option<Value>, width: u32, stride: u32) -> Value {
    let mask = mask_or_all(b, mask, width);
    let lanes = (0..width * stride).map(|element| if element % stride == 0 { element / stride } else { width });
    b.shuffle_pair(mask, mask.ty().zero(), lanes)
}
