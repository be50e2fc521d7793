// What a word of two descriptors adds to their sum, on a GPU, where a word holds four bytes.

INLINE int add_differing_bits(int sum, int a, int b) { return sum + popcount(a ^ b); }

INLINE int add_byte_squares(int sum, int a, int b) {
#ifdef NVIDIA_PTX
  int gaps;
  __asm__("vabsdiff4.u32.u32.u32 %0, %1, %2, %3;" : "=r"(gaps) : "r"(a), "r"(b), "r"(0));
  __asm__("dp4a.u32.u32 %0, %1, %1, %0;" : "+r"(sum) : "r"(gaps));
#else
#pragma unroll
  for (int shift = 0; shift < 32; shift += 8) {
    const int gap = (a >> shift & 0xFF) - (b >> shift & 0xFF);
    sum += gap * gap;
  }
#endif
  return sum;
}
