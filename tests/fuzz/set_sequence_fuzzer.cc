// Any sequence of a Match call's messages about sets: a set that can be found has exactly the bytes
// and keypoints that were sent for it, which are valid, and all memory goes back to the budget.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "choices.h"
#include "fovea/pipeline/descriptor_set_store.h"

namespace fovea::server {
namespace {

template <typename T>
T Any(Choices& input) {
  std::string bytes = input.Bytes(sizeof(T));
  bytes.resize(sizeof(T));
  T value;
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
  return value;
}

SetStart AnyStart(Choices& input) {
  SetStart start = {{static_cast<DescriptorType>(input.Below(5)), input.Below(5)}, input.Below(9)};
  start.data = input.Bytes(input.Below(20));
  if (input.Below(2) == 0) return start;
  start.keypoints.resize(input.Below(9));
  for (ImagePoint& keypoint : start.keypoints) keypoint = Any<ImagePoint>(input);
  start.camera = {Any<int>(input), Any<int>(input), Any<double>(input)};
  return start;
}

void Check(const HeldSet& set, const SetStart& sent) {
  const auto& [keypoints, camera] = set.view;
  Require(std::ranges::equal(set.descriptors.bytes, std::as_bytes(std::span(sent.data))));
  Require(std::ranges::equal(std::as_bytes(keypoints), std::as_bytes(std::span(sent.keypoints))));
  Require(keypoints.empty() || keypoints.size() == set.descriptors.size());
  Require(std::ranges::all_of(keypoints, [](ImagePoint at) { return std::isfinite(at.x + at.y); }));
  Require(camera.width == sent.camera.width && camera.focal_x == sent.camera.focal_x);
}

void Step(Choices& input, DescriptorSetStore& sets, std::map<std::string, SetStart>& sent) {
  const std::string id(1, static_cast<char>(input.Below(100)));
  switch (input.Below(8)) {
    case 0:
      sent.erase(id);
      return sets.Release(id);
    case 1:
      sent.erase(id);
      return sets.Refuse(id, {Reason::kLimitExceeded, "too long"});
    case 2:
      return sets.Interrupt();
    case 3:
    case 4:
      return sets.Begin(id, sent[id] = AnyStart(input));
    default:
      const std::string chunk = input.Bytes(input.Below(20));
      sent[id].data += chunk;
      sets.Append(id, chunk);
  }
}

void Run(Choices input, Admission& admission) {
  DescriptorSetStore sets(admission, {});
  std::map<std::string, SetStart> sent;
  while (!input.rest.empty()) {
    Step(input, sets, sent);
    Require(admission.usage().set_bytes <= DescriptorSetStore::MostBytes(admission));
    const std::string id(1, static_cast<char>(input.Below(100)));
    try {
      const auto set = sets.Find(id);
      Check(*set, sent.at(id));
    } catch (const Error& error) {
      Require(error.reason() != Reason::kInternal);
    }
  }
}

}  // namespace
}  // namespace fovea::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fovea::server::Admission admission({.budget_bytes = 16384});
  fovea::server::Run({{reinterpret_cast<const char*>(data), size}}, admission);
  fovea::server::Require(admission.usage().reserved_bytes == 0);
  return 0;
}
