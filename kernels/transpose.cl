// Transposes a square of ORDER x ORDER, a tile per work-group. -DDOUBLE makes the elements doubles.
#ifdef DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double element;
#else
typedef float element;
#endif

#define ORDER 32
#define TILE 8

kernel void transpose(global const element *from, global element *to) {
    local element tile[TILE][TILE];
    size_t x = get_local_id(0) % TILE, y = get_local_id(0) / TILE;
    size_t left = get_group_id(0) % (ORDER / TILE) * TILE;
    size_t top = get_group_id(0) / (ORDER / TILE) * TILE;
    tile[y][x] = from[(top + y) * ORDER + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    to[(left + y) * ORDER + top + x] = tile[x][y];
}
