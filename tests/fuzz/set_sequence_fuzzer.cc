// Any sequence of a Match call's messages about sets: a set that can be found has exactly the bytes
// that were sent for it, and all memory goes back to the budget.

#include <map>
#include <string>

#include "choices.h"
#include "fovea/pipeline/descriptor_set_store.h"

namespace fovea::server {
namespace {

void Step(Choices& input, DescriptorSetStore& sets, std::map<std::string, std::string>& sent) {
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
    case 4: {
      const DescriptorFormat format = {static_cast<DescriptorType>(input.Below(5)), input.Below(5)};
      const size_t rows = input.Below(9);
      sent[id] = input.Bytes(input.Below(20));
      return sets.Begin(id, format, rows, sent[id]);
    }
    default:
      const std::string chunk = input.Bytes(input.Below(20));
      sent[id] += chunk;
      sets.Append(id, chunk);
  }
}

void Run(Choices input, Admission& admission) {
  DescriptorSetStore sets(admission, {});
  std::map<std::string, std::string> sent;
  while (!input.rest.empty()) {
    Step(input, sets, sent);
    Require(admission.usage().set_bytes <= DescriptorSetStore::MostBytes(admission));
    const std::string id(1, static_cast<char>(input.Below(100)));
    try {
      const auto bytes = sets.Find(id)->bytes;
      Require(sent.at(id) ==
              std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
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
