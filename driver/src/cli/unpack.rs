//! The files that the command carries, and the private folder into which it unpacks them on first use.

use std::fs::{DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const CARRIED: (&[u8], u64) = conure_embed::plugin!();
const PLUGIN_NAME: &str = "libconure.so";
// Apart, so that a program that only looks for the plugin does not hold its bytes.
static PLUGIN: &[u8] = CARRIED.0;
const PLUGIN_BYTES: usize = CARRIED.0.len();
const PLUGIN_HASH: u64 = CARRIED.1;

/// A folder for this build of conure, which only this user can write.
pub struct Folder(PathBuf);

impl Folder {
    /// Opens the folder in the user's cache, or among the temporary files if there is no cache to write to.
    pub fn open() -> Result<Folder, String> {
        let user = rustix::process::geteuid().as_raw();
        let absolute = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        let temporary = std::env::temp_dir().join(format!("conure-{user}"));
        let open = |root: &Path| {
            let versioned = root.join(format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), PLUGIN_HASH));
            make_private(root, user)
                .and_then(|()| make_private(&versioned, user))
                .and_then(|()| std::path::absolute(versioned))
        };
        let folder = cache.and_then(|cache| open(&cache.join("conure")).ok()).map_or_else(|| open(&temporary), Ok);
        folder.map(Folder).map_err(|error| {
            format!("cannot unpack into {}: {error}; set XDG_CACHE_HOME to a folder of your own", temporary.display())
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The path of a file with these contents. It appears whole, however many compilers start at once.
    pub fn file(&self, name: &str, contents: &[u8]) -> Result<PathBuf, String> {
        let path = self.0.join(name);
        if self.holds(name, contents.len()) {
            return Ok(path);
        }
        let write = || -> io::Result<()> {
            let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o600)).tempfile_in(&self.0)?;
            file.write_all(contents)?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        Ok(path)
    }

    pub fn plugin(&self) -> Result<PathBuf, String> {
        if self.has_plugin() { Ok(self.0.join(PLUGIN_NAME)) } else { self.file(PLUGIN_NAME, PLUGIN) }
    }

    pub fn has_plugin(&self) -> bool {
        self.holds(PLUGIN_NAME, PLUGIN_BYTES)
    }

    fn holds(&self, name: &str, bytes: usize) -> bool {
        self.0.join(name).metadata().is_ok_and(|metadata| metadata.len() == bytes as u64)
    }
}

pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Compilers load code from the folder, so one that someone else could fill is refused.
fn make_private(path: &Path, user: u32) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() && metadata.uid() == user && metadata.mode() & 0o022 == 0 {
        Ok(())
    } else {
        Err(io::Error::other("it is not a folder that only you can write"))
    }
}
