//! The wrappers beside the compilers that they run.

use crate::project::c_project;

#[test]
fn status_and_diagnostics_are_the_compilers() {
    let (project, _) = c_project();
    project.write("wrong.c", "int f(void) { int unused; return g; }\n");
    project.write("empty.s", "nop\n");
    project.write("unit.cpp", "export module unit;\n");
    project.write("itself", "-c @itself\n");
    project.write("stage", "-cc1 -version\n");
    for arguments in [
        "",
        "-Wall -c wrong.c",
        "-c missing.c",
        "--no-such-flag",
        "-dumpversion",
        "-E product.c",
        "-M -O3 product.c",
        "-Werror -c empty.s",
        "-Werror -O3 -fsyntax-only -xc - <product.c",
        "-Werror -O3 -c -- product.c",
        "-Werror -O3 -r main.c product.c -o all.o",
        "-Werror -O3 -static main.c product.c",
        "-Werror -O3 -shared -fPIC product.c",
        "-Werror -O3 --target=aarch64-linux-gnu -c product.c",
        "-Werror -x c-header product.c -o product.pch",
        "-Werror -x c++-module --precompile -std=c++20 unit.cpp",
        "-Werror -O3 -Wframe-larger-than=200 -c product.c",
        "--driver-mode=cl /WX /O2 /c product.c",
        "@missing",
        "@itself",
        "--config=./missing -c product.c",
        "--config ./itself -c product.c",
        "-cc1 -version",
        "@stage",
        "product.c -o",
    ] {
        let (ours, theirs) = (format!("conure cc {arguments}"), format!("clang-22 {arguments}"));
        assert_eq!(project.run(&ours), project.run(&theirs), "{arguments}");
    }
    assert_eq!(project.run("CC=false conure cc -v").code, Some(0));
}

#[test]
fn threads_need_no_flag_for_the_link() {
    let (project, expected) = c_project();
    for (compile, link) in [("", ""), ("", "-static"), ("", "-fopenmp"), ("-flto", "-flto -fuse-ld=lld")] {
        let compile = format!("conure cc -O3 -c -mllvm -polly-parallel -mllvm -polly-omp-backend=LLVM {compile} *.c");
        assert_eq!(project.succeed(&compile).err, "");
        project.assert_optimized(&format!("conure cc {link} main.o product.o; ./a.out"), "product", &expected);
    }
}

#[test]
fn a_line_for_polly_works_and_polly_does_not_run() {
    let (project, expected) = c_project();
    let flags =
        "-mllvm -polly -mllvm -polly-parallel -mllvm -polly-report -mllvm -polly-ignore-aliasing -mllvm -polly-tc-opt";
    project.write("flags", &format!("\u{feff}{}\r\n", flags.replace(' ', "\r\n")));
    for flags in [flags, "@flags"] {
        let compiled =
            project.succeed(&format!("conure cc -O3 -Werror {flags} -fno-discard-value-names -S -emit-llvm product.c"));
        assert_eq!(compiled.err.matches("warning").count(), 1, "{}", compiled.err);
        assert!(compiled.err.contains("-polly-ignore-aliasing -polly-tc-opt") && compiled.err.contains("threaded"));
        assert!(!project.read("product.ll").contains("polly"));
        project.assert_optimized("conure cc -w main.c product.ll; ./a.out", "product", &expected);
    }
    let off = project.succeed("conure cc -O3 -mllvm -polly=false -S product.c -o -");
    assert_eq!(off, project.succeed("clang-22 -O3 -S product.c -o -"));
}

#[test]
fn conure_opt_takes_the_same_flags() {
    let (project, _) = c_project();
    project.succeed("clang-22 -O3 -Xclang -disable-llvm-passes -emit-llvm -c product.c");
    let optimize = |flags| project.succeed(&format!("conure opt -O3 -S {flags} product.bc -o -"));
    let translated = optimize("-polly -polly-default-tile-size=4 -polly-default-tile-size 8 --polly-parallel");
    assert_eq!(translated, optimize("--tile-size=8 --parallel"));
    assert_ne!(translated, optimize(""));
    assert!(!optimize("-polly=false").out.contains("conure"));
}

#[test]
fn a_bad_flag_stops_the_build_before_it_starts() {
    let (project, _) = c_project();
    for (flags, cause) in [("--paralel", "unexpected argument '--paralel'"), ("\\\"--parallel", "does not end")] {
        for command in ["cc -c product.c", "cargo build"] {
            let run = project.run(&format!("CONURE_FLAGS={flags} conure {command}"));
            assert!(run.code == Some(1) && run.err.contains(cause), "{run:?}");
        }
    }
}
