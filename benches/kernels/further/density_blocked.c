/* Density matrix from orbital coefficients and occupations, lower triangle in cache blocks and then mirrored. */
#include "harness.h"

#define BLOCK 48
#define MIN(a, b) ((a) < (b) ? (a) : (b))

KERNEL void build_density(int nbasis, int nocc, const double *coef, const double *occ, double *dens) {
  for (int i = 0; i < nbasis * nbasis; i++)
    dens[i] = 0.0;

  for (int mu0 = 0; mu0 < nbasis; mu0 += BLOCK) {
    int mu1 = MIN(mu0 + BLOCK, nbasis);
    for (int nu0 = 0; nu0 <= mu0; nu0 += BLOCK) {
      for (int k0 = 0; k0 < nocc; k0 += BLOCK) {
        int k1 = MIN(k0 + BLOCK, nocc);
        for (int mu = mu0; mu < mu1; mu++) {
          int nu1 = MIN(nu0 + BLOCK, mu + 1);
          for (int nu = nu0; nu < nu1; nu++) {
            double sum = dens[mu * nbasis + nu];
            for (int k = k0; k < k1; k++)
              sum += occ[k] * coef[mu * nocc + k] * coef[nu * nocc + k];
            dens[mu * nbasis + nu] = sum;
          }
        }
      }
    }
  }

  for (int mu = 0; mu < nbasis; mu++)
    for (int nu = 0; nu < mu; nu++)
      dens[nu * nbasis + mu] = dens[mu * nbasis + nu];
}

int timed_size(void) { return 850; }

void run(int n) {
  int nocc = n / 2 + 1;
  double *coef = doubles(n * nocc), *occ = doubles(nocc), *dens = doubles(n * n);
  start();
  build_density(n, nocc, coef, occ, dens);
  stop();
}
