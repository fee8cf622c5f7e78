// Adds to each word what its work-item knows of the launch, a byte for each fact.
kernel void shape(global uint *data) {
    data[get_global_id(0)] += (uint)(get_global_offset(0) << 24 | get_local_size(0) << 16 |
                                     get_group_id(0) << 8 | get_local_id(0));
}
