/* One work-item per pixel of C: the plainest form. Having the most work-items, it is also the
 * quickest on a GPU when A is too small to fill the device.
 *
 * Global size ROWS * N / 4, any local size.
 */
kernel void matmul(A_TYPE a, global const float4 *restrict b, global float4 *restrict c) {
    uint id = get_global_id(0), row = id / ROW_PIXELS, column = id % ROW_PIXELS;
    float4 sum = 0;
    for (uint k = 0; k < ROW_PIXELS; k++) {
        float4 pixel = PIXEL(a, row, k);
        ADD_PRODUCTS(sum, pixel, b + 4 * k * ROW_PIXELS + column, ROW_PIXELS);
    }
    c[id] = sum;
}
