#include "fovea/project/pair_set.h"

#include <algorithm>

namespace fovea::project {

void PairSet::Insert(size_t a, size_t b) {
  auto bit = tiles_[KeyOf(a, b)][BitOf(a, b)];
  if (!bit) ++size_;
  bit = true;
}

bool PairSet::Erase(size_t a, size_t b) {
  const auto tile = tiles_.find(KeyOf(a, b));
  if (tile == tiles_.end() || !tile->second[BitOf(a, b)]) return false;
  tile->second.reset(BitOf(a, b));
  --size_;
  return true;
}

bool PairSet::Contains(size_t a, size_t b) const {
  const auto tile = tiles_.find(KeyOf(a, b));
  return tile != tiles_.end() && tile->second[BitOf(a, b)];
}

std::vector<client::SetPair> PairSet::TakePart() {
  std::vector<client::SetPair> part;
  for (Key last{}; !tiles_.empty(); tiles_.erase(tiles_.begin())) {
    const auto& [key, bits] = *tiles_.begin();
    const bool begins_block = key[0] != last[0] || key[1] != last[1];
    if (begins_block && part.size() >= kBlockSide * kBlockSide) break;
    last = key;
    for (size_t bit = 0; bit < bits.size(); ++bit) {
      if (!bits[bit]) continue;
      part.push_back({key[2] * kTileSide + bit / kTileSide, key[3] * kTileSide + bit % kTileSide});
    }
  }
  size_ -= part.size();
  return part;
}

PairSet::Key PairSet::KeyOf(size_t a, size_t b) {
  const auto [low, high] = std::minmax(a, b);
  const auto in = [](size_t image, size_t side) { return static_cast<uint32_t>(image / side); };
  return {in(low, kBlockSide), in(high, kBlockSide), in(low, kTileSide), in(high, kTileSide)};
}

size_t PairSet::BitOf(size_t a, size_t b) {
  const auto [low, high] = std::minmax(a, b);
  return low % kTileSide * kTileSide + high % kTileSide;
}

}  // namespace fovea::project
