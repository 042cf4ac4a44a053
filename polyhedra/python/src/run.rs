//! Running an operation: without the interpreter's lock, within the budget, and until Ctrl-C.

use std::cell::{Cell, RefCell};

use conure_polyhedra::{Error, budget};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::convert::{Fixed, FromPython, ToPython};

pyo3::import_exception!(conure_polyhedra._errors, BudgetError);
pyo3::import_exception!(conure_polyhedra._errors, InvalidError);
pyo3::import_exception!(conure_polyhedra._errors, LimitError);
pyo3::import_exception!(conure_polyhedra._errors, ParseError);
pyo3::import_exception!(conure_polyhedra._errors, SpaceMismatchError);
pyo3::import_exception!(conure_polyhedra._errors, UnboundedError);

/// The steps between two looks at the signals: some tens of milliseconds, as each has to wait for the lock.
const PATIENCE: u64 = 2_000_000;

thread_local! {
    /// What is left of the innermost `with budget(..)`.
    static STEPS: Cell<Option<u64>> = const { Cell::new(None) };
    /// What a signal handler or a hook raised during the running operation.
    static INTERRUPTION: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Sets the steps that this thread has left, and returns what it had. `None` is no limit.
#[pyfunction]
pub fn exchange_steps(steps: Option<u64>) -> Option<u64> {
    STEPS.replace(steps)
}

fn is_interrupted() -> bool {
    let raised = INTERRUPTION.take().or_else(|| Python::attach(|py| py.check_signals().err()));
    let is_raised = raised.is_some();
    INTERRUPTION.set(raised);
    is_raised
}

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Budget => BudgetError::new_err(message),
        Error::Limit { .. } => LimitError::new_err(message),
        Error::SpaceMismatch { .. } => SpaceMismatchError::new_err(message),
        Error::Syntax { line, column, .. } => ParseError::new_err((message, line, column)),
        Error::Unbounded => UnboundedError::new_err(message),
        _ => InvalidError::new_err(message),
    }
}

pub fn run<T: Send>(py: Python, operation: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    let steps = STEPS.get();
    let metered = || budget::with(steps.unwrap_or(u64::MAX), || (operation(), budget::used()));
    let (result, used) = py.detach(|| budget::watched(PATIENCE, is_interrupted, metered));
    STEPS.set(steps.map(|steps| steps - used));
    INTERRUPTION.take().map_or_else(|| result.map_err(exception), Err)
}

/// [`run`], with the result as a Python object.
pub fn answer<T: ToPython + Send>(
    py: Python,
    operation: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<Py<PyAny>> {
    run(py, operation)?.to_python(py)
}

/// Calls a Python function from within [`run`]. If it raises, that ends the operation and `run` raises it too.
pub fn call_back<T: FromPython>(hook: &Py<PyAny>, arguments: Vec<impl ToPython>) -> Result<T, Error> {
    let call = |py: Python| {
        let arguments = Fixed(arguments).to_python(py)?.into_bound(py).cast_into::<PyTuple>()?;
        T::from_python(&hook.bind(py).call1(arguments)?)
    };
    INTERRUPTION.take().map_or_else(|| Python::attach(call), Err).map_err(|raised| {
        INTERRUPTION.set(Some(raised));
        Error::Budget
    })
}
