/* Each argument names a program that fails. Exit status 7 stands for a failure that shows no cause. */
#include "common.h"

static cl_kernel kernel_of(const char *source) {
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel;
    OK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    return kernel;
}

static void launch(cl_command_queue on, cl_kernel kernel, cl_mem from, cl_mem to) {
    size_t items = BYTES / 4;
    OK(clSetKernelArg(kernel, 0, sizeof from, &from));
    OK(clSetKernelArg(kernel, 1, sizeof to, &to));
    OK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    OK(clFinish(on));
}

#define KERNEL(name, statement) \
    kernel_of("kernel void " name "(global int *from, global int *to) { size_t i = get_global_id(0); " statement " }")

static size_t info(cl_mem mem, cl_mem_info what) {
    size_t value;
    OK(clGetMemObjectInfo(mem, what, sizeof value, &value, NULL));
    return value;
}

static void *set_later(void *gate) {
    usleep(50000);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

static void CL_CALLBACK set_now(cl_event event, cl_int status, void *gate) { OK(clSetUserEventStatus(gate, CL_COMPLETE)); }

/* All that a control could show to a correct program, or deadlock. */
static void correct(void) {
    static _Alignas(4096) char own[BYTES];
    char copy[BYTES];
    memset(host, 5, BYTES);
    cl_mem plain = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL), copied = new_buffer();
    cl_mem used = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, own, NULL);
    cl_mem part = clCreateSubBuffer(plain, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 64}, NULL);
    cl_image_desc over = {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = BYTES / 4, .buffer = plain};
    cl_mem image = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_UNSIGNED_INT8}, &over, NULL, NULL);
    OK(info(plain, CL_MEM_SIZE) != BYTES || info(copied, CL_MEM_SIZE) != BYTES);
    OK(info(part, CL_MEM_SIZE) != 64 || info(image, CL_MEM_SIZE) != BYTES);
    OK(info(plain, CL_MEM_FLAGS) != CL_MEM_READ_WRITE || !(info(copied, CL_MEM_FLAGS) & CL_MEM_COPY_HOST_PTR));
    OK((info(part, CL_MEM_FLAGS) | info(image, CL_MEM_FLAGS)) & CL_MEM_COPY_HOST_PTR);
    OK(info(used, CL_MEM_HOST_PTR) != (size_t)own || info(plain, CL_MEM_HOST_PTR) != 0);
    launch(queue, KERNEL("sound", "to[i] = from[i];"), copied, plain);

    cl_event gate = clCreateUserEvent(context, NULL), second = clCreateUserEvent(context, NULL), marker;
    pthread_t setter;
    OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker));
    OK(clSetEventCallback(marker, CL_COMPLETE, set_now, second));
    pthread_create(&setter, NULL, set_later, gate);
    OK(clEnqueueReadBuffer(queue, plain, CL_TRUE, 0, BYTES, copy, 1, &second, NULL));
    pthread_join(setter, NULL);
    OK(memcmp(copy, host, BYTES));
}

static void *launch_often(void *kernel) {
    cl_command_queue own = new_queue();
    cl_mem from = new_buffer(), to = new_buffer();
    for (int round = 0; round < 100; round++) launch(own, kernel, from, to);
    return NULL;
}

int main(int argc, char **argv) {
    begin(argc, argv);
    if (!strcmp(argv[1], "writes")) {
        cl_mem from = new_buffer(), to = new_buffer();
        launch(queue, KERNEL("sound", "to[i] = from[i];"), from, to);
        launch(queue, KERNEL("spill", "to[i + 1] = from[i];"), from, to);
    } else if (!strcmp(argv[1], "reads")) {
        /* As real programs do, it has another kernel for Oclgrind's vendor. */
        char vendor[256];
        OK(clGetDeviceInfo(device, CL_DEVICE_VENDOR, sizeof vendor, vendor, NULL));
        cl_kernel kernel = strstr(vendor, "Bristol") ? KERNEL("sound", "to[i] = from[i];") : KERNEL("peek", "to[i] = from[i + 1];");
        launch(queue, kernel, new_buffer(), new_buffer());
    } else if (!strcmp(argv[1], "crashes")) {
        *(volatile int *)8 = 1;
    } else if (!strcmp(argv[1], "correct")) {
        correct();
    } else {
        pthread_t threads[4];
        cl_kernel kernels[4];
        for (int i = 0; i < 4; i++) kernels[i] = KERNEL("sound", "to[i] = from[i];");
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, launch_often, kernels[i]);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
        return 0;
    }
    return 7;
}
