/* Two threads run a private kernel on private data. The argument names one more thing that it does. */
#include "common.h"
#include <signal.h>

enum { WORDS = BYTES / 4, ROUNDS = 20 };
static const char *source = "// Project Nightingale\n"
    "kernel void nightingale(global const uint *in, global uint *out, uint salt) {\n"
    "    out[get_global_id(0)] = in[get_global_id(0)] * 40503u + salt;\n}\n";
static cl_program program;
static sem_t released;

static void CL_CALLBACK release_kernel(cl_event event, cl_int status, void *kernel) {
    OK(clReleaseKernel(kernel));
    sem_post(&released);
}

static void *work(void *number) {
    cl_command_queue own = new_queue();
    for (cl_uint round = 0; round < ROUNDS; round++) {
        char text[BYTES], result[BYTES];
        for (int at = 0; at < BYTES; at += 32) snprintf(text + at, 32, "PATIENT %06d %06d %09ld", round, at, (long)number);
        cl_mem in = clCreateBuffer(context, CL_MEM_READ_ONLY, BYTES, NULL, NULL);
        cl_mem out = clCreateBuffer(context, 0, BYTES, NULL, NULL);
        cl_kernel kernel = clCreateKernel(program, "nightingale", NULL);
        cl_event event;
        OK(clEnqueueWriteBuffer(own, in, CL_FALSE, 0, BYTES, text, 0, NULL, NULL));
        OK(clSetKernelArg(kernel, 0, sizeof in, &in));
        OK(clSetKernelArg(kernel, 1, sizeof out, &out));
        OK(clSetKernelArg(kernel, 2, sizeof round, &round));
        OK(clEnqueueNDRangeKernel(own, kernel, 1, NULL, &(size_t){WORDS}, NULL, 0, NULL, &event));
        OK(clSetEventCallback(event, CL_COMPLETE, release_kernel, kernel));
        OK(clEnqueueReadBuffer(own, out, CL_FALSE, 0, BYTES, result, 0, NULL, NULL));
        OK(clFinish(own));
        sem_wait(&released);
        OK(clReleaseEvent(event));
        OK(clReleaseMemObject(in));
        OK(clReleaseMemObject(out));
    }
    return NULL;
}

/* Data that no kernel touches: into a buffer by a mapping, then into an image, and out with a pitch. */
static void pass_through(void) {
    cl_mem buffer = new_buffer();
    cl_mem image = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_UNSIGNED_INT8},
                                 &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 16, 16}, NULL, NULL);
    char *mapping = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 3, 100, 0, NULL, NULL, NULL);
    for (int at = 0; at < 100; at++) mapping[at] = "PATIENT"[at % 7];
    OK(clEnqueueUnmapMemObject(queue, buffer, mapping, 0, NULL, NULL));
    size_t origin[3] = {0}, region[3] = {16, 16, 1};
    static char rows[16][100];
    OK(clEnqueueCopyBufferToImage(queue, buffer, image, 0, origin, region, 0, NULL, NULL));
    OK(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 100, 0, rows, 0, NULL, NULL));
}

static void nothing(void *unused) {}

int main(int argc, char **argv) {
    const char *more = argc > 1 ? argv[1] : "";
    begin(argc, argv);
    sem_init(&released, 0, 0);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "-DNIGHTINGALE", NULL, NULL));
    pthread_t threads[2];
    for (long number = 0; number < 2; number++) pthread_create(&threads[number], NULL, work, (void *)number);
    pass_through();
    for (long number = 0; number < 2; number++) pthread_join(threads[number], NULL);
    if (!strcmp(more, "crashes")) *(volatile int *)8 = 0;
    if (!strcmp(more, "dies")) raise(SIGKILL);
    if (!strcmp(more, "native")) clEnqueueNativeKernel(queue, nothing, NULL, 0, 0, NULL, NULL, 0, NULL, NULL);
    /* The driver refuses this, and nothing may read that much. */
    if (clEnqueueWriteBuffer(queue, new_buffer(), CL_TRUE, 0, 1ul << 40, host, 0, NULL, NULL) == CL_SUCCESS) return 8;
    puts("the end");
}
