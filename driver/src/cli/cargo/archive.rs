//! Turns the bitcode in a library that rustc wrote into objects, with the plugin.

use super::invocation::Invocation;
use super::joined;
use crate::cli::toolchain::{Tool, succeed};
use crate::cli::unpack::Folder;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Command;

/// How the members end that rustc compiled, as against those of bundled libraries.
const CODE_UNIT: &str = ".rcgu.o";

fn is_bitcode(path: &Path) -> bool {
    let mut magic = [0; 4];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"BC\xc0\xde"
}

/// Replaces each unit of bitcode by an object of the same name. Members stay apart, so that a linker still takes only
/// those that it needs. If that fails, the archive is removed.
pub fn compile(archive: &Path, lld: &Path, invocation: &Invocation) -> Result<(), String> {
    replace_members(archive, lld, invocation).inspect_err(|_| _ = std::fs::remove_file(archive))
}

fn replace_members(archive: &Path, lld: &Path, invocation: &Invocation) -> Result<(), String> {
    let cannot_write = |error| format!("cannot rewrite {}: {error}", archive.display());
    let archive = &std::path::absolute(archive).map_err(cannot_write)?;
    let scratch = tempfile::tempdir_in(archive.parent().unwrap_or(archive)).map_err(cannot_write)?;
    let scratch = scratch.path();
    let run = |command: &mut Command| succeed(command.current_dir(scratch));
    // A library may have more members than fit on a command line.
    let list = |members: &[&str]| std::fs::write(scratch.join("members"), members.join("\n")).map_err(cannot_write);

    let listing = String::from_utf8_lossy(&run(Tool::Ar.command()?.arg("t").arg(archive))?.stdout).into_owned();
    let mut members: Vec<&str> = listing.lines().filter(|name| name.ends_with(CODE_UNIT)).collect();
    list(&members)?;
    run(Tool::Ar.command()?.arg("x").arg(archive).arg("@members"))?;
    members.retain(|name| is_bitcode(&scratch.join(name)));
    if members.is_empty() {
        return Ok(());
    }
    list(&members)?;

    // ThinLTO leaves the object of the first module in `object1`, and so on.
    let mut link = Command::new(lld);
    link.args(["-r", "@members", "-o", "/dev/null", "--lto-obj-path=object"]);
    link.args(invocation.setting("opt-level").map(|level| format!("--lto-O{level}")));
    let said = run(link.arg(joined("--load-pass-plugin=", &Folder::open()?.plugin()?)))?.stderr;
    _ = std::io::stderr().write_all(&said);

    let embeds_bitcode = invocation.embeds_bitcode() && archive.extension().is_some_and(|kind| kind == "rlib");
    for (number, member) in (1..).zip(&members) {
        let object = format!("object{number}");
        if embeds_bitcode {
            let section = [&format!("--add-section=.llvmbc={member}"), "--set-section-flags=.llvmbc=exclude", &object];
            run(Tool::Objcopy.command()?.args(section))?;
        }
        std::fs::rename(scratch.join(object), scratch.join(member)).map_err(cannot_write)?;
    }
    run(Tool::Ar.command()?.arg("r").arg(archive).arg("@members")).map(drop)
}
