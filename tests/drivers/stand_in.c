/* A driver to build with a sanitizer. It is the driver in -DREAL=LIBRARY, with a few calls of its own
 * in front. STAND_IN_BUG=race or STAND_IN_BUG=use-after-free gives those a bug. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_BUFFERS 100000

static cl_icd_dispatch real;
static int has_race, has_use_after_free, buffers_made;
/* Only the caller's own hand-over orders the write of a buffer's note before its reads. */
static struct { _Atomic(cl_mem) buffer; int *note; } notes[MOST_BUFFERS];
static atomic_int note_count;

/* It sleeps, so that another thread comes in between even on one core. */
static void count_buffer(void) {
    int before = buffers_made;
    usleep(2000);
    buffers_made = before + 1;
}

static void drop_note(int *note) { free(note); }

static int read_note(cl_mem buffer) {
    int at = atomic_load_explicit(&note_count, memory_order_relaxed);
    while (at-- > 0)
        if (atomic_load_explicit(&notes[at].buffer, memory_order_relaxed) == buffer) return *notes[at].note;
    return 1;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
    if (has_race) count_buffer();
    cl_mem buffer = real.clCreateBuffer(context, flags, size, host, status);
    int at = atomic_fetch_add_explicit(&note_count, 1, memory_order_relaxed);
    if (at >= MOST_BUFFERS) abort();
    *(notes[at].note = malloc(sizeof(int))) = 1;
    if (has_use_after_free) drop_note(notes[at].note);
    atomic_store_explicit(&notes[at].buffer, buffer, memory_order_relaxed);
    return buffer;
}

static cl_int release_buffer(cl_mem buffer) {
    return read_note(buffer) ? real.clReleaseMemObject(buffer) : CL_INVALID_MEM_OBJECT;
}

/* The loader asks for everything else through this. */
void *clGetExtensionFunctionAddress(const char *name) {
    static void *(*real_address)(const char *);
    if (!real_address) {
        const char *bug = getenv("STAND_IN_BUG") ? getenv("STAND_IN_BUG") : "";
        has_race = !strcmp(bug, "race"), has_use_after_free = !strcmp(bug, "use-after-free");
        real_address = dlsym(dlopen(REAL, RTLD_NOW), "clGetExtensionFunctionAddress");
        cl_platform_id platform;
        ((clIcdGetPlatformIDsKHR_fn)real_address("clIcdGetPlatformIDsKHR"))(1, &platform, NULL);
        /* All of the real driver's objects share one table. */
        cl_icd_dispatch *table = *(cl_icd_dispatch **)platform;
        real = *table;
        table->clCreateBuffer = create_buffer, table->clReleaseMemObject = release_buffer;
    }
    return real_address(name);
}
