/* A small threaded OpenCL program to try `clstress watch` and `clstress record` on.
 *
 *   cc -g -o application application.c -lOpenCL -lpthread
 *   ./application [THREADS]
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { PIXELS = 256, FRAMES = 100, MOST_THREADS = 64 };

static const char *source = "kernel void brighten(global int *pixels) { pixels[get_global_id(0)] += 10; }";

static void check(cl_int code, const char *what) {
    if (code != CL_SUCCESS) {
        fprintf(stderr, "%s: error %d\n", what, code);
        exit(1);
    }
}

/* What one thread has to itself. */
struct stream {
    pthread_t thread;
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem frame;
};

static void *brighten_frames(void *argument) {
    struct stream *own = argument;
    cl_command_queue queue = own->queue;
    cl_int pixels[PIXELS] = {0};
    size_t items = PIXELS;
    for (int done = 0; done < FRAMES; done++) {
        check(clEnqueueWriteBuffer(queue, own->frame, CL_FALSE, 0, sizeof pixels, pixels, 0, NULL, NULL), "write");
        check(clEnqueueNDRangeKernel(queue, own->kernel, 1, NULL, &items, NULL, 0, NULL, NULL), "launch");
        check(clEnqueueReadBuffer(queue, own->frame, CL_TRUE, 0, sizeof pixels, pixels, 0, NULL, NULL), "read");
    }
    if (pixels[PIXELS - 1] != 10 * FRAMES) {
        fprintf(stderr, "wrong result\n");
        exit(1);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 4;
    if (count < 1 || count > MOST_THREADS) {
        fprintf(stderr, "give 1 to %d threads\n", MOST_THREADS);
        return 2;
    }
    cl_int code;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code, "context");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
    check(code, "program");
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build");

    struct stream streams[MOST_THREADS], *end = streams + count;
    for (struct stream *own = streams; own < end; own++) {
        own->queue = clCreateCommandQueue(context, device, 0, &code);
        check(code, "queue");
        own->kernel = clCreateKernel(program, "brighten", &code);
        check(code, "kernel");
        own->frame = clCreateBuffer(context, CL_MEM_READ_WRITE, PIXELS * sizeof(cl_int), NULL, &code);
        check(code, "buffer");
        check(clSetKernelArg(own->kernel, 0, sizeof(cl_mem), &own->frame), "argument");
    }
    for (struct stream *own = streams; own < end; own++)
        check(pthread_create(&own->thread, NULL, brighten_frames, own), "thread");
    for (struct stream *own = streams; own < end; own++)
        pthread_join(own->thread, NULL);
    for (struct stream *own = streams; own < end; own++) {
        clReleaseMemObject(own->frame);
        clReleaseKernel(own->kernel);
        clReleaseCommandQueue(own->queue);
    }
    clReleaseProgram(program);
    clReleaseContext(context);
    puts("done");
    return 0;
}
