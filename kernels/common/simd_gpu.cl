// Arithmetic on SIMD elements, for a GPU: an element is a work-item, so `floatn` is a float.

typedef float floatn;
typedef int intn;
typedef uint uintn;
#define ELEMENT_OFFSETS 0.0f
#define as_intn as_int
#define as_floatn as_float

// For a loop over the elements that a work-item holds.
#define OWN_ELEMENTS 1
typedef union {
  int all;
  int at[1];
} IntElements;
typedef union {
  float all;
  float at[1];
} FloatElements;

#define load_floats(pointer) (*(pointer))
#define load_bytes(pointer) ((int)*(pointer))
#define to_ints convert_int
#define to_floats convert_float
#define to_bytes convert_uchar

#define LARGER fmax
#define SMALLER fmin
#define LARGER_INT max
#define SMALLER_INT min
#define absolute fabs
#define quick_sqrt native_sqrt
#define quick_divide native_divide
#define quick_exp2 native_exp2
#define first_element(elements) (elements)

// To the nearest integer, with ties to even as in OpenCV's cvRound.
#define round_to_int convert_int_rte
