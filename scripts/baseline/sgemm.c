/* The cycle with CLBlast's SGEMM as its kernel: the yardstick for kernels/matmul.
 *
 *   cc -O2 -o sgemm sgemm.c -lclblast -lOpenCL
 *   ./sgemm BYTES MATRIX SECONDS
 *
 * Each cycle writes A (BYTES of floats, MATRIX columns) to a buffer, multiplies it by the square B
 * and reads C back. The first GPU is used, else the first device. Prints one line of key=value
 * pairs, in which kernel_us is the mean time to launch the product and wait for it.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call) check(call, #call)

enum { MAX_PLATFORMS = 16 };

static void check(int status, const char *call) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "%s failed: %d\n", call, status);
    exit(1);
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static cl_device_id first_device(cl_device_type type) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_device_id device;
    cl_uint count;
    CHECK(clGetPlatformIDs(MAX_PLATFORMS, platforms, &count));
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++)
        if (clGetDeviceIDs(platforms[i], type, 1, &device, NULL) == CL_SUCCESS) return device;
    return NULL;
}

/* Small integers keep the product exact in any order of summation. */
static float *random_matrix(size_t rows, size_t columns) {
    float *matrix = calloc(rows, columns * sizeof *matrix);
    if (!matrix) check(CL_OUT_OF_HOST_MEMORY, "calloc");
    for (size_t i = 0; i < rows * columns; i++) matrix[i] = 1 + rand() % 11;
    return matrix;
}

static cl_mem new_buffer(cl_context context, size_t bytes, float *contents) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, contents, &status);
    check(status, "clCreateBuffer");
    return buffer;
}

static size_t count_wrong(const float *a, const float *b, const float *c, size_t rows, size_t n) {
    size_t wrong = 0;
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < n; column++) {
            float sum = 0;
            for (size_t k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
            wrong += sum != c[row * n + column];
        }
    return wrong;
}

/* The whole of `text` as a number from 0 to 1e12, else 0. */
static double number(const char *text) {
    char *end;
    double value = strtod(text, &end);
    return !*end && value > 0 && value <= 1e12 ? value : 0;
}

int main(int argc, char **argv) {
    size_t bytes = 0, n = 0;
    double seconds = 0;
    if (argc == 4) bytes = number(argv[1]), n = number(argv[2]), seconds = number(argv[3]);
    if (!bytes || !n || !seconds || bytes % (n * sizeof(float))) {
        fputs("usage: sgemm BYTES MATRIX SECONDS\n"
              "All are positive numbers, and BYTES is a multiple of 4 * MATRIX.\n", stderr);
        return 2;
    }
    size_t rows = bytes / sizeof(float) / n;

    cl_device_id device = first_device(CL_DEVICE_TYPE_GPU);
    if (!device) device = first_device(CL_DEVICE_TYPE_ALL);
    if (!device) check(CL_DEVICE_NOT_FOUND, "clGetDeviceIDs");
    char name[256];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    cl_int status;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "clCreateCommandQueue");

    float *a = random_matrix(rows, n), *b = random_matrix(n, n), *c = random_matrix(rows, n);
    cl_mem a_buffer = new_buffer(context, bytes, a), c_buffer = new_buffer(context, bytes, c);
    cl_mem b_buffer = new_buffer(context, n * n * sizeof *b, b);

    long cycles = -1; /* cycle -1 warms up: CLBlast builds its kernels in the first call */
    double began = 0, kernel_s = 0;
    for (; cycles < 1 || now() - began < seconds; cycles++) {
        if (cycles == 0) began = now(), kernel_s = 0;
        CHECK(clEnqueueWriteBuffer(queue, a_buffer, CL_FALSE, 0, bytes, a, 0, NULL, NULL));
        CHECK(clFinish(queue));
        cl_event event;
        double launched = now();
        CHECK(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, rows,
                           n, n, 1, a_buffer, 0, n, b_buffer, 0, n, 0, c_buffer, 0, n, &queue,
                           &event));
        CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
        kernel_s += now() - launched;
        CHECK(clEnqueueReadBuffer(queue, c_buffer, CL_TRUE, 0, bytes, c, 0, NULL, NULL));
    }

    size_t wrong = count_wrong(a, b, c, rows, n);
    printf("bytes=%zu kernel=sgemm cycles=%ld kernel_us=%.1f wrong=%zu device=%s\n", bytes, cycles,
           kernel_s / cycles * 1e6, wrong, name);
    return wrong != 0;
}
