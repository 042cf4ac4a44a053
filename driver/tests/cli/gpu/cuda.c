/* Stands in for CUDA's driver, and logs each call. The function that FAIL names fails. A kernel spoils its first buffer. */
#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLED                                                                                                         \
  fprintf(stderr, "%s\n", __func__), errno = ENOENT;                                                                   \
  if (!strcmp(getenv("FAIL"), __func__)) return 1

static int depth;

int cuInit(unsigned) { CALLED; return 0; }
int cuDeviceGet(int *device, int) { CALLED; return *device = 0; }
int cuDevicePrimaryCtxRetain(void **context, int) { CALLED; return *context = &depth, 0; }
int cuCtxPushCurrent_v2(void *context) { CALLED; assert(context == &depth && depth++ == 0); return 0; }
int cuCtxPopCurrent_v2(void **) { CALLED; assert(depth-- == 1); return 0; }
int cuModuleLoadData(const char **module, const char *ptx) { CALLED; assert(depth); return *module = ptx, 0; }
int cuMemAlloc_v2(void **buffer, size_t bytes) { CALLED; assert(depth && bytes); return *buffer = malloc(bytes), 0; }
int cuMemFree_v2(void *buffer) { CALLED; return free(buffer), 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t bytes) { CALLED; return memcpy(to, from, bytes), 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t bytes) { CALLED; return memcpy(to, from, bytes), 0; }
int cuStreamSynchronize(void *) { CALLED; return 0; }

int cuModuleGetFunction(const char **kernel, const char *ptx, const char *name) {
  CALLED;
  char entry[64];
  snprintf(entry, sizeof entry, ".entry %s(", name);
  return !(*kernel = strstr(ptx, entry));
}

int cuLaunchKernel(const char *kernel, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned rows,
                   unsigned planes, unsigned shared, void *, void **list, void **extra) {
  CALLED;
  size_t parameters = 0;
  for (const char *at = kernel; (at = strstr(at + 1, ".param ")) && at < strchr(kernel, ')');) parameters++;
  assert(depth && blocks && threads == 256 && y * z * rows * planes == 1 && !shared && !list);
  assert(extra[0] == (void *)1 && extra[2] == (void *)2 && *(size_t *)extra[3] == 8 * parameters && !extra[4]);
  for (size_t at = 0; at < 2; at++) *((char **)extra[1])[at] ^= 1;
  return 0;
}
