{#- One context for all threads, with the scenario's program if it has one. -#}
{%- let builds = self.kernel().is_some() && family != Family::Build -%}
{%- if builds -%}
{% include "../repro/parts/source.c" %}

static cl_program program;
{% endif -%}
static cl_context context;
{%- if variant == "shared" %}
static cl_command_queue queue;
{%- else if variant == "pool" %}
static cl_command_queue pool[THREADS];
static int pooled;
{%- endif %}

static void set_up(void)
{
    pick_device();
    context = new_context();
{%- if family == Family::SubBuffers %}
    static char extensions[1 << 16];
    CL(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL));
    doubles = !!strstr(extensions, "cl_khr_fp64");
    program = build(context, source, doubles ? "-DDOUBLE" : "");
{%- else if builds %}
    program = build(context, source, "");
{%- endif %}
{%- if variant == "shared" %}
    queue = NEW(clCreateCommandQueue(context, device, 0, &status));
{%- endif %}
}

static void tear_down(void)
{
{%- if builds %}
    CL(clReleaseProgram(program));
{%- endif %}
{%- if variant == "shared" %}
    CL(clReleaseCommandQueue(queue));
{%- else if variant == "pool" %}
    while (pooled) CL(clReleaseCommandQueue(pool[--pooled]));
{%- endif %}
    CL(clReleaseContext(context));
}
