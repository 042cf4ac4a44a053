//! What a shared function is passed.
//!
//! Whatever it needs that stays the same while it runs, its caller computes: the bounds of its loops, the rows and lanes
//! that are left, and the address of each array where its own counters are zero. So nothing in it tells of the loops around
//! it, or of the nest's parameters.

use crate::ffi::read::Kind;
use crate::ffi::{Builder, Value};
use crate::lower::aliasing::Aliasing;
use crate::lower::body::{Instance, Memory};
use crate::lower::error::Result;
use crate::lower::function::Function;
use crate::lower::scalar::Evaluator;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Atom};
use conure_scop_model::program::LaneForm;
use conure_scop_model::{Access, ArrayId};
use indexmap::IndexMap;
use std::cell::RefCell;

/// Something for the caller to compute, with the values of the counters that it names.
#[derive(PartialEq, Eq, Hash)]
enum Request {
    Number(Expr, Vec<Value>),
    Stride(ArrayId, usize),
    Element(ArrayId, Vec<Aff>, Vec<Value>),
}

/// One call of a shared function.
pub struct Interface<'a> {
    caller: Evaluator<'a>,
    /// It names only the arrays that the function touches.
    pub aliasing: Aliasing,
    computed: RefCell<IndexMap<Request, Value>>,
    /// Each argument, with what stands for it in the function.
    inputs: RefCell<IndexMap<Value, Value>>,
}

/// Whether a value may be used in `function` as it is. The address of a global would tie it to one module.
fn is_inside(function: Value, value: Value) -> bool {
    match value.kind() {
        Kind::LLVMInstructionValueKind => value.containing_function() == function,
        Kind::LLVMArgumentValueKind => function.arguments().contains(&value),
        kind => matches!(
            kind,
            Kind::LLVMConstantIntValueKind
                | Kind::LLVMConstantFPValueKind
                | Kind::LLVMConstantDataVectorValueKind
                | Kind::LLVMConstantAggregateZeroValueKind
        ),
    }
}

/// The values of the counters that an expression names.
fn named(expr: &Expr, counters: &[Value]) -> Vec<Value> {
    match expr {
        Expr::Counter(depth) => vec![counters[*depth]],
        _ => expr.operands().into_iter().flat_map(|operand| named(operand, counters)).collect(),
    }
}

/// Whether an expression stays the same throughout `f`.
fn is_steady(f: &Function, expr: &Expr, counters: &[Value]) -> bool {
    !named(expr, counters).into_iter().any(|counter| is_inside(f.llvm, counter))
}

impl<'a> Interface<'a> {
    pub(super) fn new(caller: Evaluator<'a>, aliasing: Aliasing) -> Self {
        Interface { caller, aliasing, computed: RefCell::default(), inputs: RefCell::default() }
    }

    /// The values that the draft has asked for, in order.
    pub(super) fn arguments(&self) -> Vec<Value> {
        self.inputs.borrow().keys().copied().collect()
    }

    /// From now on, the parameters of `function` stand for them.
    pub(super) fn bind(&self, function: Value) {
        self.inputs.borrow_mut().values_mut().zip(function.arguments()).for_each(|(input, given)| *input = given);
    }

    /// What stands in `f` for a value from any function around it.
    pub fn input(&self, f: &Function, value: Value) -> Value {
        if is_inside(f.llvm, value) {
            return value;
        }
        let argument = self.caller.f.input(value);
        let placeholder = |b: &Builder| {
            assert!(f.is_draft, "a function asks for no more than its draft");
            b.freeze(argument.ty().poison())
        };
        *self.inputs.borrow_mut().entry(argument).or_insert_with(|| placeholder(&f.at_start))
    }

    /// Has the caller compute something once.
    fn request(&self, request: Request, compute: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if let Some(&known) = self.computed.borrow().get(&request) {
            return Ok(known);
        }
        let value = compute()?;
        self.computed.borrow_mut().insert(request, value);
        Ok(value)
    }

    /// The value of an expression in a function around `f`, unless it changes in `f`.
    pub fn outside(&self, f: &Function, expr: &Expr, counters: &[Value]) -> Result<Option<Value>> {
        if !is_steady(f, expr, counters) {
            return Ok(None);
        }
        self.request(Request::Number(expr.clone(), named(expr, counters)), || self.caller.outermost(expr, counters))
            .map(Some)
    }

    /// The terms that do not change in `f`, without the constant. That tells the rows of a tile apart, which share the rest.
    pub fn outside_terms(&self, f: &Function, aff: &Aff, dims: &[Value]) -> Aff {
        let is_outside = |atom: &Atom| match atom {
            Atom::Param(_) => true,
            Atom::Dim(dim) => !is_inside(f.llvm, dims[*dim]),
            Atom::Floor(floor) => is_steady(f, &Expr::from_aff(&floor.numerator), dims),
        };
        let steady = aff.terms().iter().filter(|(atom, _)| is_outside(atom));
        steady.map(|(atom, factor)| Aff::from(atom.clone()) * factor).sum()
    }

    /// The bytes from one value of a subscript to the next.
    pub fn stride(&self, f: &Function, array: ArrayId, position: usize) -> Result<Value> {
        let compute = || Memory::new(self.caller).stride(array, position);
        Ok(self.input(f, self.request(Request::Stride(array, position), compute)?))
    }

    /// The address of an element whose subscripts do not change in `f`.
    pub fn element(&self, f: &Function, array: ArrayId, subscripts: &[Aff], dims: &[Value]) -> Result<Value> {
        let compute = || {
            let (access, at) = (Access::new(array, subscripts.iter().cloned(), 1), Instance::single(dims.to_vec()));
            let ty = self.caller.scop().arrays[array].element;
            Ok(Memory::new(self.caller).address(&access, ty, LaneForm::Broadcast, &at, None, &[])?.pointer)
        };
        let counters = subscripts.iter().flat_map(|aff| named(&Expr::from_aff(aff), dims)).collect();
        Ok(self.input(f, self.request(Request::Element(array, subscripts.to_vec(), counters), compute)?))
    }
}
