//! Programs built with `--gpu`: on PoCL, on a stand-in for CUDA's driver, and on drivers that fail.

use crate::support::{CONURE, Run, TOOLS, Workspace, pocl_variables, text};
use std::fs;

const PROGRAM: &str = include_str!("program.c");
const FORCED: &[&str] = &["--gpu", "--process-unprofitable"];

/// `program`, and `plain` from LLVM alone.
struct Built(Workspace);

impl Built {
    fn new(flags: &[&str], front_end: &[&str]) -> Built {
        Built::of(PROGRAM, flags, front_end)
    }

    fn of(source: &str, flags: &[&str], front_end: &[&str]) -> Built {
        let workspace = Workspace::from_c(source, &[&["-std=c23", "-g"], front_end].concat());
        workspace.expected();
        fs::rename(workspace.path("program"), workspace.path("plain")).unwrap();
        let always = ["opt", "-O3", "--strict", "--instrument", "input.bc", "-o", "conure.bc"];
        workspace.succeed(CONURE, &[&always, flags].concat());
        workspace.link("conure.bc");
        Built(workspace)
    }

    /// Puts a library in front of the system's.
    fn with_library(self, name: &str, source: &str) -> Built {
        fs::write(self.0.path("library.c"), source).unwrap();
        let loader = text(&self.0.succeed("clang-22", &["-print-file-name=libOpenCL.so.1"]).stdout);
        let loader = format!("-DLOADER=\"{}\"", loader.trim());
        self.0.succeed("clang-22", &["-std=gnu23", "-shared", "-fPIC", &loader, "library.c", "-o", name]);
        self
    }

    fn run(&self, words: &[&str], variables: &[(&str, String)]) -> Run {
        let mut command = self.0.command(words[0], &words[1..]);
        let output =
            command.env("LD_LIBRARY_PATH", ".").env("FAIL", "").envs(variables.iter().cloned()).output().unwrap();
        assert!(output.status.success(), "{words:?} {variables:?}: {}\n{}", output.status, text(&output.stderr));
        Run::new(text(&output.stdout), String::new(), text(&output.stderr))
    }

    /// Asserts that the program prints what it should. Returns how often its product and its roots ran on the device.
    fn assert_right(&self, way: &str, variables: &[(&str, String)]) -> [u64; 2] {
        let run = self.run(&["./program", way], variables);
        assert_eq!(run.stdout, self.run(&["./plain", way], &[]).stdout, "{way} {variables:?}: {}", run.report);
        ["multiply#", "roots#"].map(|nest| {
            let line = run.report.lines().find(|line| line.contains(nest) && line.contains("times on the device"));
            line.map_or(0, |line| line.split_whitespace().nth(5).unwrap().parse().unwrap())
        })
    }
}

fn with(variables: &[(&'static str, String)], name: &'static str, value: &str) -> Vec<(&'static str, String)> {
    [variables, &[(name, value.to_owned())]].concat()
}

#[test]
fn on_pocl_the_caller_sees_no_difference() {
    let (built, pocl) = (Built::new(FORCED, &[]), pocl_variables());
    assert_eq!(built.assert_right("again", &pocl), [5, 5]);
    assert_eq!(built.assert_right("negative", &pocl), [1, 0], "the processor sets errno");
    assert_eq!(built.assert_right("upward", &pocl), [0, 0], "a device rounds to nearest");
    assert_eq!(built.assert_right("fork", &pocl), [1, 1], "the child reports first, and has no driver");
    assert!(built.assert_right("threads", &pocl)[0] >= 1);
    for choice in ["off", "cuda", "nonsense"] {
        assert_eq!(
            built.assert_right("", &with(&with(&pocl, "CUDA_VISIBLE_DEVICES", ""), "CONURE_GPU", choice)),
            [0, 0]
        );
    }
    assert_eq!(built.assert_right("", &with(&pocl, "OCL_ICD_VENDORS", "nowhere")), [0, 0]);
    built.0.succeed("clang-22", &["-static", "conure.bc", "-lm", "-o", "program"]);
    assert_eq!(built.assert_right("", &pocl), [0, 0], "no driver works in a static program");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn on_pocl_a_back_end_that_fuses_unasked_keeps_its_bits() {
    let (built, pocl) = (Built::new(FORCED, &["-march=x86-64"]), pocl_variables());
    assert_eq!(built.assert_right("", &pocl), [1, 1]);
    let listing = text(&built.0.succeed("llvm-dis-22", &["input.bc", "-o", "-"]).stdout);
    fs::write(
        built.0.path("bare.ll"),
        listing.replace("\"target-cpu\"", "\"a\"").replace("\"target-features\"", "\"b\""),
    )
    .unwrap();
    built.0.succeed(CONURE, &[&["opt", "-O3", "--instrument", "bare.ll", "-o", "conure.bc"], FORCED].concat());
    for (source, program) in [("bare.ll", "plain"), ("conure.bc", "program")] {
        built.0.succeed("llc-22", &["-mattr=+fma", "-filetype=obj", "-relocation-model=pic", source, "-o", "fused.o"]);
        built.0.succeed("clang-22", &["fused.o", "-lm", "-o", program]);
    }
    assert_eq!(built.assert_right("", &pocl), [0, 1]);
}

#[test]
fn on_pocl_errno_may_be_an_element_of_the_nest() {
    let source = r#"#include <errno.h>
#include <stdio.h>
__attribute__((noinline)) void multiply(int n, int *restrict a, int *restrict error) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[j * n + i] += *error;
}
__attribute__((noinline)) void roots(int n, int m, int *restrict a, int *restrict error) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) error[j] = a[i * n + j] + 1, a[i * n + j] = 0;
}
int a[100];
int main(int count, char **) {
  errno = 77;
  multiply(8 + count, a, &errno);
  int seen = a[5];
  roots(8 + count, count - 1, a, &errno);
  printf("%d %d\n", seen, errno);
}"#;
    let built = Built::of(source, FORCED, &[]).with_library("libOpenCL.so.1", include_str!("opencl.c"));
    assert_eq!(built.assert_right("", &pocl_variables()), [1, 1]);
    assert_eq!(built.run(&["./plain", ""], &[]).stdout, "77 78\n");
}

#[test]
fn on_pocl_any_failure_leaves_the_nest_to_the_processor() {
    let (source, pocl) = (include_str!("opencl.c"), pocl_variables());
    let built = Built::new(FORCED, &[]).with_library("libOpenCL.so.1", source);
    assert_eq!(built.assert_right("", &pocl), [1, 1]);
    let names = source.lines().filter_map(|line| line.strip_prefix("FORWARD(")?.split(',').next());
    for name in names.filter(|name| !name.starts_with("clRelease")) {
        assert_eq!(built.assert_right("", &with(&pocl, "FAIL", name)), [0, 0], "{name}");
    }
}

#[test]
fn on_pocl_the_commands_see_the_device() {
    let (built, pocl) = (Built::new(FORCED, &[]), pocl_variables());
    let verified = built.run(&[CONURE, "verify", "--", "./program"], &pocl);
    assert!(verified.report.contains("verified 2 calls of 2 nests"), "{}", verified.report);
    let profile = built.run(&[CONURE, "profile", "--", "./program"], &pocl);
    assert!((profile.stdout + &profile.report).contains("it ran on the device in 1 call"));

    // Whichever plan wins, those for the device were built and timed.
    fs::write(built.0.path("build"), format!("'{CONURE}' cc -O3 -std=c23 -g program.c -lm -o tuned")).unwrap();
    let variables =
        with(&with(&pocl, "CONURE_FLAGS", "--gpu --strict"), "XDG_CACHE_HOME", built.0.path("cache").to_str().unwrap());
    let table =
        built.run(&[CONURE, "tune", "--time=15", "--build=sh build", "--", "./tuned", "600"], &variables).stdout;
    let timed = table.lines().find(|line| line.contains("`multiply`")).and_then(|line| line.split_whitespace().nth(3));
    assert!(timed.is_some_and(|count| count != "0"), "{table}");
}

#[test]
fn cuda_is_called_as_its_interface_says() {
    let built = Built::new(FORCED, &[]).with_library("libcuda.so.1", include_str!("cuda.c"));
    let cuda = [("CONURE_GPU", "cuda".to_owned())];
    let run = built.run(&["./program", "again"], &cuda);
    let calls = |run: &Run, name: &str| run.report.lines().filter(|line| *line == name).count();
    assert!(
        run.report.contains("ran 5 times on the device") && run.stdout.ends_with(", errno 4\n"),
        "{}{}",
        run.stdout,
        run.report
    );
    assert_ne!(run.stdout, built.run(&["./plain", "again"], &[]).stdout, "the results are the device's");
    let counts =
        ["cuInit", "cuModuleLoadData", "cuModuleGetFunction", "cuMemAlloc_v2", "cuLaunchKernel", "cuCtxPopCurrent_v2"];
    assert_eq!(counts.map(|name| calls(&run, name)), [1, 2, 2, 2, 10, 10], "{}", run.report);

    for name in run
        .report
        .lines()
        .filter(|line| line.starts_with("cu") && !line.contains("Pop"))
        .collect::<std::collections::BTreeSet<_>>()
    {
        assert_eq!(built.assert_right("again", &with(&cuda, "FAIL", name)), [0, 0], "{name}");
    }
    let failing = built.run(&["./program", "again"], &with(&cuda, "FAIL", "cuLaunchKernel"));
    assert_eq!(calls(&failing, "cuLaunchKernel"), 2 * 3, "each nest gives up");
    assert_eq!(calls(&failing, "cuMemAlloc_v2"), calls(&failing, "cuMemFree_v2"));
}

#[test]
fn a_driver_is_started_only_where_that_pays() {
    let built = Built::new(&["--gpu"], &[]).with_library("libcuda.so.1", include_str!("cuda.c"));
    let starts = |size, choice: &str| {
        built.run(&["./program", size], &[("CONURE_GPU", choice.into())]).report.contains("cuInit")
    };
    assert!(!starts("70", "cuda"), "the transfers take longer than the loops");
    assert!(!starts("1000", "") && starts("1000", "cuda"), "the start takes longer than the loops");
    assert!(starts("3500", ""));
}

#[test]
fn reports_and_plans_cover_the_device() {
    let workspace = Workspace::from_c(&PROGRAM.replace("sqrt(", "exp("), &["-std=c23", "-g"]);
    let conure = |words: &[&str]| {
        let output = workspace.succeed(CONURE, &[words, &["--process-unprofitable", "input.bc"]].concat());
        text(&output.stdout) + &text(&output.stderr)
    };
    let explained = conure(&["explain", "--gpu"]);
    assert!(
        explained.contains("kernels: 1; to the device: `c`, `a`; back: `c`")
            || explained.contains("kernels: 1; to the device: `a`, `c`; back: `c`"),
        "{explained}"
    );
    assert!(explained.contains("not on a GPU: it has a call or an operation whose bits"), "{explained}");
    conure(&["opt", "-O3", "-polly-target=gpu", "--save-plans=saved", "--stats-json=stats", "-o", "first.bc"]);
    let counters = fs::read_to_string(workspace.path("stats")).unwrap();
    assert!(counters.contains("scops_offloaded\": 1") && counters.contains("gpu_kernels\": 1"), "{counters}");
    let plans = fs::read_to_string(workspace.path("saved")).unwrap();
    assert_eq!(conure(&["opt", "-O3", "--gpu", "--plans=saved", "-o", "second.bc"]), "");
    assert_eq!(fs::read(workspace.path("first.bc")).unwrap(), fs::read(workspace.path("second.bc")).unwrap());
    fs::write(workspace.path("saved"), plans.replacen(" barrier", "", 1)).unwrap();
    assert!(conure(&["opt", "-O3", "--gpu", "--plans=saved", "-o", "second.bc"]).contains("no barrier follows"));
}

#[test]
fn ptxas_assembles_the_kernels_without_spills() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/kernels");
    for (name, element) in [
        ("gemm", "double"),
        ("gemm", "float"),
        ("covariance", "double"),
        ("seidel-2d", "double"),
        ("cholesky", "double"),
    ] {
        let source = fs::read_to_string(format!("{folder}/classic/{name}.c"))
            .unwrap()
            .replace("double ", &format!("{element} "));
        let workspace = Workspace::from_c(&source, &["-I", folder]);
        let log = text(
            &workspace
                .succeed(
                    CONURE,
                    &[&["opt", "-O3", "--strict", "--debug-only=ptx", "input.bc", "-o", "out.bc"], FORCED].concat(),
                )
                .stderr,
        );
        let modules: Vec<&str> =
            log.split("\n.version").skip(1).map(|rest| &rest[..rest.rfind('}').unwrap() + 1]).collect();
        assert!(!modules.is_empty(), "{name}: {log}");
        for module in modules {
            fs::write(workspace.path("kernels.ptx"), format!(".version{module}")).unwrap();
            let said = text(
                &workspace
                    .succeed(format!("{TOOLS}/ptxas/nvidia/cuda_nvcc/bin/ptxas"), &["-arch=sm_80", "-v", "kernels.ptx"])
                    .stderr,
            );
            let kernels = module.matches(".entry").count();
            assert_eq!(said.matches(" 0 bytes stack frame, 0 bytes spill stores").count(), kernels, "{name}: {said}");
            assert!(!module.contains(".approx") && !module.contains(".ftz") && !module.contains("mul.f"), "{module}");
        }
    }
}
