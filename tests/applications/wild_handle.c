/* Reads a buffer that was never created, so that the driver crashes in its own code. */
#include "common.h"

int main(int argc, char **argv) {
    begin(argc, argv);
    OK(clEnqueueReadBuffer(queue, (cl_mem)0x1230, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
}
