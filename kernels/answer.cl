// The host puts "#define ANSWER <number>u" before this text, which makes each program a new one.
kernel void answer(global uint *data) {
    data[get_global_id(0)] ^= ANSWER;
}
