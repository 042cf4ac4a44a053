//! Polynomials with exact integer coefficients: the values of integers and pointers.
//!
//! The address of `a[i][j]` in a matrix of doubles with `n` columns is `Base(a) + 8·n·i + 8·j`. What
//! is not a sum or product, such as a minimum, is a variable of its own.

use conure_polyhedra::Int;

use super::condition::Condition;
use crate::guard::InvariantId;
use crate::ir::ValueId;
use crate::op::Type;
use cranelift_entity::entity_impl;
use smallvec::{SmallVec, smallvec};
use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Var {
    /// An invariant integer, read as signed.
    Symbol(InvariantId),
    /// An invariant pointer, through which memory may be accessed.
    Base(InvariantId),
    /// The address of an invariant pointer, as a mere number.
    Address(InvariantId),
    /// How many iterations the enclosing loop at this depth has finished.
    Counter(usize),
    /// A quotient by a positive number, rounded down.
    Floor(Rc<Floor>),
    /// The least of two or more.
    Min(Rc<[Poly]>),
    Select(Rc<Select>),
    Field(Rc<Field>),
    /// In the test of a scan, the entry of one of its columns.
    Entry(usize),
    /// An integer that depends on data, read as signed.
    Data(ValueId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Floor {
    pub numerator: Poly,
    pub divisor: Int,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Select {
    pub condition: Condition,
    pub then: Poly,
    pub otherwise: Poly,
}

/// What a table that the region does not write holds in one row, such as that row's pointer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field {
    pub column: ColumnId,
    pub row: Poly,
    pub reading: Reading,
    /// That of the column's entries.
    pub ty: Type,
}

impl Field {
    /// The pointer in one row of a column of pointers.
    pub fn pointer(column: ColumnId, row: Poly) -> Field {
        Field { column, row, reading: Reading::Pointer, ty: Type::Pointer }
    }
}

/// One field of each row of a table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(u32);
entity_impl!(ColumnId, "column");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reading {
    /// As a pointer, through which memory may be accessed.
    Pointer,
    Signed,
    Unsigned,
}

impl From<Field> for Poly {
    fn from(field: Field) -> Poly {
        Var::Field(Rc::new(field)).into()
    }
}

/// A product of variables, sorted.
pub type Monomial = SmallVec<[Var; 2]>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    pub monomial: Monomial,
    pub coefficient: Int,
}

/// A sum of terms, sorted by monomial, with no zero coefficient.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Poly(Vec<Term>);

impl Term {
    pub fn new(monomial: Monomial, coefficient: Int) -> Term {
        Term { monomial, coefficient }
    }

    pub fn is_invariant(&self) -> bool {
        self.monomial.iter().all(Var::is_invariant)
    }

    /// Whether it multiplies nothing that varies by another variable.
    pub fn is_linear(&self) -> bool {
        self.monomial.len() <= 1 || self.is_invariant()
    }
}

impl Var {
    /// Whether it, or any variable inside it, passes the test.
    pub fn any(&self, test: &mut dyn FnMut(&Var) -> bool) -> bool {
        test(self)
            || match self {
                Var::Floor(floor) => floor.numerator.any(test),
                Var::Min(options) => options.iter().any(|option| option.any(test)),
                Var::Select(select) => {
                    select.condition.any(test) || select.then.any(test) || select.otherwise.any(test)
                }
                Var::Field(field) => field.row.any(test),
                _ => false,
            }
    }

    pub fn is_invariant(&self) -> bool {
        !self.any(&mut |var| matches!(var, Var::Counter(_) | Var::Field(_) | Var::Entry(_) | Var::Data(_)))
    }

    pub fn is_pointer(&self) -> bool {
        match self {
            Var::Base(_) => true,
            Var::Field(field) => field.reading == Reading::Pointer,
            Var::Select(select) => select.then.vars().chain(select.otherwise.vars()).any(Var::is_pointer),
            _ => false,
        }
    }

    pub fn as_field(&self) -> Option<&Field> {
        if let Var::Field(field) = self { Some(field) } else { None }
    }

    fn substitute(&self, replace: &dyn Fn(&Var) -> Option<Poly>) -> Poly {
        replace(self).unwrap_or_else(|| match self {
            Var::Floor(floor) => floor.numerator.substitute(replace).floor_div(&floor.divisor),
            Var::Min(options) => Poly::min_of(options.iter().map(|option| option.substitute(replace))),
            Var::Select(select) => Poly::select(
                select.condition.substitute(replace),
                select.then.substitute(replace),
                select.otherwise.substitute(replace),
            ),
            Var::Field(field) => Field { row: field.row.substitute(replace), ..**field }.into(),
            _ => self.clone().into(),
        })
    }
}

impl Poly {
    pub fn constant(value: impl Into<Int>) -> Poly {
        Poly::term(Monomial::new(), value.into())
    }

    pub fn counter(depth: usize) -> Poly {
        Var::Counter(depth).into()
    }

    pub fn term(monomial: Monomial, coefficient: Int) -> Poly {
        Poly(if coefficient.is_zero() { Vec::new() } else { vec![Term::new(monomial, coefficient)] })
    }

    pub fn terms(&self) -> &[Term] {
        &self.0
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn constant_term(&self) -> Int {
        self.0
            .first()
            .filter(|term| term.monomial.is_empty())
            .map_or_else(Int::default, |term| term.coefficient.clone())
    }

    pub fn as_constant(&self) -> Option<Int> {
        self.0.iter().all(|term| term.monomial.is_empty()).then(|| self.constant_term())
    }

    pub fn as_var(&self) -> Option<&Var> {
        match self.0.as_slice() {
            [Term { monomial, coefficient }] if monomial.len() == 1 && *coefficient == 1 => monomial.first(),
            _ => None,
        }
    }

    /// The terms that pass the test.
    pub fn filter(&self, test: impl Fn(&[Var]) -> bool) -> Poly {
        Poly(self.0.iter().filter(|term| test(&term.monomial)).cloned().collect())
    }

    pub fn without_constant(&self) -> Poly {
        self.filter(|monomial| !monomial.is_empty())
    }

    pub fn invariant_part(&self) -> Poly {
        self.filter(|monomial| monomial.iter().all(Var::is_invariant))
    }

    /// The part of an address that is a pointer.
    pub fn pointer_part(&self) -> Poly {
        self.filter(|monomial| monomial.iter().any(Var::is_pointer))
    }

    /// The offset of an address from its pointer.
    pub fn offset_part(&self) -> Poly {
        self.filter(|monomial| !monomial.iter().any(Var::is_pointer))
    }

    /// The pointer and the offset of an address.
    pub fn split_address(&self) -> (Poly, Poly) {
        (self.pointer_part(), self.offset_part())
    }

    /// The variables of its terms, without those inside them, and with repeats.
    pub fn vars(&self) -> impl Iterator<Item = &Var> {
        self.0.iter().flat_map(|term| &term.monomial)
    }

    pub fn any(&self, test: &mut dyn FnMut(&Var) -> bool) -> bool {
        self.vars().any(|var| var.any(test))
    }

    /// Visits its variables, and those inside them.
    pub fn for_each_var(&self, mut visit: impl FnMut(&Var)) {
        self.any(&mut |var| {
            visit(var);
            false
        });
    }

    pub fn has_field(&self) -> bool {
        self.any(&mut |var| matches!(var, Var::Field(_)))
    }

    pub fn mentions(&self, wanted: &Var) -> bool {
        self.any(&mut |var| var == wanted)
    }

    pub fn is_invariant(&self) -> bool {
        self.vars().all(Var::is_invariant)
    }

    pub fn degree(&self) -> usize {
        self.0.iter().map(|term| term.monomial.len()).max().unwrap_or(0)
    }

    /// Whether it has more than `most` variables, at any depth. Takes no longer than that to tell.
    pub fn is_larger_than(&self, most: usize) -> bool {
        let mut count = 0;
        self.any(&mut |_| {
            count += 1;
            count > most
        })
    }

    /// The greatest common divisor of the coefficients.
    pub fn content(&self) -> Int {
        self.0.iter().fold(Int::default(), |divisor, term| divisor.gcd(&term.coefficient))
    }

    pub fn map_coefficients(&self, map: impl Fn(&Int) -> Int) -> Poly {
        Poly(
            self.0
                .iter()
                .map(|term| Term::new(term.monomial.clone(), map(&term.coefficient)))
                .filter(|term| !term.coefficient.is_zero())
                .collect(),
        )
    }

    /// The same modulo 2^`bits`, with the smallest coefficients.
    pub fn wrapped(self, bits: u32) -> Poly {
        let (modulus, half) = (power_of_two(bits), power_of_two(bits - 1));
        let wrap = |coefficient: &Int| (coefficient + &half).floor_mod(&modulus) - &half;
        let is_large = |term: &Term| term.coefficient.abs() >= half;
        let large_sides = |Term { monomial, coefficient }: &Term| {
            let [Var::Select(select)] = monomial.as_slice() else { return None };
            let [then, otherwise] = [&select.then, &select.otherwise].map(|side| side * Poly::constant(coefficient));
            let is_large = then.0.iter().chain(&otherwise.0).any(is_large);
            is_large.then(|| Poly::select(select.condition.clone(), then.wrapped(bits), otherwise.wrapped(bits)))
        };
        if !self.0.iter().any(|term| is_large(term) || bits > 1 && large_sides(term).is_some()) {
            return self;
        }
        let wrapped = |term: &Term| match large_sides(term).filter(|_| bits > 1) {
            Some(choice) => choice.0,
            None => vec![Term::new(term.monomial.clone(), wrap(&term.coefficient))],
        };
        self.0.iter().flat_map(wrapped).collect()
    }

    /// `(a, b)` such that this is `a·var + b`, if there are such that do not mention `var`.
    pub fn split(&self, var: &Var) -> Option<(Poly, Poly)> {
        let factor = |Term { monomial, coefficient }: &Term| {
            let mut others = monomial.clone();
            others.remove(monomial.iter().position(|factor| factor == var)?);
            Some(Term::new(others, coefficient.clone()))
        };
        let slope: Poly = self.0.iter().filter_map(factor).collect();
        let rest = self.filter(|monomial| !monomial.contains(var));
        (!slope.mentions(var) && !rest.mentions(var)).then_some((slope, rest))
    }

    /// Replaces each variable, at any depth, for which `replace` has a value.
    pub fn substitute(&self, replace: &dyn Fn(&Var) -> Option<Poly>) -> Poly {
        let product = |Term { monomial, coefficient }: &Term| {
            monomial.iter().fold(Poly::constant(coefficient), |product, var| product * var.substitute(replace)).0
        };
        self.0.iter().flat_map(product).collect()
    }

    pub fn replace(&self, var: &Var, value: &Poly) -> Poly {
        if !self.mentions(var) {
            return self.clone();
        }
        self.substitute(&|found| (found == var).then(|| value.clone()))
    }

    pub fn floor_div(&self, divisor: &Int) -> Poly {
        let is_whole = |term: &Term| term.monomial.is_empty() || term.coefficient.floor_mod(divisor).is_zero();
        let (whole, rest): (Vec<_>, Vec<_>) = self.0.iter().cloned().partition(is_whole);
        let quotient = Poly(whole).map_coefficients(|coefficient| coefficient.floor_div(divisor));
        if rest.is_empty() {
            return quotient;
        }
        let common = rest.iter().fold(divisor.clone(), |common, term| common.gcd(&term.coefficient));
        let numerator = Poly(rest) + Poly::constant(self.constant_term().floor_mod(divisor));
        let numerator = numerator.map_coefficients(|coefficient| coefficient.floor_div(&common));
        quotient + Poly::from(Var::Floor(Rc::new(Floor { numerator, divisor: divisor.floor_div(&common) })))
    }

    /// Whether it is even for all integers, as `i² + i` is.
    pub fn is_even(&self) -> bool {
        let without_powers = |Term { monomial, coefficient }: &Term| {
            let mut monomial = monomial.clone();
            monomial.dedup();
            Term::new(monomial, coefficient.clone())
        };
        self.0.iter().map(without_powers).collect::<Poly>().content().floor_mod(&2.into()).is_zero()
    }

    /// Twice this, without the floors in terms such as `floor((i² + i) / 2)`, which never round.
    pub fn doubled(&self) -> Poly {
        let twice = |Term { monomial, coefficient }: &Term| match &monomial[..] {
            [half @ Var::Floor(floor)] if floor.divisor == 2 && !half.is_invariant() && floor.numerator.is_even() => {
                &floor.numerator * Poly::constant(coefficient)
            }
            _ => Poly::term(monomial.clone(), coefficient + coefficient),
        };
        self.0.iter().flat_map(|term| twice(term).0).collect()
    }

    pub fn modulo(&self, divisor: &Int) -> Poly {
        self - self.floor_div(divisor) * Poly::constant(divisor)
    }

    /// The least of one or more.
    pub fn min_of(options: impl IntoIterator<Item = Poly>) -> Poly {
        let mut flat = Vec::new();
        for option in options {
            match option.without_constant().as_var() {
                Some(Var::Min(inner)) => {
                    flat.extend(inner.iter().map(|poly| poly + Poly::constant(option.constant_term())))
                }
                _ => flat.push(option),
            }
        }
        flat.sort_by_cached_key(|option| (option.without_constant(), option.constant_term()));
        flat.dedup_by(|later, earlier| later.without_constant() == earlier.without_constant());
        if flat.len() == 1 { flat.remove(0) } else { Var::Min(flat.into()).into() }
    }

    /// The greatest of one or more.
    pub fn max_of(options: impl IntoIterator<Item = Poly>) -> Poly {
        -Poly::min_of(options.into_iter().map(Neg::neg))
    }

    /// Without the selects that a condition decides.
    fn given(self, condition: &Condition) -> Poly {
        if !self.vars().any(|var| matches!(var, Var::Select(_))) {
            return self;
        }
        self.substitute(&|var| match var {
            Var::Select(select) if select.condition == *condition => Some(select.then.clone()),
            Var::Select(select) if select.condition.not() == *condition => Some(select.otherwise.clone()),
            _ => Some(var.clone().into()),
        })
    }

    pub fn select(condition: Condition, then: Poly, otherwise: Poly) -> Poly {
        match condition.as_constant() {
            Some(false) => return otherwise,
            None if then != otherwise => {}
            _ => return then,
        }
        let (then, otherwise) = (then.given(&condition), otherwise.given(&condition.not()));
        // What both sides share stays outside, so that a base or stride is still in plain sight.
        let shared = Poly(then.0.iter().filter(|term| otherwise.0.contains(term)).cloned().collect());
        let (then, otherwise) = (then - &shared, otherwise - &shared);
        let product = then.0.iter().chain(&otherwise.0).find(|term| !term.is_linear());
        if let Some(stride @ Var::Symbol(_)) = product.map(|term| &term.monomial[0]) {
            let stride = Poly::from(stride.clone());
            let ((then_rows, then), (other_rows, otherwise)) = (then.divide(&stride), otherwise.divide(&stride));
            let rows = Poly::select(condition.clone(), then_rows, other_rows);
            return shared + stride * rows + Poly::select(condition, then, otherwise);
        }
        let content = then.content().gcd(&otherwise.content());
        let has_pointer = then.vars().chain(otherwise.vars()).any(Var::is_pointer);
        let factor = if has_pointer { Int::from(1) } else { content.max(Int::from(1)) };
        let select = Select { condition, then: then.floor_div(&factor), otherwise: otherwise.floor_div(&factor) };
        shared + Poly::term(smallvec![Var::Select(Rc::new(select))], factor)
    }

    /// The term of the highest degree; the last of them if there are several.
    pub fn leading_term(&self) -> Option<&Term> {
        self.0.iter().max_by_key(|term| term.monomial.len())
    }

    /// Long division: `(q, r)` such that this is `q·divisor + r`, and the leading term of the divisor goes
    /// into no term of `r`.
    pub fn divide(&self, divisor: &Poly) -> (Poly, Poly) {
        let (mut quotient, mut remainder) = (Poly::default(), self.clone());
        let Some(Term { monomial: lead, coefficient: factor }) = divisor.leading_term() else {
            return (quotient, remainder);
        };
        let part = |Term { monomial, coefficient }: &Term| {
            let mut others = monomial.clone();
            for var in lead {
                others.remove(others.iter().position(|other| other == var)?);
            }
            let times = coefficient.abs().floor_div(&factor.abs());
            let times = if coefficient.is_negative() == factor.is_negative() { times } else { -times };
            (!times.is_zero()).then_some(Term::new(others, times))
        };
        while let Some(term) = remainder.0.iter().filter_map(part).max_by_key(|term| term.monomial.len()) {
            let part = Poly(vec![term]);
            remainder = remainder - &part * divisor;
            quotient = quotient + part;
        }
        (quotient, remainder)
    }

    fn plus(&self, other: &Poly) -> Poly {
        self.0.iter().chain(&other.0).cloned().collect()
    }

    fn minus(&self, other: &Poly) -> Poly {
        self.0
            .iter()
            .cloned()
            .chain(other.0.iter().map(|term| Term::new(term.monomial.clone(), -&term.coefficient)))
            .collect()
    }

    fn times(&self, other: &Poly) -> Poly {
        let pairs = self.0.iter().flat_map(|left| other.0.iter().map(move |right| (left, right)));
        let product = |(left, right): (&Term, &Term)| {
            let mut monomial: Monomial = left.monomial.iter().chain(&right.monomial).cloned().collect();
            monomial.sort_unstable();
            Term::new(monomial, &left.coefficient * &right.coefficient)
        };
        pairs.map(product).collect()
    }
}

impl From<Var> for Poly {
    fn from(var: Var) -> Poly {
        Poly::term(smallvec![var], Int::from(1))
    }
}

impl FromIterator<Term> for Poly {
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Poly {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_by(|left, right| left.monomial.cmp(&right.monomial));
        terms.dedup_by(|later, earlier| {
            let is_like = later.monomial == earlier.monomial;
            if is_like {
                earlier.coefficient += &later.coefficient;
            }
            is_like
        });
        terms.retain(|term| !term.coefficient.is_zero());
        Poly(terms)
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $inherent:ident, $($left:ty),*) => {$(
        impl $trait<Poly> for $left {
            type Output = Poly;
            fn $method(self, other: Poly) -> Poly { self.$inherent(&other) }
        }
        impl $trait<&Poly> for $left {
            type Output = Poly;
            fn $method(self, other: &Poly) -> Poly { self.$inherent(other) }
        }
        impl $trait<i64> for $left {
            type Output = Poly;
            fn $method(self, other: i64) -> Poly { self.$inherent(&Poly::constant(other)) }
        }
    )*};
}
operator!(Add, add, plus, Poly, &Poly);
operator!(Sub, sub, minus, Poly, &Poly);
operator!(Mul, mul, times, Poly, &Poly);

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        self.map_coefficients(|coefficient| -coefficient)
    }
}

impl Neg for Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        -&self
    }
}

pub fn power_of_two(exponent: u32) -> Int {
    Int::from(1i128 << exponent)
}
