// What both shapes of the scale space share: borders, upsampling, and finding a work-group's job.

// Mirrors an index into 0..size-1 without repeating the edge, as often as it takes.
INLINE int mirror(int i, int size) {
  if (size == 1) return 0;
  while ((uint)i >= (uint)size) i = i < 0 ? -i : 2 * (size - 1) - i;
  return i;
}

// Pixel i of a doubled axis is three quarters of old pixel i / 2, and a quarter of this one.
INLINE int farther_pixel(int i, int old_size) {
  return clamp((i >> 1) + 2 * (i & 1) - 1, 0, old_size - 1);
}
#define UPSAMPLE(nearer, farther) (0.75f * (nearer) + 0.25f * (farther))

// Writes the image as floats, doubled if it is to be. A work-item a pixel: this serves the less
// common inputs, and each shape has a faster way to upsample bytes.
KERNEL(GROUP_SIZE)
void sift_convert(__global const uchar* restrict SLICED(image), int is_float, int upsample,
                  __global const BlurJob* restrict SLICED(job), int top, int bottom,
                  __global float* restrict SLICED(pyramid)) {
  OWN_SLICE(job), OWN_SLICE(image), OWN_SLICE(pyramid);
  const int x = (uint)get_global_id(0) % job->width, y = top + (uint)get_global_id(0) / job->width;
  if (y >= min(bottom, job->height)) return;
  const int width = job->width >> upsample;
  const size_t row = (size_t)(y >> upsample) * width;
  float value = pixel_at(image, is_float, row + (x >> upsample));
  if (upsample) {
    const size_t far_row = (size_t)farther_pixel(y, job->height / 2) * width;
    const int far_x = farther_pixel(x, width);
    value = UPSAMPLE(UPSAMPLE(value, pixel_at(image, is_float, row + far_x)),
                     UPSAMPLE(pixel_at(image, is_float, far_row + x / 2),
                              pixel_at(image, is_float, far_row + far_x)));
  }
  pyramid[job->source + y * job->pitch + x] = value;
}

// Whether only a larger image of the batch has work for this work-group.
INLINE bool is_spare(__global const BlurJob* jobs) {
  return get_group_id(0) >= jobs->launch_groups;
}

// This work-group's job among those of its launch, and its tile's first pixel.
INLINE BlurJob find_blur_job(__global const BlurJob* jobs, int2* origin) {
  uint first_group = 0;
  while (get_group_id(0) >= jobs->groups_end) first_group = (jobs++)->groups_end;
  const uint index =
      jobs->backwards ? jobs->groups_end - 1 - get_group_id(0) : get_group_id(0) - first_group;
  *origin = (int2)(index % jobs->tiles_across * jobs->tile_width,
                   jobs->top + index / jobs->tiles_across * jobs->tile_height);
  return *jobs;
}
