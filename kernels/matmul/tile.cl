/* One work-item per 16 rows by 4 columns, held in registers. It is tall because loads from B are
 * what costs most on rusticl, and each serves every row. It needs no local memory.
 *
 * Global size ceil(ROWS / 16) * N / 4, any local size.
 */
#define ITEM_ROWS 16

kernel void matmul(A_TYPE a, global const float4 *restrict b, global float4 *restrict c) {
    uint id = get_global_id(0), top = id / ROW_PIXELS * ITEM_ROWS, column = id % ROW_PIXELS;
    float4 sum[ITEM_ROWS];
    UNROLLED(r, ITEM_ROWS) sum[r] = 0;
    for (uint k = 0; k < ROW_PIXELS; k++) {
        float4 terms[4];
        UNROLLED(i, 4) terms[i] = b[(4 * k + i) * ROW_PIXELS + column];
        UNROLLED(r, ITEM_ROWS) {
            float4 pixel = PIXEL(a, EXISTS(top + r, ITEM_ROWS) ? top + r : top, k);
            ADD_PRODUCTS(sum[r], pixel, terms, 1);
        }
    }
    UNROLLED(r, ITEM_ROWS)
        if (EXISTS(top + r, ITEM_ROWS)) c[(top + r) * ROW_PIXELS + column] = sum[r];
}
