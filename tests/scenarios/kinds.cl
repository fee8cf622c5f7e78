kernel void kinds(global uint *out, uchar one, ushort3 three, float2 two, ulong wide, global uint *none) {
    *out = one + three.z + (uint)(two.x - two.y) + (uint)wide + (none ? *none : 0);
}
