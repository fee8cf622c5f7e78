#define WORDS 1024

static const char *const source =
{{ text::program(source) }};
static cl_context context;

static void complete(cl_event event) {
    CL(clWaitForEvents(1, &event));
    CL(clReleaseEvent(event));
}

static void *stress(void *number) {
    /* The process id makes a program that no cache has seen. */
    cl_uint answer = getpid() * 40503u{% if distinct %} + (size_t)number{% endif %}, input[WORDS];
    cl_uint *output = between_margins(allocate(sizeof input + 2 * MARGIN), sizeof input);
    char text[1024];
    snprintf(text, sizeof text, "#define ANSWER %uu\n%s", answer, source);
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof input, NULL, &status));
    cl_event event;
    size_t items = WORDS;
    for (cl_uint i = 0; i < WORDS; i++) input[i] = ((size_t)number * WORDS + i) * 2654435761u;

    wait_for_all();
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
    for (int i = 0; i < WORDS; i++) input[i] ^= answer;
    check_margins(output, sizeof input);
    compare(output, input, sizeof input, "the result");

    wait_for_all();
    CL(clReleaseMemObject(buffer));
    CL(clReleaseCommandQueue(queue));
    return NULL;
}
