/* One work-item per row, for CPU drivers that turn float16 into vector instructions.
 * Image reads are slow there, so each pixel is read once for every 64 columns.
 *
 * Global size ROWS, any local size.
 */
#define ROW_VECTORS (N / 16)
#define SUMS (N < 64 ? ROW_VECTORS : 4)

kernel void matmul(A_TYPE a, global const float16 *restrict b, global float16 *restrict c) {
    uint row = get_global_id(0);
    for (uint column = 0; column < ROW_VECTORS; column += SUMS) {
        float16 sum[SUMS];
        for (uint j = 0; j < SUMS; j++) sum[j] = 0;
        for (uint k = 0; k < ROW_PIXELS; k++) {
            float4 v = PIXEL(a, row, k);
            global const float16 *from = b + 4 * k * ROW_VECTORS + column;
#pragma unroll
            for (uint j = 0; j < SUMS; j++) {
                sum[j] += v.x * from[j];
                sum[j] += v.y * from[j + ROW_VECTORS];
                sum[j] += v.z * from[j + 2 * ROW_VECTORS];
                sum[j] += v.w * from[j + 3 * ROW_VECTORS];
            }
        }
        for (uint j = 0; j < SUMS; j++) c[row * ROW_VECTORS + column + j] = sum[j];
    }
}
