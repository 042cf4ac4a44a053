//! Reads and writes modules, with `-` for the standard streams.

use super::crash;
use crate::disk;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const MAX_MODULE_MIB: u64 = 1024;

fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Has the parser leave invalid debug information to the verifier, where it would otherwise abort. And has bitcode keep the
/// order of each value's uses, as `opt`'s does: the back end's choice of registers hangs on it.
#[allow(unsafe_code)]
fn set_llvm_options() {
    let arguments =
        [c"conure".as_ptr(), c"-disable-auto-upgrade-debug-info".as_ptr(), c"-preserve-bc-uselistorder".as_ptr()];
    // SAFETY: all are static C strings, and no other thread uses LLVM yet.
    unsafe { inkwell::llvm_sys::support::LLVMParseCommandLineOptions(3, arguments.as_ptr(), std::ptr::null()) }
}

/// Reads text or bitcode.
pub fn read<'ctx>(context: &'ctx Context, path: &Path) -> Result<Module<'ctx>, String> {
    let name = if is_stream(path) { "<stdin>".into() } else { path.display().to_string() };
    let read = if is_stream(path) {
        disk::read_at_most(MAX_MODULE_MIB, io::stdin(), 0)
    } else {
        std::fs::File::open(path).and_then(|file| disk::read_at_most(MAX_MODULE_MIB, &file, file.metadata()?.len()))
    };
    let bytes = read.map_err(|error| format!("cannot read {name}: {error}"))?;
    set_llvm_options();
    let buffer =
        MemoryBuffer::create_from_memory_range_copy(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes), &name);
    crash::report_as(&format!(
        "{name} is not valid LLVM IR: it is corrupt or nested too deeply, and crashed LLVM's reader"
    ));
    let module = context.create_module_from_ir(buffer);
    crash::report_as(&format!(
        "{name}: LLVM crashed, or memory ran out. If `opt -O3` can handle this file, please report it"
    ));
    module.map_err(|error| {
        format!("{name} is not valid LLVM IR, as bitcode or UTF-8 text: {}", error.to_string_lossy().trim_end())
    })
}

/// Writes to standard error. That it is closed or full must not cost the output.
pub fn tell(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// Writes a module. A regular file is replaced whole or not at all.
pub fn write(module: &Module, as_text: bool, path: &Path) -> Result<(), String> {
    let bytes = if as_text {
        module.print_to_string().to_bytes().to_vec()
    } else {
        module.write_bitcode_to_memory().as_slice().to_vec()
    };
    write_bytes(&bytes, path)
}

/// Likewise for anything else.
pub fn write_bytes(bytes: &[u8], path: &Path) -> Result<(), String> {
    let result = if is_stream(path) {
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    } else {
        disk::replace(path, bytes)
    };
    result.map_err(|error| {
        format!("cannot write {}: {error}", if is_stream(path) { Path::new("<stdout>") } else { path }.display())
    })
}

pub fn temporary_folder() -> Result<tempfile::TempDir, String> {
    tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))
}

/// The files in a folder, in the order of their names.
pub fn paths_in(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// Their contents.
pub fn texts_in(folder: &Path) -> Result<Vec<String>, String> {
    let read =
        |path: &PathBuf| disk::read_text(path).map_err(|error| format!("cannot read {}: {error}", path.display()));
    paths_in(folder)?.iter().map(read).collect()
}

/// The text of a source file to show, if it is there.
pub fn read_source(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| std::fs::read(path).ok())??;
    Some(String::from_utf8_lossy(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes)).into_owned())
}
