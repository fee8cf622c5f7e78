/* C = A x B, where A and C have ROWS rows of N floats and B has N. All are stored row by row.
 *
 * Build options: -DN=<a power of two from 16 to 512> -DROWS=<a multiple of 8>, and, when A is
 * a CL_RGBA/CL_FLOAT image, -DIMAGE -DW=<its width in pixels: a power of two, at least 2 * N>.
 * A pixel is four neighbouring floats of a row, in a buffer too.
 */
#define ROW_PIXELS (N / 4)

/* PIXEL(a, row, k) is pixel k of a row of A. A line of the image holds whole groups of 8 rows. */
#ifdef IMAGE
#define A_TYPE read_only image2d_t
#define LINE_ROWS (W / ROW_PIXELS)
#define PIXEL(a, row, k) \
    read_imagef(a, NEAREST, (int2)((row) % LINE_ROWS * ROW_PIXELS + (k), (row) / LINE_ROWS))
constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
#else
#define A_TYPE global const float4 *restrict
#define PIXEL(a, row, k) (a)[(row) * ROW_PIXELS + (k)]
#endif

/* A loop with no index left at run time, so that the arrays it walks can live in registers. */
#define UNROLLED(i, count) _Pragma("unroll") for (uint i = 0; i < (count); i++)

/* Adds the four products of a pixel of A with four rows of B, which lie `stride` apart from b. */
#define ADD_PRODUCTS(sum, pixel, b, stride)                          \
    (sum) = (sum) + (pixel).x * (b)[0] + (pixel).y * (b)[stride] + \
            (pixel).z * (b)[2 * (stride)] + (pixel).w * (b)[3 * (stride)]

/* Whether A has this row. The test is free when the rows come out even in parts of `part_rows`. */
#define EXISTS(row, part_rows) (ROWS % (part_rows) == 0 || (row) < ROWS)
