/* Stands in front of OpenCL's loader, whose path is LOADER. Each call sets errno, and the function that FAIL names fails. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef long function(long, long, long, long, long, long, long, long, long);

#define FORWARD(name, failure)                                                                                         \
  long name(long a, long b, long c, long d, long e, long f, long g, long h, long i) {                                  \
    if (errno = ENOENT, !strcmp(getenv("FAIL"), #name)) return failure;                                                \
    return ((function *)dlsym(dlopen(LOADER, RTLD_NOW | RTLD_DEEPBIND), #name))(a, b, c, d, e, f, g, h, i);            \
  }

FORWARD(clGetPlatformIDs, -1)
FORWARD(clGetDeviceIDs, -1)
FORWARD(clGetDeviceInfo, -1)
FORWARD(clCreateContext, 0)
FORWARD(clCreateCommandQueueWithProperties, 0)
FORWARD(clCreateProgramWithIL, 0)
FORWARD(clBuildProgram, -1)
FORWARD(clReleaseProgram, -1)
FORWARD(clCreateKernel, 0)
FORWARD(clCreateBuffer, 0)
FORWARD(clReleaseMemObject, -1)
FORWARD(clEnqueueWriteBuffer, -1)
FORWARD(clEnqueueReadBuffer, -1)
FORWARD(clSetKernelArg, -1)
FORWARD(clEnqueueNDRangeKernel, -1)
FORWARD(clWaitForEvents, -1)
FORWARD(clReleaseEvent, -1)
