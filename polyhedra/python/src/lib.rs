//! The native part of the Python module `conure_polyhedra`.
//!
//! Each class wraps one value of `conure-polyhedra` and never changes it. Most methods are a line in a
//! [`methods!`] table. `_native.pyi` declares their types, and a test holds the two together.

#[macro_use]
mod tables;

mod convert;
mod count;
mod functions;
mod loops;
mod maps;
mod relations;
mod run;
mod schedule;
mod sets;
mod tuple;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::count::{PyFold, PyPwQPolynomial, PyUnionPwQPolynomial};
    #[pymodule_export]
    use crate::functions::{PyPwAff, PyPwMultiAff, PyUnionPwAff, PyUnionPwMultiAff};
    #[pymodule_export]
    use crate::loops::{PyLoops, codegen};
    #[pymodule_export]
    use crate::maps::{PyMap, PyUnionMap};
    #[pymodule_export]
    use crate::run::exchange_steps;
    #[pymodule_export]
    use crate::schedule::{PySchedule, compute_flow, compute_schedule};
    #[pymodule_export]
    use crate::sets::{PySet, PyUnionSet};
    #[pymodule_export]
    use crate::tuple::PyTuple;
}
