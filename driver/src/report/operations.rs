//! The arithmetic operations of a nest, counted exactly, as a polynomial in the sizes of its source.

use super::FunctionRecord;
use conure_polyhedra::count::{PwQPolynomial, Rational};
use conure_polyhedra::{Result, Tuple};
use conure_scop_model::guard::{Definition, Formula, InvariantId, Step};
use conure_scop_model::op::{Intrinsic, Op};
use conure_scop_model::{LoopId, NodeKind, Scop, Statement};
use regex_lite::{Captures, Regex};
use std::collections::HashMap;

/// A fused product and sum counts as two. Subscripts, comparisons and conversions count as none.
fn per_instance(statement: &Statement) -> i64 {
    let count = |kind: &NodeKind| match kind {
        NodeKind::Apply(Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma), ..) => 2,
        NodeKind::Apply(Op::Binary(_) | Op::Intrinsic(_) | Op::LibrarySqrt | Op::Opaque { .. }, ..) => 1,
        _ => 0,
    };
    statement.body.values().map(|node| count(&node.kind)).sum()
}

/// The variable of the source that an invariant is, if any.
fn variable<'a>(record: &'a FunctionRecord, scop: &Scop, id: InvariantId) -> Option<&'a str> {
    let definition = scop.guard.steps.iter().find_map(|step| match step {
        Step::Define(defined, definition) if *defined == id => Some(definition),
        _ => None,
    });
    match *definition? {
        Definition::Input(value) => Some(record.names.variables[value].as_str()).filter(|name| !name.is_empty()),
        Definition::Exact(Formula::Signed(narrow) | Formula::Unsigned(narrow)) => variable(record, scop, narrow),
        _ => None,
    }
}

/// A formula of a SCoP's guard in the variables of the source, if all that it names are such.
pub(super) fn in_words(record: &FunctionRecord, scop: &Scop, formula: &Formula) -> Option<String> {
    let name = |id: InvariantId| Some((id.to_string(), variable(record, scop, id)?));
    let names: HashMap<String, &str> = formula.inputs().into_iter().map(name).collect::<Option<_>>()?;
    let rename = |word: &Captures| names.get(&word[0]).map_or(word[0].to_owned(), |name| (*name).to_owned());
    Some(Regex::new(r"\w+").expect("it is valid").replace_all(&formula.to_string(), rename).into_owned())
}

/// The count in the loop `nest`, at the sizes at which all its statements run. There is none if that takes several formulas,
/// or a size that has no name.
pub(super) fn count(record: &FunctionRecord, scop: &Scop, nest: LoopId) -> Result<Option<String>> {
    let (mut total, mut sizes) = (PwQPolynomial::zero(Tuple::params()), scop.context.clone());
    for statement in scop.statements.iter().filter(|statement| statement.loops.first() == Some(&nest)) {
        let domain = statement.domain.intersect_params(&scop.context)?;
        total = total.add(&domain.card()?.scale(&Rational::from(per_instance(statement)))?)?;
        sizes = sizes.intersect(&domain.params()?)?;
    }
    let total = total.intersect_params(&sizes)?;
    let Some(((_, first), others)) = total.pieces().split_first() else { return Ok(None) };
    let mut is_known = others.iter().all(|(_, other)| other == first);
    let rename = |word: &Captures| {
        let Some(&id) = scop.params.get(&word[0]) else { return word[0].to_owned() };
        let name = variable(record, scop, id);
        is_known &= name.is_some();
        name.unwrap_or_default().to_owned()
    };
    let text = Regex::new(r"\w+").expect("it is valid").replace_all(&first.to_string(), rename).into_owned();
    Ok(is_known.then_some(text))
}
