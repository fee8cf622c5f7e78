#define WORDS 1024

{% include "../repro/parts/site.c" %}
{%- if variant == "last-release" %}

{% include "../repro/parts/meeting.c" %}

static void release(void *buffer)
{
    CL(clReleaseMemObject(buffer));
}
{%- endif %}

static void *stress(void *number)
{
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_uint input[WORDS], output[WORDS];
    cl_event event;
    for (long cycle = 0; next_cycle(cycle); cycle++) {
        fill(input, WORDS, (intptr_t)number, cycle);
{%- if variant == "last-release" %}
        cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof input, input, &status));
        CL(clRetainMemObject(buffer));
        CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof output, output, 0, NULL, &event));
        complete(event);
        meet(buffer, buffer, release);
{%- else %}
{%- if variant == "images" %}
        size_t origin[3] = {0, 0, 0}, region[3] = {16, 16, 1}, row_bytes = sizeof input / 16, pitch;
        cl_mem object = new_image(context, 16, 16);
        char *mapped = NEW(clEnqueueMapImage(queue, object, CL_TRUE, CL_MAP_WRITE, origin, region, &pitch, NULL,
                                             0, NULL, NULL, &status));
        for (int row = 0; row < 16; row++) memcpy(mapped + row * pitch, (char *)input + row * row_bytes, row_bytes);
{%- else %}
        cl_mem object = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof input, NULL, &status));
        void *mapped = NEW(clEnqueueMapBuffer(queue, object, CL_TRUE, CL_MAP_WRITE, 0, sizeof input, 0, NULL, NULL, &status));
        memcpy(mapped, input, sizeof input);
{%- endif %}
        CL(clEnqueueUnmapMemObject(queue, object, mapped, 0, NULL, &event));
        complete(event);
        CL(clRetainMemObject(object));
        CL(clReleaseMemObject(object));
{%- if variant == "images" %}
        CL(clEnqueueReadImage(queue, object, CL_FALSE, origin, region, 0, 0, output, 0, NULL, &event));
{%- else %}
        CL(clEnqueueReadBuffer(queue, object, CL_FALSE, 0, sizeof output, output, 0, NULL, &event));
{%- endif %}
        complete(event);
        CL(clReleaseMemObject(object));
{%- endif %}
        compare(output, input, WORDS);
    }
    CL(clReleaseCommandQueue(queue));
    return NULL;
}
