#include "fovea/core/matches.h"

#include <fmt/core.h>

#include <string>

#include "fovea/core/error.h"

namespace fovea {
namespace {

// Bytes this long keep a squared distance within 31 bits.
constexpr size_t kLongestDescriptor = 4096;

std::string Describe(DescriptorFormat format) {
  const char* const type = format.type == DescriptorType::kUint8     ? "uint8"
                           : format.type == DescriptorType::kFloat32 ? "float32"
                                                                     : "binary";
  return fmt::format("{} x {}", type, format.length);
}

[[noreturn]] void Refuse(const std::string& cause) {
  throw Error(Reason::kInvalidDescriptors, cause);
}

}  // namespace

void Validate(const MatchOptions& options) {
  if (const bool valid = options.ratio >= 0 && options.ratio <= 1; !valid) {  // NaN fails both.
    throw Error(Reason::kInvalidOption,
                fmt::format("ratio is {}; it must be from 0 (no ratio test) to 1", options.ratio));
  }
  if (const bool valid = options.max_distance >= 0; !valid) {
    throw Error(
        Reason::kInvalidOption,
        fmt::format("max_distance is {}; it must be 0 (no limit) or more", options.max_distance));
  }
  if (options.two_way_ratio && !options.mutual) {
    throw Error(Reason::kInvalidOption, "two_way_ratio needs mutual, which is off");
  }
}

void Validate(DescriptorFormat format, size_t rows) {
  if (format.length == 0) {
    Refuse("the descriptors' length is 0; features from detect_only have none to match");
  }
  if (format.type < DescriptorType::kUint8 || format.type > DescriptorType::kBinary) {
    Refuse("the descriptors' type must be uint8, float32 or binary");
  }
  if (format.length > kLongestDescriptor) {
    Refuse(fmt::format("the descriptors' length is {}; it must be at most {}", format.length,
                       kLongestDescriptor));
  }
  if (rows > INT32_MAX) Refuse(fmt::format("{} descriptors are too many to number", rows));
}

void Validate(const Descriptors& query, const Descriptors& train) {
  for (const Descriptors* set : {&query, &train}) {
    Validate(set->format, set->size());
    if (set->bytes.size() % set->format.bytes() != 0) {
      Refuse(fmt::format("{} bytes are not a whole number of {} descriptors", set->bytes.size(),
                         Describe(set->format)));
    }
  }
  const bool two_kinds = !query.kind.empty() && !train.kind.empty() && query.kind != train.kind;
  if (!two_kinds && query.format == train.format) return;
  const auto name = [&](const Descriptors& set) {
    return two_kinds ? set.kind : Describe(set.format);
  };
  Refuse(
      fmt::format("the query descriptors are {} but the train descriptors are {}; extract both "
                  "with the same algorithm and options",
                  name(query), name(train)));
}

}  // namespace fovea
