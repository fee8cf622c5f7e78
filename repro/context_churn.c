static void set_up(void)
{
    pick_device();
}

static void *stress(void *unused)
{
    for (long cycle = 0; next_cycle(cycle); cycle++) {
        cl_context context = new_context();
        cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
        CL(clReleaseCommandQueue(queue));
        CL(clReleaseContext(context));
    }
    return unused;
}
