//! `Map` and `UnionMap`, beside what they share with sets.

use conure_polyhedra::schedule::Schedule;
use conure_polyhedra::{Error, Int, Map, Name, PwAff, PwMultiAff, Set, Tuple, UnionMap, UnionPwMultiAff, UnionSet};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Argument, Axis, Record, Values};
use crate::functions::{PyPwAff, PyPwMultiAff, PyUnionPwMultiAff};
use crate::run::{answer, run};
use crate::schedule::PySchedule;
use crate::sets::{PointIterator, fixed_box, stride};

class! {
    /// Pairs of points of two tuples, such as `Map("{ S[i] -> A[j] : i - 1 <= j <= i + 1 }")`.
    PyMap(Map) as "Map", from PyPwAff by PwAff::to_map, from PyPwMultiAff by PwMultiAff::to_map
}

class! {
    /// Pairs of points of several tuples. Iterating gives a `Map` for each pair of tuples.
    PyUnionMap(UnionMap) as "UnionMap",
    from PyMap by |map: &Map| Ok(map.clone().into()),
    from PySchedule by Schedule::to_map,
    from PyUnionPwMultiAff by UnionPwMultiAff::to_map
}

macro_rules! shared {
    ($($class:ident($map:ident, $set:ident);)*) => {$(
        methods! { $class as map:
            /// The inputs that have an output.
            domain();
            /// The outputs that have an input.
            range();
            /// The differences of output and input.
            deltas();
            /// The pairs `y -> x`.
            reverse();
            /// The set of pairs `[x -> y]`.
            wrap();
            /// This map and then `other`.
            apply_range(other: $map);
            /// The pairs `z -> y` with `x -> y` here and `x -> z` in `other`.
            apply_domain(other: $map);
            /// The pairs whose input is in `domain`.
            intersect_domain(domain: $set);
            /// The pairs whose output is in `range`.
            intersect_range(range: $set);
            /// The pairs whose input is not in `domain`.
            subtract_domain(domain: $set);
            /// The pairs whose output is not in `range`.
            subtract_range(range: $set);
            /// A simpler map that has the same pairs for the inputs in `context`.
            gist_domain(context: $set);
            /// A simpler map that has the same pairs for the outputs in `context`.
            gist_range(context: $set);
            /// Whether no input has two outputs.
            is_single_valued();
            /// Whether no output has two inputs.
            is_injective();
            /// The pairs of an input here and one of `other` whose outputs are in strict lexicographic order.
            lex_lt_map(other: $map);
            /// The same with equal outputs too.
            lex_le_map(other: $map);
            /// `[x -> u] -> [y -> v]`, for `x -> y` here and `u -> v` in `other`.
            product(other: $map);
            /// `x -> [y -> v]`, for `x -> y` here and `x -> v` in `other`.
            range_product(other: $map);
            /// `[x -> u] -> y`, for `x -> y` here and `u -> y` in `other`.
            domain_product(other: $map);
            /// `range_product`, with the outputs in one flat tuple.
            flat_range_product(other: $map);
            /// `domain_product`, with the inputs in one flat tuple.
            flat_domain_product(other: $map);
            /// From `x -> [y -> z]`, the pairs `x -> y`.
            range_factor_domain();
            /// From `x -> [y -> z]`, the pairs `x -> z`.
            range_factor_range();
            /// From `[x -> y] -> z`, the pairs `x -> z`.
            domain_factor_domain();
            /// From `[x -> y] -> z`, the pairs `y -> z`.
            domain_factor_range();
            /// From `[x -> y] -> z`, the pairs `x -> [y -> z]`.
            curry();
            /// From `x -> [y -> z]`, the pairs `[x -> y] -> z`.
            uncurry();
            /// From `[x -> y] -> [u -> v]`, the pairs `[x -> u] -> [y -> v]`.
            zip();
            /// The pairs `[x -> y] -> x`.
            domain_map();
            /// The pairs `[x -> y] -> y`.
            range_map();
            /// A single-valued map as a function.
            to_function();
            /// The pairs that a path of one or more steps joins, or a superset of them.
            transitive_closure() => {
                let closure = map.transitive_closure()?;
                Record("Closure", (closure.relation, closure.is_exact))
            };
            __call__(points: $set) => points.apply(map)?;
        }

        operators! { $class as map:
            __matmul__(other: $map) => other.apply_range(map)?;
            __rmatmul__(other: $map) => map.apply_range(&other)?;
        }

        #[pymethods]
        impl $class {
            /// All pairs of a point of `domain` and a point of `range`.
            #[staticmethod]
            fn from_sets(py: Python, domain: Argument<$set>, range: Argument<$set>) -> PyResult<Py<PyAny>> {
                answer(py, || $map::from_sets(&domain.0, &range.0))
            }
        }
    )*};
}

shared! {
    PyMap(Map, Set);
    PyUnionMap(UnionMap, UnionSet);
}

methods! { PyMap as map:
    /// The shape of the inputs.
    #[getter] domain_tuple() => map.domain_tuple().clone();
    /// The shape of the outputs.
    #[getter] range_tuple() => map.range_tuple().clone();
    /// The same pairs under other tuples of the same lengths.
    with_tuples(domain: Tuple, range: Tuple) => map.with_tuples(domain, range)?;
    /// Whether the map is single-valued and injective.
    is_bijective();
    /// The pairs without the inputs `dims`.
    project_out_domain(dims: Vec<Axis>) => map.project_out_domain_dims(dims)?;
    /// The pairs without the outputs `dims`.
    project_out_range(dims: Vec<Axis>) => map.project_out_range_dims(dims)?;
    /// The pairs with `count` unconstrained inputs before position `at`.
    insert_domain_dims(at: usize, count: usize) => map.insert_domain_dims(at, count)?;
    /// The pairs with `count` unconstrained outputs before position `at`.
    insert_range_dims(at: usize, count: usize) => map.insert_range_dims(at, count)?;
    /// The pairs with `count` inputs from `first` made outputs, before output `at`.
    move_to_range(first: usize, count: usize, at: usize) => map.move_to_range(first, count, at)?;
    /// The pairs with `count` outputs from `first` made inputs, before input `at`.
    move_to_domain(first: usize, count: usize, at: usize) => map.move_to_domain(first, count, at)?;
    /// The pairs with an input turned into the parameter `name`.
    domain_dim_to_param(dim: Axis, name: Name);
    /// The pairs with an output turned into the parameter `name`.
    range_dim_to_param(dim: Axis, name: Name);
    /// The pairs with the parameter `name` turned into an input, before input `at`.
    param_to_domain_dim(name: Name, at: usize) => map.param_to_domain_dim(&name, at)?;
    /// The pairs with the parameter `name` turned into an output, before output `at`.
    param_to_range_dim(name: Name, at: usize) => map.param_to_range_dim(&name, at)?;
    /// The same pairs with the inputs in one flat tuple.
    flatten_domain();
    /// The same pairs with the outputs in one flat tuple.
    flatten_range();
    /// `product`, with the inputs and the outputs in flat tuples.
    flat_product(other: Map);
    /// The stride of an output that the equalities imply.
    range_stride(dim: Axis) => stride(map.domain_tuple(), map.range_stride(dim)?);
    /// A box of constant size that holds the outputs of each input, or `None` if none is found.
    range_fixed_box() => map.range_fixed_box()?.map(fixed_box);
}

type Pair = (Argument<Vec<Int>>, Argument<Vec<Int>>);

#[pymethods]
impl PyMap {
    /// All pairs of two tuples.
    #[staticmethod]
    fn universe(domain: Argument<Tuple>, range: Argument<Tuple>) -> Self {
        Self(Map::universe(domain.0, range.0))
    }

    /// No pair of two tuples.
    #[staticmethod]
    fn empty(domain: Argument<Tuple>, range: Argument<Tuple>) -> Self {
        Self(Map::empty(domain.0, range.0))
    }

    /// The pairs of points of `tuple` in strict lexicographic order.
    #[staticmethod]
    fn lex_lt(py: Python, tuple: Argument<Tuple>) -> PyResult<Py<PyAny>> {
        answer(py, || Map::lex_lt(tuple.0))
    }

    /// The same with equal points too.
    #[staticmethod]
    fn lex_le(py: Python, tuple: Argument<Tuple>) -> PyResult<Py<PyAny>> {
        answer(py, || Map::lex_le(tuple.0))
    }

    /// Each pair of an input and an output once, at the given values of the parameters.
    #[pyo3(signature = (**params))]
    fn points(&self, py: Python, params: Option<&Bound<PyDict>>) -> PyResult<PointIterator> {
        PointIterator::new(py, &self.0.wrap(), Some(self.0.domain_tuple().len()), params)
    }

    fn __iter__(&self, py: Python) -> PyResult<PointIterator> {
        self.points(py, None)
    }

    /// Whether a pair of an input and an output is in the map at the given values of the parameters.
    #[pyo3(signature = (pair, /, **params))]
    fn contains(&self, py: Python, pair: Pair, params: Option<&Bound<PyDict>>) -> PyResult<bool> {
        let ((Argument(input), Argument(output)), values) = (pair, Values::of(params)?);
        run(py, || {
            let tuple = self.0.domain_tuple();
            if input.len() != tuple.len() {
                let found = Tuple::anonymous(input.len()).to_string();
                return Err(Error::SpaceMismatch { expected: tuple.to_string(), found });
            }
            self.0.wrap().contains(&[input, output].concat(), &|name| values.get(name))
        })
    }

    fn __contains__(&self, py: Python, pair: Pair) -> PyResult<bool> {
        self.contains(py, pair, None)
    }
}

methods! { PyUnionMap as union:
    /// The part between two tuples, which may be empty.
    extract(domain: Tuple, range: Tuple) => {
        union.get(&domain, &range).cloned().unwrap_or_else(|| Map::empty(domain, range))
    };
    /// From `[x -> u] -> [y -> v]`, the pairs `x -> y`.
    factor_domain();
    /// From `[x -> u] -> [y -> v]`, the pairs `u -> v`.
    factor_range();
}
