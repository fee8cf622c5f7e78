#define ORDER 32
#define ELEMENT_WORDS (doubles ? 2 : 1)
#define WORDS (ORDER * ORDER * ELEMENT_WORDS)

static int doubles;

{% include "../repro/parts/site.c" %}

static void *stress(void *number)
{
    cl_uint input[WORDS], output[WORDS], transposed[WORDS], align_bits;
    size_t group;
    cl_event event;

    /* Neither part begins where the parent does, so a lost origin shows. */
    CL(clGetDeviceInfo(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof align_bits, &align_bits, NULL));
    size_t align = align_bits > 64 ? align_bits / 8 : 8;
    cl_buffer_region first = {align, sizeof input};
    cl_buffer_region second = {align + (sizeof input + align - 1) / align * align, sizeof input};
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, {{ self.queue_flags() }}, &status));
    cl_mem parent = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, second.origin + second.size, NULL, &status));
    cl_mem from = NEW(clCreateSubBuffer(parent, CL_MEM_READ_ONLY, CL_BUFFER_CREATE_TYPE_REGION, &first, &status));
    cl_mem to = NEW(clCreateSubBuffer(parent, CL_MEM_WRITE_ONLY, CL_BUFFER_CREATE_TYPE_REGION, &second, &status));
    cl_kernel kernel = NEW(clCreateKernel(program, "transpose", &status));
    CL(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof group, &group, NULL));
    if (group > 64) group = 64;
    size_t items = 16 * group; /* a work-group for each tile */
    CL(clSetKernelArg(kernel, 0, sizeof from, &from));
    CL(clSetKernelArg(kernel, 1, sizeof to, &to));

    for (long cycle = 0; next_cycle(cycle); cycle++) {
        fill(input, WORDS, (intptr_t)number, cycle);
        CL(clEnqueueWriteBuffer(queue, from, CL_FALSE, 0, sizeof input, input, 0, NULL, &event));
        complete(event);
        CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, &event));
        complete(event);
        CL(clEnqueueReadBuffer(queue, to, CL_FALSE, 0, sizeof output, output, 0, NULL, &event));
        complete(event);
        for (int i = 0; i < WORDS; i++) {
            int element = i / ELEMENT_WORDS;
            transposed[i] = input[(element % ORDER * ORDER + element / ORDER) * ELEMENT_WORDS + i % ELEMENT_WORDS];
        }
        compare(output, transposed, WORDS);
    }
    CL(clReleaseKernel(kernel));
    CL(clReleaseMemObject(from));
    CL(clReleaseMemObject(to));
    CL(clReleaseMemObject(parent));
    CL(clReleaseCommandQueue(queue));
    return NULL;
}
