/* One work-item per 4 whole rows, for CPU drivers that turn float16 into vector instructions.
 * Image reads cost more there than the arithmetic does, so each pixel is read only once.
 *
 * Global size ROWS / 4, local size 1: such a driver may keep a copy of `part` on its stack for
 * every work-item of a group, which spills out of the cache and can overflow the stack.
 */
#define ITEM_ROWS 4
#define ROW_VECTORS (N / 16)

#ifdef __clang__
__attribute__((flatten)) /* PoCL 3 otherwise calls read_imagef, and decodes the format each time. */
#endif
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void matmul(A_TYPE a, global const float16 *restrict b, global float16 *restrict c) {
    uint top = get_global_id(0) * ITEM_ROWS;
    union {
        float4 pixels[ITEM_ROWS * ROW_PIXELS];
        float entries[ITEM_ROWS * N];
    } part;
    for (uint i = 0; i < ITEM_ROWS * ROW_PIXELS; i++)
        part.pixels[i] = PIXEL(a, top, i); /* runs on into the next rows, on the same line */

    for (uint column = 0; column < ROW_VECTORS; column++) {
        float16 sum[ITEM_ROWS];
        UNROLLED(r, ITEM_ROWS) sum[r] = 0;
#pragma unroll 4
        for (size_t k = 0; k < N; k++)
            UNROLLED(r, ITEM_ROWS) sum[r] += part.entries[r * N + k] * b[k * ROW_VECTORS + column];
        UNROLLED(r, ITEM_ROWS) c[(top + r) * ROW_VECTORS + column] = sum[r];
    }
}
