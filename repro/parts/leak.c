static long entries_in(const char *path)
{
    long count = 0;
    DIR *folder = opendir(path);
    if (!folder) QUIT(2, "leaks are measured in /proc, which is not here");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static long resident_kib(void)
{
    long kib = 0;
    char line[256];
    FILE *file = fopen("/proc/self/status", "r");
    while (file && fgets(line, sizeof line, file)) sscanf(line, "VmRSS: %ld", &kib);
    if (file) fclose(file);
    return kib;
}

/* A cache stops growing. A leak grows in every period. */
static void watch_for_leaks(void)
{
    enum { PERIODS = 4 };
    const char *names[] = {"KiB of memory", "open files", "threads"};
    long noise[] = {64, THREADS, THREADS}, before[3] = {0}, growing[3] = {0};
    for (int period = 0; period <= PERIODS; period++) {
        if (period) sleep_ms(RUN_MS);
        long now[] = {resident_kib(), entries_in("/proc/self/fd"), entries_in("/proc/self/task")};
        for (int i = 0; i < 3; before[i] = now[i], i++)
            if (period && now[i] > before[i] + noise[i] && ++growing[i] == PERIODS)
                FAIL("leak: %ld more %s in %d ms, and no end to it", now[i] - before[i], names[i], RUN_MS);
    }
}
