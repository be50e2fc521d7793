// Gaussian blurs for a GPU. A work-group makes a tile, with both passes in one go. Columns come
// first: a work-item reads down one column straight into registers, so that only the half-blurred
// tile passes through local memory and there is one barrier.

#define UNROLLED_FLOATS (BLUR_ROWS * BLUR_COLUMNS)
#define LOOPED_PITCH (kBlurLoopedColumns + 2 * kBlurMaxRadius)
#define LOOPED_FLOATS (kBlurLoopedRows * LOOPED_PITCH)
#define TILE_FLOATS (UNROLLED_FLOATS > LOOPED_FLOATS ? UNROLLED_FLOATS : LOOPED_FLOATS)
#define MAX_SPAN (BLUR_ROWS + 2 * kBlurMaxUnrolledRadius)

// Right for indices less than `size` outside, and merely in bounds beyond that.
INLINE int mirror_once(int i, int size) {
  const int folded = abs(i);
  return max(min(folded, 2 * (size - 1) - folded), 0);
}

// Blurs the column of BLUR_ROWS + 2 * radius values that each work-item holds, then the tile's
// rows. `radius` is a constant, so everything unrolls and arrays become registers.
INLINE void blur_columns_then_rows(const int radius, const float* column, __constant float* taps,
                                   BlurJob job, int2 origin, __local float4* tile,
                                   __global float* pyramid) {
  float tap[kBlurMaxUnrolledRadius + 1];
#pragma unroll
  for (int k = 0; k <= radius; ++k) tap[k] = taps[k];

#pragma unroll
  for (int row = 0; row < BLUR_ROWS; ++row) {
    float sum = 0;
#pragma unroll
    for (int k = -radius; k <= radius; ++k) sum += tap[k < 0 ? -k : k] * column[row + radius + k];
    ((__local float*)tile)[row * BLUR_COLUMNS + get_local_id(0)] = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // Four neighbours a work-item, so that every access is 16 bytes wide.
  const int quad = get_local_id(0) % (BLUR_COLUMNS / 4);
  const int x = origin.x + 4 * quad;
  if (4 * quad >= job.tile_width || x >= job.width) return;
  const int rows = min(BLUR_ROWS, job.bottom - origin.y);
  for (int row = get_local_id(0) / (BLUR_COLUMNS / 4); row < rows; row += 4) {
    float line[4 + 2 * kBlurMaxUnrolledRadius + 2];
#pragma unroll
    for (int i = 0; i < 4 + 2 * radius; i += 4) {
      const float4 four = tile[row * (BLUR_COLUMNS / 4) + quad + i / 4];
      line[i] = four.x, line[i + 1] = four.y, line[i + 2] = four.z, line[i + 3] = four.w;
    }
    float4 sum = 0;
#pragma unroll
    for (int k = -radius; k <= radius; ++k) {
      const float* at = line + radius + k;
      sum += tap[k < 0 ? -k : k] * (float4)(at[0], at[1], at[2], at[3]);
    }
    const int y = origin.y + row;
    *(__global float4*)(pyramid + job.target + (y * job.pitch + x)) = sum;
    if (job.halved && y % 2 == 0 && y + 1 < job.height && x + 1 < job.width) {
      *(__global float2*)(pyramid + job.halved + (y / 2 * job.halved_pitch + x / 2)) = sum.xz;
    }
  }
}

INLINE void read_column(const int radius, BlurJob job, int2 origin, __global const float* pyramid,
                        float* column) {
  __global const float* source =
      pyramid + job.source + mirror_once(origin.x - radius + get_local_id(0), job.width);
  const int top = origin.y - radius;
  if (top >= 0 && top + BLUR_ROWS + 2 * radius <= job.height) {
    source += top * job.pitch;
#pragma unroll
    for (int i = 0; i < BLUR_ROWS + 2 * radius; ++i) column[i] = source[i * job.pitch];
  } else {
#pragma unroll
    for (int i = 0; i < BLUR_ROWS + 2 * radius; ++i) {
      column[i] = source[mirror_once(top + i, job.height) * job.pitch];
    }
  }
}

// Any radius on an image of any size, in small tiles so that a small image still spreads over the
// device. It relies on the zeros around the taps.
INLINE void blur_looped(__constant float* taps, BlurJob job, int2 origin, __local float* tile,
                        __global float* pyramid) {
  const int columns = min((int)kBlurLoopedColumns, job.width - origin.x);
  for (int i = get_local_id(0); i < columns + 2 * job.radius; i += BLUR_COLUMNS) {
    __global const float* source =
        pyramid + job.source + mirror(origin.x - job.radius + i, job.width);
    // The walk down the column bounces off the image's edges.
    int y = mirror(origin.y - job.radius, job.height);
    int step = mirror(origin.y - job.radius + 1, job.height) - y;
    float sum[kBlurLoopedRows] = {0};
    for (int k = -job.radius; k < job.radius + kBlurLoopedRows; k += 8) {
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        const float value = source[y * job.pitch];
#pragma unroll
        for (int row = 0; row < kBlurLoopedRows; ++row) sum[row] += taps[k + j - row] * value;
        y += step;
        if (y == 0 || y == job.height - 1) step = -step;
      }
    }
#pragma unroll
    for (int row = 0; row < kBlurLoopedRows; ++row) tile[row * LOOPED_PITCH + i] = sum[row];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (int i = get_local_id(0); i < kBlurLoopedRows * kBlurLoopedColumns; i += BLUR_COLUMNS) {
    const int column = i % kBlurLoopedColumns, row = i / kBlurLoopedColumns;
    const int x = origin.x + column, y = origin.y + row;
    if (x >= job.width || y >= job.bottom) continue;
    __local const float* line = tile + row * LOOPED_PITCH + column + job.radius;
    float sum = 0;
#pragma unroll 4
    for (int k = -job.radius; k <= job.radius; ++k) sum += taps[k] * line[k];
    pyramid[job.target + y * job.pitch + x] = sum;
    if (job.halved && (x | y) % 2 == 0 && x + 1 < job.width && y + 1 < job.height) {
      pyramid[job.halved + y / 2 * job.halved_pitch + x / 2] = sum;
    }
  }
}

#define UNROLLED_CASE(radius)                                                 \
  case radius:                                                                \
    read_column(radius, job, origin, sources, column);                        \
    blur_columns_then_rows(radius, column, taps, job, origin, tile, pyramid); \
    break

// `sources` is the pyramid too: no launch reads a level that it writes.
KERNEL(BLUR_COLUMNS)
void sift_blur(__global const BlurJob* restrict jobs, int first_job, __constant float* all_taps,
               __global const float* restrict SLICED(sources),
               __global float* restrict SLICED(pyramid)) {
  OWN_SLICE(sources), OWN_SLICE(pyramid);
  __local float4 tile[TILE_FLOATS / 4];
  int2 index;
  const BlurJob job = find_blur_job(jobs + first_job, &index);
  __constant float* taps = all_taps + job.centre_tap;
  const int2 origin = (int2)(index.x * job.tile_width,
                             job.top + index.y * (job.unrolled ? BLUR_ROWS : kBlurLoopedRows));
  float column[MAX_SPAN];
  switch (job.unrolled ? job.radius : 0) {
    UNROLLED_CASE(5);
    UNROLLED_CASE(6);
    UNROLLED_CASE(8);
    UNROLLED_CASE(10);
    UNROLLED_CASE(13);
    default:
      blur_looped(taps, job, origin, (__local float*)tile, pyramid);
  }
}

// The first level straight from bytes: upsampled as they are read, then blurred by kBlurBaseRadius.
KERNEL(BLUR_COLUMNS)
void sift_base(__global const uchar* restrict SLICED(image), __global const BlurJob* restrict jobs,
               __constant float* all_taps, __global float* restrict SLICED(pyramid)) {
  OWN_SLICE(image), OWN_SLICE(pyramid);
  __local float4 tile[UNROLLED_FLOATS / 4];
  int2 index;
  const BlurJob job = find_blur_job(jobs, &index);
  const int2 origin = (int2)(index.x * job.tile_width, job.top + index.y * BLUR_ROWS);
  const int width = job.width / 2, height = job.height / 2;
  const int x = mirror_once(origin.x - kBlurBaseRadius + get_local_id(0), job.width);
  __global const uchar *nearer = image + x / 2, *farther = image + farther_pixel(x, width);
#define WIDENED(y) UPSAMPLE(nearer[(y) * width], farther[(y) * width])

  float column[BLUR_ROWS + 2 * kBlurBaseRadius];
  const int top = origin.y - kBlurBaseRadius;
  if (top > 0 && top + BLUR_ROWS + 2 * kBlurBaseRadius < job.height) {
    // `top` is odd, so each pair of rows lies between the same two old rows.
    float above = WIDENED(top / 2);
#pragma unroll
    for (int i = 0; i < BLUR_ROWS + 2 * kBlurBaseRadius; i += 2) {
      const float below = WIDENED(top / 2 + i / 2 + 1);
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
  blur_columns_then_rows(kBlurBaseRadius, column, all_taps + job.centre_tap, job, origin, tile,
                         pyramid);
}
