{% include "../repro/parts/site.c" %}

static void CL_CALLBACK on_complete(cl_event event, cl_int state, void *counter)
{
    if (state != CL_COMPLETE) FAIL("a callback for CL_COMPLETE was given the status %d", state);
{%- if variant == "release-in-callback" %}
    check(clReleaseEvent(event), "clReleaseEvent"); /* the program's only reference */
{%- else %}
    (void)event;
{%- endif %}
    ++*(atomic_long *)counter;
}

/* The alarm goes off if a callback never comes. */
static void await_callbacks(atomic_long *counter, long wanted)
{
    while (*counter < wanted) sched_yield();
    if (*counter > wanted) FAIL("a callback ran twice");
}

static void *stress(void *number)
{
    int thread = (intptr_t)number;
{%- if variant == "release-in-callback" %}
    static atomic_long delivered[THREADS];
    for (long cycle = 0; next_cycle(cycle); cycle++) {
        cl_event event = NEW(clCreateUserEvent(context, &status));
        CL(clSetEventCallback(event, CL_COMPLETE, on_complete, &delivered[thread]));
        CL(clSetUserEventStatus(event, CL_COMPLETE));
        await_callbacks(&delivered[thread], cycle + 1);
    }
{%- else %}
    enum { WORDS = 1024 };
    cl_uint input[WORDS], output[WORDS];
{%- if variant == "callbacks" %}
    static atomic_long early[THREADS], late[THREADS];
{%- endif %}
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof input, NULL, &status));
{%- if variant == "chain" %}
    cl_command_queue other_queue = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_mem target = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof input, NULL, &status));
{%- endif %}
    for (long cycle = 0; next_cycle(cycle); cycle++) {
        fill(input, WORDS, thread, cycle);
{%- if variant == "chain" %}
        cl_event write, copy, read;
        CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof input, input, 0, NULL, &write));
        CL(clFlush(queue));
        CL(clEnqueueCopyBuffer(other_queue, buffer, target, 0, 0, sizeof input, 1, &write, &copy));
        CL(clFlush(other_queue));
        CL(clEnqueueReadBuffer(queue, target, CL_FALSE, 0, sizeof output, output, 1, &copy, &read));
{%- else %}
        cl_event gate = NEW(clCreateUserEvent(context, &status)), write, read;
        CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof input, input, 1, &gate, &write));
        CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof output, output, 0, NULL, &read));
{%- if variant == "callbacks" %}
        CL(clSetEventCallback(read, CL_COMPLETE, on_complete, &early[thread]));
{%- else %}
        if (status_of(write) == CL_COMPLETE || status_of(read) == CL_COMPLETE)
            FAIL("a command was complete before its user event was set");
{%- endif %}
        CL(clSetUserEventStatus(gate, CL_COMPLETE));
{%- endif %}
        CL(clWaitForEvents(1, &read));
        CL(clWaitForEvents(1, &write));
{%- if variant == "callbacks" %}
        CL(clSetEventCallback(read, CL_COMPLETE, on_complete, &late[thread]));
{%- endif %}
        CL(clReleaseEvent(read));
        CL(clReleaseEvent(write));
        CL(clReleaseEvent({% if variant == "chain" %}copy{% else %}gate{% endif %}));
{%- if variant == "callbacks" %}
        await_callbacks(&early[thread], cycle + 1);
        await_callbacks(&late[thread], cycle + 1);
{%- endif %}
        compare(output, input, WORDS);
    }
{%- if variant == "chain" %}
    CL(clReleaseMemObject(target));
    CL(clReleaseCommandQueue(other_queue));
{%- endif %}
    CL(clReleaseMemObject(buffer));
    CL(clReleaseCommandQueue(queue));
{%- endif %}
    return NULL;
}
