//! `conure c++` in one word.

mod forward;

fn main() -> std::process::ExitCode {
    forward::to(forward::Tool::ClangCxx, "c++")
}
