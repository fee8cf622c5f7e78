/* Makes a few calls of each shape, for the tests of the layer itself. With an argument, it leaks. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    (void)argv;
    cl_platform_id platform;
    cl_device_id device, part;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_device_partition_property one_unit[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0};
    clCreateSubDevices(device, one_unit, 1, &part, NULL);
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_context context = clCreateContext(properties, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);

    static int words[2048];
    for (int i = 0; i < 2048; i++) words[i] = i;
    clReleaseMemObject(clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL));
    cl_mem whole = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof words, words, NULL);
    cl_buffer_region half = {4096, 4096};
    cl_mem sub = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, NULL);
    cl_event event;
    clEnqueueReadBuffer(queue, sub, CL_FALSE, 0, 4, words, 0, NULL, &event);
    clWaitForEvents(1, &event);
    printf("the sub-buffer begins with %d\n", words[0]);

    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 2};
    cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, NULL);
    size_t origin[] = {1, 0, 0}, region[] = {4, 2, 1};
    clEnqueueWriteImage(queue, image, CL_TRUE, origin, region, 0, 0, words, 1, &event, NULL);

    const char *source[] = {"kernel void k(global int *p, ", "int n) { *p = n; }"};
    cl_program program = clCreateProgramWithSource(context, 2, source, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, "-w", NULL, NULL) != CL_SUCCESS) {
        char log[100];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        return puts(log), 1;
    }
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    int seven = 7;
    clSetKernelArg(kernel, 0, sizeof sub, &sub);
    clSetKernelArg(kernel, 1, sizeof seven, &seven);
    size_t items[] = {4, 2}, group[] = {2, 1};
    cl_int launched = clEnqueueNDRangeKernel(queue, kernel, 2, NULL, items, group, 0, NULL, NULL);
    printf("the launch gives %d\n", launched);

    char *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, 1024, 0);
    clEnqueueSVMMemcpy(queue, CL_TRUE, svm + 128, words, 64, 0, NULL, NULL);
    clFinish(queue);
    if (argc == 1) {
        clSVMFree(context, svm);
        clReleaseDevice(part);
    }
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseEvent(event);
    clReleaseMemObject(image);
    clReleaseMemObject(sub);
    clReleaseMemObject(whole);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
