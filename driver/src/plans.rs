//! Reads a module's stored plans, and finds those that no nest has claimed.

use crate::Error;
use crate::report::{FunctionRecord, file_of_module};
use conure_passes::{PlanFile, StoredPlan};
use std::path::{Path, PathBuf};

pub(crate) const EXTENSION: &str = ".plans";

pub(crate) struct StoredPlans {
    path: PathBuf,
    pub plans: Vec<StoredPlan>,
    /// What is wrong with the file, beside its entries.
    errors: Vec<String>,
    is_for_project: bool,
}

impl StoredPlans {
    /// `place` is a file, or a folder in which the module need not have one.
    pub fn read(place: &Path, module: &str) -> Result<StoredPlans, Error> {
        let mut stored = StoredPlans {
            path: file_of_module(place, module, EXTENSION),
            plans: Vec::new(),
            errors: Vec::new(),
            is_for_project: false,
        };
        if place.is_dir() && !stored.path.exists() {
            return Ok(stored);
        }
        // A build system may have run the compiler in another folder than the user's.
        let whole = || std::path::absolute(&stored.path).unwrap_or(stored.path.clone());
        let text = crate::disk::read_text(&stored.path).map_err(|error| Error::Import(whole(), error.to_string()))?;
        match text.parse::<PlanFile>() {
            Ok(file) => {
                stored.errors = file.errors.iter().map(ToString::to_string).collect();
                (stored.plans, stored.is_for_project) = (file.plans, file.is_for_project);
            }
            Err(error) => stored.errors.push(format!("{error}; no plan of it is used")),
        }
        Ok(stored)
    }

    /// A warning for each error, and for each plan that fits none of the nests of these functions.
    pub fn warnings(&self, functions: &[FunctionRecord]) -> Vec<String> {
        let unused = |(index, stored): (usize, &StoredPlan)| {
            let is_same =
                |other: &&StoredPlan| (&other.function, other.fingerprint) == (&stored.function, stored.fingerprint);
            let named = || functions.iter().filter(|record| stored.is_in(&record.function.name));
            let function = named().next();
            let is_claimed = |record: &FunctionRecord| {
                record.scops.iter().any(|scop| scop.journal.fingerprint == Some(stored.fingerprint))
            };
            // Other modules have the other functions, and other copies of those that are generic or static.
            if self.is_for_project && (function.is_none() || stored.versions.as_ref().is_ok_and(Vec::is_empty)) {
                return None;
            }
            let cause = match (self.plans[..index].iter().find(is_same), function) {
                (Some(first), _) => format!("that at line {} is for the same nest", first.line),
                (None, Some(_)) if named().any(is_claimed) => return None,
                (None, Some(_)) => {
                    format!("it is stale, as no nest that conure plans in `{}` has its fingerprint", stored.function)
                }
                (None, None) => format!("it is stale, as no function `{}` with loops is optimized", stored.function),
            };
            Some(format!("the plan at line {} is not used: {cause}", stored.line))
        };
        let messages = self.errors.iter().cloned().chain(self.plans.iter().enumerate().filter_map(unused));
        messages.map(|message| format!("{}: {message}", self.path.display())).collect()
    }
}
