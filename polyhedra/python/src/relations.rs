//! What sets, maps and their unions have in common.

use conure_polyhedra::{Aff, Constraint, Error, Int, Map, Name, PwAff, Set, Tuple, UnionMap, UnionSet};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Argument, Axis, Each, Operand, Record, ToPython, Values};
use crate::maps::{PyMap, PyUnionMap};
use crate::run::{answer, run};
use crate::sets::{PySet, PyUnionSet};

/// Equal values can be written in many ways, so only the spaces that have an element are hashed.
fn hash<'a>(parts: impl IntoIterator<Item = &'a Set>) -> Result<u64, Error> {
    let hash = |part: &Set| Ok(if part.is_empty()? { 0 } else { crate::tuple::hash(part.tuple()) });
    parts.into_iter().try_fold(0u64, |sum, part| Ok(sum.wrapping_add(hash(part)?)))
}

/// For each of the four classes. Comparisons are made between unions, so that any two spaces can be compared.
macro_rules! shared {
    ($($class:ident($type:ident, $union:ident) |$this:ident| $sets:expr;)*) => {$(
        methods! { $class as $this:
            /// Whether there is no element, whatever the parameters.
            is_empty();
            /// Whether every element is in `other`.
            is_subset(other: $type);
            /// Whether both have the same elements.
            is_equal(other: $type);
            /// Whether no element is in both.
            is_disjoint(other: $type);
            /// The elements in both.
            intersect(other: $type);
            /// The elements in either.
            union(other: $type);
            /// The elements that are not in `other`.
            subtract(other: $type);
            /// The same elements in fewer disjuncts, where some can be merged.
            coalesce();
            /// The same elements in disjuncts that do not overlap.
            make_disjoint();
            /// The same elements without empty disjuncts or implied constraints.
            remove_redundancies();
            /// The same elements, with the equalities that they satisfy stated.
            detect_equalities();
            /// A superset without floors or existential variables.
            without_floors();
            /// The same elements, with no name for any dimension.
            without_dim_names();
            /// All that satisfies the equalities that the elements satisfy.
            affine_hull();
            /// A superset of one disjunct, bounded by shifted copies of the constraints.
            simple_hull();
            /// The convex hull of the disjuncts, taken as rational polyhedra.
            convex_hull();
            /// The lexicographically least point, or output of each input.
            lexmin();
            /// The lexicographically greatest point, or output of each input.
            lexmax();
            /// Something simpler that has the same elements within `context`.
            gist(context: $type);
            /// Something simpler that has the same elements at the parameter values in `context`.
            gist_params(context: Set);
            /// The elements at the parameter values in `params`.
            intersect_params(params: Set);
            /// The elements for some value of the parameters `names`.
            project_out_params(names: Vec<Name>);
            /// The parameter values at which there is an element.
            params();
            /// The number of points, or of outputs of each input, as a formula.
            card();
        }

        operators! { $class as $this:
            __and__(other: $type) => $this.intersect(&other)?;
            __rand__(other: $type) => other.intersect($this)?;
            __or__(other: $type) => $this.union(&other)?;
            __ror__(other: $type) => other.union($this)?;
            __sub__(other: $type) => $this.subtract(&other)?;
            __rsub__(other: $type) => other.subtract($this)?;
            __le__(other: $union) => $union::from($this.clone()).is_subset(&other)?;
            __ge__(other: $union) => other.is_subset(&$this.clone().into())?;
            __lt__(other: $union) => {
                let own = $union::from($this.clone());
                own.is_subset(&other)? && !other.is_subset(&own)?
            };
            __gt__(other: $union) => {
                let own = $union::from($this.clone());
                other.is_subset(&own)? && !own.is_subset(&other)?
            };
            __eq__(other: $union) => $union::from($this.clone()).is_equal(&other)?;
        }

        #[pymethods]
        impl $class {
            /// The elements at the given values of some parameters, which are then gone.
            #[pyo3(signature = (**params))]
            fn fix_params(&self, py: Python, params: Option<&Bound<PyDict>>) -> PyResult<Py<PyAny>> {
                let Values(values) = Values::of(params)?;
                let names: Vec<Name> = values.iter().map(|(name, _)| name.clone()).collect();
                let fixed = values.into_iter().map(|(name, value)| Aff::param(name).equals(value));
                answer(py, || {
                    self.0.intersect_params(&Set::from_constraints(Tuple::params(), fixed)?)?.project_out_params(&names)
                })
            }

            /// A picture in SVG of two-dimensional points or of the arrows between them, at the given parameters.
            #[pyo3(signature = (**params))]
            fn draw<'py>(slf: &Bound<'py, Self>, params: Option<&Bound<'py, PyDict>>) -> PyResult<Bound<'py, PyAny>> {
                slf.py().import("conure_polyhedra._draw")?.call_method("draw", (slf,), params)
            }

            fn _repr_svg_<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
                slf.py().import("conure_polyhedra._draw")?.call_method1("preview", (slf,))
            }

            fn __bool__(&self, py: Python) -> PyResult<bool> {
                run(py, || Ok(!self.0.is_empty()?))
            }

            fn __hash__(&self, py: Python) -> PyResult<u64> {
                let $this = &self.0;
                run(py, || hash($sets))
            }
        }
    )*};
}

shared! {
    PySet(Set, UnionSet) |set| [set];
    PyMap(Map, UnionMap) |map| [&map.wrap()];
    PyUnionSet(UnionSet, UnionSet) |union| union.iter();
    PyUnionMap(UnionMap, UnionMap) |union| union.wrap().iter();
}

/// A bound on a dimension: a number, or the name of a parameter.
struct Limit(Aff);

impl crate::convert::FromPython for Limit {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<pyo3::types::PyString>() {
            return Name::from_python(object).map(|name| Limit(Aff::param(name)));
        }
        Int::from_python(object).map(|value| Limit(value.into()))
    }
}

fn constraints(set: &Set) -> Result<impl ToPython + use<>, Error> {
    let record =
        |Constraint { aff, is_equality }| Record("Constraint", (PwAff::new(set.tuple().clone(), aff), is_equality));
    let disjunct = |constraints: Vec<Constraint>| constraints.into_iter().map(record).collect::<Vec<_>>();
    Ok(set.constraints()?.into_iter().map(disjunct).collect::<Vec<_>>())
}

/// For sets and maps of one space. The dimensions of a map are its inputs and then its outputs.
macro_rules! in_one_space {
    ($($class:ident |$this:ident| $set:expr;)*) => {$(
        methods! { $class as $this:
            /// The names of the parameters, sorted.
            #[getter] param_names() => $this.param_names().to_vec();
            /// The name of each dimension, or `None` where it has none.
            #[getter] dim_names() => crate::tuple::dim_names($set.tuple());
            /// The rest of the space.
            complement();
            /// Each conjunction of constraints on its own.
            disjuncts();
            /// The constraints of each disjunct. Existential variables become floors.
            constraints() => constraints(&$set)?;
            /// The same elements, with no name and no nesting in their tuples.
            flatten();
            /// What is left without the second half of each pair.
            factor_domain();
            /// What is left without the first half of each pair.
            factor_range();
            /// The elements whose dimension `dim` is `value`.
            fix_dim(dim: Axis, value: Int);
            /// The elements whose dimension `dim` is at least a number or a parameter.
            lower_bound(dim: Axis, bound: Limit) => $this.lower_bound(dim, bound.0)?;
            /// The elements whose dimension `dim` is at most a number or a parameter.
            upper_bound(dim: Axis, bound: Limit) => $this.upper_bound(dim, bound.0)?;
            /// The elements in which two dimensions are equal.
            equate(first: Axis, second: Axis);
            /// The elements in which one dimension is less than another.
            order_lt(first: Axis, second: Axis);
            /// The elements in which one dimension is at most another.
            order_le(first: Axis, second: Axis);
            /// Whether a constraint mentions one of `dims`.
            involves_dims(dims: Vec<Axis>);
            /// Whether a constraint mentions the parameter `name`.
            involves_param(name: Name);
            /// The elements with any value at all for `dims`.
            eliminate(dims: Vec<Axis>);
            /// A superset without the constraints that mention one of `dims`.
            drop_constraints_involving(dims: Vec<Axis>);
            /// A superset with only the constraints that mention one of `dims`.
            drop_constraints_not_involving(dims: Vec<Axis>);
            /// The same elements with a name for each dimension.
            with_dim_names(names: Vec<Name>);
            /// The same elements with a new name for one dimension.
            with_dim_name(dim: Axis, name: Name);
            /// The least value of a dimension of a set, or of an output of a map, as a function.
            dim_min(dim: Axis);
            /// The greatest value of a dimension of a set, or of an output of a map, as a function.
            dim_max(dim: Axis);
            /// `lexmin`, as a function.
            lexmin_function();
            /// `lexmax`, as a function.
            lexmax_function();
        }

        operators! { $class as $this:
            __invert__() => $this.complement()?;
        }
    )*};
}

in_one_space! {
    PySet |set| set.clone();
    PyMap |map| map.wrap();
}

macro_rules! unions {
    ($($class:ident($union:ident of $part:ident);)*) => {$(
        methods! { $class as union:
            /// All of each space that has a part.
            universe();
            __iter__() => Each(union.iter().cloned().collect());
        }

        #[pymethods]
        impl $class {
            /// The union of `parts`.
            #[staticmethod]
            fn of(py: Python, parts: Argument<Vec<$union>>) -> PyResult<Py<PyAny>> {
                answer(py, || {
                    let mut union = $union::new();
                    parts.0.iter().flat_map($union::iter).try_for_each(|part| union.insert(part.clone()))?;
                    Ok(union)
                })
            }

            fn __len__(&self) -> usize {
                self.0.iter().len()
            }

            fn __contains__(&self, py: Python, part: Operand<$part>) -> PyResult<bool> {
                run(py, || $union::from(part.0).is_subset(&self.0))
            }
        }
    )*};
}

unions! {
    PyUnionSet(UnionSet of Set);
    PyUnionMap(UnionMap of Map);
}
