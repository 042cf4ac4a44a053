//! `llvm-ar`, under the name by which CMake looks for it beside `conure-cc`.

mod alias;

fn main() -> std::process::ExitCode {
    alias::of(alias::Tool::Ar)
}
