//! `conure verify`: runs each nest both ways on a program's real data, and compares what they write.

use super::run::{Difference, Nest, Run};
use super::{counted, files};
use std::ffi::OsString;

#[derive(clap::Args)]
pub struct Arguments {
    /// A program that was built with CONURE_FLAGS=--instrument, or a script that runs some, with its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Whether a nest has given a result that its flags do not allow.
pub fn is_wrong(nest: &Nest) -> bool {
    !nest.description.may_round_otherwise && !nest.differences.is_empty()
}

fn in_words(nest: &Nest, difference: &Difference) -> String {
    let Difference { array, count, subscripts, values: [old, new], error } = difference;
    let element = format!("{array}{}", subscripts.iter().map(|subscript| format!("[{subscript}]")).collect::<String>());
    match error.filter(|_| !is_wrong(nest)) {
        Some(error) => format!(
            "rounds otherwise, as its flags allow: in `{array}` the largest error is {error:.1e} of the largest value"
        ),
        None => format!(
            "`{element}` is {old} after the original and {new} after the new loops, the first of {count} differences"
        ),
    }
}

pub fn run(arguments: &Arguments) -> Result<(), String> {
    let outcome = Run::of(&arguments.command).verifying().watch()?;
    for nest in outcome.nests.values() {
        let mut lines: Vec<String> = nest.differences.iter().map(|difference| in_words(nest, difference)).collect();
        if nest.unverified > 0 {
            lines.push(format!(
                "not verified in {}, as the elements that it writes could not be listed",
                counted(nest.unverified, "call")
            ));
        }
        lines.iter().for_each(|line| files::tell(&format!("conure: {}: {line}\n", nest.name())));
    }
    let verified = || outcome.nests.values().filter(|nest| nest.verified > 0);
    let (nests, calls) = (verified().count(), verified().map(|nest| nest.verified).sum::<i64>());
    match verified().filter(|nest| is_wrong(nest)).count() {
        0 => files::tell(&format!(
            "conure: verified {} of {} with new code\n",
            counted(calls, "call"),
            counted(nests, "nest")
        )),
        wrong => {
            return Err(format!(
                "{wrong} of {} gave other results than their originals; please report this",
                counted(nests, "nest")
            ));
        }
    }
    outcome.check_status()
}
