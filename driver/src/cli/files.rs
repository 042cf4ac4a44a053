//! Reads and writes modules, with `-` for the standard streams.

use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Has the parser leave invalid debug information to the verifier, where it would otherwise abort.
#[allow(unsafe_code)]
fn make_parser_lenient() {
    let arguments = [c"conure".as_ptr(), c"-disable-auto-upgrade-debug-info".as_ptr()];
    // SAFETY: both are static C strings, and no other thread uses LLVM yet.
    unsafe { inkwell::llvm_sys::support::LLVMParseCommandLineOptions(2, arguments.as_ptr(), std::ptr::null()) }
}

/// Reads text or bitcode.
pub fn read<'ctx>(context: &'ctx Context, path: &Path) -> Result<Module<'ctx>, String> {
    let name = if is_stream(path) { "<stdin>".into() } else { path.display().to_string() };
    let mut bytes = Vec::new();
    let read = if is_stream(path) {
        io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.map_err(|error| format!("cannot read {name}: {error}"))?;
    make_parser_lenient();
    let buffer =
        MemoryBuffer::create_from_memory_range_copy(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes), &name);
    context
        .create_module_from_ir(buffer)
        .map_err(|error| format!("{name} is not valid LLVM IR: {}", error.to_string_lossy().trim_end()))
}

/// Writes a module. A regular file is replaced whole or not at all.
pub fn write(module: &Module, as_text: bool, path: &Path) -> Result<(), String> {
    let bytes = if as_text {
        module.print_to_string().to_bytes().to_vec()
    } else {
        module.write_bitcode_to_memory().as_slice().to_vec()
    };
    let result = if is_stream(path) {
        io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())
    } else {
        replace(path, &bytes)
    };
    result.map_err(|error| {
        format!("cannot write {}: {error}", if is_stream(path) { Path::new("<stdout>") } else { path }.display())
    })
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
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
