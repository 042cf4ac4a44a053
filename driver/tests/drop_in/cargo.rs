//! `conure cargo` builds what cargo builds.

use crate::project::Project;

fn cargo_project() -> Project {
    let project = Project::new("cargo");
    project.succeed("mv Cargo.toml.in Cargo.toml");
    project
}

#[test]
fn programs_and_tests_are_optimized() {
    let project = cargo_project();
    let expected = project.succeed("cargo run -q --release").out;
    project.assert_optimized("conure cargo run -q --release", "multiply", &expected);
    project.assert_optimized("conure cargo run -q --profile fat", "multiply", &expected);
    assert_eq!(project.succeed("conure cargo test -q --release").out.matches("1 passed").count(), 2);
    // Other flags, or none, mean another build.
    let threaded = project.succeed("CONURE_FLAGS='--parallel --remarks' conure cargo run -q --release");
    assert!(threaded.out == expected && threaded.err.contains("threaded"), "{threaded:?}");
    assert_eq!(project.succeed("cargo run -q --release").err, "");
}

#[test]
fn plans_are_found_from_the_folder_in_which_cargo_was_started() {
    let project = cargo_project();
    project.write("src/conure.plans", "conure plans 1\nwhole project\n");
    project.succeed("cd src && CONURE_FLAGS=--plans=conure.plans conure cargo run -q --release");
}

#[test]
fn it_keeps_the_flags_and_the_profile() {
    let project = cargo_project();
    project.succeed("mkdir .cargo; printf '[build]\\nrustflags = [\"-Cpanic=abort\"]' >.cargo/config.toml");
    let unoptimized = project.succeed("conure cargo run -q");
    assert!(unoptimized.out.ends_with("true\n") && unoptimized.err.contains("try --release"), "{unoptimized:?}");
    project.assert_optimized("conure cargo run -q --release", "multiply", &unoptimized.out);
}

#[test]
fn it_says_when_the_llvm_of_rustc_is_another() {
    let project = cargo_project();
    project.write(
        "older",
        "#!/bin/sh\n[ \"$1\" = -vV ] || exec rustc \"$@\"\nrustc -vV | sed '/^LLVM/s/[0-9.]*$/20.1.5/'\n",
    );
    let build = project.run("chmod +x older; RUSTC=\"$PWD/older\" conure cargo build --release");
    assert!(build.code != Some(0) && build.err.contains("has LLVM 20.1.5, but conure has LLVM 22"), "{build:?}");
}

/// A project whose library is also of these kinds, and has the function `square` for C.
fn library(kinds: &str) -> Project {
    let project = cargo_project();
    project.write("Cargo.toml", &format!("{}[lib]\ncrate-type = [\"rlib\", {kinds}]\n", project.read("Cargo.toml")));
    let square = "#[unsafe(no_mangle)] pub extern \"C\" fn square(n: usize) -> f64 {
        let (a, mut c) = (vec![1.0; n * n], vec![0.0; n * n]);
        multiply(n, &mut c, &a, &a);
        c[0]
    }";
    project.write("src/lib.rs", &(project.read("src/lib.rs") + square));
    project.write("user.c", "double square(long); int main(void) { return square(200) != 200; }");
    project
}

#[test]
fn plain_and_optimized_libraries_never_stand_in_for_each_other() {
    let project = library("\"cdylib\"");
    let run = "build -q --release --lib; cc user.c target/release/libprogram.so; ./a.out";
    for _ in 0..2 {
        assert_eq!(project.succeed(&format!("cargo {run}")).err, "");
        project.assert_optimized(&format!("conure cargo {run}"), "multiply", "");
    }
}

#[test]
fn libraries_link_with_any_linker() {
    let project = library("\"staticlib\"");
    let expected = project.succeed("cargo run -q --release").out;
    for profile in ["release", "fat"] {
        project.succeed(&format!("conure cargo build -q --lib --profile {profile}"));
        let link = format!("cc -fuse-ld=bfd user.c target/{profile}/libprogram.a; ./a.out");
        project.assert_optimized(&link, "multiply", "");
    }
    let rustc = |profile| format!("rustc -O src/main.rs --extern program=target/{profile}/libprogram.rlib");
    project.assert_optimized(&format!("{} -Clinker=gcc; ./main", rustc("release")), "multiply", &expected);
    // For a profile with LTO, cargo has the objects hold their bitcode too.
    assert_eq!(project.succeed(&format!("{} -Clto; ./main", rustc("fat"))).out, expected);
}

#[test]
fn a_linker_of_the_users_serves_where_lld_cannot() {
    let project = cargo_project();
    let expected = project.succeed("cargo run -q --release").out;
    let only_for_bfd = "-Clinker=gcc -Clink-arg=-Wl,--reduce-memory-overheads";
    let cargo = format!("RUSTFLAGS='{only_for_bfd}' RUSTDOCFLAGS='{only_for_bfd}' conure cargo");
    assert!(project.succeed(&format!("{cargo} build --release")).err.contains("lld cannot link it"));
    project.assert_optimized("target/release/program", "multiply", &expected);
    assert!(project.succeed(&format!("{cargo} test -q --doc --release")).out.contains("1 passed"));
}

#[test]
fn rustc_may_run_the_linker_itself() {
    let project = cargo_project();
    project.succeed("rm src/lib.rs");
    let bare = "#![no_std] #![no_main]
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[unsafe(no_mangle)] extern \"C\" fn _start(n: usize, a: &mut [[f64; 999]; 999]) {
            for j in 0..n.min(999) { for i in 0..n.min(999) { a[i][j] *= 3.0; } }
        }";
    project.write("src/main.rs", bare);
    for (linker, said) in [("rust-lld", "optimized: "), ("ld.bfd", "a linker other than lld")] {
        let flags =
            format!("CONURE_FLAGS=--remarks RUSTFLAGS='-Clinker={linker} -Cpanic=abort -Crelocation-model=static'");
        let build = project.succeed(&format!("{flags} conure cargo build --release"));
        assert!(build.err.contains(said), "{}", build.err);
    }
}

#[test]
fn errors_and_the_users_own_wrapper_are_kept() {
    let project = cargo_project();
    project.write("log", "#!/bin/sh\necho \"$*\" >>calls\nexec \"$@\"\n");
    project.write("src/main.rs", "fn main() { missing() }");
    let ours = project.run("chmod +x log; RUSTC_WORKSPACE_WRAPPER=\"$PWD/log\" conure cargo build -q --release");
    assert_eq!(ours, project.run("cargo build -q --release"));
    assert!(ours.code == Some(101) && project.read("calls").contains("src/main.rs"));
}
