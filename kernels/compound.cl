typedef struct { uint first, rest[2]; } record;

// Takes a struct and local memory, whose sizes no built-in type gives. `from` may be null.
kernel void compound(global uint *data, global const uint *from, uint value, record fields,
                     local uint *passed) {
    size_t at = get_global_id(0);
    if (get_local_id(0) == 0) *passed = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    data[at] = data[at] * 3 + (from ? from[at] : 0) + *passed + fields.rest[1];
}
