//! Two `int`s in one word, which is how a struct such as `{ int rows, columns; }` is passed and copied.
//!
//! As a number such a *pair* is huge, so a guard that took it for a size would always fail. Each half gets its own symbol instead.

use super::state::Evolution;
use crate::guard::InvariantId;
use crate::ir::{Function, ValueId, ValueKind};
use crate::model::algebra::{Poly, Range, Var, bits_of};
use crate::model::control::VertexId;
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::op::{Binary, Cast, Op, Type};

const HALF_BITS: u32 = 32;
const UPPER_MASK: u64 = u64::MAX << HALF_BITS;
/// The most sums and products through which a word is followed to its readers.
const MAX_DEPTH: usize = 2;

impl Evolution<'_> {
    /// A polynomial that equals a value in so many low `bits`, and has no pair among its factors.
    pub(super) fn low_part(&mut self, value: ValueId, bits: u32, at: VertexId) -> Built<Poly> {
        if bits <= HALF_BITS
            && let Some(word) = shifted_word(self.region.function, self.survey.forward(value))
            && let Some(half) = self.upper_half(word, at).if_affine()?
        {
            return Ok(half);
        }
        let mut poly = self.evolve(value, at)?;
        for var in poly.vars().cloned().collect::<Vec<_>>() {
            if let Var::Symbol(word) = var
                && self.is_pair(word)
                && let Some((factor, rest)) = poly.split(&var)
            {
                if bits > HALF_BITS {
                    return not_affine();
                }
                poly = factor * self.lower_half(word) + rest;
            }
        }
        Ok(poly)
    }

    /// The polynomial of `pair >> 32`.
    pub(super) fn shifted_pair(&mut self, value: ValueId, op: Binary, at: VertexId) -> Built<Poly> {
        let half = self.upper_half(shifted_word(self.region.function, value).or_not_affine()?, at)?;
        let range = if op == Binary::AShr { Range::signed(HALF_BITS) } else { Range::unsigned(HALF_BITS) };
        if self.require_within(&half, &range, at)? { Ok(half) } else { not_affine() }
    }

    /// Equals that of an invariant word modulo 2^32. LLVM adds upper halves where they lie.
    fn upper_half(&mut self, word: ValueId, at: VertexId) -> Built<Poly> {
        let (function, word) = (self.region.function, self.survey.forward(word));
        let mut of = |operand| self.nested(|evolution| evolution.upper_half(operand, at));
        match &function.values[word].kind {
            ValueKind::Constant(bits) => Ok(Poly::constant(*bits as i64 >> HALF_BITS)),
            ValueKind::Apply(Op::Binary(Binary::And), _, operands) if is_upper_half(function, word) => of(operands[0]),
            ValueKind::Apply(Op::Binary(Binary::Add), _, operands)
                if operands.iter().any(|&operand| is_upper_half(function, operand)) =>
            {
                Ok(of(operands[0])? + of(operands[1])?)
            }
            _ if is_given(function, word) => {
                let &Var::Symbol(word) = self.evolve(word, at)?.as_var().or_not_affine()? else { return not_affine() };
                let by = self.facts.invariant_of(&Poly::constant(HALF_BITS), Type::I64)?;
                if self.facts.invariants[word].ty != Type::I64 {
                    return not_affine();
                }
                let shifted = self.facts.invariants.apply(Op::Binary(Binary::LShr), vec![word, by], Type::I64);
                Ok(self.lower_half(shifted))
            }
            _ => not_affine(),
        }
    }

    fn lower_half(&mut self, word: InvariantId) -> Poly {
        Var::Symbol(self.facts.invariants.apply(Op::Cast(Cast::Trunc), vec![word], Type::Int(HALF_BITS as u8))).into()
    }

    /// Whether the function takes the upper half of a word by itself, or computes with nothing but the lower.
    fn is_pair(&mut self, word: InvariantId) -> bool {
        let function = self.region.function;
        let Some(word) = self.facts.invariants[word].origin.filter(|&id| is_given(function, id)) else { return false };
        let takes_upper_half = |id: ValueId| match &function.values[id].kind {
            ValueKind::Apply(Op::Binary(Binary::And), _, operands) => {
                operands[0] == word && function.constant(operands[1]).is_some_and(|mask| mask & !UPPER_MASK == 0)
            }
            _ => shifted_word(function, id) == Some(word),
        };
        let is_pair = || function.values.keys().any(takes_upper_half) || !is_read_whole(function, word, MAX_DEPTH);
        *self.pairs.entry(word).or_insert_with(is_pair)
    }
}

/// Whether a value is a word that no arithmetic has made, such as an argument or a load.
fn is_given(function: &Function, value: ValueId) -> bool {
    let value = &function.values[value];
    value.ty == Type::I64 && !matches!(value.kind, ValueKind::Apply(Op::Binary(_) | Op::Cast(_), ..))
}

/// The word of `word >> 32`.
fn shifted_word(function: &Function, value: ValueId) -> Option<ValueId> {
    match &function.values[value].kind {
        ValueKind::Apply(Op::Binary(Binary::LShr | Binary::AShr), _, operands) => {
            let is_word = function.values[value].ty == Type::I64;
            (is_word && function.constant(operands[1]) == Some(HALF_BITS.into())).then_some(operands[0])
        }
        _ => None,
    }
}

/// Whether a word is a constant with no lower half, or another word without its own.
fn is_upper_half(function: &Function, word: ValueId) -> bool {
    match &function.values[word].kind {
        ValueKind::Constant(bits) => bits & !UPPER_MASK == 0,
        ValueKind::Apply(Op::Binary(Binary::And), _, operands) => function.constant(operands[1]) == Some(UPPER_MASK),
        _ => false,
    }
}

/// Whether the upper half of a word may have a say in a number or an address.
fn is_read_whole(function: &Function, word: ValueId, depth: usize) -> bool {
    function.values.iter().any(|(id, reader)| match &reader.kind {
        ValueKind::Apply(op, _, operands) if operands.contains(&word) => {
            let constant = operands.get(1).and_then(|&second| function.constant(second));
            match op {
                Op::Cast(Cast::Trunc) => bits_of(reader.ty) > HALF_BITS,
                Op::Binary(Binary::Shl) => constant.is_none_or(|by| by < HALF_BITS.into()),
                Op::Binary(Binary::And) => constant.is_none_or(|mask| mask & UPPER_MASK != 0),
                Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) => {
                    depth == 0 || is_read_whole(function, id, depth - 1)
                }
                _ => true,
            }
        }
        kind @ (ValueKind::Address { .. } | ValueKind::Phi(_) | ValueKind::Fill { .. } | ValueKind::Copy { .. }) => {
            kind.operands().contains(&word)
        }
        _ => false,
    })
}
