// The solutions of an epipolar model's sample, one for each real root of its polynomial.
//
// The polynomial is a determinant, and is evaluated as one: expanding it would lose the digits that
// single precision has. Its unknown is s / t, with (s, t) going half way round a circle in
// ROOT_CELLS steps. Two roots in one cell are missed, which costs no more than a bad sample does.

typedef struct {
  Pencil pencil;
  uint changes[ROOT_CELLS / 32];  // A bit for each cell with a root that is still to be taken.
} Solutions;

#define CELL_WIDTH (2.0f / ROOT_CELLS)

// u runs from -1 to 1.
INLINE float polynomial(const Pencil* pencil, float u) {
  return determinant(pencil_at(pencil, 2 * u, 1 - u * u));
}

INLINE void start_solving(const Correspondence sample[SAMPLE_SIZE], Solutions* solutions) {
  make_pencil(sample, &solutions->pencil);
  bool negative = polynomial(&solutions->pencil, -1) < 0;
  FOR_EACH(word, 0, ROOT_CELLS / 32) {
    uint changes = 0;
    for (int bit = 0; bit < 32; ++bit) {
      const bool next = polynomial(&solutions->pencil, (32 * word + bit + 1) * CELL_WIDTH - 1) < 0;
      changes |= (uint)(next != negative) << bit;
      negative = next;
    }
    solutions->changes[word] = changes;
  }
}

// By bisection, and then a secant.
INLINE float root_in(const Pencil* pencil, int cell) {
  float u = cell * CELL_WIDTH - 1, width = CELL_WIDTH;
  float before = polynomial(pencil, u), after = polynomial(pencil, u + width);
  for (int step = 0; step < 6; ++step) {
    width /= 2;
    const float middle = polynomial(pencil, u + width);
    if ((middle < 0) == (before < 0)) {
      u += width;
      before = middle;
    } else {
      after = middle;
    }
  }
  return u + width * before / (before - after);
}

// Whether the sample's points can all be in front of both cameras (Chum, Werner and Matas 2004).
INLINE bool is_oriented(Matrix f, const Correspondence sample[SAMPLE_SIZE]) {
  const Vector epipole = null_vector(transposed(f));
  int agreeing = 0;
  FOR_EACH(i, 0, SAMPLE_SIZE) {
    agreeing += dot_product(cross_product(epipole, sample[i].to), apply(f, sample[i].from)) > 0;
  }
  return agreeing == 0 || agreeing == SAMPLE_SIZE;
}

INLINE int take_cell(Solutions* solutions) {
  FOR_EACH(word, 0, ROOT_CELLS / 32) {
    const uint changes = solutions->changes[word];
    solutions->changes[word] &= changes - 1;
    if (changes != 0) return 32 * word + lowest_bit(changes);
  }
  return -1;
}

INLINE bool next_solution(const Correspondence sample[SAMPLE_SIZE], Solutions* solutions,
                          Matrix* model) {
  for (int cell; (cell = take_cell(solutions)) >= 0;) {
    const float u = root_in(&solutions->pencil, cell);
    *model = nearest_model(model_at(&solutions->pencil, 2 * u, 1 - u * u));
    if (is_oriented(*model, sample)) return true;
  }
  return false;
}
