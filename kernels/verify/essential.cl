// The essential matrix from five pairs of rays (Nistér 2004, section 3.2).
//
// E = x X + y Y + z Z + W in their null space. An essential matrix satisfies ten cubic equations:
// det E = 0 and 2 E E' E - trace(E E') E = 0. Eliminating ten of their twenty monomials leaves
// B(z) (x, y, 1)' = 0, whose determinant has degree ten.

#define SAMPLE_SIZE 5
#define ROOT_CELLS 64

typedef struct {
  Matrix basis[4];
  float b[3][3][5];  // Each element's coefficients, from z^4 down.
} Pencil;

// Nistér's column for a monomial, by its powers of x, y and z. The first ten are eliminated:
// x3 y3 x2y xy2 x2z x2 y2z y2 xyz xy | xz2 xz x yz2 yz y z3 z2 z 1.
__constant uchar kMonomials[4][4][4] = {{{19, 18, 17, 16}, {15, 14, 13}, {7, 6}, {1}},
                                        {{12, 11, 10}, {9, 8}, {3}},
                                        {{5, 4}, {2}},
                                        {{0}}};

// Each equation is a quadratic factor, made of basis matrices a and b, times a linear one, c.
INLINE void write_equations(const Matrix basis[4], float equations[10][20]) {
  for (int i = 0; i < 10; ++i) {
    FOR_EACH(j, 0, 20) equations[i][j] = 0;
  }
  for (int a = 0; a < 4; ++a) {
    for (int b = a; b < 4; ++b) {
      const float share = a == b ? 0.5f : 1;  // For the two orders of a and b.
      const Matrix one_order = product(basis[a], transposed(basis[b]));
      Matrix square = plus(one_order, 1, transposed(one_order));
      const float trace = inner_product(basis[a], basis[b]);
      FOR_EACH(i, 0, 3) square.at[4 * i] -= trace;
      const Vector normal = cross_product(row_of(basis[a], 0), row_of(basis[b], 1));
      const Vector other_normal = cross_product(row_of(basis[b], 0), row_of(basis[a], 1));
      FOR_EACH(c, 0, 4) {
#define POWER(unknown) (a == unknown) + (b == unknown) + (c == unknown)
        const int column = kMonomials[POWER(0)][POWER(1)][POWER(2)];
        const Matrix cube = product(square, basis[c]);
        FOR_EACH(i, 0, 9) equations[i][column] += share * cube.at[i];
        const Vector last = row_of(basis[c], 2);
        equations[9][column] +=
            share * (dot_product(normal, last) + dot_product(other_normal, last));
      }
    }
  }
}

// Gauss-Jordan with partial pivoting. Only the last six rows are wanted, so only they are finished.
INLINE void eliminate(float equations[10][20]) {
  for (int i = 0; i < 10; ++i) {
    int largest = i;
    for (int row = i + 1; row < 10; ++row) {
      if (fabs(equations[row][i]) > fabs(equations[largest][i])) largest = row;
    }
    const float inverse = 1 / equations[largest][i];
    float pivot[20];
    FOR_EACH(j, 0, 20) {
      pivot[j] = equations[largest][j] * inverse;
      equations[largest][j] = equations[i][j];
    }
    for (int row = i < 4 ? i : 4; row < 10; ++row) {
      const float factor = equations[row][i];
      FOR_EACH(j, 0, 20) equations[row][j] -= factor * pivot[j];
    }
    FOR_EACH(j, 0, 20) equations[i][j] = pivot[j];
  }
}

INLINE void make_pencil(const Correspondence sample[5], Pencil* pencil) {
  find_null_space(sample, SAMPLE_SIZE, pencil->basis);
  float equations[10][20];
  write_equations(pencil->basis, equations);
  eliminate(equations);
  // The row of x2z, less z times that of x2, has neither; and so for y2 and for xy.
  FOR_EACH(i, 0, 3) FOR_EACH(j, 0, 3) {
    const int degree = j < 2 ? 2 : 3, constant_column = 10 + 3 * j + degree;
    FOR_EACH(power, 0, 5) {
      const float kept = power <= degree ? equations[4 + 2 * i][constant_column - power] : 0;
      const bool raised = power >= 1 && power <= degree + 1;
      pencil->b[i][j][4 - power] =
          kept - (raised ? equations[5 + 2 * i][constant_column - power + 1] : 0);
    }
  }
}

// B(s / t), with its first two columns times t^3 and its last times t^4.
INLINE Matrix pencil_at(const Pencil* pencil, float s, float t) {
  const float cubic[4] = {s * s * s, s * s * t, s * t * t, t * t * t};
  Matrix m;
  FOR_EACH(i, 0, 3) FOR_EACH(j, 0, 3) {
    float sum = 0;
    FOR_EACH(k, 0, 4) sum += pencil->b[i][j][k + 1] * cubic[k];
    m.at[3 * i + j] = j < 2 ? sum : sum * t + pencil->b[i][j][0] * s * cubic[0];
  }
  return m;
}

INLINE Matrix model_at(const Pencil* pencil, float s, float t) {
  const Vector v = null_vector(unit(pencil_at(pencil, s, t)));  // It is (x t, y t, 1), to scale.
  const Matrix xy = plus(scaled(pencil->basis[0], v.x), v.y, pencil->basis[1]);
  return plus(plus(xy, v.z * s, pencil->basis[2]), v.z * t, pencil->basis[3]);
}

// The Newton-Schulz iteration makes the two singular values equal.
INLINE Matrix nearest_model(Matrix m) {
  for (int step = 0; step < 4; ++step) {
    m = unit(nearer_rank_2(unit(m)));
    m = plus(scaled(m, 1.5f), -1, product(m, product(transposed(m), m)));
  }
  return unit(m);
}

// Turning either camera about each axis. That gives six directions, which span five dimensions.
INLINE Matrix tangent(Matrix e, int i) {
  if (i >= 6) return (Matrix){{0}};
  const Matrix half_turn = axis(i % 3 * 3 + (i + 1) % 3);
  const Matrix turn = plus(half_turn, -1, transposed(half_turn));
  return i < 3 ? product(turn, e) : product(e, turn);
}
