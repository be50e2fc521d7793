// For t from -1 to 1. The coefficients are those of OpenCV's fastAtan2: with the same error of 0.01
// degrees, samples fall in the same bins.
INLINE floatn atan_deg(floatn t) {
  const floatn t2 = t * t;
  return (((-2.5397246f * t2 + 8.9140005f) * t2 - 18.667446f) * t2 + 57.283627f) * t;
}

// The direction of (x, y) in degrees, 0 to 360.
INLINE floatn atan2_deg(floatn y, floatn x) {
  const floatn ax = absolute(x), ay = absolute(y);
  floatn angle = atan_deg(quick_divide(SMALLER(ax, ay), LARGER(ax, ay) + 2.220446e-16f));
  angle = ax >= ay ? angle : 90.0f - angle;
  angle = x < 0.0f ? 180.0f - angle : angle;
  return y < 0.0f ? 360.0f - angle : angle;
}
