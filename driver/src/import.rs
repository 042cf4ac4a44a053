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

fn refuse(path: &Path, why: &dyn ToString) -> Error {
    Error::Import(path.to_owned(), why.to_string())
}

impl JscopFolder {
    pub(crate) fn extension(&self) -> String {
        self.suffix.as_ref().map_or(".jscop".to_owned(), |suffix| format!(".jscop.{suffix}"))
    }

    /// Says so if the folder can be read, and has no file to import.
    pub(crate) fn warning(&self) -> Option<String> {
        let mut names = std::fs::read_dir(&self.path).ok()?.flatten().map(|entry| entry.file_name());
        let has_none = !names.any(|name| name.to_string_lossy().ends_with(&self.extension()));
        has_none
            .then(|| format!("no file in {} ends in {}, so nothing is imported", self.path.display(), self.extension()))
    }

    /// Whether two files are about one SCoP, as Polly writes one for each of two adjacent nests.
    pub(crate) fn has_several_for_one(&self, record: &FunctionRecord) -> Result<bool, Error> {
        let files = self.read(record)?;
        Ok(record.scops.iter().any(|scop| {
            files.iter().filter(|(_, file)| file.is_about(&record.function, &record.names, &scop.site)).count() > 1
        }))
    }

    /// The files of a function.
    fn read(&self, record: &FunctionRecord) -> Result<Vec<(PathBuf, File)>, Error> {
        let entries = std::fs::read_dir(&self.path).map_err(|error| refuse(&self.path, &error))?;
        let (start, end) = (format!("{}___%", file_stem(&record.function.name)), self.extension());
        let is_ours = |name: &str| name.starts_with(&start) && name.ends_with(&end);
        let ours = entries.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        let mut paths: Vec<PathBuf> = ours.map(|entry| entry.path()).collect();
        paths.sort();
        let read = |path: PathBuf| {
            let text = crate::disk::read_text(&path).map_err(|error| refuse(&path, &error))?;
            let file: File = text.parse().map_err(|error: JscopError| refuse(&path, &error))?;
            Ok((path, file))
        };
        paths.into_iter().map(read).collect()
    }

    /// The file for each SCoP of a function, if it has one.
    pub(crate) fn files_of(&self, record: &FunctionRecord) -> Result<Vec<Option<(PathBuf, File)>>, Error> {
        let mut files = vec![None; record.scops.len()];
        for (path, file) in self.read(record)? {
            // A block with no name cannot be told by the number that Polly prints for it.
            let named =
                record.scops.iter().rposition(|scop| file.is_about(&record.function, &record.names, &scop.site));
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
