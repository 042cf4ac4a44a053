/* Runs a product and then a sweep of roots, in the way that its argument names, and prints a hash of each result. */
#define _GNU_SOURCE
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) void multiply(int n, double c[n][n], double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * a[k][j];
}

__attribute__((noinline)) void roots(int n, double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) c[j][i] = sqrt(c[j][i]) / 3;
}

static int size = 70, is_negative;

__attribute__((optnone)) static void *work(void *) {
  long count = (long)size * size;
  double *a = malloc(count * sizeof *a), *c = malloc(count * sizeof *c);
  unsigned long hash = 0, bits;
  for (long at = 0; at < count; at++) a[at] = 1.0 / (at + 3), c[at] = is_negative && at == 99 ? -1e9 : at;
  errno = EINTR;
  multiply(size, (void *)c, (void *)a);
  roots(size, (void *)c);
  int error = errno;
  for (long at = 0; at < count; at++) memcpy(&bits, &c[at], sizeof bits), hash = hash * 31 + (isnan(c[at]) ? 0 : bits);
  printf("%lx, errno %d\n", hash, error), fflush(stdout);
  return NULL;
}

int main(int count, char **arguments) {
  const char *way = count > 1 ? arguments[1] : "";
  size = atoi(way) ? atoi(way) : size;
  is_negative = !strcmp(way, "negative");
  if (!strcmp(way, "upward")) fesetround(FE_UPWARD);
  work(NULL);
  if (!strcmp(way, "again"))
    for (int turn = 0; turn < 4; turn++) work(NULL);
  if (!strcmp(way, "fork") && fork()) wait(NULL);
  if (!strcmp(way, "fork")) work(NULL);
  pthread_t threads[8];
  for (int at = 0; at < 8 && !strcmp(way, "threads"); at++) pthread_create(&threads[at], NULL, work, NULL);
  for (int at = 0; at < 8 && !strcmp(way, "threads"); at++) pthread_join(threads[at], NULL);
}
