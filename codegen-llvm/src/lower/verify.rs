//! Under `conure verify`, has both the new loops and the original run on the same data. `verify.c` of the runtime compares them.

use super::body::{Instance, Memory};
use super::environment::Environment;
use super::error::Result;
use super::function::Function;
use super::guard::Probes;
use super::scalar::Evaluator;
use super::scalar::walk::walk;
use crate::ffi::{Builder, Value};
use crate::probe::Roles;
use crate::runtime;
use conure_polyhedra::budget;
use conure_runtime::MOST_SUBSCRIPTS;
use conure_scop_model::op::{Cast, Type};
use conure_scop_model::program::LaneForm;
use conure_scop_model::{ArrayId, Scop, Written};

/// The steps in which the elements that a version writes must be found.
const BUDGET: u64 = 50_000_000;
const VERIFIED: &str = "verified";
const UNVERIFIED: &str = "unverified";

/// The elements that one version writes, if they can be listed.
pub(super) struct Check(Option<Vec<Written>>);

fn role(scop: &Scop, id: ArrayId) -> String {
    let (array, kind) = (&scop.arrays[id], if scop.arrays[id].element.is_float() { "float" } else { "bits" });
    format!("difference\t{}\t{kind}\t{}\t{}", array.name, array.element.bytes(), array.dims())
}

/// The address of a `struct array_check`.
fn describe(b: &Builder, roles: &Roles, scop: &Scop, id: ArrayId) -> Value {
    let (array, role) = (&scop.arrays[id], if scop.is_visible(id) { roles.position(&role(scop, id)) } else { -1 });
    b.add_table(
        "conure.array",
        &[role, array.element.bytes().into(), array.element.is_float().into(), array.dims() as i64],
    )
}

impl Check {
    /// `can_compare` says whether the end of the original can be marked.
    pub fn of(scop: &Scop, can_compare: bool) -> Check {
        let fits = |all: &Vec<Written>| all.iter().all(|it| it.element.subscripts.len() <= MOST_SUBSCRIPTS);
        Check(can_compare.then(|| budget::with(BUDGET, || scop.written()).ok()).flatten().filter(fits))
    }

    pub fn roles(&self, scop: &Scop) -> Vec<String> {
        let arrays = self.0.iter().flatten().map(|written| written.element.array);
        let compared = arrays.chain(scop.outputs.iter().map(|output| output.scalar));
        compared.map(|id| role(scop, id)).chain([VERIFIED, UNVERIFIED].map(String::from)).collect()
    }

    /// Logs the elements, if the program verifies. Gives whether the original must then run too.
    pub fn begin(&self, f: &Function, environment: &Environment, probes: &Probes) -> Result<Value> {
        let (b, roles) = (&f.b, &probes.roles);
        f.value_when(b.is_nonzero(f.call_runtime("profile_verifies", b.int(64), &[])), || {
            let mut has_begun = b.bool(false);
            if let Some(all) = &self.0 {
                environment.outline_part(f, ".log", &[], |f, environment, _| {
                    all.iter().try_for_each(|written| log(Evaluator { f, environment }, roles, written))
                })?;
                has_begun =
                    b.is_nonzero(f.call_runtime("verify_begin", b.int(64), &[roles.cache(b), roles.description]));
            }
            probes.note(f, b.select(has_begun, roles.number(b, VERIFIED), roles.number(b, UNVERIFIED)));
            Ok(has_begun)
        })
    }
}

fn log(eval: Evaluator, roles: &Roles, Written { element, code, .. }: &Written) -> Result {
    let (f, b, scop) = (eval.f, &eval.f.b, eval.scop());
    let array = describe(b, roles, scop, element.array);
    let subscripts = f.alloca(b.int(64).array_of(MOST_SUBSCRIPTS as u64));
    walk(eval, code, &[], &|_, dims| {
        (0..).zip(&dims).for_each(|(at, &dim)| _ = b.store(dim, b.offset(subscripts, b.i64(8 * at))));
        let (ty, at) = (scop.arrays[element.array].element, Instance::single(dims));
        let address = Memory::new(eval).address(element, ty, LaneForm::Broadcast, &at, None, &[])?;
        f.call_runtime("verify_note", b.void(), &[address.pointer, array, subscripts]);
        Ok(())
    })
}

/// Emits, at the end of the original, the comparison of one of its outputs with what the new loops gave. `slot` has room for
/// an `i64`.
pub(super) fn compare_output(
    b: &Builder,
    roles: &Roles,
    scop: &Scop,
    scalar: ArrayId,
    values: [Value; 2],
    slot: Value,
) {
    let ty = scop.arrays[scalar].element;
    if matches!(ty, Type::Other { .. }) || ty.bytes() > 8 {
        return;
    }
    let [old, new] = values.map(|value| match ty {
        Type::Pointer => b.cast(Cast::PtrToInt, value, b.int(64)),
        Type::F32 | Type::F64 => b.cast(Cast::ZExt, b.cast(Cast::BitCast, value, b.int(8 * ty.bytes())), b.int(64)),
        _ => b.cast(Cast::ZExt, value, b.int(64)),
    });
    // LLVM would move a bare `freeze` up into the original loops, and might then vectorize them and fuse products otherwise.
    b.store(old, slot);
    let old = b.load(b.int(64), slot).volatile();
    let arguments = [roles.cache(b), describe(b, roles, scop, scalar), b.freeze(old), b.freeze(new)];
    b.call_library(&runtime::symbol("verify_output"), b.void(), &arguments, None);
}

/// Emits the comparison of the arrays, after those of the outputs.
pub(super) fn finish(b: &Builder) {
    b.call_library(&runtime::symbol("verify_finish"), b.void(), &[], None);
}
