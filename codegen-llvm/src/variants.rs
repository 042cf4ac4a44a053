//! The vector forms of a math function in the library that the user names with `-fveclib`. LLVM lists them at each call.

use crate::ffi::{Builder, Value};
use conure_scop_model::op::Flags;

/// The functions that do for a vector, with no mask, what a call does for a scalar. Their bits may differ, so there are none unless
/// the call allows approximations.
pub(crate) fn of(call: Value) -> Vec<Value> {
    let listed = call.call_attribute("vector-function-abi-variant");
    let Some(listed) = listed.filter(|_| call.flags().contains(Flags::APPROXIMATE)) else { return Vec::new() };
    // Each is `MANGLED(NAME)`.
    let names = listed.split(',').filter_map(|variant| variant.strip_suffix(')')?.split_once('('));
    let is_plain = |function: &Value| {
        let parameters = function.arguments();
        let lanes = parameters.first().and_then(|first| first.lanes());
        let is_vector = |(parameter, operand): (&Value, Value)| {
            operand.ty() == call.ty() && parameter.ty() == call.ty().with_lanes(lanes)
        };
        lanes.is_some()
            && parameters.len() == call.operands().len()
            && parameters.iter().zip(call.operands()).all(is_vector)
    };
    names.filter_map(|(_, name)| call.containing_function().sibling(name)).filter(is_plain).collect()
}

/// Makes a call on vectors, by its widest form of at most `most` lanes.
pub(crate) fn apply(b: &Builder, call: Value, operands: &[Value], most: u32) -> Option<Value> {
    let (width, lanes_of) = (operands[0].width(), |function: &Value| function.parameter(0).width());
    let function = of(call).into_iter().filter(|it| lanes_of(it) <= most.min(width)).max_by_key(lanes_of)?;
    let part = |first: u32| {
        let lanes = first..first + lanes_of(&function);
        let arguments: Vec<Value> = operands.iter().map(|&operand| b.shuffle(operand, lanes.clone())).collect();
        b.call(function, &arguments).with_convention_of(function)
    };
    Some(b.concatenate((0..width).step_by(lanes_of(&function) as usize).map(part).collect()))
}
