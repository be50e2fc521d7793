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
                           : format.type == DescriptorType::kBinary  ? "binary"
                                                                     : "two-bit";
  return fmt::format("{} x {}", type, format.length);
}

[[noreturn]] void Refuse(const std::string& cause) {
  throw Error(Reason::kInvalidDescriptors, cause);
}

}  // namespace

void MatchOptions::Check() const {
  if (two_way_ratio && !mutual)
    throw Error(Reason::kInvalidOption, "two_way_ratio needs mutual, which is off");
}

void Validate(const MatchOptions& options) { CheckFields(options); }

void Validate(DescriptorFormat format, size_t rows) {
  if (format.length == 0) {
    Refuse("the descriptors' length is 0; features from detect_only have none to match");
  }
  if (format.type < DescriptorType::kUint8 || format.type > DescriptorType::kTwoBit) {
    Refuse("the descriptors' type must be uint8, float32, binary or two-bit");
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
