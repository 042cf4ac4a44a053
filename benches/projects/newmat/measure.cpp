#include "../measure.h"
#include <newmatap.h>

using namespace NEWMAT;

int main() {
  int n = 600;
  Matrix a(n, n), b(n, n), c;
  fill(a.Store(), n);
  fill(b.Store(), n);
  SymmetricMatrix symmetric;
  symmetric << a;
  LowerTriangularMatrix lower;
  UpperTriangularMatrix upper;
  MEASURE("product", , c = a * b);
  MEASURE("LU", , CroutMatrix factors(a));
  MEASURE("Cholesky", , lower = Cholesky(symmetric));
  MEASURE("QR", c = a, QRZ(c, upper));
  DiagonalMatrix values;
  SymmetricMatrix corner = symmetric.SymSubMatrix(1, n / 2);
  MEASURE("eigenvectors", , EigenValues(corner, values, c));
  ColumnVector signal = a.AsColumn(), real, imaginary;
  MEASURE("FFT", , FFT(signal, signal, real, imaginary));
}
