/* Once an event has failed, the specification leaves its context's state open. So each cycle takes
 * a fresh context, and from then on any error is accepted: only a crash counts. */

/* The specification forbids releasing objects while a command waits for a user event. */
static pthread_rwlock_t releases = PTHREAD_RWLOCK_INITIALIZER;

static void set_up(void)
{
    pick_device();
}
{%- if variant == "fail-two-gates" %}

{% include "../repro/parts/meeting.c" %}

static void fail_gate(void *gate)
{
    clSetUserEventStatus(gate, -1);
    clReleaseEvent(gate);
}
{%- endif %}

static void *stress(void *number)
{
    static cl_uint zeros[1024], sinks[THREADS][1024];
    cl_uint *sink = sinks[(intptr_t)number];
    for (long cycle = 0; next_cycle(cycle); cycle++) {
        cl_context context = new_context();
        cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
        cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &status));
        cl_event read = NULL;
{%- if variant == "fail-two-gates" %}

        pthread_rwlock_rdlock(&releases);
        cl_event gates[] = {NEW(clCreateUserEvent(context, &status)), NEW(clCreateUserEvent(context, &status))};
        CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof zeros, sink, 2, gates, &read));
        meet(gates[0], gates[1], fail_gate);
        pthread_rwlock_unlock(&releases);
{%- else %}

        cl_event failed = NEW(clCreateUserEvent(context, &status));
        CL(clSetUserEventStatus(failed, -1));
        if (clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof zeros, sink, 1, &failed, &read)) read = NULL;
        clReleaseEvent(failed);
{%- endif %}

        pthread_rwlock_wrlock(&releases);
        clFlush(queue);
        for (cl_int looks = 0, state; read && looks < 10; looks++) { /* the read may never end */
            if (clGetEventInfo(read, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL) || state <= 0) break;
            usleep(200);
        }
        if (read) clReleaseEvent(read);
        clReleaseMemObject(buffer);
        clReleaseCommandQueue(queue);
        clReleaseContext(context);
        pthread_rwlock_unlock(&releases);
    }
    return NULL;
}
