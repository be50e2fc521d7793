// Gaussian blurs for a GPU. A work-group makes a tile, with both passes in one go. Columns come
// first: a work-item reads down one column straight into registers, so that only the half-blurred
// tile passes through local memory.
//
// A blur holds both levels of a difference of Gaussians, so it also marks the samples that are
// extreme within that layer. The search for extrema then reads only around those.

#define TILE_FLOATS (BLUR_ROWS * BLUR_COLUMNS)
#define LOOPED_BATCH 16  // Rows whose loads overlap.
#define LOOPED_PITCH (kBlurLoopedColumns + 2 * kBlurMaxRadius + 4)
#define MAX_SPAN (2 * kBlurMaxRadius + LOOPED_BATCH)

typedef struct {
  int4 rows[MAX_SPAN / 4];  // That the tile reads, mirrored at the image's edges.
  union {
    struct {
      float4 half_blurred[TILE_FLOATS / 4];
      float4 differences[TILE_FLOATS / 4];
    } unrolled;
    struct {
      float4 half_blurred[kBlurLoopedRows * LOOPED_PITCH / 4];
      float4 taps[1 + MAX_SPAN / 4];  // With four zeros before them, and more after.
    } looped;
  } as;
} BlurMemory;

// Right for indices less than `size` outside, and merely in bounds beyond that.
INLINE int mirror_once(int i, int size) {
  const int folded = abs(i);
  return max(min(folded, 2 * (size - 1) - folded), 0);
}

// Blurs the column of BLUR_ROWS + 2 * radius values that a work-item holds. `radius` is a constant,
// so everything unrolls and arrays become registers.
INLINE void blur_column(const int radius, const float* column, const float* taps,
                        __local float* half_blurred) {
#pragma unroll
  for (int row = 0; row < BLUR_ROWS; ++row) {
    float sum = 0;
#pragma unroll
    for (int k = -radius; k <= radius; ++k) sum += taps[k < 0 ? -k : k] * column[row + radius + k];
    half_blurred[row * BLUR_COLUMNS + get_local_id(0)] = sum;
  }
}

INLINE void store_blurred(float4 four, BlurJob job, int x, int y, __global float* pyramid) {
  *(__global float4*)(pyramid + job.target + (y * job.pitch + x)) = four;
  if (job.halved && y % 2 == 0 && y + 1 < job.height && x + 1 < job.width) {
    *(__global float2*)(pyramid + job.halved + (y / 2 * job.halved_pitch + x / 2)) = four.xz;
  }
}

// Four neighbours a work-item, so that every access is 16 bytes wide. For a job that is marking,
// `differences` holds its source, and then the result less that.
INLINE void blur_rows(const int radius, __local const float4* half_blurred, const float* taps,
                      BlurJob job, int2 origin, __global float* pyramid,
                      __local float4* differences) {
  const int quad = get_local_id(0) % (BLUR_COLUMNS / 4);
  const int x = origin.x + 4 * quad;
  if (4 * quad >= job.tile_width || x >= job.width) return;
  const int rows = min(BLUR_ROWS, job.bottom - origin.y);
#pragma unroll 1
  for (int row = get_local_id(0) / (BLUR_COLUMNS / 4); row < rows; row += 4) {
    const int y = origin.y + row, in_tile = row * (BLUR_COLUMNS / 4) + quad;
    float line[4 + 2 * kBlurMaxUnrolledRadius + 2];
#pragma unroll
    for (int i = 0; i < 4 + 2 * radius; i += 4) {
      const float4 four = half_blurred[in_tile + i / 4];
      line[i] = four.x, line[i + 1] = four.y, line[i + 2] = four.z, line[i + 3] = four.w;
    }
    float4 sum = 0;
#pragma unroll
    for (int k = -radius; k <= radius; ++k) {
      const float* at = line + radius + k;
      sum += taps[k < 0 ? -k : k] * (float4)(at[0], at[1], at[2], at[3]);
    }
    store_blurred(sum, job, x, y, pyramid);
    if (job.marking) differences[in_tile] = sum - differences[in_tile];
  }
}

// A bit for each row of this work-item's column. Neighbours in other tiles are taken to be no
// rivals.
INLINE ushort mark_column(__local const float* differences, int columns, float threshold) {
  const int x = get_local_id(0), left = max(x - 1, 0), right = min(x + 1, columns - 1);
  float values[BLUR_ROWS], highs[BLUR_ROWS], lows[BLUR_ROWS];
#pragma unroll
  for (int row = 0; row < BLUR_ROWS; ++row, differences += BLUR_COLUMNS) {
    values[row] = differences[x];
    highs[row] = fmax(fmax(differences[left], differences[right]), values[row]);
    lows[row] = fmin(fmin(differences[left], differences[right]), values[row]);
  }
  uint marks = 0;
#pragma unroll
  for (int row = 0; row < BLUR_ROWS; ++row) {
    // Grouped so that two rows share a comparison.
    const int pair = row & ~1, other = clamp(row % 2 ? row + 1 : row - 1, 0, BLUR_ROWS - 1);
    const float highest = fmax(fmax(highs[pair], highs[pair + 1]), highs[other]);
    const float lowest = fmin(fmin(lows[pair], lows[pair + 1]), lows[other]);
    const float value = values[row];
    if (((value == highest) | (value == lowest)) & (fabs(value) > threshold)) marks |= 1 << row;
  }
  return marks;
}

// Done once for all the columns, which leaves a load one multiplication. The looped blur's taps
// come too.
INLINE void tabulate(__global const float* taps, BlurJob job, int2 origin,
                     __local BlurMemory* memory) {
  const int span = 2 * job.radius + job.tile_height;
  FOR_TEAM(i, (span + LOOPED_BATCH - 1) / LOOPED_BATCH * LOOPED_BATCH, BLUR_COLUMNS) {
    ((__local int*)memory->rows)[i] = mirror(origin.y - job.radius + min(i, span - 1), job.height);
    if (job.unrolled) continue;
    __local float* table = (__local float*)memory->as.looped.taps;
    if (i < 4) table[i] = 0;
    table[4 + i] = i <= 2 * job.radius ? taps[i - job.radius] : 0;
  }
}

INLINE float4 read_four_rows(__global const float* column, int4 rows, BlurJob job) {
  const uint pitch_bytes = 4 * job.pitch;
#define AT_ROW(row) \
  *(__global const float*)((__global const char*)column + (ulong)(uint)(row) * pitch_bytes)
  return (float4)(AT_ROW(rows.x), AT_ROW(rows.y), AT_ROW(rows.z), AT_ROW(rows.w));
}

INLINE void read_column(const int radius, __global const float* source, BlurJob job,
                        __local const BlurMemory* memory, float* column) {
#pragma unroll
  for (int i = 0; i < BLUR_ROWS + 2 * radius; i += 4) {
    const float4 four = read_four_rows(source, memory->rows[i / 4], job);
    column[i] = four.x, column[i + 1] = four.y, column[i + 2] = four.z, column[i + 3] = four.w;
  }
}

// The looped blur takes any radius on an image of any size, in small tiles so that a small image
// still spreads over the device.
INLINE void blur_columns_looped(__global const float* sources, BlurJob job, int2 origin,
                                __local BlurMemory* memory) {
  const int columns = min((int)kBlurLoopedColumns, (job.width - origin.x + 3) / 4 * 4);
  for (int i = get_local_id(0); i < columns + 2 * job.radius / 4 * 4 + 4; i += BLUR_COLUMNS) {
    __global const float* source =
        sources + job.source + mirror(origin.x - job.radius + i, job.width);
    float4 sums = 0;  // Of the tile's rows.
    for (int first = 0; 4 * first < 2 * job.radius + kBlurLoopedRows; first += LOOPED_BATCH / 4) {
      float4 values[LOOPED_BATCH / 4];
#pragma unroll
      for (int j = 0; j < LOOPED_BATCH / 4; ++j) {
        values[j] = read_four_rows(source, memory->rows[first + j], job);
      }
#pragma unroll
      for (int j = 0; j < LOOPED_BATCH / 4; ++j) {
        const float8 taps =
            (float8)(memory->as.looped.taps[first + j], memory->as.looped.taps[first + j + 1]);
        sums += taps.s4321 * values[j].x;
        sums += taps.s5432 * values[j].y;
        sums += taps.s6543 * values[j].z;
        sums += taps.s7654 * values[j].w;
      }
    }
    __local float* column = (__local float*)memory->as.looped.half_blurred + i;
    column[0] = sums.x, column[LOOPED_PITCH] = sums.y;
    column[2 * LOOPED_PITCH] = sums.z, column[3 * LOOPED_PITCH] = sums.w;
  }
}

INLINE void blur_rows_looped(__local const BlurMemory* memory, BlurJob job, int2 origin,
                             __global float* pyramid) {
  const int quad = get_local_id(0) % (kBlurLoopedColumns / 4);
  const int row = get_local_id(0) / (kBlurLoopedColumns / 4);
  const int x = origin.x + 4 * quad, y = origin.y + row;
  if (row >= kBlurLoopedRows || x >= job.width || y >= job.bottom) return;
  __local const float4* line = memory->as.looped.half_blurred + row * (LOOPED_PITCH / 4) + quad;
  float4 sum = 0;
#pragma unroll 4
  for (int k = 0; k <= job.radius / 2; ++k) {
    const float8 values = (float8)(line[k], line[k + 1]);
    const float4 taps = memory->as.looped.taps[k + 1];
    sum += taps.x * values.s0123;
    sum += taps.y * values.s1234;
    sum += taps.z * values.s2345;
    sum += taps.w * values.s3456;
  }
  store_blurred(sum, job, x, y, pyramid);
}

INLINE void keep_source(const int radius, const float* column, __local float* tile) {
  const int x = get_local_id(0) - radius;
  if (x < 0) return;
#pragma unroll
  for (int row = 0; row < BLUR_ROWS; ++row) tile[row * BLUR_COLUMNS + x] = column[radius + row];
}

INLINE void read_taps(const int radius, __global const float* centre, float* taps) {
#pragma unroll
  for (int k = 0; k <= radius; ++k) taps[k] = centre[k];
}

// Does `unrolled_case` with the job's radius as a constant, or else `looped_case`. No barrier may
// stand in either: PoCL 7.1 miscompiles one in a switch.
#define BY_RADIUS(job, unrolled_case, looped_case) \
  switch (job.unrolled ? job.radius : 0) {         \
    case 5:                                        \
      unrolled_case(5);                            \
      break;                                       \
    case 6:                                        \
      unrolled_case(6);                            \
      break;                                       \
    case 8:                                        \
      unrolled_case(8);                            \
      break;                                       \
    case 10:                                       \
      unrolled_case(10);                           \
      break;                                       \
    case 13:                                       \
      unrolled_case(13);                           \
      break;                                       \
    default:                                       \
      looped_case;                                 \
  }

// `sources` is the pyramid too: no launch reads what it writes.
KERNEL(BLUR_COLUMNS)
void sift_blur(__global const BlurJob* restrict SLICED(jobs), int first_job,
               __global const float* restrict all_taps,
               __global const float* restrict SLICED(sources),
               __global float* restrict SLICED(pyramid), float mark_threshold,
               __global ushort* restrict SLICED(marks)) {
  OWN_SLICE(jobs), OWN_SLICE(sources), OWN_SLICE(pyramid), OWN_SLICE(marks);
  __local BlurMemory memory;
  if (is_spare(jobs + first_job)) return;
  int2 origin;
  const BlurJob job = find_blur_job(jobs + first_job, &origin);
  float taps[kBlurMaxUnrolledRadius + 1], column[BLUR_ROWS + 2 * kBlurMaxUnrolledRadius + 2];
  read_taps(kBlurMaxUnrolledRadius, all_taps + job.centre_tap, taps);
  __global const float* source =
      sources + job.source + mirror_once(origin.x - job.radius + get_local_id(0), job.width);
  tabulate(all_taps + job.centre_tap, job, origin, &memory);
  barrier(CLK_LOCAL_MEM_FENCE);

#define COLUMNS(radius)                                                                         \
  read_column(radius, source, job, &memory, column);                                            \
  if (job.marking) keep_source(radius, column, (__local float*)memory.as.unrolled.differences); \
  blur_column(radius, column, taps, (__local float*)memory.as.unrolled.half_blurred)
  BY_RADIUS(job, COLUMNS, blur_columns_looped(sources, job, origin, &memory));
  barrier(CLK_LOCAL_MEM_FENCE);

#define ROWS(radius)                                                             \
  blur_rows(radius, memory.as.unrolled.half_blurred, taps, job, origin, pyramid, \
            memory.as.unrolled.differences)
  BY_RADIUS(job, ROWS, blur_rows_looped(&memory, job, origin, pyramid));
  barrier(CLK_LOCAL_MEM_FENCE);

  const int x = origin.x + get_local_id(0);
  if (!job.marking || get_local_id(0) >= job.tile_width || x >= job.width) return;
  marks[job.marks + (origin.y / BLUR_ROWS * job.pitch + x)] =
      mark_column((__local float*)memory.as.unrolled.differences, job.tile_width, mark_threshold);
}

// The first level straight from bytes: upsampled as they are read, then blurred by kBlurBaseRadius.
KERNEL(BLUR_COLUMNS)
void sift_base(__global const uchar* restrict SLICED(image),
               __global const BlurJob* restrict SLICED(jobs),
               __global const float* restrict all_taps, __global float* restrict SLICED(pyramid)) {
  OWN_SLICE(jobs), OWN_SLICE(image), OWN_SLICE(pyramid);
  __local float4 half_blurred[TILE_FLOATS / 4];
  // An image that is thinner than the filter has no room for an extremum, so it needs no levels.
  if (is_spare(jobs) || !jobs->unrolled) return;
  int2 origin;
  BlurJob job = find_blur_job(jobs, &origin);
  job.marking = false;  // As a constant.
  float taps[kBlurBaseRadius + 1];
  read_taps(kBlurBaseRadius, all_taps + job.centre_tap, taps);
  const int width = job.width / 2, height = job.height / 2;
  const int x = mirror_once(origin.x - kBlurBaseRadius + get_local_id(0), job.width);
  __global const uchar *nearer = image + x / 2, *farther = image + farther_pixel(x, width);
#define WIDENED(y) UPSAMPLE(nearer[(y) * width], farther[(y) * width])

  float column[BLUR_ROWS + 2 * kBlurBaseRadius];
  const int top = origin.y - kBlurBaseRadius;
  if (top > 0 && top + BLUR_ROWS + 2 * kBlurBaseRadius < job.height) {
    // `top` is odd, so each pair of rows lies between the same two old rows.
    nearer += top / 2 * width, farther += top / 2 * width;
    float above = WIDENED(0);
#pragma unroll
    for (int i = 0; i < BLUR_ROWS + 2 * kBlurBaseRadius; i += 2) {
      const float below = WIDENED(i / 2 + 1);
      column[i] = UPSAMPLE(above, below);
      column[i + 1] = UPSAMPLE(below, above);
      above = below;
    }
  } else {
#pragma unroll
    for (int i = 0; i < BLUR_ROWS + 2 * kBlurBaseRadius; ++i) {
      const int y = mirror_once(top + i, job.height);
      column[i] = UPSAMPLE(WIDENED(y / 2), WIDENED(farther_pixel(y, height)));
    }
  }
  blur_column(kBlurBaseRadius, column, taps, (__local float*)half_blurred);
  barrier(CLK_LOCAL_MEM_FENCE);
  blur_rows(kBlurBaseRadius, half_blurred, taps, job, origin, pyramid, 0);
  barrier(CLK_LOCAL_MEM_FENCE);  // PoCL 7.1 miscompiles that loop if it is last.
}
