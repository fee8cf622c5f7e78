/* One queue uploads host memory that another is still filling. The correct one orders the two in
 * each way that OpenCL offers. */
#include "common.h"

static cl_mem from, to;

static void download(cl_event *event) {
    OK(clEnqueueReadBuffer(queue, from, CL_FALSE, 0, BYTES, host, 0, NULL, event));
    OK(clFlush(queue));
}

static void upload(cl_command_queue through, cl_event *after) {
    OK(clEnqueueWriteBuffer(through, to, CL_FALSE, 0, BYTES, host, after != NULL, after, NULL));
    OK(clFinish(through));
}

int main(int argc, char **argv) {
    begin(argc, argv);
    from = new_buffer(), to = new_buffer();
    cl_command_queue other = new_queue();
    cl_event event;

    download(NULL);
    upload(wrong ? other : queue, NULL);
    OK(clFinish(queue));

    download(&event);
    upload(other, &event);

    download(NULL);
    OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &event));
    OK(clWaitForEvents(1, &event));
    upload(other, NULL);

    download(&event);
    for (cl_int status = CL_QUEUED; status > CL_COMPLETE; usleep(1000))
        OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    upload(other, NULL);

    download(NULL);
    OK(clFinish(queue));
    upload(other, NULL);

    download(NULL);
    event = clCreateUserEvent(context, NULL);
    OK(clEnqueueWriteBuffer(other, to, CL_FALSE, 0, BYTES, host, 1, &event, NULL));
    OK(clFinish(queue));
    OK(clSetUserEventStatus(event, CL_COMPLETE));
    OK(clFinish(other));
}
