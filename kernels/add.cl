// The product makes the order of two launches show in the result.
kernel void add(global uint *data, uint value) {
    data[get_global_id(0)] = data[get_global_id(0)] * 3 + value;
}
