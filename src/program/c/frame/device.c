{%- if let Some(Wanted { name: None, .. }) = run.device %}
static void pick_device(void) { /* PLATFORM's, or else the first there is, so that other drivers can be tried */
    cl_platform_id all[32] = {NULL};
    char name[1024] = "";
    clGetPlatformIDs(31, all, NULL);
    for (int p = 0; all[p] && !strstr(name, PLATFORM); p++) {
        clGetPlatformInfo(all[p], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (!device || strstr(name, PLATFORM)) clGetDeviceIDs(platform = all[p], strstr(name, PLATFORM) ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    }
    if (!device) QUIT(2, "no OpenCL device");
}
{%- else if let Some(wanted) = run.device %}
static void pick_device(void) { /* DEVICE, or else the first there is, so that other drivers can be tried */
    cl_platform_id platforms[32];
    cl_device_id devices[32];
    cl_uint platform_count = 0, count{% if wanted.twin > 0 %}, twins_to_skip = {{ wanted.twin }}{% endif %};
    char owner[1024] = "", name[1024] = "";
    clGetPlatformIDs(32, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < 32; p++) {
        clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof owner, owner, NULL);
        if (device && !strstr(owner, PLATFORM)) continue;
{%- if cold %}
        cl_int status = clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 0, NULL, &count);
        if (status == CL_SUCCESS) status = clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 32, devices, &count);
        if (strstr(owner, PLATFORM)) check(status, "clGetDeviceIDs");
        if (status != CL_SUCCESS) continue;
{%- else %}
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 32, devices, &count) != CL_SUCCESS) continue;
{%- endif %}
        for (cl_uint d = 0; d < count && d < 32; d++) {
            clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL);
            int wanted = strstr(owner, PLATFORM) && strstr(name, DEVICE){% if wanted.twin > 0 %} && !twins_to_skip--{% endif %};
            if (wanted || !device) platform = platforms[p], device = devices[d];
            if (wanted) return;
        }
    }
    if (!device) QUIT(2, "no OpenCL device");
{%- if test.loops %}
    fprintf(stderr, "%s is not here: using the first device\n", DEVICE);
{%- endif %}
}
{%- else %}
static void pick_device(void) { /* the first there is */
    cl_platform_id platforms[32] = {NULL};
    clGetPlatformIDs(31, platforms, NULL);
    for (int p = 0; !device && platforms[p]; p++) clGetDeviceIDs(platform = platforms[p], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
{%- if cold %}
    if (!device) sleep(1);
    for (int p = 0; !device && platforms[p]; p++)
        if (!clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 1, &device, NULL)) FAIL("a device was missing at first");
{%- endif %}
    if (!device) QUIT(2, "no OpenCL device");
}
{%- endif -%}
