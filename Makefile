BUILD_PACKAGES = llvm-22 llvm-22-dev clang-22 g++ python3
TEST_PACKAGES = $(BUILD_PACKAGES) flang-22 libflang-22-dev lld-22 libomp-22-dev libclang-rt-22-dev chromium autoconf cmake meson ninja-build qemu-user \
  ccache sccache distcc libopenmpi-dev ocl-icd-libopencl1
CONURE = target/release/conure
VENV = target/venv
# The tests run kernels on PoCL, an OpenCL device that needs no GPU, and assemble them with NVIDIA's ptxas.
POCL = target/pocl/etc/OpenCL/vendors/pocl.icd
PTXAS = target/ptxas/nvidia/cuda_nvcc/bin/ptxas

.PHONY: demo test test-python pocl bench dist build packages

# Optimizes a matrix product written in C, checks the result and prints the speed-up.
demo: build
	benches/kernels/compare benches/kernels/classic/2mm.c --conure $(CONURE) --no-polly

test: packages test-python $(PTXAS)
	@$(MAKE) --no-print-directory pocl || true
	cargo test --workspace --exclude conure-benches --exclude conure-polyhedra-python --all-features --locked -- \
	  $$(test -e $(POCL) || echo --skip on_pocl)
	@test -e $(POCL) || echo 'The tests named on_pocl, which run kernels, were left out: PoCL needs micromamba and conda-forge.'

pocl: $(POCL)

$(POCL):
	micromamba create --quiet --yes --prefix "$(CURDIR)/target/pocl" --channel conda-forge pocl-cpu

$(PTXAS): | $(VENV)/bin/pytest
	$(VENV)/bin/pip install --quiet --upgrade --target target/ptxas nvidia-cuda-nvcc-cu12

# Builds the Python module as a wheel, installs it and tests it.
test-python: $(VENV)/bin/pytest
	rm -rf target/wheels
	$(VENV)/bin/maturin build --quiet --profile dev --manifest-path polyhedra/python/Cargo.toml --out target/wheels
	$(VENV)/bin/pip install --quiet --force-reinstall --no-index target/wheels/*.whl
	$(VENV)/bin/pytest --quiet -p no:cacheprovider polyhedra/python/tests

$(VENV)/bin/pytest:
	@scripts/install-packages python3-venv
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet maturin mypy pytest ruff scipy-stubs

# Times every kernel beside LLVM and Polly, and the products beside OpenBLAS.
bench: packages build
	benches/kernels/compare benches/kernels/classic benches/kernels/wild --conure $(CONURE)
	@scripts/install-packages libopenblas-dev
	benches/blas/compare $(CONURE)

# An archive and a Debian package, in target/dist.
dist: build
	scripts/package target/release target/dist

build:
	@scripts/install-packages $(BUILD_PACKAGES)
	cargo build --release --locked -p conure

packages:
	@scripts/install-packages $(TEST_PACKAGES)
