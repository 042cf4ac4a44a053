//! One word changes; the results do not, and the new code runs.

use crate::project::{Project, c_project};

#[test]
fn make() {
    let (project, expected) = c_project();
    assert_eq!(project.succeed("make -sj2 CC='conure cc'").err, "");
    project.assert_optimized("./program", "product", &expected);
    assert_eq!(project.read("product.d"), "product.o: product.c\n");
}

#[test]
fn meson() {
    let (project, expected) = c_project();
    project.succeed("CC='conure cc' meson setup build; ninja -C build");
    project.assert_optimized("build/program", "product", &expected);
}

#[test]
fn autoconf() {
    let (project, expected) = c_project();
    project.succeed("autoconf; ./configure CC=conure-cc; make -f configured.mk");
    project.assert_optimized("./program", "product", &expected);
}

#[test]
fn cmake() {
    let project = Project::new("cmake");
    let expected = project.succeed("clang++-22 -O3 main.cpp -o plain; ./plain").out;
    project.succeed("cmake -B build -DCMAKE_CXX_COMPILER=conure-cxx -DCMAKE_BUILD_TYPE=Release; cmake --build build");
    project.assert_optimized("build/program", "gram", &expected);
}

#[test]
fn fortran() {
    let project = Project::new("fortran");
    let expected = project.succeed("flang-22 -O3 -ffp-contract=off program.f90; ./a.out").out;
    let build = project.succeed("conure-fc -O3 -ffp-contract=off -mllvm -polly-parallel -Rpass=conure program.f90");
    assert!(build.err.contains("remark") && build.err.contains("threaded"), "{}", build.err);
    project.assert_optimized("./a.out", "#", &expected);
}

fn cargo_project() -> Project {
    let project = Project::new("cargo");
    project.succeed("mv Cargo.toml.in Cargo.toml");
    project
}

#[test]
fn cargo() {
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
fn cargo_keeps_the_flags_and_the_profile() {
    let project = cargo_project();
    project.succeed("mkdir .cargo; printf '[build]\\nrustflags = [\"-Cpanic=abort\"]' >.cargo/config.toml");
    let unoptimized = project.succeed("conure cargo run -q");
    assert!(unoptimized.out.ends_with("true\n") && unoptimized.err.contains("try --release"), "{unoptimized:?}");
    project.assert_optimized("conure cargo run -q --release", "multiply", &unoptimized.out);
}

#[test]
fn cargo_says_when_the_llvm_of_rustc_is_another() {
    let project = cargo_project();
    project.write(
        "older",
        "#!/bin/sh\n[ \"$1\" = -vV ] || exec rustc \"$@\"\nrustc -vV | sed '/^LLVM/s/[0-9.]*$/20.1.5/'\n",
    );
    let build = project.run("chmod +x older; RUSTC=\"$PWD/older\" conure cargo build --release");
    assert!(build.code != Some(0) && build.err.contains("has LLVM 20.1.5, but conure has LLVM 22"), "{build:?}");
}
