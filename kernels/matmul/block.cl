/* One work-group per 4096 floats of C, for GPUs. Step by step, the group copies a part of its rows
 * of A and of its columns of B to local memory (22 KiB at most), where its work-items share them.
 * Each work-item keeps 8 rows by 4 columns in registers.
 *
 * With COLUMNS = min(N, 64): local size 128, ceil(ROWS * COLUMNS / 4096) * (N / COLUMNS) groups.
 */
#define GROUP 128
#define ITEM_ROWS 8
#define ACROSS (N < 64 ? ROW_PIXELS : 16) /* work-items, and pixels of C, across a block */
#define DOWN (GROUP / ACROSS)             /* work-items down a block */
#define BLOCK_ROWS (DOWN * ITEM_ROWS)
#define STEP (N < 32 ? ROW_PIXELS : 8) /* pixels that a step takes from each row of A */
#define B_PART (4 * STEP * ACROSS)     /* pixels that a step takes from B */

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void matmul(A_TYPE a, global const float4 *restrict b, global float4 *restrict c) {
    local float4 a_part[BLOCK_ROWS][STEP + 1]; /* the spare pixel avoids bank conflicts */
    local float4 b_part[B_PART];
    uint item = get_local_id(0), x = item % ACROSS, y = item / ACROSS, group = get_group_id(0);
    uint top = group / (ROW_PIXELS / ACROSS) * BLOCK_ROWS;
    uint column = group % (ROW_PIXELS / ACROSS) * ACROSS + x;
    float4 sum[ITEM_ROWS];
    UNROLLED(r, ITEM_ROWS) sum[r] = 0;

#pragma unroll 1
    for (uint from = 0; from < ROW_PIXELS; from += STEP) {
        UNROLLED(i, BLOCK_ROWS * STEP / GROUP) {
            uint r = item / STEP + i * (GROUP / STEP), k = item % STEP;
            a_part[r][k] = PIXEL(a, EXISTS(top + r, BLOCK_ROWS) ? top + r : top, from + k);
        }
        UNROLLED(i, (B_PART + GROUP - 1) / GROUP) {
            uint at = item + i * GROUP;
            if (at < B_PART) b_part[at] = b[(4 * from + at / ACROSS) * ROW_PIXELS + column];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED(k, STEP) UNROLLED(r, ITEM_ROWS) {
            float4 pixel = a_part[y + r * DOWN][k];
            ADD_PRODUCTS(sum[r], pixel, b_part + 4 * k * ACROSS + x, ACROSS);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    UNROLLED(r, ITEM_ROWS) {
        uint row = top + y + r * DOWN;
        if (EXISTS(row, BLOCK_ROWS)) c[row * ROW_PIXELS + column] = sum[r];
    }
}
