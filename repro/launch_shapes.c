#define WORDS 512
#define GROUPS 4

{% include "../repro/parts/site.c" %}

/* Launches shape number `turn`, of 12, and adds to `expected` what the kernel must add. */
static void launch(cl_command_queue queue, cl_kernel kernel, size_t largest, long turn, cl_uint *expected)
{
    size_t group = (size_t[]){1, 3, 16, 64}[turn % 4], offset = (size_t[]){0, 1, 100}[turn % 3];
    if (group > largest) group = largest;
    size_t items = GROUPS * group;
    cl_event event;
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, &offset, &items, &group, 0, NULL, &event));
    complete(event);
    for (size_t i = 0; i < items; i++) expected[offset + i] += offset << 24 | group << 16 | i / group << 8 | i % group;
}

static void *stress(void *number)
{
    int thread = (intptr_t)number;
    cl_uint words[WORDS] = {0}, output[WORDS];
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, {{ self.queue_flags() }}, &status));
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof words, NULL, &status));
    cl_kernel kernel = NEW(clCreateKernel(program, "shape", &status));
    cl_event event;
    size_t largest;
    CL(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CL(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof largest, &largest, NULL));

    compiling++; /* a driver may compile each shape at its first launch */
    CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof words, words, 0, NULL, &event));
    complete(event);
    for (int turn = 0; turn < 12; turn++) launch(queue, kernel, largest, thread + turn, words);
    compiling--;

    for (long cycle = 0; next_cycle(cycle); cycle++) {
        fill(words, WORDS, thread, cycle);
        CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof words, words, 0, NULL, &event));
        complete(event);
        launch(queue, kernel, largest, thread + cycle, words);
        CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof output, output, 0, NULL, &event));
        complete(event);
        compare(output, words, WORDS);
    }
    CL(clReleaseKernel(kernel));
    CL(clReleaseMemObject(buffer));
    CL(clReleaseCommandQueue(queue));
    return NULL;
}
