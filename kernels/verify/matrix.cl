// 3 x 3 matrices, and what a model gives to the search. Everything is single precision, which every
// device has, on coordinates that the host has brought near 1.
//
// A model's file defines:
//   SAMPLE_SIZE      the matches that determine it
//   Solutions        what start_solving makes of a sample, and next_solution takes models from
//   squared_error    of a match, as a share of the tolerance: an inlier's is under 1
//   RESIDUALS        how many terms that error has, each of which `residual` differentiates
//   tangent          nine directions that span the ways in which a model can change
//   nearest_model    the valid model that is nearest to a matrix

// Loops that are unrolled keep their arrays in a GPU's registers. A CPU would only compile longer.
#if GPU_SHAPE
#define FOR_EACH(i, first, end) _Pragma("unroll") for (int i = (first); i < (end); ++i)
#else
#define FOR_EACH(i, first, end) for (int i = (first); i < (end); ++i)
#endif

// As many matches as a work-item has elements. Those that fill up a pair's last block are NaN.
typedef struct __attribute__((aligned(16))) {
  floatn x1, y1, x2, y2;
} Matches;

typedef struct {
  float x, y, z;
} Vector;

// A match's two points, with z = 1.
typedef struct {
  Vector from, to;
} Correspondence;

INLINE Vector cross_product(Vector a, Vector b) {
  return (Vector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
INLINE float dot_product(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

INLINE Vector row_of(Matrix m, int i) {
  return (Vector){m.at[3 * i], m.at[3 * i + 1], m.at[3 * i + 2]};
}
INLINE Matrix of_rows(Vector a, Vector b, Vector c) {
  return (Matrix){{a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z}};
}
INLINE Vector apply(Matrix m, Vector v) {
  return (Vector){dot_product(row_of(m, 0), v), dot_product(row_of(m, 1), v),
                  dot_product(row_of(m, 2), v)};
}

// a b'
INLINE Matrix outer_product(Vector a, Vector b) {
  return (Matrix){{a.x * b.x, a.x * b.y, a.x * b.z, a.y * b.x, a.y * b.y, a.y * b.z, a.z * b.x,
                   a.z * b.y, a.z * b.z}};
}

INLINE Matrix transposed(Matrix m) {
  Matrix result;
  FOR_EACH(i, 0, 9) result.at[i] = m.at[i % 3 * 3 + i / 3];
  return result;
}

INLINE Matrix product(Matrix a, Matrix b) {
  const Matrix columns = transposed(b);
  return of_rows(apply(columns, row_of(a, 0)), apply(columns, row_of(a, 1)),
                 apply(columns, row_of(a, 2)));
}

INLINE Matrix scaled(Matrix m, float factor) {
  FOR_EACH(i, 0, 9) m.at[i] *= factor;
  return m;
}

INLINE Matrix plus(Matrix a, float factor, Matrix b) {
  FOR_EACH(i, 0, 9) a.at[i] += factor * b.at[i];
  return a;
}

INLINE float inner_product(Matrix a, Matrix b) {
  float sum = 0;
  FOR_EACH(i, 0, 9) sum += a.at[i] * b.at[i];
  return sum;
}

INLINE Matrix unit(Matrix m) { return scaled(m, 1 / sqrt(inner_product(m, m))); }

// Without its part along `normal`, which has unit norm.
INLINE Matrix across(Matrix m, Matrix normal) { return plus(m, -inner_product(m, normal), normal); }

// The matrix with a 1 as its element number `one`.
INLINE Matrix axis(int one) {
  Matrix m;
  FOR_EACH(i, 0, 9) m.at[i] = i == one;
  return m;
}

// The gradient of the determinant.
INLINE Matrix cofactors(Matrix m) {
  const Vector a = row_of(m, 0), b = row_of(m, 1), c = row_of(m, 2);
  return of_rows(cross_product(b, c), cross_product(c, a), cross_product(a, b));
}

INLINE float determinant(Matrix m) {
  return dot_product(row_of(m, 0), cross_product(row_of(m, 1), row_of(m, 2)));
}

// The longest row of the cofactors: for a matrix of rank 2, the vector that it takes to zero.
INLINE Vector null_vector(Matrix m) {
  const Matrix candidates = cofactors(m);
  Vector longest = row_of(candidates, 0);
  FOR_EACH(i, 1, 3) {
    const Vector row = row_of(candidates, i);
    if (dot_product(row, row) > dot_product(longest, longest)) longest = row;
  }
  return longest;
}
