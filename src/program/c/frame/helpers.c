{%- if test.uses(Helper::Allocate) %}
static void *allocate(size_t bytes) { return calloc(1, bytes) ?: (QUIT(2, "out of host memory"), NULL); }
{%- endif %}
{%- if test.uses(Helper::Margins) %}
/* Memory that receives a read lies between two margins, which nothing may change. */
#define MARGIN 65536
static void *between_margins(void *memory, size_t bytes) {
    return (char *)memset(memory, 0xa5, bytes + 2 * MARGIN) + MARGIN;
}
static void check_margins(const void *data, size_t bytes) {
    const unsigned char *start = data;
    for (long gap = 0; gap < 64; gap++)
        if (start[-1 - gap] != 0xa5 || start[bytes + gap] != 0xa5) FAIL("a read wrote outside its host memory");
}
{%- endif %}
{%- if test.uses(Helper::Noise) %}
static cl_uint *noise; /* new data is a window into it */
{%- endif %}
{%- if test.uses(Helper::Fresh) %}
static cl_uint *fresh(atomic_ullong *place) { return noise + (*place += {{ STRIDE }}) % {{ PLACES }}; }
{%- endif %}
{%- if test.uses(Helper::Compare) %}
static void compare(const volatile cl_uint *found, const cl_uint *expected, size_t bytes, const char *what) {
    for (cl_ulong i = 0, word; i < bytes / 4; i++) /* reads each word once; an expected 0 is undefined */
        if ((word = found[i]) != expected[i] && expected[i]) FAIL("%s has %#x for %#x at byte %ld", what, (cl_uint)word, expected[i], 4 * (long)i);
}
{%- endif %}
{%- if test.uses(Helper::Same) %}
static void same(const volatile void *found, const void *expected, size_t bytes, size_t period, const char *what) {
    for (size_t i = 0; i < bytes; i++) if (((volatile char *)found)[i] != ((char *)expected)[i % period]) FAIL("%s differs at byte %ld", what, (long)i);
}
{%- endif %}
{%- if test.uses(Helper::Fill) %}
static void fill(cl_uint *words, cl_uint word, size_t bytes) { for (size_t i = 0; i < bytes / 4; i++) words[i] = word; }
{%- endif %}
{%- if test.uses(Helper::Turns) %}
static void count_until(atomic_int *count, long wanted) { for (++*count; *count < wanted;) usleep(100); }
{%- endif %}
{%- if test.uses(Helper::FirstRun) %}
static void digest(size_t *sum, const cl_uint *words, size_t bytes) {
    for (cl_ulong i = 0, x; i < bytes / 4; i++) x = i * 0x9e3779b97f4a7c15u + words[i], *sum += (x ^ x >> 32) * 0xbf58476d1ce4e5b9u;
}
/* The data repeats. What its second period gave on one thread, every later one must give. */
static void recall(size_t *sum, size_t *first, long periods, const char *what) {
    if (periods < 2) *first = *sum;
    if (periods == 2 && *sum != *first) FAIL("%s {{ VARIES }}", what);
    if (*sum != *first) FAIL("%s {{ DIFFERS }}", what);
    *sum = 0;
}
{%- endif %}
{%- if test.uses(Helper::Lend) %}
static void *lend(const void *data, size_t bytes) { /* a copy that begins a page, with its block's address before it */
    void *block = allocate(bytes + {{ PAGE }}), **start = (void **)(((size_t)block + {{ PAGE }}) / {{ PAGE }} * {{ PAGE }});
    return start[-1] = block, memcpy(start, data, bytes);
}
static void CL_CALLBACK free_lent(cl_mem object, void *memory) { free(((void **)memory)[-1]); }
{%- endif %}
{%- if test.uses(Helper::NativeAdd) %}
static void CL_CALLBACK native_add(void *arguments) {
    cl_uint **pointers = arguments;
    for (int i = 0; i < {{ NATIVE_WORDS }}; i++) pointers[0][i] = pointers[0][i] * 3 + *pointers[1];
}
{%- endif %}
{%- if test.uses(Helper::CommandBuffers) %}
static void require_command_buffers(cl_version least) { /* their functions differ between versions */
    static cl_name_version all[1024];
    clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof all, all, NULL);
    for (int i = 0; i < 1024; i++)
        if (!strcmp(all[i].name, "cl_khr_command_buffer") && all[i].version >= least && CL_VERSION_MAJOR(all[i].version) <= 1) return;
    QUIT(2, "the device has no command buffers, or those of another version");
}
{%- endif %}
{%- if test.uses(Helper::AwaitCallback) %}
static atomic_int callbacks_run; /* while it grows, a missing callback may be only in a backlog */
static atomic_long slowest_callback_ms;
static void await_callback(atomic_int *has_run, const char *name) {
    for (int tries = 0; !*has_run && tries < 200; tries++) sched_yield();
    long quiet_ms = 0;
    for (long seen = callbacks_run; !*has_run; usleep(1000), quiet_ms++, call_returned = 1) {
        if (seen != callbacks_run) seen = callbacks_run, quiet_ms = 0;
        if (quiet_ms / 1000 >= {{ test.silence_limit() }} && quiet_ms >= {{ SLOWEST_WAIT_FACTOR }} * slowest_callback_ms) FAIL("the callback `%s` never ran", name);
    }
    if (quiet_ms > slowest_callback_ms) slowest_callback_ms = quiet_ms;
}
{%- endif %}
{%- if test.uses(Helper::Exclusion) %}
/* No thread may release an object while any user event is unset. The balance counts one or the other. */
static atomic_int balance;
static void enter(int side, int queues) {
    static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
    if (queues) pthread_mutex_lock(&queue);
    for (int now = balance; now * side < 0 || !atomic_compare_exchange_strong(&balance, &now, now + side); now = balance) sched_yield();
    if (queues) pthread_mutex_unlock(&queue);
}
{%- endif %}
{%- if test.uses(Helper::Together) %}
/* Acts on `mine` just as another thread acts on `theirs`, or on both if none comes in about a millisecond.
 * Before that, it serves as the other thread for any that waits. */
struct offer { void *object; atomic_int done; };
static void together(struct offer *_Atomic *place, void (*act)(void *), void *mine, void *theirs) {
    struct offer own = {theirs, 0}, *other = NULL, *standing = &own;
    for (; !atomic_compare_exchange_strong(place, &other, &own); other = NULL)
        if (atomic_compare_exchange_strong(place, &other, NULL)) {
            act(other->object);
            other->done = 1;
        }
    for (long spins = THREADS > 1 ? 500000 : 0; spins && *place == &own; spins--) continue;
    int withdrawn = atomic_compare_exchange_strong(place, &standing, NULL);
    act(mine);
    if (withdrawn) act(theirs);
    else while (!own.done) sched_yield();
}
{%- endif %}
{%- if test.uses(Helper::LimitMemory) %}
#ifdef __linux__
#include <sys/resource.h>
static void limit_memory(size_t room) { /* leaves this much more address space; 0 restores the limit */
    static struct rlimit usual;
    unsigned long pages;
    FILE *file = room ? fopen("/proc/self/statm", "r") : NULL;
    if (room && (!file || fscanf(file, "%lu", &pages) != 1 || fclose(file) || getrlimit(RLIMIT_AS, &usual))) QUIT(2, "no /proc");
    if (setrlimit(RLIMIT_AS, room ? &(struct rlimit){pages * getpagesize() + room, usual.rlim_max} : &usual)) QUIT(2, "no room");
}
#else
#define limit_memory(room) QUIT(2, "only Linux can limit the address space")
#endif
{%- endif %}
{%- if test.uses(Helper::Context) %}
static cl_context new_context(void) {
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    return NEW(clCreateContext(properties, 1, &device, NULL, NULL, &status));
}
{%- endif %}
{%- if test.uses(Helper::Build) %}
static cl_program build(cl_context context, const char *source, const char *options) {
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, &(size_t){strlen(source)}, &status));
    CL(clBuildProgram(program, 1, &device, options, NULL, NULL));
    return program;
}
{%- endif -%}
