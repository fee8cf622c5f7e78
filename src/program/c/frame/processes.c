
static int lifeline[2]; /* only the first process can write to it, so it closes when that one ends */
static void *end_with_parent(void *byte) { _exit(read(lifeline[0], &byte, 1) ? 2 : 0); }
/* Returns in a new process for each thread, with that thread's number. The first process only watches. */
static size_t start_processes(void) {
    pthread_t watcher;
    counters = mmap(NULL, 4 * sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    if (counters == MAP_FAILED || pipe(lifeline)) QUIT(2, "the processes can share nothing");
    for (size_t thread = 0; thread < THREADS; thread++) {
        pid_t child = fork();
        if (child < 0) QUIT(2, "no process starts");
        if (child > 0) continue;
        close(lifeline[1]);
        START(&watcher, end_with_parent, NULL);
        return thread;
    }
    START(&watcher, watch_for_hangs, NULL);
    for (int status; wait(&status) > 0;) {
        if (WIFSIGNALED(status)) FAIL("a process died of signal %d", WTERMSIG(status));
        if (WEXITSTATUS(status)) QUIT(WEXITSTATUS(status) == 2 ? 2 : 1, "a process left with code %d", WEXITSTATUS(status));
    }
    puts("passed");
    exit(0);
}