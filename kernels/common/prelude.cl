// Opens every program. The host defines GPU_SHAPE and the values of engine/opencl/tuning.h.

// clang warns that a wide vector is passed differently without AVX. Only inlined calls pass one.
#ifdef __has_warning
#if __has_warning("-Wpsabi")
#pragma clang diagnostic ignored "-Wpsabi"
#endif
#endif

// Only kernels mark parameters `restrict`: Oclgrind cannot run what inlining makes of one.
#define INLINE static inline __attribute__((always_inline))
#define KERNEL(group_size) __kernel __attribute__((reqd_work_group_size(group_size, 1, 1)))

// The host cuts a long launch into parts (Lane::Enqueue), and a kernel sees the whole grid in each.
// The offset says where a part starts, and in its unused second dimension how many groups all have.
INLINE size_t whole_group_id(uint dimension) {
#if GPU_SHAPE
  return (uint)(get_group_id(dimension) + (dimension == 0 ? get_global_offset(0) : 0));
#else
  // Here the part's groups, for one image after another, all lie along the third dimension.
  const uint at = get_group_id(2), part_groups = get_global_offset(2);
  return dimension == 0 ? get_global_offset(0) + at % part_groups : at / part_groups;
#endif
}
#define get_global_id(dimension) (get_group_id(0) * get_local_size(0) + get_local_id(0))
#define get_group_id whole_group_id
#define get_num_groups(dimension) get_global_offset(1)
#define get_global_size(dimension) (get_global_offset(1) * get_local_size(0))

// A team works on one keypoint or tile: a work-group on a GPU, and a lone work-item on a CPU. It
// visits pixels in rows of SIMD_WIDTH, which are work-items on a GPU and one vector on a CPU.
#define SIMD_WIDTH 8
#if GPU_SHAPE
#define TEAM_MEMORY __local
#define TEAM_RANK ((int)get_local_id(0))
#define TEAM_ROW (TEAM_RANK / SIMD_WIDTH)
#define TEAM_ROWS(team) ((team) / SIMD_WIDTH)
#define TEAM_COLUMN (TEAM_RANK % SIMD_WIDTH)
#define TEAM_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define TEAM_LOOP _Pragma("unroll 1")  // It has a few rounds, and NVIDIA's compiler unrolls for 16.
#define team_add atomic_add
#else
#define TEAM_MEMORY __private
#define TEAM_RANK 0
#define TEAM_ROW 0
#define TEAM_ROWS(team) 1
#define TEAM_COLUMN 0
#define TEAM_BARRIER()
#define TEAM_LOOP
#define team_add(pointer, value) (*(pointer) += (value))
#endif

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
// Shares 0..count-1 among a team of `team` work-items.
#define FOR_TEAM(i, count, team) TEAM_LOOP for (int i = TEAM_RANK; i < (count); i += (team))
// Shares 0..count-1 among all the work-items of a Lane::Looping grid.
#define FOR_GRID(i, count) for (uint i = get_global_id(0); i < (count); i += get_global_size(0))

// The images of a batch share a launch along its third dimension (Lane::LaunchOn), and each has its
// own slice of the parameters that are marked SLICED. A kernel starts with OWN_SLICE for each of
// those, or OWN_TABLE if it is constant. The grid is the largest image's, so groups may be spare.
#define SLICED(name) name, ulong name##_stride
#define OWN_SLICE_IN(space, name) \
  name = (space void*)((space char*)name + get_group_id(2) * name##_stride)
#define OWN_SLICE(name) OWN_SLICE_IN(__global, name)
#define OWN_TABLE(name) OWN_SLICE_IN(__constant, name)

// The place of the lowest bit that is set.
INLINE int lowest_bit(uint bits) { return 31 - clz(bits & -bits); }

// Adding this rounds a float under 2^22 to a whole number, which its low bits then hold.
#define ROUNDER 0x1.8p23f
