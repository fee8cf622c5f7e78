// As add, and the first work-item uses printf. With a precision of 0, these conversions write nothing.
kernel void print(global uint *data, uint value) {
    size_t at = get_global_id(0);
    data[at] = data[at] * 3 + value;
    uint zero = at - get_global_offset(0);
    if (zero == 0) printf("%.0s%.0d%.0u%.0x%.0o%-.0hd", "text", zero, zero, zero, zero, (short)zero);
}
