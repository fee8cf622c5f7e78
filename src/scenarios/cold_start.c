struct limits { cl_uint devices, compute_units; size_t work_group; cl_ulong memory, allocation; };

/* No OpenCL call comes before these. */
static void *stress(void *number) {
    static atomic_int started;
    static struct limits seen[THREADS];
    struct limits *mine = &seen[(size_t)number];
    cl_device_id all[32];

    /* Threads that slept would wake one after another. */
    for (started++; started < THREADS;) sched_yield();
    {% if global_lock %}LOCKED(pick_device()){% else %}pick_device(){% endif %};
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 32, all, &mine->devices));
    CL(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint), &mine->compute_units, NULL));
    CL(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t), &mine->work_group, NULL));
    CL(clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), &mine->memory, NULL));
    CL(clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong), &mine->allocation, NULL));
    cl_context context = new_context();
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, &status));

    wait_for_all();
    if (memcmp(mine, &seen[0], sizeof *mine)) FAIL("two threads saw different devices or limits");
    CL(clReleaseMemObject(buffer));
    CL(clReleaseContext(context));
    return NULL;
}
