/* Totals of eight lanes, which AVX2 and AVX-512 share. */

INLINE narrow narrow_fold(narrow a, narrow b) {
    return _mm256_shuffle_ps(a, b, 0x88) + _mm256_shuffle_ps(a, b, 0xDD);
}

INLINE narrow narrow_totals(const narrow parts[NARROW]) {
    narrow low = narrow_fold(narrow_fold(parts[0], parts[1]), narrow_fold(parts[2], parts[3]));
    narrow high = narrow_fold(narrow_fold(parts[4], parts[5]), narrow_fold(parts[6], parts[7]));
    return _mm256_blend_ps(low, high, 0xF0) + _mm256_permute2f128_ps(low, high, 0x21);
}
