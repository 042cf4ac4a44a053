//! All that decides what conure makes of a source, beside the compiler's own command line. A cache of objects must know it.

use super::unpack::{Folder, fingerprint};
use conure::Flags;

/// A hash of this conure, of `CONURE_FLAGS`, and of the plans and JSCoP files that those name.
pub fn of_environment() -> Result<u64, String> {
    let words = Flags::words_of_environment().map_err(|error| error.to_string())?;
    let options = Flags::from_words(&words).map_err(|error| error.to_string())?.options();
    let mut contents = Vec::new();
    for place in options.plans.into_iter().chain(options.import.map(|folder| folder.path)) {
        let paths = if place.is_dir() { super::files::paths_in(&place)? } else { vec![place] };
        // The compiler will report a file that cannot be read.
        contents.extend(paths.into_iter().map(|path| (std::fs::read(&path).ok(), path)));
    }
    Ok(fingerprint((Folder::open()?.path().file_name(), words, contents)))
}
