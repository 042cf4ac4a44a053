//! Functions that are named by their content, so that a module compiles each once and a program keeps one copy.
//!
//! The products of a library differ in their outer loops, and hardly in their packing loops and register tiles. Such a part is
//! emitted against an [`Interface`], first as a *draft* in a module of its own. The text of that module holds all that decides
//! the code: the instructions with their flags and metadata, the target and its features, and the attributes for hardening.
//! Its hash is the name. Only if the real module has no function of that name is the part emitted again, there.
//!
//! A shared function has the debug locations of the first nest that needed it.

mod interface;

pub(super) use interface::Interface;

use super::aliasing::Aliasing;
use super::error::Result;
use super::function::{Function, types_of};
use super::scalar::Evaluator;
use crate::ffi::read::Opcode;
use crate::ffi::{Draft, Value};
use conure_scop_model::op::{Op, Type};
use conure_scop_model::program::Tile;
use conure_scop_model::{Node, NodeKind, Scop};
use siphasher::sip128::SipHasher;

/// How their names start.
const PREFIX: &str = "shared.conure";

fn nodes<'s>(scop: &'s Scop, tile: &'s Tile) -> impl Iterator<Item = &'s Node> {
    tile.parts.iter().flat_map(|part| scop.statements[part.statement].body.values())
}

/// Whether a tile names no function or type, which may mean something else in another module.
pub(super) fn can_hold(scop: &Scop, tile: &Tile) -> bool {
    nodes(scop, tile).all(|node| {
        !matches!(node.kind, NodeKind::Apply(Op::Opaque { .. } | Op::LibrarySqrt, ..))
            && !matches!(node.ty, Type::Other { .. })
    })
}

/// Whether a new function may have callers in other nests.
pub(super) fn is_shared(function: Value) -> bool {
    function.name().starts_with(PREFIX)
}

/// Calls a function with the code that `emit` makes for `tile`, which it must [be able to hold](can_hold).
pub(super) fn call(caller: Evaluator, role: &str, tile: &Tile, emit: &dyn Fn(Evaluator) -> Result) -> Result {
    let (f, b) = (caller.f, &caller.f.b);
    let interface = Interface::new(caller, Aliasing::among(b, caller.scop(), nodes(caller.scop(), tile)));
    let fill = |callee: Function| {
        emit(Evaluator { f: &callee, ..caller })?;
        Ok::<_, super::LowerError>(callee.finish(None))
    };
    let draft = Draft::beside(b);
    let is_merged = may_be_merged(f, fill(f.start_draft(&draft, &interface))?);
    let settings = format!("{is_merged} {}", f.unit.lifted.llvm.module_settings());
    let hash = SipHasher::new().hash(&[draft.text(), settings.into_bytes()].concat()).as_u128();
    let (name, arguments) = (format!("{PREFIX}.{role}.{hash:032x}"), interface.arguments());
    let callee = match b.function_named(&name) {
        _ if f.is_draft => b.library_function(&name, b.void().function_returning(&types_of(&arguments), false)),
        Some(known) if !known.is_declaration() => known,
        _ => {
            let callee = f.start_shared(&name, &types_of(&arguments), &interface);
            interface.bind(callee.llvm);
            if is_merged {
                callee.llvm.keep_one_copy();
            }
            fill(callee)?
        }
    };
    b.call(callee, &arguments);
    Ok(())
}

/// Whether another module's copy of a function is sure to do the same. It is not where the flags of the back end have a say:
/// they fill in a target that the function does not name, and may fuse a product with a sum.
fn may_be_merged(f: &Function, draft: Value) -> bool {
    let has = |opcodes: &[Opcode]| draft.instructions().any(|it| it.is(opcodes));
    f.unit.lifted.services.scratch
        && ["target-cpu", "target-features"].iter().all(|key| draft.string_attribute(key).is_some())
        && !(has(&[Opcode::LLVMFMul]) && has(&[Opcode::LLVMFAdd, Opcode::LLVMFSub]))
}
