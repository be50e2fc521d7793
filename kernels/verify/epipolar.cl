// What the fundamental and the essential matrix share: x2' F x1 = 0, judged by the Sampson error
// (Hartley and Zisserman 2004, section 11.4.3). A sample's solutions lie in the null space of its
// equations, at the roots of a polynomial in one unknown.

#define RESIDUALS 1

// Each point's epipolar line in the other image, and how far the match is from satisfying F.
typedef struct {
  floatn in_first[2], in_second[2];
  floatn miss;
  floatn allowed;  // The square of the miss that an error of the whole tolerance makes.
} Epipolar;

INLINE Epipolar epipolar(Matrix f, Matches m, Tolerance tolerance) {
  Epipolar e;
  FOR_EACH(i, 0, 2) {
    e.in_first[i] = f.at[i] * m.x2 + (f.at[3 + i] * m.y2 + f.at[6 + i]);
    e.in_second[i] = f.at[3 * i] * m.x1 + (f.at[3 * i + 1] * m.y1 + f.at[3 * i + 2]);
  }
  e.miss = e.in_second[0] * m.x2 +
           (e.in_second[1] * m.y2 + (f.at[6] * m.x1 + (f.at[7] * m.y1 + f.at[8])));
  e.allowed = tolerance.x1 * e.in_first[0] * e.in_first[0] +
              tolerance.y1 * e.in_first[1] * e.in_first[1] +
              tolerance.x2 * e.in_second[0] * e.in_second[0] +
              tolerance.y2 * e.in_second[1] * e.in_second[1];
  return e;
}

INLINE floatn squared_error(Matrix f, Matches m, Tolerance tolerance) {
  const Epipolar e = epipolar(f, m, tolerance);
  return quick_divide(e.miss * e.miss, e.allowed);
}

// The gradient is the equation's at the nearest points that satisfy it.
INLINE floatn residual(Matrix f, Matches m, Tolerance tolerance, int term, floatn gradient[9]) {
  const Epipolar e = epipolar(f, m, tolerance);
  const floatn weight = 1 / quick_sqrt(e.allowed), step = e.miss / e.allowed;
  const floatn first[3] = {m.x1 - step * tolerance.x1 * e.in_first[0],
                           m.y1 - step * tolerance.y1 * e.in_first[1], (floatn)1};
  const floatn second[3] = {m.x2 - step * tolerance.x2 * e.in_second[0],
                            m.y2 - step * tolerance.y2 * e.in_second[1], (floatn)1};
  FOR_EACH(i, 0, 9) gradient[i] = weight * second[i / 3] * first[i % 3];
  return weight * e.miss;
}

// A step of Newton's method towards a determinant of zero.
INLINE Matrix nearer_rank_2(Matrix m) {
  const Matrix gradient = cofactors(m);
  return plus(m, -determinant(m) / inner_product(gradient, gradient), gradient);
}

// An orthonormal basis of the matrices that satisfy the sample, by Householder's reflections, which
// need no pivoting.
INLINE void find_null_space(const Correspondence* sample, int size, Matrix* basis) {
  Matrix mirrors[7];
  FOR_EACH(i, 0, size) {
    Matrix row = outer_product(sample[i].to, sample[i].from);
    FOR_EACH(j, 0, i) row = plus(row, -2 * inner_product(row, mirrors[j]), mirrors[j]);
    FOR_EACH(j, 0, i) row.at[j] = 0;
    const float length = sqrt(inner_product(row, row)) + 1e-12f;
    row.at[i] += row.at[i] < 0 ? -length : length;
    mirrors[i] = unit(row);
  }
  FOR_EACH(i, 0, 9 - size) {
    basis[i] = axis(size + i);
    FOR_EACH(j, 0, size) {
      const Matrix mirror = mirrors[size - 1 - j];
      basis[i] = plus(basis[i], -2 * inner_product(basis[i], mirror), mirror);
    }
  }
}
