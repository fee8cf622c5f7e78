// Transposes a square of ORDER x ORDER, a tile per work-group. -DDOUBLE makes its 8-byte elements doubles.
#ifdef DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double element;
#else
typedef float2 element;
#endif

#define ORDER 32
#define TILE 8

// A work-group may have any size.
kernel void transpose(global const element *from, global element *to) {
    local element tile[TILE][TILE];
    size_t left = get_group_id(0) % (ORDER / TILE) * TILE;
    size_t top = get_group_id(0) / (ORDER / TILE) * TILE;
    for (size_t at = get_local_id(0); at < TILE * TILE; at += get_local_size(0))
        tile[at / TILE][at % TILE] = from[(top + at / TILE) * ORDER + left + at % TILE];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t at = get_local_id(0); at < TILE * TILE; at += get_local_size(0))
        to[(left + at / TILE) * ORDER + top + at % TILE] = tile[at % TILE][at / TILE];
}
