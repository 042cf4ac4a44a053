//! What the new code of an instrumented nest tells `conure profile`: which version runs or why none does, and at what sizes.

use crate::ffi::Value;
use crate::lower::function::Function;
use crate::probe::Roles;
use conure_runtime::PROBE_SIZES;
use conure_scop_model::Scop;
use conure_scop_model::guard::InvariantId;

/// The probes of one SCoP, in its entry function.
pub struct Probes {
    pub roles: Roles,
    /// Holds the parameters that the guard has come to, and the least integer for the others.
    sizes: Value,
    /// Holds the role of what is being tested.
    suspect: Value,
}

pub fn version_role(scop: &Scop, index: usize) -> String {
    if scop.is_on_gpu() { "version\tGPU".to_owned() } else { format!("version\t{}", index + 1) }
}

pub fn failure_role(cause: &str) -> String {
    format!("failure\t{cause}")
}

fn size_count(f: &Function) -> usize {
    f.unit.scop.params.len().min(PROBE_SIZES)
}

impl Probes {
    /// Leaves `f` at once unless the program admits its new code.
    pub fn new(f: &Function, roles: Roles, declined: Value) -> Probes {
        let (b, [admitted, barred]) = (&f.b, [f.block(), f.block()]);
        let admits = f.call_runtime("profile_admits", b.int(64), &[b.i64(f.unit.options.rival.into())]);
        b.branch(b.is_nonzero(admits), admitted, barred);
        b.move_to_end(barred);
        b.ret(Some(declined));
        b.move_to_end(admitted);
        let sizes = f.alloca(b.int(64).array_of(PROBE_SIZES as u64));
        (0..size_count(f)).for_each(|at| _ = b.store(b.i64(i64::MIN), b.offset(sizes, b.i64(8 * at as i64))));
        Probes { roles, sizes, suspect: f.alloca(b.int(64)) }
    }

    /// Keeps the value of an invariant, if it is a size.
    pub fn define(&self, f: &Function, id: InvariantId, value: Value) {
        if let Some(at) = f.unit.scop.params.values().take(PROBE_SIZES).position(|&param| param == id) {
            f.b.store(value, f.b.offset(self.sizes, f.b.i64(8 * at as i64)));
        }
    }

    pub fn blame(&self, f: &Function, cause: &str) {
        f.b.store(self.roles.number(&f.b, &failure_role(cause)), self.suspect);
    }

    pub fn note_failure(&self, f: &Function) {
        self.note(f, f.b.load(f.b.int(64), self.suspect));
    }

    /// Counts a call in a role.
    pub fn note(&self, f: &Function, role: Value) {
        let (b, roles) = (&f.b, &self.roles);
        let arguments = [roles.cache(b), roles.description, role, self.sizes, b.i64(size_count(f) as i64)];
        f.call_runtime("profile_note", b.void(), &arguments);
    }

    /// Counts a call of a version, which `run` emits.
    pub fn in_version<T>(&self, f: &Function, index: usize, run: impl FnOnce() -> T) -> T {
        self.note(f, self.roles.number(&f.b, &version_role(f.unit.scop, index)));
        self.timing_version(f, index, run)
    }

    /// Has the time of `run` count for a version.
    pub fn timing_version<T>(&self, f: &Function, index: usize, run: impl FnOnce() -> T) -> T {
        let role = self.roles.number(&f.b, &version_role(f.unit.scop, index));
        let outside = self.roles.enter(&f.b, role);
        let result = run();
        self.roles.leave(&f.b, role, outside, f.b.i64(0));
        result
    }
}
