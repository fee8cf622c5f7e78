/* One work-item per 8 rows by 4 columns, held in registers so that each load serves several sums.
 * It needs no local memory, and so fits any device.
 *
 * Global size ROWS * N / 32, any local size.
 */
kernel void matmul(A_TYPE a, global const float4 *restrict b, global float4 *restrict c) {
    uint id = get_global_id(0), row = id / ROW_PIXELS * 8, column = id % ROW_PIXELS;
    float4 sum[8];
#pragma unroll
    for (uint r = 0; r < 8; r++) sum[r] = 0;
    b += column;
    for (uint k = 0; k < ROW_PIXELS; k++, b += 4 * ROW_PIXELS) {
        float4 b0 = b[0], b1 = b[ROW_PIXELS], b2 = b[2 * ROW_PIXELS], b3 = b[3 * ROW_PIXELS];
#pragma unroll
        for (uint r = 0; r < 8; r++) {
            float4 v = PIXEL(a, row + r, k);
            sum[r] = sum[r] + v.x * b0 + v.y * b1 + v.z * b2 + v.w * b3;
        }
    }
#pragma unroll
    for (uint r = 0; r < 8; r++) c[(row + r) * ROW_PIXELS + column] = sum[r];
}
