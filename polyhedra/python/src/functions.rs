//! Piecewise quasi-affine functions, with one value or several.

use conure_polyhedra::{
    Aff, Error, Int, Map, MultiAff, Name, PwAff, PwMultiAff, Set, Tuple, UnionPwAff, UnionPwMultiAff, UnionSet,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Argument, Axis, Each, Fixed, FromPython, Keyed, Values};
use crate::maps::PyMap;
use crate::run::answer;

class! {
    /// A partial function to the integers, such as `PwAff("[n] -> { S[i] -> [floor(i/2) + n] : i >= 0 }")`.
    PyPwAff(PwAff) as "PwAff"
}

class! {
    /// A `PwAff` for each of several tuples.
    PyUnionPwAff(UnionPwAff) as "UnionPwAff", from PyPwAff by |part: &PwAff| Ok(part.clone().into())
}

class! {
    /// A partial function to the points of a tuple, such as `PwMultiAff("{ S[i, j] -> A[j, i + 1] }")`.
    PyPwMultiAff(PwMultiAff) as "PwMultiAff",
    from PyPwAff by |part: &PwAff| Ok(part.into()),
    from PyMap by Map::to_function
}

class! {
    /// A `PwMultiAff` for each of several pairs of tuples.
    PyUnionPwMultiAff(UnionPwMultiAff) as "UnionPwMultiAff",
    from PyPwMultiAff by |part: &PwMultiAff| Ok(part.clone().into())
}

/// The other side of arithmetic on a `PwAff`.
enum Other {
    Number(Int),
    Function(PwAff),
}

impl FromPython for Other {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        if object.hasattr("__index__")? {
            Int::from_python(object).map(Other::Number)
        } else {
            PwAff::from_python(object).map(Other::Function)
        }
    }
}

impl Other {
    /// Over the tuple of `own`, if it is a number or depends on parameters alone.
    fn beside(self, own: &PwAff) -> Result<PwAff, Error> {
        match self {
            Other::Number(number) => Ok(PwAff::new(own.tuple().clone(), number.into())),
            Other::Function(function) if function.tuple().is_params() => function.preimage(own.tuple().clone(), &[]),
            Other::Function(function) => Ok(function),
        }
    }
}

/// Applies `operation` to `own` and `other`, brought to one tuple.
fn joint<T>(own: &PwAff, other: Other, operation: fn(&PwAff, &PwAff) -> Result<T, Error>) -> Result<T, Error> {
    let other = other.beside(own)?;
    operation(&Other::Function(own.clone()).beside(&other)?, &other)
}

fn divisor(divisor: Int) -> Result<Int, Error> {
    if divisor.is_zero() { Err(Error::Invalid("a divisor is zero".into())) } else { Ok(divisor) }
}

fn only_expression(function: &PwAff) -> Result<&Aff, Error> {
    match function.pieces() {
        [(_, aff)] => Ok(aff),
        pieces => Err(Error::Invalid(format!("the function has {} pieces, and not one", pieces.len()))),
    }
}

methods! { PyPwAff as function:
    /// The shape of the arguments.
    #[getter] tuple() => function.tuple().clone();
    /// The disjoint sets, each with the expression that holds on it.
    pieces() => {
        let piece = |(set, aff): &(Set, Aff)| (set.clone(), PwAff::new(function.tuple().clone(), aff.clone()));
        function.pieces().iter().map(piece).collect::<Vec<_>>()
    };
    /// For a function of one piece, the coefficient of each parameter, dimension and floor that occurs.
    coefficients() => {
        let aff = only_expression(function)?;
        let name = crate::tuple::atom_names(function.tuple(), aff.params());
        Keyed(aff.terms().iter().map(|(atom, factor)| (name(atom), factor.clone())).collect())
    };
    /// For a function of one piece, the constant term.
    constant() => only_expression(function)?.constant_term().clone();
    /// The lesser of two values, where both are defined.
    min(other: Other) => joint(function, other, PwAff::min)?;
    /// The greater of two values, where both are defined.
    max(other: Other) => joint(function, other, PwAff::max)?;
    /// The points at which both have the same value.
    eq_set(other: Other) => joint(function, other, PwAff::eq_set)?;
    /// The points at which both have values that differ.
    ne_set(other: Other) => joint(function, other, PwAff::ne_set)?;
    /// A simpler function that has the same values within `context`.
    gist(context: Set);
}

operators! { PyPwAff as function:
    __add__(other: Other) => joint(function, other, PwAff::add)?;
    __radd__(other: Other) => joint(function, other, PwAff::add)?;
    __sub__(other: Other) => joint(function, other, PwAff::sub)?;
    __rsub__(other: Other) => joint(function, other, |own, other| other.sub(own))?;
    __mul__(factor: Int) => function.map(|aff| aff * &factor);
    __rmul__(factor: Int) => function.map(|aff| aff * &factor);
    __floordiv__(by: Int) => {
        let by = divisor(by)?;
        function.map(|aff| aff.floor_div(&by))
    };
    __mod__(by: Int) => {
        let by = divisor(by)?;
        function.map(|aff| aff.modulo(&by))
    };
    __neg__() => function.map(|aff| -aff);
    __lt__(other: Other) => joint(function, other, PwAff::lt_set)?;
    __le__(other: Other) => joint(function, other, PwAff::le_set)?;
    __gt__(other: Other) => joint(function, other, PwAff::gt_set)?;
    __ge__(other: Other) => joint(function, other, PwAff::ge_set)?;
    __eq__(other: PwAff) => function.tuple() == other.tuple() && function.is_equal(&other)?;
}

#[pymethods]
impl PyPwAff {
    /// Each dimension of `tuple`, and then each of `params`, as a function over that tuple.
    #[staticmethod]
    #[pyo3(signature = (tuple, params = Argument::default()))]
    fn variables(tuple: Argument<Tuple>, params: Argument<Vec<Name>>) -> Vec<Self> {
        let variables = (0..tuple.0.len()).map(Aff::dim).chain(params.0.into_iter().map(Aff::param));
        variables.map(|aff| Self(PwAff::new(tuple.0.clone(), aff))).collect()
    }

    #[pyo3(signature = (*point, **params))]
    fn __call__(&self, py: Python, point: Argument<Vec<Int>>, params: Option<&Bound<PyDict>>) -> PyResult<Py<PyAny>> {
        let values = Values::of(params)?;
        answer(py, || self.0.eval(&point.0, &|name| values.get(name)))
    }
}

fn whole(function: &PwMultiAff, values: &[Aff]) -> Result<PwMultiAff, Error> {
    Ok(MultiAff::new(function.domain_tuple().clone(), function.range_tuple().clone(), values.to_vec())?.into())
}

methods! { PyPwMultiAff as function:
    /// The shape of the arguments.
    #[getter] domain_tuple() => function.domain_tuple().clone();
    /// The shape of the values.
    #[getter] range_tuple() => function.range_tuple().clone();
    /// The disjoint sets, each with the expressions that hold on it.
    pieces() => {
        let piece = |(set, values): &(Set, Vec<Aff>)| Ok((set.clone(), whole(function, values)?));
        function.pieces().iter().map(piece).collect::<Result<Vec<_>, Error>>()?
    };
    /// One dimension of the value.
    at(dim: Axis);
    /// The function that is defined only at the parameter values in `params`.
    intersect_params(params: Set);
    /// A simpler function that has the same values within `context`.
    gist(context: Set);
    /// The lexicographically lesser value, or the only one.
    union_lexmin(other: PwMultiAff);
    /// The lexicographically greater value, or the only one.
    union_lexmax(other: PwMultiAff);
    /// The pair of both values.
    range_product(other: PwMultiAff);
    /// Both values in one flat tuple.
    flat_range_product(other: PwMultiAff);
}

operators! { PyPwMultiAff as function:
    __add__(other: PwMultiAff) => function.add(&other)?;
    __sub__(other: PwMultiAff) => function.sub(&other)?;
    __eq__(other: PwMultiAff) => {
        let tuples = |function: &PwMultiAff| (function.domain_tuple().clone(), function.range_tuple().clone());
        tuples(function) == tuples(&other) && function.is_equal(&other)?
    };
}

#[pymethods]
impl PyPwMultiAff {
    /// The function whose value, a point of `range`, has the dimensions `values`.
    #[staticmethod]
    fn of(
        py: Python,
        domain: Argument<Tuple>,
        range: Argument<Tuple>,
        values: Argument<Vec<PwAff>>,
    ) -> PyResult<Py<PyAny>> {
        answer(py, || PwMultiAff::from_pw_affs(domain.0, range.0, &values.0))
    }

    #[pyo3(signature = (*point, **params))]
    fn __call__(&self, py: Python, point: Argument<Vec<Int>>, params: Option<&Bound<PyDict>>) -> PyResult<Py<PyAny>> {
        let values = Values::of(params)?;
        answer(py, || Ok(self.0.eval(&point.0, &|name| values.get(name))?.map(Fixed)))
    }
}

macro_rules! shared {
    ($($class:ident($function:ident, $set:ident, $inner:ident);)*) => {$(
        methods! { $class as function:
            /// The points at which there is a value.
            domain();
            /// The function that is defined only within `domain`.
            intersect_domain(domain: $set);
            /// The same function in fewer pieces, where some can be merged.
            coalesce();
            /// This function after `inner`.
            pullback(inner: $inner);
            /// The sum where both have a value, and elsewhere the only value.
            union_add(other: $function);
            /// The pairs of an argument and its value.
            to_map();
        }
    )*};
}

shared! {
    PyPwAff(PwAff, Set, PwMultiAff);
    PyPwMultiAff(PwMultiAff, Set, PwMultiAff);
    PyUnionPwAff(UnionPwAff, UnionSet, UnionPwMultiAff);
    PyUnionPwMultiAff(UnionPwMultiAff, UnionSet, UnionPwMultiAff);
}

macro_rules! extremes {
    ($($class:ident($function:ident);)*) => {$(
        methods! { $class as function:
            /// The lesser value, or the only one.
            union_min(other: $function);
            /// The greater value, or the only one.
            union_max(other: $function);
        }
    )*};
}

extremes! {
    PyPwAff(PwAff);
    PyUnionPwAff(UnionPwAff);
}

operators! { PyUnionPwAff as union:
    __iter__() => Each(union.iter().cloned().collect());
    __eq__(other: UnionPwAff) => union.to_map()?.is_equal(&other.to_map()?)?;
}

operators! { PyUnionPwMultiAff as union:
    __iter__() => Each(union.iter().cloned().collect());
    __eq__(other: UnionPwMultiAff) => union.to_map()?.is_equal(&other.to_map()?)?;
}

methods! { PyUnionPwMultiAff as union:
    /// Both values in one flat tuple.
    flat_range_product(other: UnionPwMultiAff);
}
