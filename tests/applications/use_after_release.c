/* A buffer is used after its last release. A sub-buffer keeps it alive, so the driver survives that.
 * The correct one reaches it through a query, and uses handles that the driver gives out again. */
#include "common.h"

int main(int argc, char **argv) {
    begin(argc, argv);
    for (int round = 0; round < 100; round++) {
        cl_mem buffer = new_buffer();
        OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
        OK(clReleaseMemObject(buffer));
    }
    cl_mem whole = new_buffer();
    cl_buffer_region region = {0, BYTES / 2};
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    OK(clReleaseMemObject(whole));
    if (!wrong) {
        OK(clGetMemObjectInfo(part, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof whole, &whole, NULL));
        OK(clRetainMemObject(whole));
    }
    OK(clEnqueueReadBuffer(queue, whole, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
    if (!wrong) OK(clReleaseMemObject(whole));
}
