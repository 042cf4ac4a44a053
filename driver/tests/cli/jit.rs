//! The library in a JIT, where no linker resolves the runtime's symbols and no destructor runs.

use crate::support::Workspace;
use conure::inkwell::OptimizationLevel;
use conure::inkwell::context::Context;
use conure::inkwell::module::Module;

#[test]
fn packed_and_threaded_code_runs_in_a_jit() {
    const N: usize = 200;
    let source = "void product(long n, double C[n][n], double A[n][n]) {
      for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) for (long k = 0; k < n; k++) C[i][j] += A[i][k] * A[k][j];
    }";
    let workspace = Workspace::from_c(source, &[]);
    for (is_parallel, action) in [(false, "packed"), (true, "threaded")] {
        let context = Context::create();
        let module = Module::parse_bitcode_from_path(workspace.path("input.bc"), &context).unwrap();
        let mut options = conure::Options::default();
        options.passes.parallel = is_parallel;
        assert!(conure::optimize(&module, &options).unwrap().remarks[0].to_string().contains(action));
        let engine = module.create_jit_execution_engine(OptimizationLevel::Default).unwrap();
        let (mut c, a) = (vec![0.0; N * N], vec![2.0; N * N]);
        type Product = unsafe extern "C" fn(usize, *mut f64, *const f64);
        // SAFETY: this is the function's type, and the arrays have the sizes that it assumes.
        unsafe { engine.get_function::<Product>("product").unwrap().call(N, c.as_mut_ptr(), a.as_ptr()) };
        assert!(c.iter().all(|&sum| sum == 4.0 * N as f64));
    }
}
