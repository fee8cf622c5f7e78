#if defined(__EMBEDDED_PROFILE__) && !defined(cles_khr_int64)
typedef uint2 wide;
#else
typedef ulong wide;
#endif
typedef struct { uint first, rest[2]; } record;

// Takes an argument of each kind and size, and adds a part of each. `from` may be null.
kernel void typed(global uint *data, global const uint *from, uint value, uchar one, ushort two,
                  float real, wide eight, uint3 three, uint8 many, record fields, local uint *passed) {
    size_t at = get_global_id(0);
    if (get_local_id(0) == 0) *passed = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint sum = *passed + one + two + as_uint(real) + as_uint2(eight).y + three.z + many.s7 + fields.rest[1];
    data[at] = data[at] * 3 + (from ? from[at] : 0) + sum;
}
