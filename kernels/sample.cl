// As mix, with an image's pixels for the source's words.
kernel void sample(global uint *data, read_only image2d_t from, sampler_t sampler, uint value) {
    int at = get_global_id(0), width = get_image_width(from);
    uint4 pixel = read_imageui(from, sampler, (int2)(at % width, at / width));
    data[at] = data[at] * 3 + as_uint(convert_uchar4(pixel)) + value;
}
