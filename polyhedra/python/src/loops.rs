//! Generated loops.

use conure_polyhedra::ast::{self, Node};
use conure_polyhedra::{Set, Tuple, UnionMap};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Argument, Fixed, FromPython, Values};
use crate::run::{answer, run};
use crate::schedule::PySchedule;

/// Loops that run the instances of a schedule in its order. They print as C.
#[pyclass(frozen, name = "Loops", module = "conure_polyhedra")]
pub struct PyLoops(Node);

/// The loops of a tree, or of a map from instances to times, for the parameter values in `context`.
#[pyfunction]
#[pyo3(signature = (schedule, context = None))]
pub fn codegen(py: Python, schedule: &Bound<PyAny>, context: Option<Argument<Set>>) -> PyResult<PyLoops> {
    let context = context.map_or_else(|| Set::universe(Tuple::params()), |context| context.0);
    if let Ok(tree) = schedule.cast::<PySchedule>() {
        let tree = &tree.get().0;
        return run(py, || ast::build(tree, &context)).map(PyLoops);
    }
    let times = UnionMap::from_python(schedule)?;
    run(py, || ast::from_map(&times, &context)).map(PyLoops)
}

#[pymethods]
impl PyLoops {
    /// The definitions of `min`, `max` and `floord` that the C needs.
    #[classattr]
    const MACROS: &str = ast::C_MACROS;

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    /// The name and coordinates of each instance, in the order in which they run at the given parameters.
    #[pyo3(signature = (**params))]
    fn instances(&self, py: Python, params: Option<&Bound<PyDict>>) -> PyResult<Py<PyAny>> {
        let values = Values::of(params)?;
        answer(py, || {
            let mut all = Vec::new();
            self.0.run(&|name| values.get(name), &mut |tuple, dims| {
                all.push((tuple.name().cloned(), Fixed(dims.to_vec())))
            })?;
            Ok(all)
        })
    }
}
