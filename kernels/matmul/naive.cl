/* One work-item per pixel of C: the plainest form, and the one with the most work-items.
 *
 * Global size ROWS * N / 4, any local size.
 */
kernel void matmul(A_TYPE a, global const float4 *restrict b, global float4 *restrict c) {
    uint id = get_global_id(0), row = id / ROW_PIXELS;
    float4 sum = 0;
    b += id % ROW_PIXELS;
    for (uint k = 0; k < ROW_PIXELS; k++, b += 4 * ROW_PIXELS) {
        float4 v = PIXEL(a, row, k);
        sum += v.x * b[0];
        sum += v.y * b[ROW_PIXELS];
        sum += v.z * b[2 * ROW_PIXELS];
        sum += v.w * b[3 * ROW_PIXELS];
    }
    c[id] = sum;
}
