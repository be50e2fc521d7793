// The fundamental matrix from seven matches: the members of their null space, s F1 + t F2, whose
// determinant is zero (Hartley and Zisserman 2004, section 11.1.2).

#define SAMPLE_SIZE 7
#define ROOT_CELLS 32

typedef struct {
  Matrix basis[2];
} Pencil;

INLINE void make_pencil(const Correspondence sample[7], Pencil* pencil) {
  find_null_space(sample, SAMPLE_SIZE, pencil->basis);
}

INLINE Matrix pencil_at(const Pencil* pencil, float s, float t) {
  return plus(scaled(pencil->basis[0], s), t, pencil->basis[1]);
}

#define model_at pencil_at

INLINE Matrix nearest_model(Matrix m) { return unit(nearer_rank_2(nearer_rank_2(m))); }

INLINE Matrix tangent(Matrix f, int i) { return across(across(axis(i), f), unit(cofactors(f))); }
