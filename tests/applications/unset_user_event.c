/* A queue is finished behind a user event. In the correct one, another thread sets the event. */
#include "common.h"

static void *set(void *event) {
    usleep(100000);
    OK(clSetUserEventStatus(event, CL_COMPLETE));
    return NULL;
}

int main(int argc, char **argv) {
    begin(argc, argv);
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueReadBuffer(queue, new_buffer(), CL_FALSE, 0, BYTES, host, 1, &gate, NULL));
    pthread_t other;
    if (!wrong) pthread_create(&other, NULL, set, gate);
    OK(clFinish(queue));
    return wrong || pthread_join(other, NULL);
}
