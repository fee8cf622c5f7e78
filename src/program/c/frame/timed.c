
static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}
static int next_cycle(long cycle) { /* the threads warm up, start and clean up together; the last to finish prints the speed */
    static _Thread_local double began_s;
    int more = cycle <= CYCLES || running_ms < RUN_MS;
    if (cycle > 1 && more) return 1;
    if (!more) cycles_made += cycle - 1;
    int ticket = arrived++;
    if (!more && ticket % THREADS == THREADS - 1) printf("cycles/s %f\n", cycles_made / (now_s() - began_s)), fflush(stdout);
    while (arrived < (ticket / THREADS + 1) * THREADS) usleep(100);
    began_s = now_s();
    return more;
}
