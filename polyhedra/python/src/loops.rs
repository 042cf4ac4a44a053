//! Generated loops.

use conure_polyhedra::ast::{self, Expr, For, Instance, Node, Printer, Scope};
use conure_polyhedra::schedule::Schedule;
use conure_polyhedra::{Error, Name, Set, Tuple, UnionMap};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Argument, Fixed, FromPython, Record, ToPython, Values};
use crate::run::{answer, call_back, run};
use crate::schedule::PySchedule;

/// Loops that run the instances of a schedule in its order. They print as C.
#[pyclass(frozen, name = "Loops", module = "conure_polyhedra")]
pub struct PyLoops(Node);

/// The loops of a tree, or of a map from instances to times, for the parameter values in `context`.
///
/// `annotate` is called with the `Scope` of each loop, from the outside in, and returns its annotation or `None`.
/// The scope says whether the loop carries one of `dependences`.
#[pyfunction]
#[pyo3(signature = (schedule, context = None, *, annotate = None, dependences = Argument::default()))]
pub fn codegen(
    py: Python,
    schedule: &Bound<PyAny>,
    context: Option<Argument<Set>>,
    annotate: Option<Py<PyAny>>,
    dependences: Argument<UnionMap>,
) -> PyResult<PyLoops> {
    let context = context.map_or_else(|| Set::universe(Tuple::params()), |context| context.0);
    let of_tree = |tree: &Schedule| match &annotate {
        None => ast::build(tree, &context),
        Some(hook) => ast::build_annotated(tree, &context, |scope: &Scope| {
            let fields = (scope.depth(), scope.is_parallel(), scope.schedule()?, scope.carries(&dependences.0)?);
            call_back(hook, vec![Record("Scope", fields)])
        }),
    };
    if let Ok(tree) = schedule.cast::<PySchedule>() {
        let tree = &tree.get().0;
        return run(py, || of_tree(tree)).map(PyLoops);
    }
    let times = UnionMap::from_python(schedule)?;
    let of_map =
        || if annotate.is_some() { of_tree(&Schedule::from_map(&times)?) } else { ast::from_map(&times, &context) };
    run(py, of_map).map(PyLoops)
}

#[pymethods]
impl PyLoops {
    /// The definitions of `min`, `max` and `floord` that the C needs.
    #[classattr]
    const MACROS: &str = ast::C_MACROS;

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    /// The program as a tree of `For`, `If`, `Mark` and `Call`, in which a list runs its parts in order.
    #[getter]
    fn root(&self, py: Python) -> PyResult<Py<PyAny>> {
        self.0.clone().to_python(py)
    }

    /// The program as C.
    ///
    /// `statements` gives the text for each name, in which the statement's dimensions stand for its coordinates.
    /// `openmp` puts a pragma before each outermost coincident loop. The hooks return lines, or `None` for the usual
    /// ones: `on_statement` for an `Instance`, `before_loop` for a `For`, and `on_mark` for a mark's name.
    #[pyo3(signature = (
        statements = None, *, counters = Argument::default(), counter_type = "long", openmp = false,
        on_statement = None, before_loop = None, on_mark = None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn to_c(
        &self,
        py: Python,
        statements: Option<std::collections::BTreeMap<String, String>>,
        counters: Argument<Vec<Name>>,
        counter_type: &str,
        openmp: bool,
        on_statement: Option<Py<PyAny>>,
        before_loop: Option<Py<PyAny>>,
        on_mark: Option<Py<PyAny>>,
    ) -> PyResult<String> {
        run(py, || {
            let mut printer = Printer::new().counters(counters.0).counter_type(counter_type);
            for (name, text) in statements.unwrap_or_default() {
                printer = printer.statement(name, text);
            }
            if openmp {
                printer = printer.openmp();
            }
            if let Some(hook) = &on_statement {
                printer = printer.on_statement(|call| call_back(hook, vec![instance(call)]));
            }
            // These two cannot fail, but `run` raises what a hook has raised.
            if let Some(hook) = &before_loop {
                printer = printer.before_loop(|header| call_back(hook, vec![header.clone()]).unwrap_or(None));
            }
            if let Some(hook) = &on_mark {
                printer = printer.on_mark(|name| call_back(hook, vec![name.clone()]).unwrap_or(None));
            }
            printer.print(&self.0)
        })
    }

    /// The name and coordinates of each instance, in the order in which they run at the given parameters.
    #[pyo3(signature = (**params))]
    fn instances(&self, py: Python, params: Option<&Bound<PyDict>>) -> PyResult<Py<PyAny>> {
        let (values, mut all) = (Values::of(params)?, Vec::new());
        answer(py, || -> Result<_, Error> {
            let mut visit = |tuple: &Tuple, dims: &[_]| all.push((tuple.name().cloned(), Fixed(dims.to_vec())));
            self.0.run(&|name| values.get(name), &mut visit)?;
            Ok(all)
        })
    }
}

fn instance(call: &Instance) -> impl ToPython + use<> {
    let arguments = call.arguments().iter().map(|argument| call.text(argument)).collect();
    Record("Instance", (call.statement().clone(), Fixed(arguments)))
}

impl ToPython for For {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        let For { depth, lower, upper, step, body, is_parallel, annotation, .. } = self;
        Record("For", (depth, lower, upper, step, *body, is_parallel, annotation)).to_python(py)
    }
}

impl ToPython for Node {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        match self {
            Node::Block(parts) => parts.to_python(py),
            Node::For(header) => header.to_python(py),
            Node::If { condition, then, otherwise } => {
                Record("If", (condition, *then, otherwise.map(|node| *node))).to_python(py)
            }
            Node::Mark { name, body, .. } => Record("Mark", (name, *body)).to_python(py),
            Node::Call { statement, arguments } => Record("Call", (statement, Fixed(arguments))).to_python(py),
        }
    }
}

impl ToPython for Expr {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        let (operator, operands) = match self {
            Expr::Constant(value) => return value.to_python(py),
            Expr::Param(name) => return name.to_python(py),
            Expr::Counter(depth) => return Record("Counter", (depth,)).to_python(py),
            Expr::Add(a, b) => ("+", vec![*a, *b]),
            Expr::Sub(a, b) => ("-", vec![*a, *b]),
            Expr::Scale(factor, a) => ("*", vec![Expr::Constant(factor), *a]),
            Expr::FloorDiv(a, divisor) => ("//", vec![*a, Expr::Constant(divisor)]),
            Expr::Mod(a, divisor) => ("%", vec![*a, Expr::Constant(divisor)]),
            Expr::Min(all) => ("min", all),
            Expr::Max(all) => ("max", all),
            Expr::Select(condition, then, otherwise) => ("if", vec![*condition, *then, *otherwise]),
            Expr::AtLeast(a, b) => (">=", vec![*a, *b]),
            Expr::Equal(a, b) => ("==", vec![*a, *b]),
            Expr::And(all) => ("and", all),
            Expr::Or(all) => ("or", all),
        };
        Record("Operation", (operator.to_owned(), Fixed(operands))).to_python(py)
    }
}
