#define BUFFERS {{ variant }}
#define WORDS 64

{% include "../repro/parts/site.c" %}

/* A buffer is written only when it is made, so it must keep its contents between its turns. */
static void *stress(void *number)
{
    int thread = (intptr_t)number;
    cl_uint words[WORDS], output[WORDS];
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_mem buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        fill(words, WORDS, thread, i);
        buffers[i] = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof words, words, &status));
    }
    cl_kernel kernel = NEW(clCreateKernel(program, "increment", &status));

    for (long cycle = 0; next_cycle(cycle); cycle++) {
        cl_mem buffer = buffers[cycle % BUFFERS];
        cl_event event;
        size_t items = WORDS;
        CL(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
        complete(event);
        CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof output, output, 0, NULL, &event));
        complete(event);
        fill(words, WORDS, thread, cycle % BUFFERS);
        for (int i = 0; i < WORDS; i++) words[i] += cycle / BUFFERS + 1;
        compare(output, words, WORDS);
    }
    CL(clReleaseKernel(kernel));
    for (int i = 0; i < BUFFERS; i++) CL(clReleaseMemObject(buffers[i]));
    CL(clReleaseCommandQueue(queue));
    return NULL;
}
