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

#[test]
fn cmake_with_link_time_optimization() {
    let (project, expected) = c_project();
    let targets = "add_library(product STATIC product.c)\nadd_executable(program main.c)";
    let link = "target_link_libraries(program product)";
    project
        .write("CMakeLists.txt", &format!("cmake_minimum_required(VERSION 3.20)\nproject(p C)\n{targets}\n{link}\n"));
    let settings = "-DCMAKE_BUILD_TYPE=Release -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON";
    project.succeed(&format!("cmake -B build -DCMAKE_C_COMPILER=conure-cc {settings}; cmake --build build"));
    project.assert_optimized("build/program", "product", &expected);
}
