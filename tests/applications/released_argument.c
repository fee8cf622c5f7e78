/* A kernel is launched after its argument's last release. A sub-buffer keeps that alive, so the driver
 * survives. The correct one sets another argument first, and releases each one after its launch. */
#include "common.h"

int main(int argc, char **argv) {
    begin(argc, argv);
    const char *source = "kernel void clear(global int *data) { data[0] = 0; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    for (int round = 0; round < 20; round++) {
        cl_kernel kernel = clCreateKernel(program, "clear", NULL);
        cl_mem first = new_buffer(), second = new_buffer();
        clCreateSubBuffer(first, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, BYTES / 2}, NULL);
        OK(clSetKernelArg(kernel, 0, sizeof first, &first));
        OK(clReleaseMemObject(first));
        if (!wrong) OK(clSetKernelArg(kernel, 0, sizeof second, &second));
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        OK(clReleaseMemObject(second));
        OK(clFinish(queue));
        OK(clReleaseKernel(kernel));
    }
}
