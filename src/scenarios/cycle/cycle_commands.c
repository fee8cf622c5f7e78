{#- The cycle's commands, each complete when its function returns. -#}
{%- macro wait_for(must_finish) -%}
{%- if must_finish %}
    CL(clFinish(queue));
{%- if profiled %}
{% include "stamps.c" %}
    CL(clReleaseEvent(event));
{%- endif %}
{%- else if events %}
    complete(event);
{%- endif %}
{%- endmacro -%}
{%- if image %}

static void write_image(cl_command_queue queue, cl_mem image, const float *from) {
{%- if events %}
    cl_event event;
{%- endif %}
    CL(clEnqueueWriteImage(queue, image, {{ block }}, origin, region, 0, 0, from, 0, NULL, {{ event }}));
{%- call wait_for(finishing) %}{% endcall %}
}

static void read_image(cl_command_queue queue, cl_mem image, float *to) {
{%- if events %}
    cl_event event;
{%- endif %}
    CL(clEnqueueReadImage(queue, image, {{ block }}, origin, region, 0, 0, to, 0, NULL, {{ event }}));
{%- call wait_for(finishing) %}{% endcall %}
}
{%- endif %}
{%- if maps %}

static void *map(cl_command_queue queue, cl_mem buffer, cl_map_flags flags) {
{%- if events %}
    cl_event event;
{%- endif %}
    void *mapping = NEW(clEnqueueMapBuffer(queue, buffer, {{ block }}, flags, 0, BYTES, 0, NULL, {{ event }}, &status));
{%- call wait_for(finishing) %}{% endcall %}
    return mapping;
}

static void unmap(cl_command_queue queue, cl_mem buffer, void *mapping) {
{%- if launch_events %}
    cl_event event;
{%- endif %}
    CL(clEnqueueUnmapMemObject(queue, buffer, mapping, 0, NULL, {{ end_event }}));
{%- call wait_for(finishing || blocking) %}{% endcall %}
}

static void write_buffer(cl_command_queue queue, cl_mem buffer, const float *from) {
    unmap(queue, buffer, memcpy(map(queue, buffer, {{ map_write }}), from, BYTES));
}

static void read_buffer(cl_command_queue queue, cl_mem buffer, float *to) {
    void *mapping = map(queue, buffer, CL_MAP_READ);
    memcpy(to, mapping, BYTES);
    unmap(queue, buffer, mapping);
}
{%- else %}
{%- if !image || verifies %}

static void write_buffer(cl_command_queue queue, cl_mem buffer, const float *from) {
{%- if events %}
    cl_event event;
{%- endif %}
    CL(clEnqueueWriteBuffer(queue, buffer, {{ block }}, 0, BYTES, from, 0, NULL, {{ event }}));
{%- call wait_for(finishing) %}{% endcall %}
}
{%- endif %}
{%- if !image || verifies || launches %}

static void read_buffer(cl_command_queue queue, cl_mem buffer, float *to) {
{%- if events %}
    cl_event event;
{%- endif %}
    CL(clEnqueueReadBuffer(queue, buffer, {{ block }}, 0, BYTES, to, 0, NULL, {{ event }}));
{%- call wait_for(finishing) %}{% endcall %}
}
{%- endif %}
{%- endif %}
{%- if !overlaps %}{% if let Some(recipe) = recipe %}

static void launch(cl_command_queue queue, cl_kernel kernel) {
{%- if launch_events %}
    cl_event event;
{%- endif %}
    size_t items = {{ recipe.launch.items }}{% if let Some(group) = recipe.launch.group %}, group = {{ group }}{% endif %};
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, {{ self.either(recipe.launch.group.is_some(), "&group", "NULL") }}, 0, NULL, {{ end_event }}));
{%- call wait_for(finishing || blocking) %}{% endcall %}
}
{%- endif %}{% endif -%}
