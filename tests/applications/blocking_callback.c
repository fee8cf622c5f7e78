/* A callback finishes a queue. The correct one only asks about its event, which is released by then. */
#include "common.h"

static sem_t called;

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *idle_queue) {
    if (wrong) clFinish(idle_queue);
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    sem_post(&called);
}

int main(int argc, char **argv) {
    begin(argc, argv);
    sem_init(&called, 0, 0);
    cl_event gate = clCreateUserEvent(context, NULL), read;
    OK(clEnqueueReadBuffer(queue, new_buffer(), CL_FALSE, 0, BYTES, host, 1, &gate, &read));
    OK(clSetEventCallback(read, CL_COMPLETE, on_complete, new_queue()));
    OK(clReleaseEvent(read));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
    return sem_wait(&called);
}
