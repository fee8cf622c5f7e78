
#ifdef __GLIBC__
{%- if run.perturb.poisons_heap() %}
/* Starts again with glibc filling freed and new memory, so that any use of it shows. */
__attribute__((constructor)) static void poison_heap(int argc, char **argv) {
    if (getenv("HEAP_IS_POISONED")) return;
    putenv("HEAP_IS_POISONED=1"), putenv("{{ POISON.0 }}={{ POISON.1 }}"), putenv("{{ NO_THREAD_CACHE.0 }}={{ NO_THREAD_CACHE.1 }}");
    execv("/proc/self/exe", argv);
}
{%- endif %}
{%- if run.perturb.delays_threads() %}
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <time.h>
/* These take the place of the C library's lock functions. They only add short sleeps, as a busy
 * machine would, at a few call sites that change every {{ delays::CHOICE_MS }} ms. */
static unsigned long mixed(unsigned long x) { return x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9, x = (x ^ x >> 27) * 0x94d049bb133111eb, x ^ x >> 31; }
static long clock_us(void) { struct timespec t; return clock_gettime(CLOCK_MONOTONIC, &t), t.tv_sec * 1000000 + t.tv_nsec / 1000; }
static void maybe_sleep(unsigned long site) {
    static _Thread_local long first_us, slept_us;
    long now_us = clock_us(), saved = errno;
    unsigned long choice = mixed(now_us / {{ delays::CHOICE_MS }}000), dice = mixed(now_us + site);
    if (!first_us) first_us = now_us;
    if (mixed(choice ^ (site & {{ delays::PAGE_OFFSET }})) % {{ delays::ONE_SITE_IN }} || dice % {{ delays::ONE_PASS_IN }} || slept_us > (now_us - first_us) / 2 + {{ delays::FREE_SLEEP_US }}) return;
    usleep(1 + (dice >> 8) % {{ delays::LONGEST_SLEEP_US }});
    slept_us += clock_us() - now_us, errno = saved;
}
#define REAL(name) ({ static _Atomic(void *) real; (__typeof__(&name))(real ? real : (real = dlsym(RTLD_NEXT, #name))); })
#define SLEEP_BEFORE(name, type) int name(type *lock) { maybe_sleep((unsigned long)__builtin_return_address(0)); return REAL(name)(lock); }
#define SLEEP_AFTER(name, type) int name(type *lock) { int result = REAL(name)(lock); maybe_sleep((unsigned long)__builtin_return_address(0)); return result; }
SLEEP_BEFORE(pthread_mutex_lock, pthread_mutex_t)
SLEEP_BEFORE(pthread_rwlock_rdlock, pthread_rwlock_t)
SLEEP_BEFORE(pthread_rwlock_wrlock, pthread_rwlock_t)
SLEEP_AFTER(pthread_mutex_unlock, pthread_mutex_t)
SLEEP_AFTER(pthread_rwlock_unlock, pthread_rwlock_t)
long syscall(long number, ...) { /* for the futexes of Rust and TBB */
    long words[6], result;
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) words[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_futex) maybe_sleep(words[1]);
    result = REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_futex) maybe_sleep(~words[1]);
    return result;
}
{%- endif %}
#endif
