/* Memory that receives a read lies between two margins, which nothing may change. */
#define MARGIN 65536

static void *between_margins(void *memory, size_t bytes)
{
    return (char *)memset(memory, 0xa5, bytes + 2 * MARGIN) + MARGIN;
}

static void check_margins(const void *data, size_t bytes)
{
    const unsigned char *start = data;
    for (long gap = 0; gap < 64; gap++)
        if (start[-1 - gap] != 0xa5 || start[bytes + gap] != 0xa5) FAIL("a read wrote outside its host memory");
}
