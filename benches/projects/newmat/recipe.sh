# A matrix library: C++.

fetch() {
  debian_source newmat
  touch config.h
  make -f nm_gnu.mak tmt CXX=clang++-22 CXXFLAGS="-std=gnu++98 -w"
}
clean() { find . -name "*.[ao]" ! -name "tmt*" -delete; }
build() { make -f nm_gnu.mak libnewmat.a CXX="$CXX" CXXFLAGS="-std=gnu++98 -w $FLAGS"; }
sizes() { size -A libnewmat.a; }

# Each test is a matrix that must be zero, but for one that shows that another would be noticed.
check() {
  make -f nm_gnu.mak tmt CXX=clang++-22 >&2
  ./tmt | awk '/^Number of matrices/ { count = $NF }
               /^Number of non-zero/ { for (i = 1; i <= count; i++) print (i < $NF ? "FAIL" : "PASS"), i }'
}

timer() {
  clang++-22 -std=gnu++98 -w -O2 -I. "$HERE/measure.cpp" libnewmat.a -o measure
}
