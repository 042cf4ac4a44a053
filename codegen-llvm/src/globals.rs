//! Writes down what LLVM knows of a module's private globals, before new code makes it forget.
//!
//! If a static variable's address is only ever loaded from and stored to, no other pointer reaches it. The same goes for the
//! memory that a static pointer gets from `malloc`. New functions take such addresses as arguments, and LLVM would then assume
//! the worst in every function of the module, also in those that conure leaves alone. Alias scopes keep the facts.

use crate::Lifted;
use crate::ffi::read::{Opcode, Slot};
use crate::ffi::{Builder, Metadata, Value};
use conure_scop_model::Site;
use indexmap::{IndexMap, IndexSet};
use inkwell::module::Module;

/// Memory that only pointers computed from one global reach.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Object {
    Variable(Value),
    /// What the global points to.
    Allocation(Value),
}

/// Marks the module's accesses to the private globals that `nests` use. Call it before any of them is generated.
pub fn keep_globals_apart<'a>(module: &Module, nests: impl Iterator<Item = (&'a Lifted<'a>, &'a Site)>) {
    let (b, mut confined) = (Builder::new(module), IndexMap::new());
    let mut object_of =
        |pointer: Value| candidate(pointer).filter(|&it| *confined.entry(it).or_insert_with(|| is_confined(it)));
    let blocks = nests.flat_map(|(lifted, site)| site.blocks.iter().map(|&block| lifted.blocks[block]));
    let used = blocks.flat_map(|block| block.instructions()).flat_map(Value::operands);
    let exposed: IndexSet<Object> = used.filter_map(&mut object_of).collect();
    if exposed.is_empty() {
        return;
    }
    let domain = b.distinct_node(&[]);
    let scopes: IndexMap<Object, Metadata> = exposed.into_iter().map(|it| (it, b.distinct_node(&[domain]))).collect();
    for function in b.functions() {
        let accesses = function.instructions().filter_map(|it| address(it).map(|pointer| (it, object_of(pointer))));
        let accesses: Vec<(Value, Option<Object>)> = accesses.collect();
        let present: IndexSet<Object> =
            accesses.iter().filter_map(|it| it.1).filter(|it| scopes.contains_key(it)).collect();
        for (access, object) in accesses {
            let apart = present.iter().filter(|&&other| is_known_apart(other, object));
            extend(&b, access, "noalias", apart.map(|other| scopes[other]));
            extend(&b, access, "alias.scope", object.and_then(|it| scopes.get(&it).copied()));
        }
    }
}

/// Says no more than LLVM knows, so that the code stays the plain compiler's.
fn is_known_apart(object: Object, other: Option<Object>) -> bool {
    other != Some(object) && matches!((object, other), (Object::Variable(_), _) | (_, Some(Object::Allocation(_))))
}

fn extend(b: &Builder, access: Value, kind: &str, scopes: impl IntoIterator<Item = Metadata>) {
    let mut all: Vec<Metadata> = scopes.into_iter().collect();
    if !all.is_empty() {
        all.extend(access.metadata(kind).iter().flat_map(|list| list.elements()).flatten().map(|it| b.as_metadata(it)));
        b.attach(access, kind, b.node(&all));
    }
}

fn address(instruction: Value) -> Option<Value> {
    match instruction.opcode()? {
        Opcode::LLVMLoad => Some(instruction.operands()[0]),
        Opcode::LLVMStore => Some(instruction.operands()[1]),
        _ => None,
    }
}

fn base(mut pointer: Value) -> Value {
    // An instruction that cannot be reached may be its own operand.
    let mut seen = IndexSet::new();
    while pointer.is(&[Opcode::LLVMGetElementPtr]) && seen.insert(pointer) {
        pointer = pointer.operands()[0];
    }
    pointer
}

fn candidate(pointer: Value) -> Option<Object> {
    let base = base(pointer);
    match address(base) {
        Some(global) => global.is_private_variable().then_some(Object::Allocation(global)),
        None => base.is_private_variable().then_some(Object::Variable(base)),
    }
}

fn is_confined(object: Object) -> bool {
    let global = match object {
        Object::Variable(global) => return !escapes(global, None),
        Object::Allocation(global) => global,
    };
    let is_fresh = |call: Value| {
        let mut holders = [call].into_iter().chain(call.callee());
        call.is(&[Opcode::LLVMCall, Opcode::LLVMInvoke])
            && holders.any(|it| it.attribute_value(Slot::Result, "noalias").is_some())
            && !escapes(call, Some(global))
    };
    let keeps_it = |user: Value| match (user.opcode(), &user.operands()[..]) {
        (Some(Opcode::LLVMLoad), _) => user.ty().is_plain_pointer() && !escapes(user, None),
        (Some(Opcode::LLVMStore), &[stored, _]) => stored.is_null() || is_fresh(base(stored)),
        _ => false,
    };
    global.initializer().is_some_and(Value::is_null) && global.users().into_iter().all(keeps_it)
}

/// Whether anything but loads and stores, and a store of it to its `owner`, may come to hold the pointer.
fn escapes(pointer: Value, owner: Option<Value>) -> bool {
    let (mut derived, mut next) = (IndexSet::from([pointer]), 0);
    while let Some(&pointer) = derived.get_index(next) {
        for user in pointer.users() {
            let is_harmless = match (user.opcode(), &user.operands()[..]) {
                (Some(Opcode::LLVMLoad), _) => true,
                (Some(Opcode::LLVMStore), &[stored, place]) => stored != pointer || Some(place) == owner,
                (Some(Opcode::LLVMGetElementPtr), _) => {
                    derived.insert(user);
                    true
                }
                (Some(Opcode::LLVMICmp), &[_, other]) => other.is_null(),
                _ => user.callee().is_some_and(keeps_no_pointer),
            };
            if !is_harmless {
                return true;
            }
        }
        next += 1;
    }
    false
}

fn keeps_no_pointer(callee: Value) -> bool {
    let name = callee.name();
    let is_known =
        name == "free" || ["llvm.memset", "llvm.memcpy", "llvm.memmove"].iter().any(|it| name.starts_with(it));
    is_known && callee.blocks().is_empty()
}
