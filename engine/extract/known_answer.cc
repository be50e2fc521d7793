#include "fovea/extract/known_answer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <locale>
#include <numeric>
#include <random>
#include <sstream>
#include <vector>

namespace fovea {
namespace {

constexpr size_t kSampleRows = 48;
// Between sound drivers up to 3% of FREAK's features differ, as their positions round differently.
constexpr size_t kMostMisses = 6;

// A keypoint, and its descriptor as seen along a few fixed directions.
struct Row {
  Keypoint keypoint;
  std::array<float, 4> projections{};
};

std::vector<float> Elements(const Features& features, size_t row) {
  const DescriptorFormat format = features.descriptor_format;
  const auto bytes = features.descriptors.subspan(row * format.bytes(), format.bytes());
  std::vector<float> elements;
  if (format.type == DescriptorType::kFloat32) {
    elements.resize(format.length);
    std::memcpy(elements.data(), bytes.data(), bytes.size());
    return elements;
  }
  for (const std::byte byte : bytes) {
    const auto value = std::to_integer<unsigned>(byte);
    if (format.type == DescriptorType::kUint8) {
      elements.push_back(static_cast<float>(value));
    } else {
      for (int bit = 0; bit < 8; ++bit) elements.push_back(static_cast<float>(value >> bit & 1));
    }
  }
  return elements;
}

Row RowOf(const Features& features, size_t index) {
  Row row = {features.keypoints[index]};
  const std::vector<float> elements = Elements(features, index);
  const float norm =
      std::sqrt(std::inner_product(elements.begin(), elements.end(), elements.begin(), 1e-9F));
  std::mt19937 signs;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the directions are always the same.
  for (float& projection : row.projections) {
    for (const float element : elements) projection += (signs() % 2 ? element : -element) / norm;
  }
  return row;
}

bool IsNear(const Keypoint& a, const Keypoint& b) {
  return std::hypot(a.x - b.x, a.y - b.y) < 0.05 && std::abs(a.size - b.size) < 0.01 * b.size &&
         std::abs(std::remainder(a.angle_deg - b.angle_deg, 360)) < 0.5 &&
         std::abs(a.response - b.response) <= 0.01 * std::abs(b.response);
}

bool Holds(const Features& features, const Row& known) {
  const auto is_close = [](float a, float b) { return std::abs(a - b) < 0.08; };
  for (size_t i = 0; i < features.size(); ++i) {
    if (IsNear(features.keypoints[i], known.keypoint) &&
        std::ranges::equal(RowOf(features, i).projections, known.projections, is_close)) {
      return true;
    }
  }
  return false;
}

bool IsNear(size_t count, size_t known) {
  return std::max(count, known) - std::min(count, known) <= 1 + known / 100;
}

}  // namespace

std::string KnownAnswer(std::string_view name, const Features& right) {
  std::string text = fmt::format("{}: {} {}\n", name, right.size(), right.found_count);
  const size_t rows = std::min(kSampleRows, right.size());
  for (size_t i = 0; i < rows; ++i) {
    const auto [at, projections] = RowOf(right, i * right.size() / rows);
    text += fmt::format("{:.2f} {:.2f} {:.4g} {:.1f} {:.4g} {:.2f}\n", at.x, at.y, at.size,
                        at.angle_deg, at.response, fmt::join(projections, " "));
  }
  return text + '\n';
}

opencl::Fault Compare(const Features& found, std::string_view name, std::string_view answers) {
  const std::string heading = fmt::format("\n{}:", name);
  const size_t start = answers.find(heading);
  if (start == std::string_view::npos) return fmt::format("no answer is known {}", name);
  std::istringstream known{std::string(answers.substr(start + heading.size()))};
  known.imbue(std::locale::classic());

  for (const size_t count : {found.size(), found.found_count}) {
    size_t right = 0;
    known >> right;
    if (!IsNear(count, right))
      return fmt::format("{}, it found {} features where {} are right", name, count, right);
  }
  if (found.source_indices.empty() &&
      !std::ranges::is_sorted(found.keypoints, std::greater(), &Keypoint::response)) {
    return fmt::format("{}, its features are out of order", name);
  }
  size_t rows = 0;
  size_t misses = 0;
  for (Row row; known >> row.keypoint.x; ++rows) {
    Keypoint& at = row.keypoint;
    known >> at.y >> at.size >> at.angle_deg >> at.response;
    for (float& projection : row.projections) known >> projection;
    misses += Holds(found, row) ? 0 : 1;
  }
  if (misses <= kMostMisses) return std::nullopt;
  return fmt::format("{}, {} of {} known features have a wrong keypoint or descriptor", name,
                     misses, rows);
}

}  // namespace fovea
