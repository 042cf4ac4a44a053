//! Compiles the plugin's C++ half, and tells the command where LLVM's tools are.

use std::env;

fn main() -> Result<(), env::VarError> {
    const SHIM: &str = "src/plugin/shim.cpp";
    println!("cargo::rerun-if-changed={SHIM}");
    for key in ["VERSION", "BIN"] {
        println!("cargo::rustc-env=CONURE_LLVM_{key}={}", env::var(format!("DEP_CONURE_LLVM_{key}"))?);
    }
    if env::var_os("CARGO_FEATURE_PLUGIN").is_some() {
        // A host unloads its plugins as it exits, while the thread pool may still be starting.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
        // Some hosts are built without run-time type information. The shim does no work worth optimizing.
        cc::Build::new()
            .cpp(true)
            .std("c++17")
            .opt_level(0)
            .debug(false)
            .flags(["-fno-rtti", "-fno-exceptions", "-fvisibility=hidden", "-isystem"])
            .flag(env::var("DEP_CONURE_LLVM_INCLUDE")?)
            .file(SHIM)
            .compile("shim");
    }
    Ok(())
}
