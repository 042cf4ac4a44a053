//! `Set` and `UnionSet`, beside what they share with maps.

use std::sync::Mutex;

use conure_polyhedra::count::PwQPolynomial;
use conure_polyhedra::{
    Aff, Error, FixedBox, Int, Map, Name, Points, PwAff, PwMultiAff, Set, Stride, Tuple, UnionMap, UnionSet,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Argument, Axis, Fixed, Keyed, Record, ToPython, Values};
use crate::run::{answer, run};

class! {
    /// Integer points of one tuple, such as `Set("[n] -> { S[i, j] : 0 <= j <= i < n }")`.
    PySet(Set) as "Set"
}

class! {
    /// Integer points of several tuples. Iterating gives a `Set` for each.
    PyUnionSet(UnionSet) as "UnionSet", from PySet by |set: &Set| Ok(set.clone().into())
}

pub fn stride(tuple: &Tuple, Stride { step, offset }: Stride) -> impl ToPython + use<> {
    Record("Stride", (step, PwAff::new(tuple.clone(), offset)))
}

pub fn fixed_box(found: FixedBox) -> impl ToPython {
    Record("Box", (PwMultiAff::from(found.offset), Fixed(found.size)))
}

fn chambers(set: &Set) -> Result<impl ToPython + use<>, Error> {
    let mut records = Vec::new();
    for chamber in set.chambers()? {
        let function = |coordinate| PwQPolynomial::new(Set::universe(Tuple::params()), coordinate);
        let vertex = |coordinates: Vec<_>| coordinates.into_iter().map(function).collect::<Result<_, _>>().map(Fixed);
        let vertices = chamber.vertices.into_iter().map(vertex).collect::<Result<Vec<_>, _>>()?;
        records.push(Record("Chamber", (chamber.domain, vertices)));
    }
    Ok(records)
}

methods! { PySet as set:
    /// The shape of the points.
    #[getter] tuple() => set.tuple().clone();
    /// The same points under another tuple of the same length.
    with_tuple(tuple: Tuple) => set.with_tuple(tuple)?;
    /// The points without the dimensions `dims`, each a name or a position.
    project_out(dims: Vec<Axis>) => set.project_out_dims(dims)?;
    /// The set with `count` unconstrained dimensions before position `at`.
    insert_dims(at: usize, count: usize) => set.insert_dims(at, count)?;
    /// The set with its `count` dimensions from `first` moved to start at `to`.
    move_dims(first: usize, count: usize, to: usize) => set.move_dims(first, count, to)?;
    /// The set with a dimension turned into the parameter `name`.
    dim_to_param(dim: Axis, name: Name);
    /// The set with the parameter `name` turned into a dimension at position `at`.
    param_to_dim(name: Name, at: usize) => set.param_to_dim(&name, at)?;
    /// The image under `map`.
    apply(map: Map);
    /// The points that `function` sends into this set.
    pullback(function: PwMultiAff);
    /// All pairs `[x -> y]` of a point of this set and a point of `other`.
    product(other: Set);
    /// The map from each point to itself.
    identity() => set.identity().within_limits()?;
    /// The map whose pairs are the points of this set.
    unwrap();
    /// Whether there are finitely many points at each value of the parameters.
    is_bounded();
    /// Whether there is at most one point at each value of the parameters.
    is_singleton();
    /// Whether the set is a product of intervals at each value of the parameters.
    is_box();
    /// Whether a dimension is bounded from below at each value of the parameters.
    has_lower_bound(dim: Axis);
    /// Whether a dimension is bounded from above at each value of the parameters.
    has_upper_bound(dim: Axis);
    /// The least value of a dimension over all points and parameters, or `None` if there is no point.
    minimum(dim: Axis) => set.minimum(&Aff::dim(set.tuple().position(dim)?))?;
    /// The greatest value of a dimension over all points and parameters, or `None` if there is no point.
    maximum(dim: Axis) => set.maximum(&Aff::dim(set.tuple().position(dim)?))?;
    /// Some point with its parameter values, or `None`.
    sample() => set.sample()?.map(|point| Record("Point", (Fixed(point.dims), Keyed(point.params))));
    /// The smallest box that holds the set, at each value of the parameters.
    bounding_box();
    /// A box of constant size that holds the set, or `None` if none is found.
    fixed_box() => set.fixed_box()?.map(fixed_box);
    /// The stride of a dimension that the equalities imply.
    stride(dim: Axis) => stride(set.tuple(), set.stride(dim)?);
    /// The vertices of a polytope as functions of the parameters, chamber by chamber.
    chambers() => chambers(set)?;
}

#[pymethods]
impl PySet {
    /// All points of `tuple`.
    #[staticmethod]
    fn universe(tuple: Argument<Tuple>) -> Self {
        Self(Set::universe(tuple.0))
    }

    /// No point of `tuple`.
    #[staticmethod]
    fn empty(tuple: Argument<Tuple>) -> Self {
        Self(Set::empty(tuple.0))
    }

    /// Each point once, at the given values of the parameters.
    #[pyo3(signature = (**params))]
    fn points(&self, py: Python, params: Option<&Bound<PyDict>>) -> PyResult<PointIterator> {
        PointIterator::new(py, &self.0, None, params)
    }

    fn __iter__(&self, py: Python) -> PyResult<PointIterator> {
        self.points(py, None)
    }

    /// The number of points at the given values of the parameters.
    #[pyo3(signature = (**params))]
    fn count(&self, py: Python, params: Option<&Bound<PyDict>>) -> PyResult<Py<PyAny>> {
        let values = Values::of(params)?;
        answer(py, || self.0.count(&|name| values.get(name)))
    }

    /// Whether `point` is in the set at the given values of the parameters.
    #[pyo3(signature = (point, /, **params))]
    fn contains(&self, py: Python, point: Argument<Vec<Int>>, params: Option<&Bound<PyDict>>) -> PyResult<bool> {
        let values = Values::of(params)?;
        run(py, || self.0.contains(&point.0, &|name| values.get(name)))
    }

    fn __contains__(&self, py: Python, point: Argument<Vec<Int>>) -> PyResult<bool> {
        self.contains(py, point, None)
    }
}

methods! { PyUnionSet as union:
    /// The part over `tuple`, which may be empty.
    extract(tuple: Tuple) => union.get(&tuple).cloned().unwrap_or_else(|| Set::empty(tuple));
    /// The image under `map`.
    apply(map: UnionMap);
    /// The map from each point to itself.
    identity();
    /// The map whose pairs are the points of those parts whose tuples are pairs.
    unwrap();
}

/// The points of a set, or the pairs of a map.
#[pyclass(frozen, module = "conure_polyhedra")]
pub struct PointIterator {
    points: Mutex<Points>,
    /// For a map, the number of inputs.
    inputs: Option<usize>,
}

impl PointIterator {
    pub fn new(py: Python, set: &Set, inputs: Option<usize>, params: Option<&Bound<PyDict>>) -> PyResult<Self> {
        let values = Values::of(params)?;
        Ok(PointIterator { points: run(py, || set.points(&|name| values.get(name)))?.into(), inputs })
    }
}

#[pymethods]
impl PointIterator {
    fn __iter__(slf: Bound<Self>) -> Bound<Self> {
        slf
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Py<PyAny>>> {
        // `list(set)` runs no bytecode between two points, so nothing else would notice Ctrl-C.
        py.check_signals()?;
        let next = || self.points.lock().expect("an earlier step has not panicked").next().transpose();
        let Some(mut point) = run(py, next)? else { return Ok(None) };
        match self.inputs {
            None => Fixed(point).to_python(py).map(Some),
            Some(inputs) => {
                let outputs = point.split_off(inputs);
                (Fixed(point), Fixed(outputs)).to_python(py).map(Some)
            }
        }
    }
}
