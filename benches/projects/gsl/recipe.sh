# The linear algebra of the GNU Scientific Library: C.

PARTS="linalg eigen blas cblas permutation matrix vector block complex sort rng ieee-utils err test sys utils"

fetch() {
  debian_source gsl
  find . -exec touch -r configure {} +
  ./configure --disable-shared --disable-dependency-tracking CC=clang-22 CFLAGS=-O0
  make -C gsl
}
clean() { for part in $PARTS; do rm -f "$part"/*.l[ao]; done; }
build() { for part in $PARTS; do make -C "$part" CC="$CC" CFLAGS="$FLAGS"; done; }
sizes() { for part in $PARTS; do size -A "$part"/.libs/*.a; done; }

check() {
  for part in cblas linalg eigen matrix vector permutation sort; do verdict "$part" make -C "$part" check; done
}

timer() {
  clang-22 -O2 -I. "$HERE/measure.c" $(for part in $PARTS; do echo "$part"/.libs/*.a; done) -lm -o measure
}
