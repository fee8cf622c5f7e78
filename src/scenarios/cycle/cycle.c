{%- let shared_context = config.context != Some(Contexts::Private) -%}
{%- let shared_queue = shared_context && config.queue == Some(Sharing::Shared) -%}
{%- let pinned = self.pins_host_buffers() -%}
{%- let image = config.transfer == Some(Transfer::Image) -%}
{%- let maps = config.transfer == Some(Transfer::Map) -%}
{%- let host_flag = self.either(maps && config.host_memory == Some(HostMemory::Pinned), " | CL_MEM_ALLOC_HOST_PTR", "") -%}
{%- let map_write = self.either(since_1_2, "CL_MAP_WRITE_INVALIDATE_REGION", "CL_MAP_WRITE") -%}
{%- let out_of_order = config.order == QueueOrder::OutOfOrder -%}
{%- let overlaps = config.depth > 0 -%}
{%- let waits = verifies || !overlaps -%}
{%- let kind = self.either(image, "image", "buffer") -%}
{%- let blocking = config.wait == Some(Wait::Blocking) -%}
{%- let finishing = config.wait == Some(Wait::Finish) -%}
{%- let events = profiled || !(blocking || finishing) || blocking && out_of_order -%}
{%- let completes = waits && events && !finishing -%}
{%- let launch_events = profiled || !(blocking || finishing) -%}
{%- let end_event = self.either(launch_events, "&event", "NULL") -%}
{%- let recipe = self.matmul() -%}
{%- let launches = recipe.is_some() -%}
{%- let block = self.either(blocking, "CL_TRUE", "CL_FALSE") -%}
{%- let event = self.either(events, "&event", "NULL") -%}

#define N {{ self.order() }} /* the columns of A and C, and the order of B */
#define ROWS ((size_t){{ self.bytes() / 4 / self.order() }})
#define BYTES (ROWS * N * sizeof(float))
#define PERIOD 251 /* the input repeats after this many rows, and each cycle starts at another */
#define INPUT_BYTES ((size_t){{ self.input_bytes() }}) /* as in clstress; more than BYTES and PERIOD rows */
{%- if let Some(recipe) = recipe %}

/* C = A x B */
static const char *const source =
{{ text::program(recipe.source) }};
{%- endif %}

{% if image -%}
static const size_t origin[3] = {0, 0, 0}, region[3] = { {{- self.image_size().0 }}, {{ self.image_size().1 }}, 1};
{% endif -%}
static float rows[PERIOD][N], b_values[N][N]{% if verifies %}, expected[PERIOD][N]{% endif %}{% if !pinned %}, *input{% endif %};
{%- if completes %}

static void complete(cl_event event) {
    CL(clWaitForEvents(1, &event));
{%- if profiled %}
{% include "stamps.c" %}
{%- endif %}
    CL(clReleaseEvent(event));
}
{%- endif %}
{%- if pinned %}

/* Host memory that the driver has pinned. */
struct pinned { cl_mem buffer; cl_command_queue queue; float *floats; };

static struct pinned pin(cl_context context, size_t bytes) {
    size_t whole = bytes + 2 * MARGIN;
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, whole, NULL, &status));
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_map_flags both = CL_MAP_READ | CL_MAP_WRITE;
    void *mapping = NEW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, both, 0, whole, 0, NULL, NULL, &status));
    return (struct pinned){buffer, queue, between_margins(mapping, bytes)};
}

static void unpin(struct pinned memory) {
    CL(clEnqueueUnmapMemObject(memory.queue, memory.buffer, (char *)memory.floats - MARGIN, 0, NULL, NULL));
    CL(clFinish(memory.queue));
    CL(clReleaseMemObject(memory.buffer));
    CL(clReleaseCommandQueue(memory.queue));
}
{%- endif %}

static void fill_input(float *floats) {
    for (size_t row = 0; row < ROWS + PERIOD; row++) memcpy(floats + row * N, rows[row % PERIOD], sizeof *rows);
}

{% if shared_context -%}
/* All threads share these. */
static cl_context context;
{%- else -%}
/* Each thread has its own. */
static _Thread_local cl_context context;
{%- endif %}
{%- let scope = self.either(shared_context, "static", "static _Thread_local") %}
{%- if launches %}
{{ scope }} cl_program program;
{%- endif %}
{{ scope }} cl_mem b;
{%- if shared_queue %}
static cl_command_queue queue;
{%- endif %}
{%- if pinned %}
{{ scope }} struct pinned pinned_input;
{%- endif %}

static void open_context(void) {
    context = new_context();
{%- if let Some(recipe) = recipe %}
    program = build(context, source, {{ text::string(recipe.options) }});
{%- endif %}
    b = NEW(clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof b_values, b_values, &status));
{%- if shared_queue %}
    queue = NEW(clCreateCommandQueue(context, device, {{ self.queue_flags() }}, &status));
{%- endif %}
{%- if pinned %}
    pinned_input = pin(context, INPUT_BYTES);
    fill_input(pinned_input.floats);
{%- endif %}
}

static void close_context(void) {
{%- if pinned %}
    unpin(pinned_input);
{%- endif %}
{%- if shared_queue %}
    CL(clReleaseCommandQueue(queue));
{%- endif %}
    CL(clReleaseMemObject(b));
{%- if launches %}
    CL(clReleaseProgram(program));
{%- endif %}
    CL(clReleaseContext(context));
}

/* The entries are small integers, so that every sum is exact on any device. */
static void set_up(void) {
    for (int i = 0; i < PERIOD * N; i++) rows[i / N][i % N] = 1 + rand() % 11;
    for (int i = 0; i < N * N; i++) b_values[i / N][i % N] = 1 + rand() % 11;
{%- if verifies && launches %}
    for (int i = 0; i < PERIOD * N; i++)
        for (int k = 0; k < N; k++) expected[i / N][i % N] += rows[i / N][k] * b_values[k][i % N];
{%- else if verifies %}
    memcpy(expected, rows, sizeof rows);
{%- endif %}
{%- if !pinned %}
    fill_input(input = allocate(INPUT_BYTES));
{%- endif %}
    pick_device();
{%- if shared_context %}
    open_context();
{%- endif %}
}
{%- if waits %}{% include "cycle_commands.c" %}{% endif %}
{%- if verifies %}

static void check_fractions(const float *data, int thread) {
    check_margins(data, BYTES);
    for (size_t i = 0; i < ROWS * N; i++)
        if (data[i] != (float)((i + thread) / 3.0)) FAIL("float %lu came back changed", (unsigned long)i);
}

/* Fractions use the low bits, which small integers leave at zero. They pass through A, then any C. */
static void round_trip(cl_command_queue queue, cl_mem a, cl_mem c, float *data, int thread) {
{%- if let Some(threads) = self.round_trip_threads() %}
    if (thread >= {{ threads }}) return;
{%- endif %}
    for (size_t i = 0; i < ROWS * N; i++) data[i] = (i + thread) / 3.0;
    write_{{ kind }}(queue, a, data);
    read_{{ kind }}(queue, a, memset(data, 0, BYTES));
    check_fractions(data, thread);
    if (!c) return;
    write_buffer(queue, c, data);
    read_buffer(queue, c, memset(data, 0, BYTES));
    check_fractions(data, thread);
}
{%- endif %}

/* What one cycle works on. */
struct objects { cl_mem a, c;{% if launches %} cl_kernel kernel;{% endif %} };

static struct objects create_objects(void) {
{%- if image %}
    cl_image_format format = {CL_RGBA, CL_FLOAT};
{%- if since_1_2 %}
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = region[0], .image_height = region[1]};
    cl_mem a = NEW(clCreateImage(context, CL_MEM_READ_ONLY, &format, &shape, NULL, &status));
{%- else %}
    cl_mem a = NEW(clCreateImage2D(context, CL_MEM_READ_ONLY, &format, region[0], region[1], 0, NULL, &status));
{%- endif %}
{%- else %}
    cl_mem a = NEW(clCreateBuffer(context, CL_MEM_READ_ONLY{{ host_flag }}, BYTES, NULL, &status));
{%- endif %}
    cl_mem c = NEW(clCreateBuffer(context, CL_MEM_WRITE_ONLY{{ host_flag }}, BYTES, NULL, &status));
{%- if let Some(recipe) = recipe %}
    cl_kernel kernel = NEW(clCreateKernel(program, "matmul", &status));
{%- if let Some(group) = recipe.launch.group %}
    size_t largest;
    CL(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof largest, &largest, NULL));
    if (largest < {{ group }}) QUIT(2, "this device's work-groups are too small");
{%- endif %}
    cl_mem arguments[] = {a, b, c};
    for (int i = 0; i < 3; i++) CL(clSetKernelArg(kernel, i, sizeof(cl_mem), &arguments[i]));
{%- endif %}
    return (struct objects){a, c{% if launches %}, kernel{% endif %}};
}

static void release_objects(struct objects own) {
{%- if launches %}
    CL(clReleaseKernel(own.kernel));
{%- endif %}
    CL(clReleaseMemObject(own.a));
    CL(clReleaseMemObject(own.c));
}

static size_t first_row(int thread, long cycle) { return (thread * 37 + cycle) % PERIOD; }

static void check_result(const float *result, int thread, long cycle) {
    check_margins(result, BYTES);
{%- if verifies %}
    float seen[N]; /* memcmp may read a word twice, and a faulty driver may still be writing it */
    for (size_t row = 0; row < ROWS; row++)
        if (memcmp(memcpy(seen, result + row * N, sizeof seen), expected[(first_row(thread, cycle) + row) % PERIOD], sizeof seen))
            FAIL("thread %d, cycle %ld: row %lu of the result is wrong", thread, cycle, (unsigned long)row);
{%- endif %}
}
{%- if overlaps %}{% include "cycle_in_flight.c" %}{% endif %}

static void *stress(void *number) {
    int thread = (size_t)number;
{%- if !shared_context %}
    open_context();
{%- endif %}
{%- if !shared_queue %}
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, {{ self.queue_flags() }}, &status));
{%- endif %}
{%- if pinned %}
    float *input = pinned_input.floats;
{%- endif %}
{%- if overlaps %}
    for (int i = 0; i < DEPTH; i++) flights[i].own = create_objects();
{%- if pinned %}
    struct pinned pinned_results[DEPTH + 1];
    for (int i = 0; i <= DEPTH; i++) results[i] = (pinned_results[i] = pin(context, BYTES)).floats;
{%- else %}
    for (int i = 0; i <= DEPTH; i++) results[i] = between_margins(allocate(BYTES + 2 * MARGIN), BYTES);
{%- endif %}

    for (long cycle = 0; next_cycle(cycle); cycle++) {
        if (cycle == 0) { /* the warm-up uses each object and each result */
{%- if verifies %}
            round_trip(queue, flights[0].own.a, NULL, results[0], thread);
{%- endif %}
            while (begun < DEPTH + 2) begin_cycle(queue, input, thread), end_cycle(queue, thread);
{%- if maps %}
            CL(clFinish(queue));
{%- endif %}
            continue;
        }
        if (begun - ended == DEPTH) end_cycle(queue, thread);
        begin_cycle(queue, input, thread);
    }
    while (ended < begun) end_cycle(queue, thread);
{%- if maps %}
    CL(clFinish(queue));
{%- endif %}
{%- if verifies %}
    round_trip(queue, flights[0].own.a, {{ self.either(launches, "flights[0].own.c", "NULL") }}, results[0], thread);
{%- endif %}

    for (int i = 0; i <= DEPTH; i++) {% if pinned %}unpin(pinned_results[i]);{% else %}free((char *)results[i] - MARGIN);{% endif %}
{%- if maps && out_of_order %}
    for (int i = 0; i < DEPTH; i++) follow(&flights[i], NULL);
{%- endif %}
    for (int i = 0; i < DEPTH; i++) release_objects(flights[i].own);
{%- else %}
    struct objects own = create_objects();
{%- if pinned %}
    struct pinned pinned_result = pin(context, BYTES);
    float *result = pinned_result.floats;
{%- else %}
    float *result = between_margins(allocate(BYTES + 2 * MARGIN), BYTES);
{%- endif %}

    for (long cycle = 0; next_cycle(cycle); cycle++) {
{%- if verifies %}
        if (cycle == 0) round_trip(queue, own.a, NULL, result, thread);
{%- endif %}
        write_{{ kind }}(queue, own.a, input + first_row(thread, cycle) * N);
{%- if launches %}
        launch(queue, own.kernel);
        read_buffer(queue, own.c, result);
{%- else %}
        read_{{ kind }}(queue, own.a, result);
{%- endif %}
        check_result(result, thread, cycle);
    }
{%- if verifies %}
    round_trip(queue, own.a, {{ self.either(launches, "own.c", "NULL") }}, result, thread);
{%- endif %}

{% if pinned %}    unpin(pinned_result);{% else %}    free((char *)result - MARGIN);{% endif %}
    release_objects(own);
{%- endif %}
{%- if !shared_queue %}
    CL(clReleaseCommandQueue(queue));
{%- endif %}
{%- if !shared_context %}
    close_context();
{%- endif %}
    return NULL;
}

static void tear_down(void) {
{%- if shared_context %}
    close_context();
{%- endif %}
{%- if !pinned %}
    free(input);
{%- endif %}
}
