# A linear algebra crate: Rust. Its code is generic, so the build that is timed is that of its tests.

export RUSTFLAGS="-Ctarget-cpu=$MARCH --cap-lints=allow" CARGO_TARGET_DIR=target

fetch() {
  mkdir -p ../fetcher/src
  touch ../fetcher/src/lib.rs
  printf '[workspace]\n[package]\nname = "fetcher"\n[dependencies]\nrulinalg = "=0.4.2"\n' >../fetcher/Cargo.toml
  (cd ../fetcher && cargo vendor --respect-source-config)
  cp -a ../fetcher/vendor/rulinalg/. .
  printf '\n[workspace]\n' >>Cargo.toml
  mkdir examples
  cp "$HERE/measure.rs" examples
}
# Each way of building has dependencies of its own, and they are not timed.
clean() {
  build
  cargo clean --release -p rulinalg
}
build() { $CARGO test --release --lib --tests --examples --no-run; }
sizes() { find target/release/deps -type f -executable -name 'rulinalg-*' -exec size -A {} +; }

check() {
  ($CARGO test --release --lib --tests --no-fail-fast || true) |
    awk '/^test .* \.\.\. / { print ($NF == "ok" ? "PASS" : "FAIL"), $2 }'
}

timer() {
  $CARGO build --release --example measure
  cp target/release/examples/measure .
}
