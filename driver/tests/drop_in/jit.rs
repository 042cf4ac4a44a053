//! The library in a JIT, where no linker resolves the runtime's symbols and no destructor runs.

use conure::inkwell::OptimizationLevel;
use conure::inkwell::context::Context;
use conure::inkwell::module::Module;
use std::process::Command;

#[test]
fn packed_and_threaded_code_runs_in_a_jit() {
    const N: usize = 200;
    let source = "void product(long n, double C[n][n], double A[n][n]) {
      for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) for (long k = 0; k < n; k++) C[i][j] += A[i][k] * A[k][j];
    }";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("product.c"), source).unwrap();
    let raw = ["-O3", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "product.c"];
    assert!(Command::new("clang-22").args(raw).current_dir(&folder).status().unwrap().success());
    for (is_parallel, action) in [(false, "packed"), (true, "threaded")] {
        let context = Context::create();
        let module = Module::parse_bitcode_from_path(folder.path().join("product.bc"), &context).unwrap();
        let mut options = conure::Options::default();
        options.passes.parallel = is_parallel;
        let remark = conure::optimize(&module, &options).unwrap().remarks[0].to_string();
        assert!(remark.contains(action), "{remark}");
        let engine = module.create_jit_execution_engine(OptimizationLevel::Default).unwrap();
        let (mut c, a) = (vec![0.0; N * N], vec![2.0; N * N]);
        type Product = unsafe extern "C" fn(usize, *mut f64, *const f64);
        // SAFETY: this is the function's type, and the arrays have the sizes that it assumes.
        unsafe { engine.get_function::<Product>("product").unwrap().call(N, c.as_mut_ptr(), a.as_ptr()) };
        assert!(c.iter().all(|&sum| sum == 4.0 * N as f64));
    }
}
