// What a word of two descriptors adds to their sum, on a GPU, where a word holds four bytes.

INLINE int add_differing_bits(int sum, int a, int b) { return sum + popcount(a ^ b); }

INLINE int add_byte_products(int sum, int a, int b) {
#ifdef NVIDIA_PTX
  __asm__("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
#pragma unroll
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 0xFF) * (b >> shift & 0xFF);
#endif
  return sum;
}
