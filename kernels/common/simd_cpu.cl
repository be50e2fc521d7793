// Arithmetic on SIMD elements, for a CPU: `floatn` is a vector of eight.
//
// PoCL builds vloadn, convert_*, min and the like from pieces two wide, which makes kernels several
// times slower. So these use operators and literals, which its compiler keeps whole.

typedef float8 floatn;
typedef int8 intn;
typedef uint8 uintn;
#define ELEMENT_OFFSETS ((float8)(0, 1, 2, 3, 4, 5, 6, 7))
#define as_intn as_int8
#define as_floatn as_float8

// The vector at an address of any alignment, to read or to write.
#define UNALIGNED(space, type, pointer) (((space unaligned_##type*)(pointer))->value)
#define DECLARE_UNALIGNED(type)            \
  typedef struct __attribute__((packed)) { \
    type value;                            \
  } unaligned_##type
DECLARE_UNALIGNED(uchar8);
DECLARE_UNALIGNED(int8);
DECLARE_UNALIGNED(uint8);
DECLARE_UNALIGNED(uint16);
DECLARE_UNALIGNED(float8);
DECLARE_UNALIGNED(float16);

// For a loop over the elements that a work-item holds.
#define OWN_ELEMENTS SIMD_WIDTH
typedef union {
  int8 all;
  int at[SIMD_WIDTH];
} IntElements;
typedef union {
  float8 all;
  float at[SIMD_WIDTH];
} FloatElements;

#define EACH_ELEMENT(f, v) (f(v.s0), f(v.s1), f(v.s2), f(v.s3), f(v.s4), f(v.s5), f(v.s6), f(v.s7))

INLINE float8 load_floats(__global const float* at) {
  return UNALIGNED(__global const, float8, at);
}
INLINE int8 load_bytes(__global const uchar* at) {
  const uchar8 bytes = UNALIGNED(__global const, uchar8, at);
#ifdef __clang__
  return __builtin_convertvector(bytes, int8);  // Otherwise it takes overlapping loads apart.
#else
  return convert_int8(bytes);
#endif
}
INLINE int8 to_ints(float8 v) { return (int8)EACH_ELEMENT((int), v); }
INLINE float8 to_floats(int8 v) { return (float8)EACH_ELEMENT((float), v); }
INLINE uchar8 to_bytes(int8 v) { return (uchar8)EACH_ELEMENT((uchar), v); }

// For finite values: fmax's care for NaN would triple the cost.
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER_INT LARGER
#define SMALLER_INT SMALLER
INLINE float8 absolute(float8 v) { return as_float8(as_int8(v) & 0x7FFFFFFF); }
INLINE float8 quick_sqrt(float8 v) { return (float8)EACH_ELEMENT(sqrt, v); }
#define quick_divide(a, b) ((a) / (b))
#define first_element(elements) ((elements).s0)

// For x up to 0, to five digits.
INLINE float8 quick_exp2(float8 x) {
  const float8 held = LARGER(x, -60.0f), rounded = held + ROUNDER;
  const float8 f = (held - (rounded - ROUNDER)) * M_LN2_F;
  const float8 series =
      1 + f * (1 + f * (1.0f / 2 + f * (1.0f / 6 + f * (1.0f / 24 + f * (1.0f / 120)))));
  return as_float8(as_int8(series) + (as_int8(rounded) << 23));
}

INLINE bool any_element(int8 elements) {
  const long2 both = as_long2(elements.lo | elements.hi);
  return (both.x | both.y) != 0;
}

// To the nearest integer, with ties to even as in OpenCV's cvRound. From 2^23, floats are whole.
INLINE int round_to_int(float value) {
  const float whole = as_float((as_uint(value) & 0x80000000u) | as_uint(0x1p23f));
  return fabs(value) < 0x1p23f ? (value + whole) - whole : value;
}
