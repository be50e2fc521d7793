// FAST's score and Harris's measure, for the references of FAST and ORB.
#pragma once

#include "plane.h"

namespace fovea::reference {

// The most that every pixel of some arc of nine differs from the centre; 0 near the border.
inline double ArcContrast(const Plane& image, int x, int y) {
  if (std::min(x, y) < 3 || x >= image.size.width - 3 || y >= image.size.height - 3) return 0;
  constexpr std::array<std::array<int, 2>, 16> kRing = {{{0, 3},
                                                         {1, 3},
                                                         {2, 2},
                                                         {3, 1},
                                                         {3, 0},
                                                         {3, -1},
                                                         {2, -2},
                                                         {1, -3},
                                                         {0, -3},
                                                         {-1, -3},
                                                         {-2, -2},
                                                         {-3, -1},
                                                         {-3, 0},
                                                         {-3, 1},
                                                         {-2, 2},
                                                         {-1, 3}}};
  double best = 0;
  for (int start = 0; start < 16; ++start) {
    for (const int sign : {1, -1}) {
      double least = 255;
      for (int i = start; i < start + 9; ++i) {
        least = std::min(
            least, sign * (image.at(x + kRing[i % 16][0], y + kRing[i % 16][1]) - image.at(x, y)));
      }
      best = std::max(best, least);
    }
  }
  return best;
}

inline double Harris(const Plane& image, int x, int y) {
  double xx = 0;
  double yy = 0;
  double xy = 0;
  for (int i = 0; i < 49; ++i) {
    const int row = y + i / 7 - 3;
    const auto at = [&](int dx, int dy) {
      return Bilinear(image, x + i % 7 - 3 + dx, row + dy) / (4 * 7 * 255);
    };
    const double dx = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
    const double dy = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
    xx += dx * dx, yy += dy * dy, xy += dx * dy;
  }
  return xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy);
}

// Whether a pixel's score is above the threshold and those of its eight neighbours.
inline bool IsCorner(const Plane& scores, int x, int y, double threshold) {
  bool best = true;
  for (int i = 0; i < 9; ++i)
    best &= scores.at(x, y) > (i == 4 ? threshold : scores.at(x + i % 3 - 1, y + i / 3 - 1));
  return best;
}

}  // namespace fovea::reference
