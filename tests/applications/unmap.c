/* A buffer is unmapped twice. The correct one has mapped it twice. */
#include "common.h"

static void *map(cl_mem buffer) {
    return clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL);
}

int main(int argc, char **argv) {
    begin(argc, argv);
    cl_mem buffer = new_buffer();
    void *first = map(buffer), *second = wrong ? first : map(buffer);
    clEnqueueUnmapMemObject(queue, buffer, first, 0, NULL, NULL);
    clFinish(queue);
    clEnqueueUnmapMemObject(queue, buffer, second, 0, NULL, NULL);
    clFinish(queue);
}
