{#- What every reproducer shares. A family's file defines stress, and mostly set_up and tear_down.
    Helpers that it does not call are dropped by src/report/diagnosis/c_text.rs. -#}
{%- let once = scenario.shape == Shape::OncePerProcess -%}
{%- let respawns = once || self.processes() > 1 -%}
{%- let cold = family == Family::ColdStart -%}
/*
{%- for line in header %}
 *{% if !line.is_empty() %} {{ line }}{% endif %}
{%- endfor %}
 *
 *     cc repro.c {{ family.libraries().join(" ") }} && ./a.out
 *
 * It exits with 0 if all went well, with 1 or a signal at a fault, and with 2 if it cannot run.
 */
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
{%- if leaks %}
#include <dirent.h>
{%- endif %}
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
{%- if respawns %}
#ifndef _WIN32
#include <sys/wait.h>
#endif
{%- endif %}

#define PLATFORM {{ platform }}
#define DEVICE {{ device }}
#define THREADS {{ config.threads }}
{%- if respawns %}
#define PROCESSES {{ self.processes() }} /* the test runs in this many fresh processes, one after another */
{%- endif %}
{%- if !once %}
#define CYCLES {{ cycles }} /* each thread makes at least this many, after one to warm up */
#define RUN_MS {{ run_ms }} /* and goes on for at least this long */
{%- endif %}
#define HANG_S {{ hang_s }} /* it is a hang when no call returns for this long */
#define BUILD_S {{ build_s }} /* or this long, while kernels may be compiling */

{% if family != Family::Reload -%}
static {% if cold %}_Thread_local {% endif %}cl_platform_id platform;
static {% if cold %}_Thread_local {% endif %}cl_device_id device;
{% endif -%}
static pthread_barrier_t together;
static atomic_int call_returned, compiling{% if !once %}, keep_going = RUN_MS > 0{% endif %};

/* Leaves at once: other threads are in the driver, whose exit handlers could hide the fault. */
#define QUIT(code, ...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), fflush(stderr), _exit(code))
{%- if scenario.counts == scenarios::Counts::OnlyCrashes %}
#define FAIL(...) QUIT(2, "gave up, since only a crash counts here: " __VA_ARGS__)
{%- else %}
#define FAIL(...) QUIT(1, "FAILED: " __VA_ARGS__)
{%- endif %}

/* CL checks a call that returns a status; NEW one that returns an object and sets `status`. */
{%- if config.global_lock %}
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
#define LOCKED(work) (pthread_mutex_lock(&one_at_a_time), work, pthread_mutex_unlock(&one_at_a_time))
#define CL(call) ({ cl_int status; LOCKED(status = call); check(status, #call); })
#define NEW(call) ({ cl_int status; void *made; LOCKED(made = call); check(status, #call); made; })
{%- else %}
#define CL(call) check(call, #call)
#define NEW(call) ({ cl_int status; void *made = call; check(status, #call); made; })
{%- endif %}

static void check(cl_int status, const char *call)
{
    if (status != CL_SUCCESS) FAIL("error %d from %.*s", status, (int)strcspn(call, "("), call);
    atomic_store_explicit(&call_returned, 1, memory_order_relaxed);
}

static void sleep_ms(long ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory) QUIT(2, "out of host memory");
    return memory;
}

static pthread_t start_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, argument)) QUIT(2, "cannot start a thread");
    return thread;
}

/* Takes DEVICE, or else the first device there is, so that other drivers can be tried. */
static void pick_device(void)
{
    cl_platform_id platforms[32];
    cl_uint platform_count = 0{% if twin > 0 %}, twins_to_skip = {{ twin }}{% endif %};
    clGetPlatformIDs(32, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < 32; p++) {
        cl_device_id devices[32];
        cl_uint count = 0;
        char owner[1024] = "", name[1024] = "";
        clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof owner, owner, NULL);
        if (device && !strstr(owner, PLATFORM)) continue;
{%- if cold %}
        cl_int status = clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 0, NULL, &count);
        if (status == CL_SUCCESS) status = clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 32, devices, &count);
        if (strstr(owner, PLATFORM)) check(status, "clGetDeviceIDs");
{%- else %}
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 32, devices, &count);
{%- endif %}
        for (cl_uint d = 0; d < count && d < 32; d++) {
            clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL);
            int wanted = strstr(owner, PLATFORM) && strstr(name, DEVICE){% if twin > 0 %} && !twins_to_skip--{% endif %};
            if (wanted || !device) platform = platforms[p], device = devices[d];
            if (wanted) return;
        }
    }
    if (!device) QUIT(2, "no OpenCL device");
{%- if !once %}
    fprintf(stderr, "%s is not here: using the first device\n", DEVICE);
{%- endif %}
}

static cl_context new_context(void)
{
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    return NEW(clCreateContext(properties, 1, &device, NULL, NULL, &status));
}

static cl_mem new_image(cl_context context, size_t width, size_t height)
{
    cl_image_format format = {CL_RGBA, CL_FLOAT};
{%- if since_1_2 %}
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = height};
    return NEW(clCreateImage(context, CL_MEM_READ_ONLY, &format, &shape, NULL, &status));
{%- else %}
    return NEW(clCreateImage2D(context, CL_MEM_READ_ONLY, &format, width, height, 0, NULL, &status));
{%- endif %}
}

static cl_program build(cl_context context, const char *source, const char *options)
{
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &status));
    compiling++;
    CL(clBuildProgram(program, 1, &device, options, NULL, NULL));
    compiling--;
    return program;
}

static void complete(cl_event event)
{
    CL(clWaitForEvents(1, &event));
{%- if profiled %}
{% include "../repro/parts/stamps.c" %}
{%- endif %}
    CL(clReleaseEvent(event));
}

static cl_int status_of(cl_event event)
{
    cl_int state;
    CL(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    return state;
}

/* Other words for every thread and cycle. As floats they are normal, so no device may alter them. */
static void fill(cl_uint *words, size_t count, int thread, long cycle)
{
    cl_uint first = thread * 1000003u + cycle * 7919u;
    for (cl_uint i = 0; i < count; i++) words[i] = (first + i) * 2654435761u >> 2 | 1 << 23;
}

static void compare(const cl_uint *result, const cl_uint *expected, size_t count)
{
    for (cl_uint i = 0; i < count; i++)
        if (result[i] != expected[i]) FAIL("word %u is %#x, not %#x", i, result[i], expected[i]);
}

/* Holds the threads together: they warm up, start and clean up at the same time. */
static int next_cycle(long cycle)
{
    if (cycle <= 1) pthread_barrier_wait(&together);
    if (cycle <= CYCLES || keep_going) return 1;
    pthread_barrier_wait(&together);
    return 0;
}

/* ---- The test itself ---- */

{% match family -%}
{%- when Family::Cycle -%} {%- include "../repro/cycle.c" -%}
{%- when Family::ColdStart -%} {%- include "../repro/cold_start.c" -%}
{%- when Family::QueueChurn -%} {%- include "../repro/queue_churn.c" -%}
{%- when Family::ContextChurn -%} {%- include "../repro/context_churn.c" -%}
{%- when Family::MemChurn -%} {%- include "../repro/mem_churn.c" -%}
{%- when Family::Build -%} {%- include "../repro/build.c" -%}
{%- when Family::FlushFinish -%} {%- include "../repro/flush_finish.c" -%}
{%- when Family::Events -%} {%- include "../repro/events.c" -%}
{%- when Family::FailedEvents -%} {%- include "../repro/failed_events.c" -%}
{%- when Family::LaunchShapes -%} {%- include "../repro/launch_shapes.c" -%}
{%- when Family::SubBuffers -%} {%- include "../repro/sub_buffers.c" -%}
{%- when Family::ManyObjects -%} {%- include "../repro/many_objects.c" -%}
{%- when Family::Reload -%} {%- include "../repro/reload.c" -%}
{%- endmatch %}

/* ---- Running it ---- */

/* The alarm: a thread, since drivers take over signals and Windows has none. */
static void *alarm_thread(void *unused)
{
    for (long silent_s = 1;; silent_s++) {
        sleep_ms(1000);
        if (atomic_exchange(&call_returned, 0)) silent_s = 0;
        if (silent_s >= (compiling ? BUILD_S : HANG_S)) FAIL("hang: no call returned for %ld s", silent_s);
    }
    return unused;
}
{%- if exits_early %}

static atomic_int finished;

static void catch_early_exit(void)
{
    if (!finished) FAIL("the driver called exit()");
}
{%- endif %}
{%- if leaks %}

{% include "../repro/parts/leak.c" %}
{%- endif %}

int main({% if respawns %}int argc, char **argv{% else %}void{% endif %})
{
    static pthread_t threads[THREADS];
{%- if respawns %}
    if (argc == 1) {
        char command[4200];
        snprintf(command, sizeof command, "\"%s\" child", argv[0]);
        for (int process = 1; process <= PROCESSES; process++) {
            int status = system(command);
#ifndef _WIN32
            status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
#endif
            if (status == 2) return 2;
            if (status) QUIT(1, "FAILED: process %d ended with status %d", process, status);
        }
        puts("passed");
        return 0;
    }
{%- endif %}
{%- if cold %}
    /* To sort several platforms, ocl-icd would list their devices first, from one thread. */
    putenv("OCL_ICD_PLATFORM_SORT=none");
{%- endif %}
    start_thread(alarm_thread, NULL);
{%- if exits_early %}
    atexit(catch_early_exit);
{%- endif %}
    pthread_barrier_init(&together, NULL, THREADS{% if !once %} + 1{% endif %});
{%- if family.sets_up() %}
    set_up();
{%- endif %}
    for (intptr_t i = 0; i < THREADS; i++) threads[i] = start_thread(stress, (void *)i);
{%- if !once %}
    pthread_barrier_wait(&together); /* all are ready */
{%- if self.kernel().is_some() %}
    compiling++;
{%- endif %}
    pthread_barrier_wait(&together); /* all are warm */
{%- if self.kernel().is_some() %}
    compiling--;
{%- endif %}
    sleep_ms(RUN_MS);
{%- if leaks %}
    watch_for_leaks();
{%- endif %}
    keep_going = 0;
    pthread_barrier_wait(&together); /* all are done */
{%- endif %}
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
{%- if family.tears_down() %}
    tear_down();
{%- endif %}
{%- if exits_early %}
    finished = 1;
{%- endif %}
{%- if !respawns %}
    puts("passed");
{%- endif %}
    return 0;
}
