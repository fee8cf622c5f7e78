/* Two threads set and launch one kernel object. The correct one holds a mutex around both calls. */
#include "common.h"

static cl_kernel kernel;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *unused) {
    cl_command_queue own = new_queue();
    size_t one = 1;
    for (cl_int round = 0; round < 40; round++) {
        if (!wrong) pthread_mutex_lock(&mutex);
        OK(clSetKernelArg(kernel, 0, sizeof round, &round));
        OK(clEnqueueNDRangeKernel(own, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
        if (!wrong) pthread_mutex_unlock(&mutex);
    }
    OK(clFinish(own));
    return unused;
}

int main(int argc, char **argv) {
    begin(argc, argv);
    const char *source = "kernel void idle(int round) {}";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    kernel = clCreateKernel(program, "idle", NULL);
    pthread_t other;
    pthread_create(&other, NULL, work, NULL);
    work(NULL);
    return pthread_join(other, NULL);
}
