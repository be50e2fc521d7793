// A detector's response around one sample, to second order in x, y and scale.
typedef struct {
  float value;
  float3 gradient;
  float xx, yy, ss, xy, xs, ys;
} Quadratic;

// The offset of its stationary point, by Cramer's rule; zero if there is none, as in OpenCV.
INLINE float3 newton_step(Quadratic q) {
  const float3 row_x = (float3)(q.xx, q.xy, q.xs);
  const float3 row_y = (float3)(q.xy, q.yy, q.ys);
  const float3 row_s = (float3)(q.xs, q.ys, q.ss);
  const float3 adjugate_x = cross(row_y, row_s);
  const float det = dot(row_x, adjugate_x);
  if (det == 0) return 0;
  return (float3)(dot(adjugate_x, q.gradient), dot(cross(row_s, row_x), q.gradient),
                  dot(cross(row_x, row_y), q.gradient)) *
         (-1 / det);
}
