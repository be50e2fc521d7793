// What goes into matching, and what comes out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "fovea/core/features.h"

namespace fovea {

// A view of one image's descriptors, a row each. Binary ones are compared by Hamming distance, and
// the others by L2.
struct Descriptors {
  std::span<const std::byte> bytes;
  DescriptorFormat format;
  std::string kind;  // As in Features. Two kinds cannot be matched; an empty one goes with any.

  size_t size() const { return format.length == 0 ? 0 : bytes.size() / format.bytes(); }
};

inline Descriptors DescriptorsOf(const Features& features) {
  return {features.descriptors, features.descriptor_format, features.descriptor_kind};
}

// Which nearest neighbours count as matches. fovea.v1.MatchOptions explains each field.
struct MatchOptions {
  double ratio = 0.8;  // 0 turns the ratio test off.
  bool mutual = true;
  double max_distance = 0;  // 0 is no limit.
  bool two_way_ratio = false;
  bool second_nearest = false;

  bool operator==(const MatchOptions&) const = default;
};

// A row of the query set and its nearest row of the train set, as in cv::DMatch.
struct Match {
  int32_t query = 0;
  int32_t train = 0;
  float distance = 0;

  bool operator==(const Match&) const = default;
};

// A query row's second nearest train row. It is -1, at infinity, if there is none.
struct Neighbour {
  int32_t train = 0;
  float distance = 0;

  bool operator==(const Neighbour&) const = default;
};

// Throws Error(kInvalidOption).
void Validate(const MatchOptions& options);

// Each throws Error(kInvalidDescriptors): unless a set of this format and size can be matched, and
// unless these two can be matched with each other. Neither reads the values.
void Validate(DescriptorFormat format, size_t rows);
void Validate(const Descriptors& query, const Descriptors& train);

}  // namespace fovea
