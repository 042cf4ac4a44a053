//! Finds the JSCoP files of a function, and imposes them on its SCoPs.

use crate::report::{FunctionRecord, file_stem};
use crate::{Error, Options};
use conure_passes::{Declined, Journal, Optimized};
use conure_polyhedra::budget;
use conure_scop_model::Scop;
use conure_scop_model::jscop::{self, File, JscopError};
use std::path::{Path, PathBuf};

/// The steps that matching a file with its SCoP may take.
const BUDGET: u64 = 50_000_000;

/// A folder of files named `FUNCTION___REGION.jscop`.
#[derive(Clone, Debug)]
pub struct JscopFolder {
    /// Where it is.
    pub path: PathBuf,
    /// What follows `.jscop` and a dot in the names of the files to use.
    pub suffix: Option<String>,
}

impl JscopFolder {
    pub(crate) fn extension(&self) -> String {
        self.suffix.as_ref().map_or(".jscop".to_owned(), |suffix| format!(".jscop.{suffix}"))
    }

    /// The file for each SCoP of a function, if it has one.
    pub(crate) fn files_of(&self, record: &FunctionRecord) -> Result<Vec<Option<(PathBuf, File)>>, Error> {
        let refuse = |path: &Path, why: &dyn ToString| Error::Import(path.to_owned(), why.to_string());
        let entries = std::fs::read_dir(&self.path).map_err(|error| refuse(&self.path, &error))?;
        let (start, end) = (format!("{}___%", file_stem(&record.function.name)), self.extension());
        let is_ours = |name: &str| name.starts_with(&start) && name.ends_with(&end);
        let ours = entries.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        let mut paths: Vec<PathBuf> = ours.map(|entry| entry.path()).collect();
        paths.sort();
        let mut files = vec![None; record.scops.len()];
        for path in paths {
            let text = crate::disk::read_text(&path).map_err(|error| refuse(&path, &error))?;
            let file: File = text.parse().map_err(|error: JscopError| refuse(&path, &error))?;
            // A block with no name cannot be told by the number that Polly prints for it.
            let named = record.scops.iter().rposition(|scop| file.is_about(&record.names, &scop.site));
            match named.or((record.scops.len() == 1).then_some(0)).map(|index| &mut files[index]) {
                None => return Err(refuse(&path, &"conure has no SCoP at its region; `conure explain` says why")),
                Some(Some(_)) => return Err(refuse(&path, &"another file is about the same SCoP")),
                Some(slot) => *slot = Some((path, file)),
            }
        }
        Ok(files)
    }
}

/// The SCoP as a file would have it, unless that exceeds a bound on code or memory, with warnings; or what is wrong with
/// the file.
pub(crate) fn impose(
    file: &File,
    record: &FunctionRecord,
    scop: &Scop,
    options: &Options,
    journal: &mut Journal,
) -> Result<(Result<Optimized, Declined>, Vec<String>), String> {
    let (function, names, mut scop) = (&record.function, &record.names, scop.clone());
    let imported = budget::with(BUDGET, || {
        jscop::name_like_polly(function, names, &mut scop)?;
        file.apply(function, names, &scop)
    });
    let imported = imported.map_err(|error| error.to_string())?;
    match conure_passes::impose(&imported.scop, &imported.remapped, &imported.times, &options.passes, journal) {
        result @ (Ok(_) | Err(Declined::TooMuchCode { .. } | Declined::TooMuchScratch { .. })) => {
            Ok((result, imported.warnings))
        }
        Err(Declined::Illegal(complaint)) => Err(complaint),
        Err(declined) => Err(format!("it cannot be shown to keep the results: {declined}")),
    }
}
