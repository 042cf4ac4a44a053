//! The plugin in each of its hosts, with no wrapper.

use crate::project::c_project;

const CLANG: &str = "clang-22 -fpass-plugin=\"$(conure plugin)\"";
const RAW_IR: &str = "clang-22 -O3 -Xclang -disable-llvm-passes -emit-llvm -c product.c";

#[test]
fn it_runs_from_the_second_level_up() {
    let (project, expected) = c_project();
    project.assert_optimized(&format!("{CLANG} -O2 -g main.c product.c; ./a.out"), "product", &expected);
    for level in ["-O0", "-O1", "-Os"] {
        let compile = |clang| project.succeed(&format!("CONURE_FLAGS= {clang} {level} -S product.c -o -"));
        assert_eq!(compile(CLANG), compile("clang-22"));
    }
}

#[test]
fn code_without_a_nest_is_as_it_was() {
    let (project, _) = c_project();
    let compile = |clang| project.succeed(&format!("CONURE_FLAGS= {clang} -O3 -S main.c -o -"));
    assert_eq!(compile(CLANG), compile("clang-22"));
}

#[test]
fn the_host_cannot_unmap_it_under_its_threads() {
    let (project, _) = c_project();
    let trace = project.succeed(&format!("LD_DEBUG=files {CLANG} -c main.c")).err;
    assert!(trace.contains("libconure.so") && !trace.contains("libconure.so [0];  destroying"));
}

#[test]
fn a_printed_pipeline_can_be_replayed() {
    let (project, expected) = c_project();
    let opt = "opt-22 -load-pass-plugin \"$(conure plugin)\" product.bc";
    project
        .succeed(&format!("{RAW_IR}; {opt} -passes=\"$({opt} -O3 -print-pipeline-passes -disable-output)\" -o new.bc"));
    assert!(!project.succeed("opt-22 -S new.bc").out.contains("optnone"));
    project.assert_optimized("clang-22 main.c new.bc; ./a.out", "product", &expected);
}

#[test]
fn opt_runs_it_in_a_pipeline_and_by_name() {
    let (project, expected) = c_project();
    for passes in ["-O3", "'-passes=thinlto-pre-link<O3>'", "'-passes=default<O1>,conure'"] {
        project
            .succeed(&format!("{RAW_IR}; opt-22 -load-pass-plugin \"$(conure plugin)\" {passes} product.bc -o new.bc"));
        project.assert_optimized("clang-22 main.c new.bc; ./a.out", "product", &expected);
    }
}

#[test]
fn link_time_optimization_transforms_a_nest_once() {
    let (project, expected) = c_project();
    let link = "clang-22 -O3 -fuse-ld=lld -Xlinker --load-pass-plugin=\"$(conure plugin)\" main.o product.o";
    for (clang, kind) in [(CLANG, "thin"), (CLANG, "full"), ("clang-22", "thin")] {
        let build = format!("export CONURE_FLAGS='--instrument --remarks'; {clang} -O3 -flto={kind} -c *.c; {link}");
        assert_eq!(project.succeed(&build).err.matches("optimized:").count(), 1, "{build}");
        project.assert_optimized("./a.out", "#", &expected);
    }
}

#[test]
fn a_nest_that_calls_into_another_file_is_transformed_at_link_time() {
    let (project, expected) = c_project();
    let product = project.read("product.c");
    let (start, end) = (product.find("+= ").unwrap() + 3, product.rfind(';').unwrap());
    let split = format!("double same(double);{}same({}){}", &product[..start], &product[start..end], &product[end..]);
    project.write("product.c", &split);
    project.write("same.c", "double same(double value) { return value; }");
    for kind in ["thin", "full"] {
        let compile = format!("export CONURE_FLAGS='--strict --remarks'; conure-cc -O3 -flto={kind}");
        assert!(!project.succeed(&format!("{compile} -c *.c")).err.contains("optimized:"));
        let linked = project.succeed(&format!("{compile} -fuse-ld=lld *.o"));
        assert!(linked.err.contains("optimized: "), "{kind}: {}", linked.err);
        assert_eq!(project.succeed("./a.out").out, expected);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn lanes_call_a_vector_library_only_where_the_user_named_one() {
    let (project, _) = c_project();
    project.write(
        "bells.c",
        "void bells(int n, double c[restrict][n], double a[][n]) {
           for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) c[i][j] += __builtin_exp(-a[i][j]);
         }",
    );
    let new_code = |flags| {
        let ir = project.succeed(&format!("{CLANG} -O3 -march=x86-64-v3 {flags} -S -emit-llvm bells.c -o -")).out;
        let is_new = |function: &&str| function.lines().next().is_some_and(|head| head.contains("conure."));
        ir.split("\ndefine ").skip(1).filter(is_new).collect::<String>()
    };
    assert!(new_code("-ffast-math -fveclib=libmvec").contains("call <4 x double> @_ZGVdN4v_exp"));
    for flags in ["-ffast-math", "-fveclib=libmvec -fmath-errno"] {
        assert!(!new_code(flags).contains("<4 x double> @_ZGV"), "{flags}");
    }
}

#[test]
fn remarks_reach_the_host() {
    let (project, _) = c_project();
    let compile = |flags| project.succeed(&format!("{CLANG} -O3 -c {flags}")).err;
    let passed = compile("product.c -Rpass=conure -Rpass-missed=conure");
    assert!(passed.starts_with("product.c:2:3: remark: ") && passed.contains("[-Rpass=conure]"), "{passed}");
    project.write(
        "calls.c",
        "void g(void); void f(int n) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) g(); }",
    );
    assert_eq!(compile("calls.c -Rpass=conure"), "");
    let missed = compile("calls.c -Rpass-missed=conure");
    assert!(missed.starts_with("calls.c:1:") && missed.contains("[-Rpass-missed=conure]"), "{missed}");
    assert_eq!(compile("product.c -fsave-optimization-record -foptimization-record-passes=conure"), "");
    assert!(project.read("product.opt.yaml").starts_with("--- !Passed\nPass:            conure\n"));
}

#[test]
fn it_takes_options_and_names_a_bad_one() {
    let (project, _) = c_project();
    let compile = |flags| project.run(&format!("{CLANG} -O3 -c product.c {flags}"));
    assert!(compile("-mllvm '-conure=--remarks --parallel'").err.contains("threaded"));
    let bad = compile("-mllvm -conure=--tile-size=0");
    assert!(bad.code == Some(1) && bad.err.contains("invalid value '0' for '--tile-size"), "{bad:?}");
}

#[test]
fn a_module_for_another_target_is_untouched() {
    let (project, _) = c_project();
    project.write("kernel.cl", "kernel void k(global int *a) { for (int i = 0; i < a[0]; i++) a[i] += i; }");
    for arguments in [
        "--target=spir64 -emit-llvm kernel.cl",
        "--target=ve product.c",
        "--target=mips64el-linux-gnu -emit-llvm product.c",
        "--target=wasm64 -emit-llvm product.c",
    ] {
        let compile = |clang| project.succeed(&format!("{clang} -O3 -S {arguments} -o -"));
        assert_eq!(compile(CLANG), compile("clang-22"), "{arguments}");
    }
}

#[test]
fn new_code_compiles_for_each_supported_target() {
    let (project, _) = c_project();
    for target in ["x86_64", "aarch64", "powerpc64le", "riscv64", "riscv64 -march=rv64gcv"] {
        let target = format!("{target} ").replacen(' ', "-linux-gnu ", 1);
        let said =
            project.succeed(&format!("CONURE_FLAGS='--strict --remarks' {CLANG} -O3 --target={target} -c product.c"));
        assert!(said.err.contains("optimized: "), "{target}: {}", said.err);
    }
}

#[test]
fn pragmas_cause_no_new_warning() {
    let (project, _) = c_project();
    for (outer, inner, body) in [
        ("unroll 2", "omp simd", "a[j][order[i]] += b[j][i];"),
        ("unroll 2", "omp simd", "a[j][i + k] = a[j][i] + 1;"),
        ("unroll 2", "clang loop vectorize(assume_safety) vectorize_width(4)", "a[j][order[i]] += b[j][i];"),
        ("unroll 2", "clang loop vectorize(enable) unroll_count(2)", "a[j][i] += b[j][i];"),
        ("unroll 2", "unroll", "a[j][i] += b[j][i];"),
        ("once", "omp simd", "a[i][j] += b[order[i]][j];"),
    ] {
        let pragma = |text| if text == "once" { String::new() } else { format!("\n#pragma {text}\n") };
        let loops =
            format!("{} for (int j = 0; j < n; j++) {} for (int i = 0; i < n; i++)", pragma(outer), pragma(inner));
        let parameters = "int n, int k, float a[][256], float b[][256], const unsigned char *order";
        project.write("nest.c", &format!("void f({parameters}) {{ {loops} {body} }}"));
        for flags in ["--strict", "--process-unprofitable"] {
            let compile = |clang| project.succeed(&format!("CONURE_FLAGS={flags} {clang} -O2 -fopenmp-simd -c nest.c"));
            assert_eq!(compile(CLANG), compile("clang-22"), "{flags}: {outer}, {inner}: {body}");
        }
    }
}
