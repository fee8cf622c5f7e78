/* A libcuda.so.1 with one device, called NAME, whose reads write EXTRA bytes too many. */
#include <stdio.h>
#include <string.h>

static char memory[4 + EXTRA];

int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int room, int device) { snprintf(name, room, "%s", NAME); return 0; }
int cuCtxCreate_v2(void **context, unsigned flags, int device) { *context = memory; return 0; }
int cuCtxDestroy_v2(void *context) { return 0; }
int cuMemAlloc_v2(void **address, size_t bytes) { *address = memory; return 0; }
int cuMemFree_v2(void *address) { return 0; }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) { memcpy(to, from, bytes + EXTRA); return 0; }
