//! Reads and writes whole files, for both the library and the command.

use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The most MiB in a JSCoP file or a file of statistics.
const MAX_TEXT_MIB: u64 = 16;

/// Reads to the end of a file whose `size` may be known, unless it has more than so many MiB.
pub(crate) fn read_at_most(mib: u64, file: impl Read, size: u64) -> io::Result<Vec<u8>> {
    let (limit, mut bytes) = (mib << 20, Vec::new());
    if size > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {mib} MiB")));
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let bytes = read_at_most(MAX_TEXT_MIB, std::fs::File::open(path)?, 0)?;
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not in UTF-8"))
}

/// Writes a file. A regular one is replaced whole or not at all.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = std::fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return std::fs::write(path, bytes);
    }
    let path = if existing.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
    let permissions = existing.map_or(std::fs::Permissions::from_mode(0o666), |metadata| metadata.permissions());
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
