# Reference BLAS, from LAPACK: Fortran.

fetch() {
  debian_source lapack
  cp make.inc.example make.inc
  # The testers' largest size is 9, at which the guards choose the original loops.
  sed -i '/VALUES OF N/s/ 9  / 65 /' BLAS/TESTING/?blat[23].in
}
clean() { make -C BLAS/SRC clean; }
build() { make -C BLAS/SRC FC="$FC" FFLAGS="$FLAGS"; }
sizes() { size -A librefblas.a; }

# The testers compare with loops of their own, so conure does not compile them.
check() {
  rm -f BLAS/TESTING/*.out
  make -k -C BLAS/TESTING run FC=flang-22 FFLAGS=-O1 >&2 || echo "FAIL make"
  awk '/Test of subprogram/ { name = $NF }
       /- PASS -/ { print "PASS", name }
       /PASSED THE/ { print "PASS", $1, $4 }
       /FAIL|FATAL|SUSPECT/ { print "FAIL", FILENAME, $0 }' BLAS/TESTING/*.out
}

timer() {
  clang-22 -O2 -c "$HERE/measure.c"
  flang-22 measure.o librefblas.a -o measure
}
