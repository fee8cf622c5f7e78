    for (cl_ulong name = CL_PROFILING_COMMAND_QUEUED, ns; name <= CL_PROFILING_COMMAND_END; name++)
        CL(clGetEventProfilingInfo(event, name, sizeof ns, &ns, NULL));
