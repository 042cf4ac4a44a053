//! Piecewise quasi-polynomials and their bounds.

use conure_polyhedra::count::{self, Fold, PwQPolynomial, QPolynomial, Rational, Side, Term, UnionPwQPolynomial};
use conure_polyhedra::{Error, Int, Map, Set, Tuple, UnionMap, UnionSet};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Argument, Each, FromPython, Keyed, Operand, Record, ToPython, Values};
use crate::functions::PyPwAff;
use crate::run::answer;

class! {
    /// A function to the fractions that is zero outside its pieces, such as `PwQPolynomial("[n] -> { n^2 : n > 0 }")`.
    /// Call it with a point and the parameters by name.
    PyPwQPolynomial(PwQPolynomial) as "PwQPolynomial", from PyPwAff by PwQPolynomial::from_pw_aff
}

class! {
    /// A `PwQPolynomial` for each of several tuples.
    PyUnionPwQPolynomial(UnionPwQPolynomial) as "UnionPwQPolynomial",
    from PyPwQPolynomial by |part: &PwQPolynomial| Ok(part.clone().into())
}

class! {
    /// The greatest or least of some polynomials, such as `Fold("[n] -> { max(n^2, 10n) : n >= 0 }")`.
    /// Call it with a point and the parameters by name.
    PyFold(Fold) as "Fold"
}

fn everywhere(tuple: &Tuple, value: QPolynomial) -> Result<PwQPolynomial, Error> {
    PwQPolynomial::new(Set::universe(tuple.clone()), value)
}

/// The other side of arithmetic.
enum Other {
    Number(Rational),
    Function(PwQPolynomial),
}

impl FromPython for Other {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        if object.hasattr("denominator")? {
            Rational::from_python(object).map(Other::Number)
        } else {
            PwQPolynomial::from_python(object).map(Other::Function)
        }
    }
}

impl Other {
    /// Over `tuple`, if it is a number or depends on parameters alone.
    fn over(self, tuple: &Tuple) -> Result<PwQPolynomial, Error> {
        match self {
            Other::Number(number) => everywhere(tuple, number.into()),
            Other::Function(function) if function.tuple().is_params() && function.tuple() != tuple => {
                function.preimage(tuple.clone(), &[])
            }
            Other::Function(function) => Ok(function),
        }
    }
}

/// Applies `operation` to `own` and `other`, brought to one tuple.
fn joint<T>(
    own: &PwQPolynomial,
    other: Other,
    operation: fn(&PwQPolynomial, &PwQPolynomial) -> Result<T, Error>,
) -> Result<T, Error> {
    let other = other.over(own.tuple())?;
    operation(&Other::Function(own.clone()).over(other.tuple())?, &other)
}

fn terms(function: &PwQPolynomial) -> Result<impl ToPython + use<>, Error> {
    let value = match function.pieces() {
        [] => &QPolynomial::default(),
        [(_, value)] => value,
        pieces => return Err(Error::Invalid(format!("the function has {} pieces, and not one", pieces.len()))),
    };
    let name = crate::tuple::atom_names(function.tuple(), value.params());
    let record = |Term { coefficient, factors }| {
        Record("Term", (coefficient, Keyed(factors.iter().map(|(atom, exponent)| (name(atom), *exponent)).collect())))
    };
    Ok(value.terms().into_iter().map(record).collect::<Vec<_>>())
}

fn bound(count::Bound { fold, is_tight }: count::Bound) -> impl ToPython {
    Record("Bound", (fold, is_tight))
}

methods! { PyPwQPolynomial as function:
    /// The shape of the arguments.
    #[getter] tuple() => function.tuple().clone();
    /// The disjoint sets, each with the polynomial that holds on it.
    pieces() => {
        let piece = |(set, value): &(Set, QPolynomial)| Ok((set.clone(), everywhere(function.tuple(), value.clone())?));
        function.pieces().iter().map(piece).collect::<Result<Vec<_>, Error>>()?
    };
    /// For a function of one piece, its terms, the highest degree first.
    terms() => terms(function)?;
    /// The function that is zero outside the parameter set `params`.
    intersect_params(params: Set);
    /// A simpler function that has the same values within `context`.
    gist(context: Set);
    /// An upper bound on the values within the pieces, as a function of what `sum` leaves.
    upper_bound() => bound(function.upper_bound()?);
    /// A lower bound on the values within the pieces, as a function of what `sum` leaves.
    lower_bound() => bound(function.lower_bound()?);
}

operators! { PyPwQPolynomial as function:
    __add__(other: Other) => joint(function, other, PwQPolynomial::add)?;
    __radd__(other: Other) => joint(function, other, PwQPolynomial::add)?;
    __sub__(other: Other) => joint(function, other, PwQPolynomial::sub)?;
    __rsub__(other: Other) => joint(function, other, |own, other| other.sub(own))?;
    __mul__(other: Other) => joint(function, other, PwQPolynomial::mul)?;
    __rmul__(other: Other) => joint(function, other, PwQPolynomial::mul)?;
    __truediv__(by: Rational) => function.scale(&Rational::new(by.denominator(), by.numerator())?)?;
    __neg__() => function.neg();
    __eq__(other: Other) => {
        let other = other.over(function.tuple())?;
        other.tuple() == function.tuple() && function.is_equal(&other)?
    };
}

#[pymethods]
impl PyPwQPolynomial {
    /// The function at the given values of some parameters, which are then gone.
    #[pyo3(signature = (**params))]
    fn fix_params(&self, py: Python, params: Option<&Bound<PyDict>>) -> PyResult<Py<PyAny>> {
        let Values(values) = Values::of(params)?;
        answer(py, || values.iter().try_fold(self.0.clone(), |function, (name, value)| function.fix_param(name, value)))
    }

    fn __pow__(&self, py: Python, exponent: usize, modulus: Option<Operand<Int>>) -> PyResult<Py<PyAny>> {
        if modulus.is_some() { Ok(py.NotImplemented()) } else { answer(py, || self.0.pow(exponent)) }
    }

    fn __bool__(&self, py: Python) -> PyResult<bool> {
        crate::run::run(py, || Ok(!self.0.is_zero()?))
    }
}

macro_rules! shared {
    ($($class:ident($set:ident, $map:ident);)*) => {$(
        methods! { $class as function:
            /// The union of the pieces.
            domain();
            /// The function that is zero outside `domain`.
            intersect_domain(domain: $set);
            /// The sum over all points. Over pairs `[x -> y]` it is the sum over `y`, as a function of `x`.
            sum();
            /// The sum over the points of `set`.
            sum_over(set: $set);
            /// The sum over the outputs of `map`, as a function of its input.
            sum_over_image(map: $map);
        }
    )*};
}

shared! {
    PyPwQPolynomial(Set, Map);
    PyUnionPwQPolynomial(UnionSet, UnionMap);
}

methods! { PyUnionPwQPolynomial as union:
    /// The part over `tuple`, which may be zero.
    extract(tuple: Tuple) => union.get(&tuple).cloned().unwrap_or_else(|| PwQPolynomial::zero(tuple));
}

operators! { PyUnionPwQPolynomial as union:
    __add__(other: UnionPwQPolynomial) => union.add(&other)?;
    __radd__(other: UnionPwQPolynomial) => other.add(union)?;
    __sub__(other: UnionPwQPolynomial) => union.sub(&other)?;
    __rsub__(other: UnionPwQPolynomial) => other.sub(union)?;
    __mul__(other: UnionPwQPolynomial) => union.mul(&other)?;
    __rmul__(other: UnionPwQPolynomial) => other.mul(union)?;
    __eq__(other: UnionPwQPolynomial) => union.is_equal(&other)?;
    __iter__() => Each(union.iter().cloned().collect());
}

methods! { PyFold as fold:
    /// The shape of the arguments.
    #[getter] tuple() => fold.tuple().clone();
    /// Whether it takes the greatest value, and not the least.
    #[getter] is_max() => fold.side() == Side::Max;
    /// The disjoint sets, each with its polynomials.
    pieces() => {
        let piece = |(set, values): &(Set, Vec<QPolynomial>)| {
            let functions = values.iter().map(|value| everywhere(fold.tuple(), value.clone()));
            Ok((set.clone(), functions.collect::<Result<Vec<_>, _>>()?))
        };
        fold.pieces().iter().map(piece).collect::<Result<Vec<_>, Error>>()?
    };
}

macro_rules! called {
    ($($class:ident),*) => {$(
        #[pymethods]
        impl $class {
            #[pyo3(signature = (*point, **params))]
            fn __call__(
                &self,
                py: Python,
                point: Argument<Vec<Int>>,
                params: Option<&Bound<PyDict>>,
            ) -> PyResult<Py<PyAny>> {
                let values = Values::of(params)?;
                answer(py, || self.0.eval(&point.0, &|name| values.get(name)))
            }
        }
    )*};
}
called!(PyPwQPolynomial, PyFold);
