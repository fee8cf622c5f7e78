/* What the small applications in this folder share. Each is correct unless its argument is "wrong". */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BYTES = 1024 };

#define OK(call) ((call) == CL_SUCCESS ? (void)0 : (fprintf(stderr, "failed: %s\n", #call), exit(9)))

static int wrong;
static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static char host[BYTES];

static cl_command_queue new_queue(void) { return clCreateCommandQueue(context, device, 0, NULL); }

static cl_mem new_buffer(void) { return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL); }

static void begin(int argc, char **argv) {
    wrong = argc > 1 && !strcmp(argv[1], "wrong");
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = new_queue();
}
