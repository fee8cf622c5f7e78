/* Two threads each release one buffer. The correct one has retained it for the second. */
#include "common.h"

static void *release(void *buffer) {
    clReleaseMemObject(buffer);
    return NULL;
}

int main(int argc, char **argv) {
    begin(argc, argv);
    cl_mem buffer = new_buffer();
    if (!wrong) OK(clRetainMemObject(buffer));
    pthread_t other;
    pthread_create(&other, NULL, release, buffer);
    pthread_join(other, NULL);
    clReleaseMemObject(buffer);
}
