// Opens every program. The host defines GPU_SHAPE and the values of engine/opencl/tuning.h.

#define INLINE static inline __attribute__((always_inline))
#define KERNEL(group_size) __kernel __attribute__((reqd_work_group_size(group_size, 1, 1)))

// A team works on one keypoint: a work-group on a GPU, and a lone work-item on a CPU. It visits
// pixels in rows of eight lanes, which are eight work-items on a GPU and one vector on a CPU, so
// arithmetic written in `floatn` serves both shapes.
#define LANES 8
#if GPU_SHAPE
#define TEAM_MEMORY __local
#define TEAM_RANK ((int)get_local_id(0))
#define TEAM_ROW (TEAM_RANK / LANES)
#define TEAM_ROWS(team) ((team) / LANES)
#define TEAM_COLUMN (TEAM_RANK % LANES)
#define TEAM_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
typedef float floatn;
typedef int intn;
typedef uint uintn;
#define LANE_OFFSETS 0.0f
#define load_lanes(pointer) (*(pointer))
#define as_intn as_int
#define as_floatn as_float
#define convert_ucharn convert_uchar
#define convert_intn convert_int
#define convert_floatn convert_float
#define team_add atomic_add
#else
#define TEAM_MEMORY __private
#define TEAM_RANK 0
#define TEAM_ROW 0
#define TEAM_ROWS(team) 1
#define TEAM_COLUMN 0
#define TEAM_BARRIER()
typedef float8 floatn;
typedef int8 intn;
typedef uint8 uintn;
#define LANE_OFFSETS ((float8)(0, 1, 2, 3, 4, 5, 6, 7))
#define load_lanes(pointer) vload8(0, pointer)
#define as_intn as_int8
#define as_floatn as_float8
#define convert_ucharn convert_uchar8
#define convert_intn convert_int8
#define convert_floatn convert_float8
#define team_add(pointer, value) (*(pointer) += (value))
#endif

// Shares 0..count-1 among a team of `team` work-items.
#define FOR_TEAM(i, count, team) for (int i = TEAM_RANK; i < (count); i += (team))
// Shares 0..count-1 among all the work-items of a Lane::Looping grid.
#define FOR_GRID(i, count) for (uint i = get_global_id(0); i < (count); i += get_global_size(0))

// For finite values. A GPU has an instruction for fmax; on a CPU its care for NaN triples the cost.
#if GPU_SHAPE
#define LARGER(a, b) fmax(a, b)
#define SMALLER(a, b) fmin(a, b)
#else
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#endif

// To the nearest integer, with ties to even as in OpenCV's cvRound.
INLINE int round_to_int(float value) { return (int)rint(value); }

// The direction of (x, y) in degrees, 0 to 360. The coefficients are those of OpenCV's fastAtan2:
// with the same error of 0.01 degrees, samples fall in the same bins.
#define DEFINE_ATAN2_DEG(name, type)                                                          \
  INLINE type name(type y, type x) {                                                          \
    const type ax = fabs(x), ay = fabs(y);                                                    \
    const type t = native_divide(SMALLER(ax, ay), LARGER(ax, ay) + 2.220446e-16f);            \
    const type t2 = t * t;                                                                    \
    type angle = (((-2.5397246f * t2 + 8.9140005f) * t2 - 18.667446f) * t2 + 57.283627f) * t; \
    angle = ax >= ay ? angle : 90.0f - angle;                                                 \
    angle = x < 0.0f ? 180.0f - angle : angle;                                                \
    return y < 0.0f ? 360.0f - angle : angle;                                                 \
  }
DEFINE_ATAN2_DEG(atan2_deg, float)
DEFINE_ATAN2_DEG(atan2_deg_lanes, floatn)

// 2^x for x up to 0, to five digits. A GPU has an instruction for it; a CPU's library is slow.
#if GPU_SHAPE
#define gaussian_exp2 native_exp2
#define gaussian_exp2_lanes native_exp2
#else
INLINE float8 gaussian_exp2_lanes(float8 x) {
  const float8 held = LARGER(x, -60.0f);
  const int8 whole = convert_int8(held - 0.5f);
  const float8 f = (held - convert_float8(whole)) * M_LN2_F;
  const float8 series =
      1 + f * (1 + f * (1.0f / 2 + f * (1.0f / 6 + f * (1.0f / 24 + f * (1.0f / 120)))));
  return as_float8(as_int8(series) + (whole << 23));
}
INLINE float gaussian_exp2(float x) { return gaussian_exp2_lanes(x).s0; }
#endif
