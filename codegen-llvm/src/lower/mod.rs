//! Lowers a scheduled SCoP to new functions, and wires them in beside the original.
//!
//! Each SCoP becomes an *entry* function, which runs the guard and the dispatch and allocates scratch memory, and a
//! *loops* function for each version that it may call. A nest with loops on threads becomes a *worker*. The entry returns
//! whether the new code ran, then the SCoP's outputs. The original is untouched until they pass LLVM's verifier, so a
//! failure only deletes them.
//!
//! Each part uses only those above it.
//!
//! | Part | Emits | Its state |
//! |---|---|---|
//! | [`function`] | a function, and its branches and loops | the builder |
//! | [`environment`] | what passes from function to function | the invariants and the slots |
//! | [`scalar`] | bounds, subscripts and operations | |
//! | [`body`] | one statement, for an instance or a vector of them | the values of its nodes |
//! | [`shared`] | functions that are named by their content | what their caller computes for them |
//! | [`vector`] | register tiles | registers, and the vectors of one iteration |
//! | [`loops`] | the loops of one thread | the independent loop around |
//! | [`threads`] | teams, and the loops that they divide | the member |
//! | [`device`] | kernels for a GPU, and their launches | the compiled kernels |
//! | [`guard`] | the tests, the choice of a version, and the allocation of scratch memory | overflows, and where to decline |
//! | [`verify`] | the log by which an instrumented program compares both ways | |
//! | [`entry`] | the function that joins these | |
//! | [`whole`] | the copy of a function that is only this nest | |
//! | [`mod@wire`] | its call in the original | |

mod aliasing;
mod body;
mod device;
mod entry;
mod environment;
mod error;
mod function;
mod fusion;
mod guard;
mod loops;
mod options;
mod scalar;
mod shared;
mod stack;
mod threads;
mod unit;
mod vector;
mod verify;
mod whole;
mod wire;

pub use error::{LowerError, Unsupported};
pub(crate) use function::inherit;
pub use options::{Dispatching, LowerOptions, ThreadSchedule, Threading};
pub(crate) use wire::forget_purity;
pub use wire::{Generated, wire};

use crate::ffi::Builder;
use crate::lift::Lifted;
use conure_scop_model::guard::Prologue;
use conure_scop_model::program::Proved;
use conure_scop_model::{Scop, Site};
use inkwell::module::Module;
use std::cell::Cell;
use unit::{Added, Unit};

/// In bytes.
const CACHE_LINE: u32 = 64;

/// Emits the versions of a region into new functions of `module`, and verifies them. `earlier` holds what
/// was generated for the function's earlier regions.
///
/// # Panics
///
/// If `lifted` is from another module, or `proved` and `site` are from another function.
pub fn generate<'a>(
    module: &'a Module,
    lifted: &Lifted,
    proved: &'a impl Proved,
    site: &'a Site,
    earlier: &[Generated],
    options: &LowerOptions,
) -> Result<Generated<'a>, LowerError> {
    lifted.llvm.assert_in(module);
    let versions = proved.versions();
    let scop = &versions.first().expect("a transformed region has new loops").scop;
    let dispatches: Vec<_> = versions.iter().map(|version| &version.scop.dispatch).collect();
    let has_runtime = lifted.services.scratch && wire::can_follow(lifted, site);
    let policy = guard::Policy::new(proved.forecasts(), options.dispatch, has_runtime);
    let Prologue { shared, screen, before_forecasts, mut choices } =
        Prologue::new(&scop.guard, &dispatches, policy.forecasts());
    let dispatch = guard::Dispatch { policy, versions: versions.len(), position: before_forecasts, screen };
    let is_probed = options.instrument && lifted.services.threads;
    let is_compared = is_probed && wire::can_compare(lifted, site);
    let checks = versions.iter().filter(|_| is_probed).map(|it| verify::Check::of(&it.scop, is_compared));
    let checks: Vec<_> = checks.collect();
    let guarded: Vec<Scop> =
        versions.iter().map(|version| Scop { guard: shared.clone(), ..version.scop.clone() }).collect();
    guard::check(lifted, &guarded[0], site)?;
    fusion::check(lifted, scop)?;
    wire::check_inputs(lifted, scop, earlier)?;
    let passed_through = wire::check_site(lifted, scop, site)?;
    let locals = wire::locals(module, lifted, site)?;
    let builder = Builder::new(module);
    for (tests, scop) in choices.iter_mut().zip(&guarded) {
        tests.extend(body::shorts::tests(lifted, &builder, scop));
    }
    let unit = |scop| Unit {
        lifted,
        scop,
        options,
        aliasing: aliasing::Aliasing::new(&builder, scop),
        moved: locals.iter().filter_map(|local| Some((local.alloca, local.moved_bytes?))).collect(),
        on_stack: stack::on_stack(scop),
        uses_runtime: Cell::new(options.instrument),
        functions: Added::default(),
    };
    let offload = versions[0].offload.as_deref();
    assert!(
        versions.len() == 1 || versions.iter().all(|it| it.offload.is_none()),
        "a version for a GPU is the only one"
    );
    let units: Vec<Unit> = guarded.iter().chain(offload.map(|offload| &offload.scop)).map(unit).collect();
    let choice = |index: usize| entry::Choice {
        unit: &units[index],
        tests: &choices[index],
        code: &versions[index].code,
        offload: offload.zip(units.last()),
        check: checks.get(index),
    };
    let is_whole = |_: &_| options.is_alone && !options.instrument && whole::is_whole(lifted, site);
    let (choices, of_whole) =
        ((0..versions.len()).map(choice).collect::<Vec<_>>(), policy.forecasts().filter(is_whole));
    let (mut entry, mut copy) = (entry::emit(&choices, dispatch, of_whole.is_none(), builder.another())?, None);
    if let Some(forecasts) = of_whole {
        let original = *copy.insert(whole::copy_of(&builder, lifted.llvm));
        units[0].functions.0.borrow_mut().push(original);
        entry = whole::emit(&units[0], builder, (site, &passed_through), original, entry, (dispatch, forecasts))?;
    }
    if !units.iter().all(|unit| unit.functions.0.borrow().iter().all(|function| function.passes_verifier())) {
        return Err(LowerError::Invalid);
    }
    let functions = units.iter().flat_map(|unit| unit.functions.0.take()).collect();
    let uses_runtime = units.iter().any(|unit| unit.uses_runtime.get());
    Ok(Generated { scop, site, functions, copy, entry, passed_through, locals, uses_runtime, is_compared })
}
