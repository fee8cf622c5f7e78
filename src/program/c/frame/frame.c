{#- What every C program shares. The test defines stress, and says which helpers it uses. -#}
{%- let cold = test.uses(Helper::ColdDevice) -%}
{%- if !run.is_timed -%}
{%- for line in run.header -%}
{% if loop.first %}/*{% else %} *{% endif %}{% if !line.is_empty() %} {{ line }}{% endif %}
{% endfor %} *     cc repro.c {{ test.libraries().join(" ") }} && ./a.out
 * It exits with 0 if all went well, with 1 or a signal at a fault, and with 2 if it cannot run. */
{% endif -%}
{% if run.perturb.delays_threads() -%}
#define _GNU_SOURCE
{% endif -%}
#define CL_TARGET_OPENCL_VERSION {{ test.opencl.0 }}{{ test.opencl.1 }}0
{%- if test.opencl > (1, 2) %}
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
{%- else if test.uses(Helper::OldImages) %}
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
{%- endif %}
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif
{%- if !run.is_plain || test.uses(Helper::Exclusion) %}
#include <pthread.h>
{%- endif %}
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
{%- if run.is_timed %}
#include <time.h>
{%- endif %}
#include <unistd.h>
{%- if run.processes.is_some() %}
#ifndef _WIN32
#include <sys/wait.h>
#endif
{%- else if run.process_each %}
#include <sys/mman.h>
#include <sys/wait.h>
{%- endif %}
{%- if run.perturb != Perturb::Off %}
{% include "perturb.c" %}
{%- endif %}

{% if let Some(wanted) = run.device -%}
#define PLATFORM {{ text::string(wanted.platform) }}
{%- if let Some(name) = wanted.name %}
#define DEVICE {{ text::string(name) }}
{%- endif %}
{% else if test.uses(Helper::Loader) -%}
#define PLATFORM ""
{% endif -%}
{% if run.is_plain -%}
#define CYCLES {{ run.cycles }}
{%- else -%}
#define THREADS {{ run.threads }}
{%- if let Some(processes) = run.processes %}
#define PROCESSES {{ processes }} /* the test runs in this many fresh processes, one after another */
{%- endif %}
{%- if test.loops %}
#define CYCLES {{ run.cycles }} /* each thread makes at least this many, after one to warm up */
#define RUN_MS {{ run.run_ms }} /* and goes on for at least this long */
{%- endif %}
#define HANG_S {{ run.hang_s }} /* it is a hang when no call returns for this long */
{%- if test.compiles != Compiles::Never %}
#define BUILD_S {{ run.build_s }} /* or this long, while kernels may be compiling */
{%- endif %}
{%- endif %}
{#- _exit, since other threads are in the driver, whose exit handlers could hide the fault. #}
#define QUIT(code, ...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), fflush(stderr), _exit(code))
{%- if run.only_crashes %}
#define FAIL(...) QUIT(2, "gave up, since only a crash counts here: " __VA_ARGS__)
{%- else %}
#define FAIL(...) QUIT(1, "FAILED: " __VA_ARGS__)
{%- endif %}
{%- if test.uses(Helper::KernelFile) %}
/* Until a call on the user's kernel has once succeeded, a refusal is that kernel's fault. */
static _Thread_local const char *refusal;
#define OWN(work, meaning) ({ static atomic_int has_succeeded; refusal = has_succeeded ? NULL : meaning; work; refusal = NULL, has_succeeded = 1; })
{%- endif %}
{%- if !run.is_plain %}
#define START(thread, work, argument) if (pthread_create(thread, NULL, work, argument)) QUIT(2, "no thread starts")
{%- endif %}
{%- if run.global_lock %}
/* One call at a time. A callback takes no turn, since the lock's holder may be waiting for it. */
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int in_callback;
#define LOCKED(work) ({ if (!in_callback) pthread_mutex_lock(&one_at_a_time); work; if (!in_callback) pthread_mutex_unlock(&one_at_a_time); })
#define CL(call) ({ cl_int status; LOCKED(status = call); check(status, #call); })
#define NEW(call) ({ cl_int status; void *made; LOCKED(made = call); check(status, #call); made; })
{%- else %}
#define CL(call) check(call, #call)
#define NEW(call) ({ cl_int status; void *made = call; check(status, #call); made; })
{%- endif %}
{%- if test.uses(Helper::Unchecked) %}
#define UNCHECKED(work) ({ {% if run.global_lock %}LOCKED(work){% else %}work{% endif %}; check(CL_SUCCESS, ""); }) /* whatever it gives, it has returned */
{%- endif %}

{% if !test.uses(Helper::Loader) -%}
static {% if cold %}_Thread_local {% endif %}cl_platform_id platform;
static {% if cold %}_Thread_local {% endif %}cl_device_id device;
{% endif -%}
{% if run.is_plain -%}
#define next_cycle(cycle) ((cycle) < CYCLES)
{%- else if run.process_each -%}
static atomic_int *counters; /* which all processes share */
#define call_returned counters[0]
#define arrived counters[1]
#define running_ms counters[2]
{%- if run.is_timed %}
#define cycles_made counters[3]
{%- endif %}
{%- else -%}
static atomic_int call_returned, arrived{% if test.loops %}, running_ms{% endif %}{% if run.is_timed %}, cycles_made{% endif %};
{%- endif %}
static void check(cl_int status, const char *call) {
{%- if test.uses(Helper::KernelFile) %}
    if (refusal && ({% for code in KERNEL_REFUSALS %}{% if !loop.first %} || {% endif %}status == {{ code }}{% endfor %})) QUIT(2, "%s: error %d", refusal, status);
{%- endif %}
    if (status != CL_SUCCESS) FAIL("error %d from %.*s", status, (int)strcspn(call, "("), call);
{%- if !run.is_plain %}
    if (!call_returned) call_returned = 1;
{%- endif %}
}
{%- if !test.uses(Helper::Loader) %}{% include "device.c" %}{% endif %}
{%- if !run.is_plain %}
{%- if !test.loops || run.leaks.is_some() %}
/* Gives 1 to one of the threads. */
static int wait_for_all(void) {
    int ticket = arrived++;
    while (arrived < (ticket / THREADS + 1) * THREADS) usleep(100);
    return ticket % THREADS == 0;
}
{%- endif %}
{%- if let Some(leaks) = run.leaks %}{% include "leak.c" %}
{%- else if run.is_timed %}{% include "timed.c" %}
{%- else if test.loops %}
static int next_cycle(long cycle) { /* the threads warm up, start and clean up together */
    int more = cycle <= CYCLES || running_ms < RUN_MS;
    if (cycle <= 1 || !more) for (int all = (arrived++ / THREADS + 1) * THREADS; arrived < all;) usleep(100);
    return more;
}
{%- endif %}
{#- A thread, since drivers take over signals and Windows has none. #}
static void *watch_for_hangs(void *unused) {
{%- if test.compiles == Compiles::Never %}
    for (long silent_ms = 0;; usleep(10000), silent_ms = atomic_exchange(&call_returned, 0) ? 0 : silent_ms + 10) {
{%- else %}
    for (long silent_ms = 0, slowest_ms = 0;; usleep(10000), silent_ms += 10) { /* a slow kernel raises the limit */
        if (atomic_exchange(&call_returned, 0)) slowest_ms = arrived >= THREADS && silent_ms > slowest_ms ? silent_ms : slowest_ms, silent_ms = 0;
{%- endif %}
{%- if test.loops %}
        if (arrived >= 2 * THREADS) running_ms += 10;
{%- endif %}
        if (silent_ms / 1000 >= {{ test.silence_limit() }}{% if test.compiles != Compiles::Never %} && silent_ms >= {{ SLOWEST_WAIT_FACTOR }} * slowest_ms{% endif %}) FAIL("hang: no call returned for %ld s", silent_ms / 1000);
    }
}
{%- endif %}
{%- if run.exits_early %}
static atomic_int finished;
static void catch_early_exit(void) { if (!finished) FAIL("the driver called exit()"); }
{%- endif %}
{%- if run.process_each %}{% include "processes.c" %}{% endif %}
{%- include "helpers.c" %}

{{ test.text.trim_end() }}

int main({% if run.processes.is_some() %}int argc, char **argv{% else %}void{% endif %}) {
{%- if !run.is_plain %}
    static pthread_t threads[THREADS + 1];
{%- endif %}
{%- if run.processes.is_some() %}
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
{%- if run.process_each %}
    size_t own = start_processes();
{%- else if !run.is_plain %}
    START(&threads[THREADS], watch_for_hangs, NULL);
{%- endif %}
{%- if run.exits_early %}
    atexit(catch_early_exit);
{%- endif %}
{%- if test.uses(Helper::Noise) %}
    noise = allocate({{ test.noise_words }} * 4L);
    for (cl_uint i = 0, x; i < {{ test.noise_words }}; i++) x = (i + {{ run.seed }}u) * 2654435761u, noise[i] = (x ^ x >> 15) >> 2 | 1 << 23;
{%- endif %}
{{ test.set_up }}
{%- if run.is_plain %}    stress(0);
{%- else if run.process_each %}    START(&threads[own], stress, (void *)own);
    pthread_join(threads[own], NULL);
{%- else %}    for (size_t i = 0; i < THREADS; i++) START(&threads[i], stress, (void *)i);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
{%- endif %}
{{ test.tear_down }}
{%- if run.exits_early %}    finished = 1;
{% endif -%}
{%- if run.is_timed %}    return 0;
{% else if run.processes.is_none() && !run.process_each %}    puts("passed");
{% endif -%}
}

