# An image codec, without its assembly: C. Its tests compare checksums of whole images.

fetch() { debian_source libjpeg-turbo; }
clean() {
  rm -rf build
  cmake -B build -DWITH_SIMD=0 -DENABLE_SHARED=0 -DCMAKE_C_FLAGS="$FLAGS -ffp-contract=off" -DFLOATTEST=no-fp-contract
}
build() { make -C build; }
sizes() { size -A build/libturbojpeg.a; }

check() { (cd build && ctest || true) | awk '/Test +#/ { print (/ Passed / ? "PASS" : "FAIL"), $4 }'; }

timer() {
  clang-22 -O2 -I. "$HERE/measure.c" build/libturbojpeg.a -o measure
}
