{#- The cycle with a depth. On an out-of-order queue, events chain the commands of each flight. -#}
{%- let by_event = config.wait == Some(Wait::Event) -%}
{%- let after = self.either(out_of_order, "AFTER(flight)", "0, NULL") -%}
{%- let link = self.either(out_of_order, "&event", "NULL") -%}
{%- let read_event = self.either(out_of_order || by_event, "&event", "NULL") -%}
{%- let output = self.either(launches, "flight->own.c", "flight->own.a") -%}
{%- let follows = self.either(out_of_order, "\n    follow(flight, event);", "") %}

#define DEPTH {{ config.depth }} /* the cycles that each thread keeps in flight */
static _Thread_local struct flight { struct objects own; cl_event last; void *mapping; } flights[DEPTH];
static _Thread_local float *results[DEPTH + 1];
static _Thread_local long begun, ended{% if finishing %}, finished_cycles{% endif %};
{%- if out_of_order %}
#define AFTER(flight) flight->last != NULL, flight->last ? &flight->last : NULL
{%- endif %}
{%- if out_of_order || by_event %}

static void follow(struct flight *flight, cl_event next) {
    if (flight->last) CL(clReleaseEvent(flight->last));
    flight->last = next;
}
{%- endif %}

static void read_result(cl_command_queue queue, long cycle) {
    struct flight *flight = &flights[cycle % DEPTH];
{%- if out_of_order || by_event %}
    cl_event event;
{%- endif %}
{%- if maps %}
    flight->mapping = NEW(clEnqueueMapBuffer(queue, {{ output }}, {{ block }}, CL_MAP_READ, 0, BYTES, {{ after }}, {{ read_event }}, &status));
{%- else if image && !launches %}
    CL(clEnqueueReadImage(queue, {{ output }}, {{ block }}, origin, region, 0, 0, results[cycle % (DEPTH + 1)], {{ after }}, {{ read_event }}));
{%- else %}
    CL(clEnqueueReadBuffer(queue, {{ output }}, {{ block }}, 0, BYTES, results[cycle % (DEPTH + 1)], {{ after }}, {{ read_event }}));
{%- endif %}
{%- if out_of_order || by_event %}
    follow(flight, event);
{%- endif %}
}

static void begin_cycle(cl_command_queue queue, const float *input, int thread) {
    struct flight *flight = &flights[begun % DEPTH];
    const float *from = input + first_row(thread, begun) * N;
{%- if out_of_order %}
    cl_event event;
{%- endif %}
{%- if maps %}
    void *mapping = NEW(clEnqueueMapBuffer(queue, flight->own.a, CL_TRUE, {{ map_write }}, 0, BYTES, {{ after }}, {{ link }}, &status));{{ follows }}
    memcpy(mapping, from, BYTES);
    CL(clEnqueueUnmapMemObject(queue, flight->own.a, mapping, {{ after }}, {{ link }}));
{%- else if image %}
    CL(clEnqueueWriteImage(queue, flight->own.a, CL_FALSE, origin, region, 0, 0, from, {{ after }}, {{ link }}));
{%- else %}
    CL(clEnqueueWriteBuffer(queue, flight->own.a, CL_FALSE, 0, BYTES, from, {{ after }}, {{ link }}));
{%- endif %}{{ follows }}
{%- if let Some(recipe) = recipe %}
    size_t items = {{ recipe.launch.items }}{% if let Some(group) = recipe.launch.group %}, group = {{ group }}{% endif %};
    CL(clEnqueueNDRangeKernel(queue, flight->own.kernel, 1, NULL, &items, {{ self.either(recipe.launch.group.is_some(), "&group", "NULL") }}, {{ after }}, {{ link }}));{{ follows }}
{%- endif %}
{%- if !blocking %}
    read_result(queue, begun);
{%- endif %}
    CL(clFlush(queue));
    begun++;
}

static void end_cycle(cl_command_queue queue, int thread) {
{%- if out_of_order || by_event || maps %}
    struct flight *flight = &flights[ended % DEPTH];
{%- endif %}
    float *result = results[ended % (DEPTH + 1)];
{%- if blocking %}
    read_result(queue, ended);
{%- else if finishing %}
    if (ended == finished_cycles) CL(clFinish(queue)), finished_cycles = begun;
{%- else %}
    CL(clWaitForEvents(1, &flight->last));
{%- endif %}
{%- if out_of_order || by_event %}
    follow(flight, NULL);
{%- endif %}
{%- if maps %}
    memcpy(result, flight->mapping, BYTES);
    CL(clEnqueueUnmapMemObject(queue, {{ output }}, flight->mapping, 0, NULL, {{ self.either(out_of_order, "&flight->last", "NULL") }}));
{%- endif %}
    check_result(result, thread, ended++);
}
