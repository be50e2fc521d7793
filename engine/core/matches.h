// What goes into matching, and what comes out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "fovea/core/features.h"
#include "fovea/core/option.h"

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

// Which nearest neighbours count as matches.
struct MatchOptions {
  double ratio = 0.8;
  bool mutual = true;
  double max_distance = 0;
  bool two_way_ratio = false;
  bool second_nearest = false;

  static void ForEach(auto& o, auto visit) {
    visit(o.ratio,
          {"ratio", "The greatest ratio of the two nearest distances; 0 makes no test", 0, 1});
    visit(o.mutual, {"mutual", "Keep only features that are each other's nearest"});
    visit(o.max_distance, {"max_distance", "The greatest distance of a match; 0 is no limit", 0,
                           std::numeric_limits<double>::infinity()});
    visit(o.two_way_ratio, {"two_way_ratio", "Make the ratio test in both directions"});
    visit(o.second_nearest, {"second_nearest", ""});  // Without help, it has no flag.
  }
  void Check() const;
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
