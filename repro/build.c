#define WORDS 1024

{% include "../repro/parts/source.c" %}

{% include "../repro/parts/site.c" %}

{% include "../repro/parts/margins.c" %}

static void *stress(void *number)
{
    /* The process id makes a program that no cache has seen. */
    cl_uint answer = getpid() * 40503u{% if variant == "distinct" %} + (intptr_t)number{% endif %}, input[WORDS];
    cl_uint *output = between_margins(allocate(sizeof input + 2 * MARGIN), sizeof input);
    char text[1024];
    snprintf(text, sizeof text, "#define ANSWER %uu\n%s", answer, source);
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof input, NULL, &status));
    cl_event event;
    size_t items = WORDS;
    fill(input, WORDS, (intptr_t)number, 0);

    pthread_barrier_wait(&together);
    compiling++; /* any call may have to wait for another thread's build */
    cl_program program = build(context, text, "");
    cl_kernel kernel = NEW(clCreateKernel(program, "answer", &status));
    CL(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof input, input, 0, NULL, &event));
    complete(event);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
    complete(event);
    CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof input, output, 0, NULL, &event));
    complete(event);
    CL(clReleaseKernel(kernel));
    CL(clReleaseProgram(program));
    compiling--;
    for (int i = 0; i < WORDS; i++) input[i] ^= answer;
    check_margins(output, sizeof input);
    compare(output, input, WORDS);

    pthread_barrier_wait(&together);
    CL(clReleaseMemObject(buffer));
    CL(clReleaseCommandQueue(queue));
    return NULL;
}
