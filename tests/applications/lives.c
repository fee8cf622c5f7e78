/* Ways in which an application can live and end, by its first argument. */
#include <signal.h>
#include <sys/wait.h>

#include "common.h"

static void *flush(void *unused) {
    OK(clFlush(queue));
    return unused;
}

static void rest(void) { sleep(2); }

int main(int argc, char **argv) {
    const char *how = argv[1];
    begin(argc, argv);
    OK(clFinish(queue));
    if (!strcmp(how, "crash")) *(volatile int *)0 = 0;
    if (!strcmp(how, "idle")) atexit(rest);
    if (!strcmp(how, "error")) clCreateBuffer(context, 0, 0, NULL, NULL);
    if (!strcmp(how, "exit")) OK(clEnqueueReadBuffer(queue, new_buffer(), CL_TRUE, BYTES, 1, host, 0, NULL, NULL));
    if (!strcmp(how, "threads"))
        for (int i = 0; i < 3000; i++) {
            pthread_t thread;
            pthread_create(&thread, NULL, flush, NULL);
            pthread_join(thread, NULL);
        }
    if (!strcmp(how, "extension")) {
        cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) =
            clGetExtensionFunctionAddressForPlatform(platform, "clIcdGetPlatformIDsKHR");
        cl_platform_id listed;
        OK(list(1, &listed, NULL));
        if (listed != platform) return 1;
    }
    /* Leaves a process behind in a session of its own. "stay" then never ends either. */
    if (!strcmp(how, "daemon") || !strcmp(how, "stay")) {
        pid_t child = fork();
        if (child == 0) {
            setsid();
            pid_t daemon = fork();
            while (daemon == 0) pause();
            FILE *file = fopen("daemon.new", "w");
            fprintf(file, "%d", daemon), fclose(file);
            _exit(rename("daemon.new", "daemon"));
        }
        waitpid(child, NULL, 0);
        while (!strcmp(how, "stay")) pause();
    }
    OK(clFinish(queue));
    printf("done: %s\n", argv[argc - 1]);
}
