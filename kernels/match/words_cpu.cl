// What a word of two descriptors adds to their sum, on a CPU. For L2 a word holds two bytes, each
// widened to 16 bits, since vector units multiply and add pairs of those in one instruction.

INLINE int8 add_differing_bits(int8 sum, int8 a, int8 b) {
  const int8 differing = a ^ b;
#ifdef __AVX2__
  return sum +
         (int8)EACH_ELEMENT(__builtin_popcount, differing);  // PoCL's takes three times as long.
#else
  return sum + popcount(differing);
#endif
}

INLINE int8 add_byte_products(int8 sum, int8 a, int8 b) {
#ifdef __AVX2__
  return sum + __builtin_ia32_pmaddwd256(as_short16(a), as_short16(b));
#else
  return sum + (a & 0xFF) * (b & 0xFF) + (a >> 16) * (b >> 16);
#endif
}
