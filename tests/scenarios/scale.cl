#define UNUSED "Text" stays text??! \
    too
kernel void scale(global const uint *from, global float *to, uint by, float half_of, local uint *spare) {
    size_t at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    spare[get_local_id(1) * 4 + get_local_id(0)] = ONE;
    to[at] = from[at] * by * half_of;
}
