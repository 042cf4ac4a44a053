//! Between Python's objects and the library's values.

use conure_polyhedra::count::{Fold, PwQPolynomial, Rational, UnionPwQPolynomial};
use conure_polyhedra::schedule::Schedule;
use conure_polyhedra::{
    Dim, Error, Int, Map, Name, PwAff, PwMultiAff, Set, Tuple, UnionMap, UnionPwAff, UnionPwMultiAff, UnionSet,
};
use num_bigint::BigInt;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::run::exception;

pub trait FromPython: Sized {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self>;
}

pub trait ToPython {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>>;
}

/// What a class can read.
pub trait Text: Sized {
    fn read(text: &str) -> Result<Self, Error>;
}

macro_rules! parsed {
    ($($type:ty),*) => {$(
        impl Text for $type {
            fn read(text: &str) -> Result<Self, Error> {
                text.parse()
            }
        }
    )*};
}
parsed!(Set, Map, UnionSet, UnionMap, PwAff, UnionPwAff, PwMultiAff, UnionPwMultiAff, Schedule);
parsed!(PwQPolynomial, UnionPwQPolynomial, Fold);

pub fn wrong_type(expected: &str, object: &Bound<PyAny>) -> PyErr {
    match object.get_type().name() {
        Ok(found) => PyTypeError::new_err(format!("expected {expected}, found {found}")),
        Err(error) => error,
    }
}

/// An argument of a method.
#[derive(Default)]
pub struct Argument<T>(pub T);

impl<T: FromPython> FromPyObject<'_, '_> for Argument<T> {
    type Error = PyErr;
    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        T::from_python(&object).map(Argument)
    }
}

/// An operand of an operator, which cannot be text.
pub struct Operand<T>(pub T);

impl<T: FromPython> FromPyObject<'_, '_> for Operand<T> {
    type Error = PyErr;
    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyString>() {
            return Err(wrong_type("a value", &object));
        }
        T::from_python(&object).map(Operand)
    }
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        impl FromPython for $type {
            fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
                object.extract()
            }
        }

        impl ToPython for $type {
            fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
                self.into_py_any(py)
            }
        }
    )*};
}
plain!(bool, u32, usize, String);

impl ToPython for Py<PyAny> {
    fn to_python(self, _: Python) -> PyResult<Py<PyAny>> {
        Ok(self)
    }
}

impl FromPython for Name {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        Ok(object.extract::<&str>()?.into())
    }
}

impl ToPython for Name {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        (*self).into_py_any(py)
    }
}

impl FromPython for Int {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        match object.extract::<i64>() {
            Ok(small) => Ok(small.into()),
            Err(_) => object.extract::<BigInt>()?.to_string().parse().map_err(exception),
        }
    }
}

impl ToPython for Int {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        match self.to_i64() {
            Some(small) => small.into_py_any(py),
            None => self.to_string().parse::<BigInt>().expect("an integer prints as its digits").into_py_any(py),
        }
    }
}

/// An `int` or a `Fraction`.
impl FromPython for Rational {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        let part = |name| Int::from_python(&object.getattr(name).map_err(|_| wrong_type("int or Fraction", object))?);
        Rational::new(part("numerator")?, part("denominator")?).map_err(exception)
    }
}

impl ToPython for Rational {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        if let Some(whole) = self.to_int() {
            return whole.to_python(py);
        }
        let parts = (self.numerator().to_python(py)?, self.denominator().to_python(py)?);
        Ok(py.import("fractions")?.call_method1("Fraction", parts)?.unbind())
    }
}

impl<T: FromPython> FromPython for Option<T> {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        if object.is_none() { Ok(None) } else { T::from_python(object).map(Some) }
    }
}

impl<T: ToPython> ToPython for Option<T> {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        self.map_or_else(|| Ok(py.None()), |value| value.to_python(py))
    }
}

impl<T: ToPython> ToPython for Result<T, Error> {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        self.map_err(exception)?.to_python(py)
    }
}

/// Any iterable but a string, whose letters are never what is meant.
impl<T: FromPython> FromPython for Vec<T> {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyString>() {
            return Err(wrong_type("a list", object));
        }
        object.try_iter()?.map(|item| T::from_python(&item?)).collect()
    }
}

fn all_to_python<T: ToPython>(values: Vec<T>, py: Python) -> PyResult<Vec<Py<PyAny>>> {
    values.into_iter().map(|value| value.to_python(py)).collect()
}

impl<T: ToPython> ToPython for Vec<T> {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        PyList::new(py, all_to_python(self, py)?)?.into_py_any(py)
    }
}

/// Becomes a `tuple`.
pub struct Fixed<T>(pub Vec<T>);

impl<T: ToPython> ToPython for Fixed<T> {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        PyTuple::new(py, all_to_python(self.0, py)?)?.into_py_any(py)
    }
}

/// Becomes an iterator.
pub struct Each<T>(pub Vec<T>);

impl<T: ToPython> ToPython for Each<T> {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        self.0.to_python(py)?.bind(py).try_iter()?.into_py_any(py)
    }
}

/// Becomes a `dict`.
pub struct Keyed<K, V>(pub Vec<(K, V)>);

impl<K: ToPython, V: ToPython> ToPython for Keyed<K, V> {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        PyDict::from_sequence(self.0.to_python(py)?.bind(py))?.into_py_any(py)
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: ToPython),*> ToPython for ($($part,)*) {
            fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
                ($(self.$index.to_python(py)?,)*).into_py_any(py)
            }
        }
    )*};
}
tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4, F 5, G 6));

/// Becomes the named tuple of this name in `_records.py`.
pub struct Record<T>(pub &'static str, pub T);

impl<T: ToPython> ToPython for Record<T> {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        let fields = self.1.to_python(py)?.into_bound(py).cast_into::<PyTuple>()?;
        Ok(py.import("conure_polyhedra._records")?.call_method1(self.0, fields)?.unbind())
    }
}

/// A dimension, by position or by name. A negative position counts from the end.
pub enum Axis {
    Position(isize),
    Name(Name),
}

impl FromPython for Axis {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyString>() {
            return Name::from_python(object).map(Axis::Name);
        }
        object.extract().map(Axis::Position)
    }
}

impl Dim for Axis {
    fn position_in(&self, tuple: &Tuple) -> Result<usize, Error> {
        match *self {
            Axis::Name(ref name) => name.position_in(tuple),
            Axis::Position(position @ 0..) => position.unsigned_abs().position_in(tuple),
            Axis::Position(position) => (tuple.len().checked_add_signed(position))
                .ok_or_else(|| Error::Invalid(format!("{tuple} has no dimension {position}"))),
        }
    }
}

/// The values of parameters, from keyword arguments.
pub struct Values(pub Vec<(Name, Int)>);

impl Values {
    pub fn of(keywords: Option<&Bound<PyDict>>) -> PyResult<Values> {
        let entry = |(name, value)| Ok((Name::from_python(&name)?, Int::from_python(&value)?));
        keywords.into_iter().flatten().map(entry).collect::<PyResult<_>>().map(Values)
    }

    pub fn get(&self, name: &Name) -> Option<Int> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
    }
}
