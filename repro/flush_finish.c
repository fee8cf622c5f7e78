#define WORDS ((size_t){{ self.bytes().div_ceil(4) }})
#define BYTES (WORDS * sizeof(cl_uint))

{% include "../repro/parts/site.c" %}

static void expect_complete(cl_event event, const char *command)
{
    cl_int state = status_of(event);
    if (state != CL_COMPLETE) FAIL("after clFinish, the %s's event has status %d, not CL_COMPLETE", command, state);
    CL(clReleaseEvent(event));
}

static void *stress(void *number)
{
{%- if variant != "shared" %}
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
{%- endif %}
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, &status));
    cl_uint *input = allocate(BYTES), *output = allocate(BYTES);
    for (long cycle = 0; next_cycle(cycle); cycle++) {
        cl_event write, read;
        fill(input, WORDS, (intptr_t)number, cycle);
        CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, input, 0, NULL, &write));
        CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, output, 0, NULL, &read));
        CL(clFlush(queue));
        CL(clFinish(queue));
        expect_complete(read, "read");
        expect_complete(write, "write");
        compare(output, input, WORDS);
    }
    free(input);
    free(output);
    CL(clReleaseMemObject(buffer));
{%- if variant != "shared" %}
    CL(clReleaseCommandQueue(queue));
{%- endif %}
    return NULL;
}
