// Reads one Gaussian level around a keypoint.

typedef struct {
  __global const float* pixels;
  int pitch;
  int width;
  int height;
} Level;

INLINE Level level_of(__global const float* pyramid, __constant SiftOctave* octave, int layer) {
  const Level level = {pyramid + octave->offset + (size_t)layer * octave->plane, octave->pitch,
                       octave->width, octave->height};
  return level;
}

// Image pixels to one pixel of an octave, which counts from 0.
INLINE float octave_scale(int octave, SiftSettings settings) {
  return 0.5f * (1 << (octave + settings.first_octave + 1));
}

// As OpenCV packs them: the octave (-1 when upsampled), the layer, and the offset between layers.
INLINE int pack_octave(int octave, int layer, float layer_offset, SiftSettings settings) {
  return ((octave + settings.first_octave) & 255) | layer << 8 |
         round_to_int((layer_offset + 0.5f) * 255) << 16;
}

INLINE int octave_of(ListedKeypoint k, SiftSettings settings) {
  return clamp((char)k.octave - settings.first_octave, 0, settings.octave_count - 1);
}

// A keypoint on its own level.
typedef struct {
  Level level;
  int x;  // The nearest pixel.
  int y;
  float sigma_px;
} Site;

// A supplied keypoint may name any level and have any size; both are held to what can be computed.
INLINE Site site_of(ListedKeypoint k, __global const float* pyramid, __constant SiftOctave* octaves,
                    SiftSettings settings) {
  const int octave = octave_of(k, settings);
  const int layer = min(k.octave >> 8 & 255, settings.layers + 2);
  const float scale = octave_scale(octave, settings);
  const Site site = {
      level_of(pyramid, octaves + octave, layer), round_to_int((k.x + settings.shift) / scale),
      round_to_int((k.y + settings.shift) / scale), clamp(0.5f * k.size / scale, 1e-6f, 1e6f)};
  return site;
}

// The first and last offsets within `radius` of `centre` that have a gradient, on an axis of
// `size`.
INLINE int2 gradient_range(int centre, int radius, int size) {
  return (int2)(max(-radius, 1 - centre), min(radius, size - 2 - centre));
}

typedef struct {
  floatn magnitude;
  floatn angle_deg;  // Anticlockwise.
} Gradient;

INLINE Gradient gradient_of(floatn right, floatn up) {
  const Gradient gradient = {quick_sqrt(right * right + up * up), atan2_deg(up, right)};
  return gradient;
}

#if !GPU_SHAPE
// The gradients from offset (dx, dy) rightwards. Elements past `last_dx` give zero.
INLINE Gradient gradient_at(Site site, int dx, int dy, int last_dx) {
  __global const float* at = site.level.pixels + ((site.y + dy) * site.level.pitch + site.x + dx);
  const float8 right = load_floats(at + 1) - load_floats(at - 1);
  const float8 up = load_floats(at - site.level.pitch) - load_floats(at + site.level.pitch);
  const int8 inside = ELEMENT_OFFSETS <= (float)(last_dx - dx);
  return gradient_of(inside ? right : 0.0f, inside ? up : 0.0f);
}
#endif

// A GPU's histograms are fixed point, so that a sum does not depend on the order in which
// work-items arrive. No gradient exceeds 361, and a bin must stay under 2^32.
#define FIXED_POINT_RANGE 1e7f

// The unit's reciprocal for a bin whose weights add up to at most `total_weight`.
INLINE float fixed_point_scale(float total_weight, Level level) {
  return FIXED_POINT_RANGE / clamp((float)level.width * level.height, 1.0f, total_weight);
}
