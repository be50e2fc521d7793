#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "fovea/client/set_pair.h"

namespace fovea::project {

// Pairs of images, in which (a, b) is (b, a). They are bits in square tiles, so that all pairs of
// 10,000 images take 16 MB.
class PairSet {
 public:
  void Insert(size_t a, size_t b);
  // Returns whether it was there.
  bool Erase(size_t a, size_t b);
  bool Contains(size_t a, size_t b) const;
  size_t size() const { return size_; }

  // Removes and returns up to half a million, each with its lower number first. They are whole
  // square blocks of images, so that each image is in few parts. Empty only if the set is.
  std::vector<client::SetPair> TakePart();

 private:
  static constexpr size_t kBlockSide = 512;
  static constexpr size_t kTileSide = 16;
  using Key = std::array<uint32_t, 4>;  // The block's row and column, and then the tile's.

  static Key KeyOf(size_t a, size_t b);
  static size_t BitOf(size_t a, size_t b);

  std::map<Key, std::bitset<kTileSide * kTileSide>> tiles_;
  size_t size_ = 0;
};

}  // namespace fovea::project
