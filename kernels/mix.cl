kernel void mix_in(global uint *data, global const uint *from, uint value) {
    size_t at = get_global_id(0);
    data[at] = data[at] * 3 + from[at] + value;
}
