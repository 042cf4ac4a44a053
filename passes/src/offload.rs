//! What a GPU can run with the processor's result, and which elements must go there and back.

use crate::{Declined, Unfit};
use conure_polyhedra::{Result, Set};
use conure_scop_model::dependence::Dataflow;
use conure_scop_model::device::Footprint;
use conure_scop_model::op::{Intrinsic, Op, Type};
use conure_scop_model::{ArrayId, NodeKind, Scop, Storage};
use indexmap::IndexSet;

/// Whether every device gives the bits that the processor does. Minima and maxima of floats differ in their zeroes and NaNs.
fn is_exact(op: Op) -> bool {
    use Intrinsic::*;
    match op {
        Op::Intrinsic(intrinsic) => !matches!(intrinsic, MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum),
        Op::Binary(_) | Op::FNeg | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) => true,
        Op::Select | Op::Freeze | Op::PointerAdd | Op::LibrarySqrt => true,
        _ => false,
    }
}

/// A device follows no pointer, and holds one as a number.
fn is_number(ty: Type) -> bool {
    ty.is_vector_element() || ty == Type::BOOL
}

/// Refuses a nest whose operations or types a device lacks.
pub(crate) fn admit(scop: &Scop) -> std::result::Result<(), Unfit> {
    for node in scop.statements.iter().flat_map(|statement| statement.body.values()) {
        if matches!(node.kind, NodeKind::Apply(op, ..) if !is_exact(op)) {
            return Err(Unfit::Operation);
        } else if !is_number(node.ty) && node.ty != Type::Void {
            return Err(Unfit::Type);
        }
    }
    Ok(())
}

/// Refuses a nest, as the scalar passes have left it, whose arrays cannot be mirrored.
pub(crate) fn admit_arrays(scop: &Scop) -> std::result::Result<(), Unfit> {
    for (place, access) in scop.accesses() {
        let (ty, element) =
            (scop[place].moved_type(&scop.statements[place.statement].body), scop.arrays[access.array].element);
        if !access.is_exact() {
            return Err(Unfit::Subscript);
        } else if !is_number(ty) || !is_number(element) || ty.bytes() != element.bytes() || access.span != 1 {
            return Err(Unfit::Type);
        }
    }
    Ok(())
}

/// One for each array and scalar that the nest touches, scratch arrays apart.
pub(crate) fn footprints(scop: &Scop) -> Result<std::result::Result<Vec<Footprint>, Declined>> {
    let (dataflow, mut all) = (Dataflow::new(scop), Vec::new());
    for array in scop.accesses().map(|(_, access)| access.array).collect::<IndexSet<ArrayId>>() {
        let contents = &scop.arrays[array];
        if matches!(contents.storage, Storage::Scratch { .. }) {
            continue;
        }
        let [mut certain, mut uncertain, mut incoming, mut outgoing] = [(); 4].map(|()| Set::empty(contents.tuple()));
        let add = |set: &mut Set, more: &Set| {
            set.union(&more.intersect_params(&scop.context)?)?.coalesce().map(|all| *set = all)
        };
        for (place, access) in scop.accesses_to(array) {
            let (node, elements) =
                (&scop[place], scop.statements[place.statement].elements(access, contents)?.range()?);
            add(if node.when.is_none() { &mut certain } else { &mut uncertain }, &elements)?;
            if node.is_store() && scop.is_visible(array) {
                add(&mut outgoing, &elements)?;
            }
            // What a store may leave as it is comes back too.
            if contents.is_memory() && (node.is_load() || node.when.is_some()) {
                let is_plain = scop.is_written(array) && node.is_load();
                add(
                    &mut incoming,
                    &if is_plain { dataflow.sources(place, access)?.initial.range()? } else { elements },
                )?;
            }
        }
        if contents.is_memory() && !uncertain.is_subset(&certain)? {
            return Ok(Err(Unfit::Conditional.into()));
        }
        all.push(Footprint { array, touched: certain.union(&uncertain)?.coalesce()?, incoming, outgoing });
    }
    Ok(Ok(all))
}
