//! Has the eliminations that no SCoP holds delay their updates.

use crate::llvm::{self, Passes};
use crate::loops::Source;
use crate::stage::Stage;
use crate::{Error, Options, loops};
use conure_codegen_llvm::{DELAYED, Lifted, delay_updates, lift, may_delay};
use conure_passes::Action;
use conure_scop_model::{Elimination, detect_with, eliminations};
use inkwell::module::Module;
use inkwell::values::FunctionValue;

/// The functions that have such eliminations.
pub(crate) fn candidates<'ctx>(functions: &[Source<'_, 'ctx>], options: &Options) -> Vec<FunctionValue<'ctx>> {
    if options.import.is_some() || options.stage == Stage::Link || options.passes.disabled.contains(&Action::Packed) {
        return Vec::new();
    }
    // The gain is all in the new nest, so nothing may keep that from being transformed.
    let is_wanted = |function: FunctionValue| {
        options.selection.has_all_of(&format!("{}{DELAYED}", loops::name_of(function))) && !llvm::is_sanitized(function)
    };
    let chosen =
        functions.iter().filter(|(function, lifted)| is_wanted(*function) && !nests(lifted, options).is_empty());
    chosen.map(|(function, _)| *function).collect()
}

pub(crate) fn delay(
    module: &Module,
    passes: &Passes,
    functions: &[FunctionValue],
    options: &Options,
) -> Result<(), Error> {
    for function in loops::without_doubts(module, passes, functions.iter().copied())? {
        passes.run_on(function, "loop-simplify,lcssa")?;
        let lifted = lift(module, function);
        let nests = nests(&lifted, options);
        let result = delay_updates(module, lifted, &nests, options.passes.process_unprofitable);
        result.expect("a copy of a nest is valid");
    }
    Ok(())
}

fn nests(lifted: &Lifted, options: &Options) -> Vec<Elimination> {
    let mut nests = eliminations(&lifted.function);
    nests.retain(|nest| may_delay(lifted, nest));
    if !nests.is_empty() {
        let (scops, cold) =
            (detect_with(&lifted.function, &loops::detect_options(options)).scops, lifted.cold_blocks());
        let is_modelled = |header| scops.iter().any(|(_, site)| site.blocks.contains(&header));
        nests.retain(|nest| !is_modelled(nest.loops[0].header) && !cold.contains(&nest.loops[0].header));
    }
    nests
}
