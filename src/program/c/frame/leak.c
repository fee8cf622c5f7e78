
#ifdef __GLIBC__
#include <dirent.h>
#include <malloc.h>
static long status_field(const char *format) {
    long value = 0;
    char line[256];
    FILE *file = fopen("/proc/self/status", "r");
    if (!file) QUIT(2, "leaks are measured in /proc, which is not here");
    while (fgets(line, sizeof line, file)) sscanf(line, format, &value);
    return fclose(file), value;
}
enum { RESOURCES = 5, PERIODS = {{ leaks.periods }}, MOST_PERIODS = {{ leaks.most_periods }} };
static void read_amounts(long *amounts) {
    long handles = 0, mappings = 0;
    DIR *folder = opendir("/proc/self/fd");
    FILE *maps = fopen("/proc/self/maps", "r");
    while (folder && readdir(folder)) handles++;
    for (int c; maps && (c = fgetc(maps)) != EOF;) mappings += c == '\n';
    if (folder) closedir(folder);
    if (maps) fclose(maps);
    struct mallinfo2 heap = mallinfo2();
    amounts[0] = status_field("Threads: %ld"), amounts[1] = handles, amounts[4] = mappings;
    amounts[2] = (status_field("RssShmem: %ld") + status_field("RssFile: %ld")) * 1024;
    amounts[3] = (status_field("RssAnon: %ld") + status_field("VmSwap: %ld")) * 1024 - heap.fordblks;
    if (amounts[3] < (long)(heap.uordblks + heap.hblkhd)) amounts[3] = heap.uordblks + heap.hblkhd;
}
static const struct { const char *name; long step, pool, pool_per_thread, cache; } rules[RESOURCES] = {
{%- for resource in leaks.resources %}
    {"{{ resource.name }}", {{ resource.step }}, {{ resource.pool }}, {{ resource.pool_per_thread }}, {% if resource.is_bytes %}{{ leaks.beyond_caches }}{% else %}0{% endif %}},
{%- endfor %}
};
static void read_at_rest(long *now, long rest_ms) {
    long high[RESOURCES];
    read_amounts(high);
    for (long waited_ms = 0, quiet_ms = 0; quiet_ms < rest_ms && waited_ms < {{ leaks.longest_rest_ms }}; waited_ms += 200) {
        usleep(200000), read_amounts(now), quiet_ms += 200;
        call_returned = 1;
        for (int i = 0; i < RESOURCES; high[i] = now[i], i++) if (high[i] - now[i] >= rules[i].step) quiet_ms = 0;
    }
}
/* A backlog drains at rest, and a cache stops growing. A leak grows by a step in every period, beyond what a
 * pool or a cache may take, and at no less than half its usual pace in the last. */
static int is_still_growing(long cycles) {
    static long first[RESOURCES], last[RESOURCES], first_cycles, last_cycles, period, stopped[RESOURCES];
    long now[RESOURCES], growing = 0, is_last_rest = 0;
    read_at_rest(now, {{ leaks.rest_ms }});
    if (++period == 1) memcpy(first, now, sizeof now), first_cycles = cycles;
    for (int i = 0; i < RESOURCES; i++) {
        if ((stopped[i] |= period > 1 && now[i] - last[i] < rules[i].step)) continue;
        double all = now[i] - first[i], pace = (double)(now[i] - last[i]) / (cycles - last_cycles);
        int steady = period >= PERIODS && all > rules[i].pool + rules[i].pool_per_thread * now[0] && 2 * pace >= all / (cycles - first_cycles);
        if (steady && (all > rules[i].cache || period == MOST_PERIODS)) {
            if (is_last_rest++) FAIL("leak: %s grew by %.0f in %ld cycles, with no end to it", rules[i].name, all, cycles - first_cycles);
            read_at_rest(now, {{ leaks.last_rest_ms }}), i--;
        } else growing |= period < PERIODS || steady;
    }
    memcpy(last, now, sizeof now), last_cycles = cycles;
    return growing;
}
#else
#define is_still_growing(cycles) (QUIT(2, "leaks are measured with the GNU C library, which is not here"), 0)
#endif
static int next_cycle(long cycle) { /* the threads work in periods of RUN_MS, and rest after each */
    static atomic_long cycles, growing;
    cycles++;
    if (cycle <= 1) wait_for_all();
    if (cycle <= 1 || running_ms < RUN_MS) return 1;
    if (wait_for_all()) {
        growing = is_still_growing(cycles);
        running_ms = 0;
    }
    wait_for_all();
    return growing;
}
