//! The user's names for a SCoP's arrays, parameters and counters.

use crate::guard::{Definition, Formula, InvariantId, Step};
use crate::ir::{BlockId, Function, ValueId, ValueKind};
use crate::op::{Op, Type};
use crate::{ArrayId, Loop, NodeKind, Scop};
use cranelift_entity::SecondaryMap;

/// How far a value is traced back in search of a name.
const MAX_STEPS: usize = 24;

/// The names in a function. One that is missing is empty.
#[derive(Clone, Debug, Default)]
pub struct Names {
    /// The function's name in the source, from debug information.
    pub function: Option<String>,
    /// The folder that it was compiled in, likewise.
    pub directory: Option<String>,
    /// The names of its blocks in the IR.
    pub blocks: SecondaryMap<BlockId, String>,
    /// The names of its values in the IR.
    pub values: SecondaryMap<ValueId, String>,
    /// The variable that holds each value or lies at its address, from debug information.
    pub variables: SecondaryMap<ValueId, String>,
}

/// `text` with `_` for all that the notation for sets does not allow in a name.
pub(crate) fn identifier(text: &str) -> String {
    text.chars().map(|character| if character.is_ascii_alphanumeric() { character } else { '_' }).collect()
}

/// A value, and then what it is loaded through, offset from or converted from.
fn origins(function: &Function, value: ValueId) -> impl Iterator<Item = ValueId> {
    let step = |&value: &ValueId| match &function.values[value].kind {
        ValueKind::Address { base, .. } => Some(*base),
        ValueKind::Load(place) => Some(place.pointer),
        ValueKind::Apply(Op::Cast(_) | Op::Freeze | Op::PointerAdd, _, operands) => operands.first().copied(),
        ValueKind::Phi(incoming) => incoming.iter().min().map(|&(_, value)| value),
        _ => None,
    };
    std::iter::successors(Some(value), step).take(MAX_STEPS)
}

impl Scop {
    /// How the guard computes an invariant.
    pub fn definition(&self, id: InvariantId) -> Option<&Definition> {
        self.guard.steps.iter().find_map(|step| match step {
            Step::Define(defined, definition) if *defined == id => Some(definition),
            _ => None,
        })
    }

    /// The value of the function that an invariant is, but for its width.
    pub(crate) fn input_of(&self, id: InvariantId) -> Option<ValueId> {
        match self.definition(id)? {
            Definition::Input(value) => Some(*value),
            Definition::Exact(Formula::Signed(inner) | Formula::Unsigned(inner)) => self.input_of(*inner),
            _ => None,
        }
    }

    /// The pointers that an array's addresses start from, the nearest first.
    pub(crate) fn bases_of<'a>(&self, function: &'a Function, array: ArrayId) -> impl Iterator<Item = ValueId> + 'a {
        let pointer = self.accesses_to(array).find_map(|(place, _)| match &function.values[self[place].source?].kind {
            ValueKind::Load(from) => Some(from.pointer),
            ValueKind::Copy { from, .. } if self[place].is_load() => Some(from.pointer),
            ValueKind::Assign(assign) if self[place].is_load() => Some(assign.from.base),
            other => Some(other.destination()?.pointer),
        });
        let is_base =
            |value: &ValueId| !matches!(function.values[*value].kind, ValueKind::Address { .. } | ValueKind::Phi(_));
        pointer.into_iter().flat_map(|pointer| origins(function, pointer)).filter(is_base)
    }

    /// Renames an array, with a number at the end if the name is taken.
    pub(crate) fn rename_array(&mut self, array: ArrayId, name: &str) {
        let is_taken = |name: &String| {
            self.arrays.iter().any(|(id, other)| id != array && *other.name == *name)
                || self.statements.iter().any(|statement| statement.name() == name)
        };
        let mut candidates = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
        self.arrays[array].name = candidates.find(|name| !is_taken(name)).expect("names are endless").into();
    }
}

impl Names {
    fn variable(&self, value: ValueId) -> Option<&str> {
        Some(self.variables[value].as_str()) // Clang's own variables for OpenMP start with a dot.
            .filter(|name| !name.is_empty() && !name.starts_with('.'))
    }

    /// The variable behind a value, or else its name in the IR if it is an argument or a global.
    fn of_value(&self, function: &Function, value: ValueId) -> Option<&str> {
        let symbol = self.values[value].as_str();
        // flang puts the scopes of a variable in front of its name.
        let symbol = symbol.strip_prefix("_Q").and_then(|name| name.rsplit_once('E')).map_or(symbol, |(_, name)| name);
        self.variable(value)
            .or(Some(symbol).filter(|symbol| !symbol.is_empty() && function.values[value].block.is_none()))
    }

    /// Gives a SCoP's arrays and scalars the user's names, where they are known.
    pub fn apply(&self, function: &Function, scop: &mut Scop) {
        for array in scop.arrays.keys() {
            let stored = |(place, _): (crate::dependence::Place, _)| match scop[place].kind {
                NodeKind::Store(_, value) => self.variable(scop.statements[place.statement].body[value].source?),
                _ => self.variable(scop[place].source?),
            };
            let as_output = || {
                scop.outputs.iter().find(|output| output.scalar == array).and_then(|output| self.variable(output.value))
            };
            let name = match scop.arrays[array].is_scalar() {
                true => scop.accesses_to(array).find_map(stored).or_else(as_output),
                false => scop.bases_of(function, array).find_map(|base| self.of_value(function, base)),
            };
            if let Some(name) = name.map(identifier).filter(|name| !name.starts_with(|x: char| x.is_ascii_digit())) {
                scop.rename_array(array, &name);
            }
        }
    }

    /// The variable that a parameter is, or that it is loaded from.
    pub fn of_param(&self, function: &Function, scop: &Scop, param: &str) -> Option<&str> {
        let is_whole = |value: &ValueId| !matches!(function.values[*value].kind, ValueKind::Address { .. });
        let mut origins = origins(function, scop.input_of(*scop.params.get(param)?)?).take_while(is_whole);
        origins.find_map(|value| self.of_value(function, value))
    }

    /// The counter of a loop of the original.
    pub fn of_loop(&self, function: &Function, header: &Loop) -> Option<&str> {
        let phis = || header.header.into_iter().flat_map(|header| function.phis(header));
        let is_stepped = |phi: ValueId, next: ValueId| match &function.values[next].kind {
            ValueKind::Apply(Op::Binary(_), _, operands) => {
                operands[0] == phi && function.constant(operands[1]).is_some()
            }
            _ => false,
        };
        let mut counters = phis().filter(|&(phi, incoming)| {
            matches!(function.values[phi].ty, Type::Int(_)) && incoming.iter().any(|&(_, next)| is_stepped(phi, next))
        });
        counters.find_map(|(phi, incoming)| {
            let steps = incoming.iter().map(|&(_, next)| next).filter(|&next| is_stepped(phi, next));
            [phi].into_iter().chain(steps).find_map(|value| self.variable(value))
        })
    }
}
