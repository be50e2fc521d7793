#include "fovea/picture/backdrop.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace fovea::picture {
namespace {

constexpr float kSaturation = 0.65F;
// Highlights are dimmed the most, since they compete with the marks.
constexpr float kGainAtBlack = 0.92F;
constexpr float kGainAtWhite = 0.68F;

using Colour = std::array<float, 3>;

struct Tap {
  int index = 0;
  float weight = 0;
};

// For each new pixel, a tent over the old ones: bilinear when enlarging, and wider when shrinking.
std::vector<std::vector<Tap>> Taps(int old_size, int new_size) {
  const double step = static_cast<double>(old_size) / new_size;
  const double reach = std::max(1.0, step);
  std::vector<std::vector<Tap>> all(new_size);
  for (int at = 0; at < new_size; ++at) {
    const double centre = (at + 0.5) * step - 0.5;
    double total = 0;
    for (int i = std::max(0, static_cast<int>(std::floor(centre - reach)) + 1);
         i < old_size && i < centre + reach; ++i) {
      total +=
          all[at].emplace_back(Tap{i, static_cast<float>(reach - std::abs(i - centre))}).weight;
    }
    for (Tap& tap : all[at]) tap.weight /= static_cast<float>(total);
  }
  return all;
}

void Add(const auto& colour, float weight, Colour& sum) {
  for (size_t c = 0; c < sum.size(); ++c) sum[c] += weight * colour[c];
}

image::Rgb Muted(const Colour& colour) {
  const float grey = 0.299F * colour[0] + 0.587F * colour[1] + 0.114F * colour[2];
  const float gain = kGainAtBlack + (kGainAtWhite - kGainAtBlack) * grey / 255;
  image::Rgb muted;
  for (size_t c = 0; c < muted.size(); ++c) {
    muted[c] = static_cast<uint8_t>(gain * (grey + kSaturation * (colour[c] - grey)));
  }
  return muted;
}

}  // namespace

void PaintBackdrop(const image::ColourImage& photo, int left, Size size,
                   image::ColourImage& picture) {
  const auto across = Taps(photo.size.width, size.width);
  const auto down = Taps(photo.size.height, size.height);
  std::vector<Colour> row;
  for (int y = 0; y < size.height; ++y) {
    row.assign(photo.size.width, {});
    for (const Tap& tap : down[y]) {
      for (int x = 0; x < photo.size.width; ++x) Add(photo.at(x, tap.index), tap.weight, row[x]);
    }
    for (int x = 0; x < size.width; ++x) {
      Colour colour{};
      for (const Tap& tap : across[x]) Add(row[tap.index], tap.weight, colour);
      picture.at(left + x, y) = Muted(colour);
    }
  }
}

}  // namespace fovea::picture
