// Gaussian blurs for a CPU. A work-item makes a tile, four rows at a time: columns first, into
// lines that stay in the first-level cache, then rows. Four rows of float16 are enough independent
// sums to keep both of a core's multipliers busy.

#define MARGIN (kBlurMaxRadius + 16)
#define LINE_FLOATS (BLUR_COLUMNS + 2 * MARGIN)
#define FOR_ROWS(row) _Pragma("unroll") for (int row = 0; row < 4; ++row)

KERNEL(1)
void sift_blur(__global const BlurJob* restrict SLICED(jobs), int first_job,
               __constant float* all_taps, __global const float* restrict SLICED(sources),
               __global float* restrict SLICED(pyramid), float mark_threshold,
               __global ushort* SLICED(marks)) {
  OWN_SLICE(jobs), OWN_SLICE(sources), OWN_SLICE(pyramid);
  if (is_spare(jobs + first_job)) return;
  int2 origin;
  const BlurJob job = find_blur_job(jobs + first_job, &origin);
  __constant float* taps = all_taps + job.centre_tap;
  const int radius = job.radius;
  const int left = origin.x, right = min(left + job.tile_width, job.width);
  const int bottom = min(origin.y + job.tile_height, job.bottom);

  float16 storage[4 * LINE_FLOATS / 16];
#define LINE(row, x) ((float*)storage + ((row) * LINE_FLOATS + MARGIN + (x) - left))
  int row_offsets[2 * kBlurMaxRadius + 4];

  for (int top = origin.y; top < bottom; top += 4) {
    for (int k = 0; k < 2 * radius + 4; ++k) {
      row_offsets[k] = mirror(top - radius + k, job.height) * job.pitch;
    }
    for (int x = max(left - radius, 0) & ~15; x < min(right + radius, job.width); x += 16) {
      float16 sum[4] = {0};
      // The zeros around the taps let all four sums share one loop.
      for (int k = 0; k < 2 * radius + 4; ++k) {
        const float16 value = *(__global const float16*)(sources + job.source + x + row_offsets[k]);
        FOR_ROWS(row) sum[row] += taps[k - radius - row] * value;
      }
      FOR_ROWS(row) * (float16*)LINE(row, x) = sum[row];
    }
    for (int x = left - radius; x < 0; ++x) {
      FOR_ROWS(row) * LINE(row, x) = *LINE(row, mirror(x, job.width));
    }
    for (int x = job.width; x < right + radius; ++x) {
      FOR_ROWS(row) * LINE(row, x) = *LINE(row, mirror(x, job.width));
    }

    for (int x = left; x < right; x += 16) {
      float16 sum[4] = {0};
      for (int k = -radius; k <= radius; ++k) {
        FOR_ROWS(row) sum[row] += taps[k] * UNALIGNED(, float16, LINE(row, x + k));
      }
      FOR_ROWS(row) {
        const int y = top + row;
        if (y >= bottom) break;
        *(__global float16*)(pyramid + job.target + (y * job.pitch + x)) = sum[row];
        if (row % 2 == 0 && job.halved && y + 1 < job.height && x + 1 < job.width) {
          *(__global float8*)(pyramid + job.halved + (y / 2 * job.halved_pitch + x / 2)) =
              sum[row].even;
        }
      }
    }
  }
}

// Upsamples bytes into the first job's source. A work-item a row.
KERNEL(GROUP_SIZE)
void sift_base(__global const uchar* restrict SLICED(image),
               __global const BlurJob* restrict SLICED(job), int top, int bottom,
               __global float* restrict SLICED(pyramid)) {
  OWN_SLICE(job), OWN_SLICE(image), OWN_SLICE(pyramid);
  const int y = top + get_global_id(0), width = job->width / 2;
  if (y >= min(bottom, job->height)) return;
  __global const uchar* nearer = image + y / 2 * width;
  __global const uchar* farther = image + farther_pixel(y, job->height / 2) * width;
  __global float* target = pyramid + job->source + y * job->pitch;
#define ONE(x) UPSAMPLE(nearer[x], farther[x])
#define EIGHT(x) UPSAMPLE(to_floats(load_bytes(nearer + (x))), to_floats(load_bytes(farther + (x))))

  // Each pair of new pixels lies between the same two old ones; the first and last are copies.
  target[0] = ONE(0);
  int x = 0;
  for (; x + 8 < width; x += 8) {
    const float8 before = EIGHT(x), after = EIGHT(x + 1);
    float16 pairs;
    pairs.even = UPSAMPLE(before, after);
    pairs.odd = UPSAMPLE(after, before);
    UNALIGNED(__global, float16, target + 2 * x + 1) = pairs;
  }
  for (; x + 1 < width; ++x) {
    target[2 * x + 1] = UPSAMPLE(ONE(x), ONE(x + 1));
    target[2 * x + 2] = UPSAMPLE(ONE(x + 1), ONE(x));
  }
  target[2 * width - 1] = ONE(width - 1);
}
