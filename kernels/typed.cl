#if defined(__EMBEDDED_PROFILE__) && !defined(cles_khr_int64)
#define WIDE uint2
#else
#define WIDE ulong
#endif

// Takes a scalar or a vector of each size, and adds a part of each. `from` may be null.
kernel void typed(global uint *data, global const uint *from, uint value, uchar one, ushort two,
                  float real, WIDE eight, uint3 three, uint8 many) {
    size_t at = get_global_id(0);
    uint sum = value + one + two + as_uint(real) + as_uint2(eight).y + three.z + many.s7;
    data[at] = data[at] * 3 + (from ? from[at] : 0) + sum;
}
