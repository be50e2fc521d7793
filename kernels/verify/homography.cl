// The homography x2 = H x1, from four matches, judged by the transfer error in the second image.

#define SAMPLE_SIZE 4
#define RESIDUALS 2

typedef struct {
  Matrix matrix;
  bool left;
} Solutions;

// With the first three points as a basis, H scales each so that the fourth lands on its match. The
// factors are ratios of the areas of triangles. A plane that both cameras see turns all those
// triangles over or none, which rules out most wrong samples, and all with three points in line.
INLINE void start_solving(const Correspondence sample[4], Solutions* solutions) {
  const Matrix from = of_rows(sample[0].from, sample[1].from, sample[2].from);
  const Matrix to = of_rows(sample[0].to, sample[1].to, sample[2].to);
  const Matrix sides = cofactors(from), to_sides = cofactors(to);
  const float turn = determinant(from) * determinant(to);
  solutions->matrix = (Matrix){{0}};
  solutions->left = true;
  FOR_EACH(i, 0, 3) {
    const float area = dot_product(row_of(sides, i), sample[3].from);
    const float to_area = dot_product(row_of(to_sides, i), sample[3].to);
    solutions->left &= area * to_area * turn > 0;
    solutions->matrix =
        plus(solutions->matrix, to_area / area, outer_product(sample[i].to, row_of(sides, i)));
  }
}

INLINE Matrix nearest_model(Matrix m) { return unit(m); }

INLINE bool next_solution(const Correspondence sample[4], Solutions* solutions, Matrix* model) {
  if (!solutions->left) return false;
  solutions->left = false;
  *model = nearest_model(solutions->matrix);
  return true;
}

#define ROW_TIMES_FIRST(h, row, m) \
  (h.at[3 * row] * m.x1 + h.at[3 * row + 1] * m.y1 + h.at[3 * row + 2])

INLINE floatn squared_error(Matrix h, Matches m, Tolerance tolerance) {
  const floatn z = ROW_TIMES_FIRST(h, 2, m);
  const floatn dx = ROW_TIMES_FIRST(h, 0, m) - z * m.x2, dy = ROW_TIMES_FIRST(h, 1, m) - z * m.y2;
  return quick_divide(dx * dx + dy * dy, z * z * tolerance.x2);
}

// The error along x or along y.
INLINE floatn residual(Matrix h, Matches m, Tolerance tolerance, int term, floatn gradient[9]) {
  const floatn z = ROW_TIMES_FIRST(h, 2, m), moved = ROW_TIMES_FIRST(h, term, m) / z;
  const float weight = 1 / sqrt(tolerance.x2);
  const floatn first[3] = {m.x1, m.y1, (floatn)1};
  FOR_EACH(i, 0, 3) {
    gradient[3 * term + i] = weight / z * first[i];
    gradient[3 * (1 - term) + i] = 0;
    gradient[6 + i] = -moved * gradient[3 * term + i];
  }
  return weight * (moved - (term == 0 ? m.x2 : m.y2));
}

INLINE Matrix tangent(Matrix h, int i) { return across(axis(i), h); }
