//! The table of what the guard can compute, and the way into it for values of the IR.

use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Poly, Var};
use super::range::Range;
use super::variation::Variation;
use super::{Builder, Built, Mode, not_affine};
use crate::guard::evidence::Point;
use crate::guard::{Assumption, Definition, Formula, InvariantId};
use crate::ir::{Object, Reach, ValueId, ValueKind};
use crate::op::{Errno, Flags, Intrinsic, Op, Type};
use cranelift_entity::{EntityRef, PrimaryMap};
use std::collections::HashMap;
use std::ops::{Index, IndexMut};

pub(super) struct Invariant {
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
pub(super) struct Invariants {
    pub table: PrimaryMap<InvariantId, Invariant>,
    ids: HashMap<(Definition, Type), InvariantId>,
    pub of_value: HashMap<ValueId, InvariantId>,
    /// The loads that moved into the guard, each with its address.
    pub loads: indexmap::IndexMap<InvariantId, Poly>,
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

    pub fn parameter_name(id: InvariantId) -> String {
        format!("p{}", id.index())
    }

    pub fn named(name: &str) -> Option<InvariantId> {
        name.strip_prefix('p')?.parse().ok().map(InvariantId::new)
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

impl Builder<'_> {
    /// The invariant that a value equals where `at` uses it. In [`Mode::Free`], no load, division or call is
    /// newly moved into the guard, and no floating-point operation that data may skip.
    pub(super) fn invariant(&mut self, value: ValueId, at: VertexId) -> Built<InvariantId> {
        let value = self.forward(value);
        if let Some(&id) = self.invariants.of_value.get(&value) {
            return Ok(id);
        }
        if self.variation[value] == Variation::Fixed {
            let id = self.nested(|builder| builder.hoist(value, at))?;
            self.invariants.of_value.insert(value, id);
            return Ok(id);
        }
        let poly = self.evolve(value, at)?;
        self.invariant_of(&poly, self.function.values[value].ty)
    }

    /// Has the guard compute an instruction whose operands are invariant.
    pub(super) fn hoist(&mut self, value: ValueId, at: VertexId) -> Built<InvariantId> {
        let function = self.function;
        let (ty, home) = (function.values[value].ty, self.home(value));
        let (mut may_trap, mut may_raise, mut address) = (false, false, None);
        let definition = match &function.values[value].kind {
            &ValueKind::Constant(bits) if matches!(ty, Type::Int(_)) => {
                Definition::Exact(Formula::Constant(bits as i64))
            }
            _ if home.is_none() => Definition::Input(value),
            // A constant operand of an opaque call may have to stay a constant.
            ValueKind::Apply(Op::Opaque { .. }, _, operands)
                if operands.iter().any(|&o| function.constant(o).is_some()) =>
            {
                return not_affine();
            }
            ValueKind::Apply(op @ Op::Opaque { .. }, ..) if op.errno() != Errno::Kept => return not_affine(),
            ValueKind::Apply(op, flags, operands) => {
                may_trap = !op.is_speculatable();
                may_raise = op.may_raise(operands.iter().map(|&operand| function.values[operand].ty));
                if let (true, Mode::Free, Some(block)) = (may_raise, self.mode, home)
                    && !self.runs_exactly(self.graph.of_block(block))?
                {
                    return not_affine();
                }
                // The guard leaves `errno` to the call, which stays in its statement.
                let op = if *op == Op::LibrarySqrt { Op::Intrinsic(Intrinsic::Sqrt) } else { *op };
                let operands = operands.iter().map(|&operand| self.invariant(operand, at)).collect::<Built<_>>()?;
                Definition::Apply { op, flags: *flags, operands, when: None }
            }
            ValueKind::Load(from) if self.mode != Mode::Free && self.variation[value] != Variation::Data => {
                let pointer = address.insert(self.evolve(from.pointer, at)?);
                if let Some(earlier) = self.earlier_load(pointer, ty)? {
                    Definition::Input(earlier)
                } else {
                    may_trap = !self.is_readable(pointer, ty.bytes());
                    Definition::Load { pointer: self.invariant_of(pointer, Type::Pointer)?, align: 1, when: None }
                }
            }
            ValueKind::Allocate { bytes, .. } => return self.buffer(value, *bytes),
            ValueKind::Address { .. } | ValueKind::Phi(_) => {
                let poly = self.evolve(value, at)?;
                return self.invariant_of(&poly, ty);
            }
            _ => return not_affine(),
        };
        if may_trap && self.mode == Mode::Free {
            return not_affine();
        }
        let id = self.invariants.intern(definition, ty, self.range_of_value(value));
        self.invariants[id].origin.get_or_insert(value);
        self.invariants[id].originals.extend(Point::of(function, value).filter(|_| may_trap || may_raise));
        self.invariants.loads.extend(address.map(|address| (id, address)));
        Ok(id)
    }

    /// Whether bytes at an address may be loaded anywhere in the function.
    pub(super) fn is_readable(&self, address: &Poly, bytes: u32) -> bool {
        let Some(&Var::Base(base)) = address.without_constant().as_var() else { return false };
        let room = self.object(base).map_or(0, |object| object.readable).checked_sub(bytes.into());
        let offset = address.constant_term().to_i64().and_then(|offset| u64::try_from(offset).ok());
        matches!((offset, room), (Some(offset), Some(room)) if offset <= room)
    }

    pub(super) fn object(&self, base: InvariantId) -> Option<Object> {
        match self.invariants[base].definition {
            Definition::Input(value) => self.function.values[value].object,
            Definition::Errno => Some(Object { reach: Reach::Errno, ..Object::default() }),
            _ => None,
        }
    }

    /// The invariant that holds the low bits of a polynomial.
    pub(super) fn invariant_of(&mut self, poly: &Poly, ty: Type) -> Built<InvariantId> {
        if !poly.is_invariant() {
            return not_affine();
        }
        if ty == Type::Pointer {
            return self.pointer_of(poly);
        }
        match poly.as_var() {
            Some(&Var::Symbol(id)) if self.invariants[id].ty == ty => Ok(id),
            _ => {
                let (range, whole) = (self.range(poly, None), Range::of_type(ty));
                let range = if whole.contains(&range) { range } else { whole };
                Ok(self.invariants.intern(Definition::Exact(formula(poly)?), ty, range))
            }
        }
    }

    fn pointer_of(&mut self, poly: &Poly) -> Built<InvariantId> {
        let pointer =
            poly.filter(|monomial| monomial.iter().any(|var| var.any(&mut |var| matches!(var, Var::Base(_)))));
        let base = match pointer.as_var() {
            Some(&Var::Base(base)) => base,
            Some(Var::Select(select)) => {
                let test = Definition::Exact(test_formula(&select.0)?);
                let test = self.invariants.intern(test, Type::BOOL, Range::of_type(Type::BOOL));
                let operands = vec![test, self.pointer_of(&select.1)?, self.pointer_of(&select.2)?];
                self.invariants.apply(Op::Select, operands, Type::Pointer)
            }
            _ => return not_affine(),
        };
        let offset = poly - pointer;
        if offset.is_zero() {
            return Ok(base);
        }
        let offset = self.invariant_of(&offset, Type::I64)?;
        Ok(self.invariants.apply(Op::PointerAdd, vec![base, offset], Type::Pointer))
    }

    /// A symbol for an invariant polynomial.
    pub(super) fn symbol_of(&mut self, poly: &Poly) -> Built<InvariantId> {
        if let Some(&Var::Symbol(id)) = poly.as_var() { Ok(id) } else { self.invariant_of(poly, Type::I64) }
    }

    /// A symbol that is 1 if a formula holds, and else 0.
    pub(super) fn flag(&mut self, test: Formula) -> Condition {
        let id = self.invariants.intern(Definition::Exact(test), Type::I64, Range::new(0, 1));
        Condition::non_negative(Poly::from(Var::Symbol(id)) - 1)
    }
}

/// An invariant polynomial, as the guard computes it.
pub(super) fn formula(poly: &Poly) -> Built<Formula> {
    let number = |value: &conure_polyhedra::Int| value.to_i64().map_or_else(not_affine, Ok);
    let mut sum = None;
    for (monomial, coefficient) in poly.terms().iter().rev() {
        let is_subtracted = coefficient.is_negative() && sum.is_some();
        let coefficient = number(&if is_subtracted { -coefficient } else { coefficient.clone() })?;
        let mut factors =
            Vec::from_iter((coefficient != 1 || monomial.is_empty()).then_some(Formula::Constant(coefficient)));
        for var in monomial {
            factors.push(match var {
                Var::Symbol(id) | Var::Base(id) | Var::Address(id) => Formula::Signed(*id),
                Var::Floor(floor) => Formula::FloorDiv(formula(&floor.0)?.into(), number(&floor.1)?),
                Var::Min(options) => Formula::Min(options.iter().map(formula).collect::<Built<_>>()?),
                Var::Select(s) => {
                    Formula::Select(test_formula(&s.0)?.into(), formula(&s.1)?.into(), formula(&s.2)?.into())
                }
                Var::Entry(column) => Formula::Entry(*column),
                Var::Counter(_) | Var::Field(_) | Var::Data(_) => return not_affine(),
            });
        }
        let product = factors.into_iter().reduce(|left, right| Formula::Mul(left.into(), right.into()));
        sum = match (sum, product) {
            (Some(sum), Some(product)) if is_subtracted => Some(Formula::Sub(Box::new(sum), product.into())),
            (Some(sum), Some(product)) => Some(Formula::Add(Box::new(sum), product.into())),
            (_, product) => product,
        };
    }
    Ok(sum.unwrap_or(Formula::Constant(0)))
}

/// An invariant condition, as the guard computes it.
pub(super) fn test_formula(condition: &Condition) -> Built<Formula> {
    let all = |parts: &[Condition]| parts.iter().map(test_formula).collect::<Built<_>>();
    Ok(match condition {
        Condition::NonNegative(poly) => {
            let positive = poly.map_coefficients(|coefficient| coefficient.clone().max(0.into()));
            Formula::AtLeast(formula(&positive)?.into(), formula(&(&positive - poly))?.into())
        }
        Condition::All(parts) => Formula::And(all(parts)?),
        Condition::Any(parts) => Formula::Or(all(parts)?),
    })
}
