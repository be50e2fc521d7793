#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/core/geometry.h"
#include "fovea/core/matches.h"
#include "fovea/pipeline/admission.h"

namespace fovea::server {

// The first message about a set.
struct SetStart {
  DescriptorFormat format;
  size_t rows = 0;
  std::string data;                   // The first of its bytes.
  std::vector<ImagePoint> keypoints;  // One for each row, or none.
  Camera camera;
};

struct HeldSet {
  Descriptors descriptors;
  View view;
};

// The descriptor sets that one caller has sent, by id. Whatever the order of its messages, an id
// stands for exactly the bytes that were sent for it, or for the error that refused them.
//
// One thread at a time may call it. Its sets may outlive it, on any thread.
class DescriptorSetStore {
 public:
  static constexpr size_t kMostSets = 65536;
  static constexpr size_t kOverheadBytes = 256;  // What a set counts for, beside its id and arrays.

  // Half of the room for sets, so that one caller cannot take it all.
  static size_t MostBytes(const Admission& admission) { return admission.set_bytes() / 2; }

  // `wake` says that unreserved_bytes has fallen to 0.
  DescriptorSetStore(Admission& admission, Admission::Wake wake)
      : admission_(admission), wake_(std::move(wake)) {}

  // A message for each: the start of a set, the next bytes of one, its release, and
  // a message about it that was found to be invalid.
  void Begin(const std::string& id, SetStart start);
  void Append(const std::string& id, std::string_view chunk);
  void Release(const std::string& id);
  void Refuse(const std::string& id, const Error& error);

  // Refuses the set that is arriving, if there is one. `cause` says what came in place of its data.
  void Interrupt(std::string_view cause = "something else was sent",
                 Reason reason = Reason::kInvalidRequest);

  // The set, which stays in memory for as long as the pointer does. Throws an Error if it is not
  // held, and says why.
  std::shared_ptr<const HeldSet> Find(const std::string& id) const;

  bool uploading() const { return arriving_.has_value(); }
  // Memory is reserved as bytes arrive. These have arrived and wait for it, and no more should
  // come.
  size_t unreserved_bytes() const;
  // Released sets that pairs still use take it over MostBytes.
  bool overfull() const { return *bytes_in_memory_ > MostBytes(admission_); }
  // It holds sets, and the room that all callers leave is less than another may ask for or an image
  // needs.
  bool in_the_way() const;

 private:
  struct Set;

  void StartSet(const std::string& id, SetStart start);
  void Reserve(Set& set, size_t more_bytes);
  void Forget(const std::string& id);
  void NoteRefusal(const std::string& id, const Error& error);

  Admission& admission_;
  Admission::Wake wake_;
  std::weak_ptr<Ticket> growing_;  // The last that was asked for more,
  size_t growth_bytes_ = 0;        // and how much.
  std::map<std::string, std::shared_ptr<Set>> sets_;
  std::optional<std::string> arriving_;  // The id of the one that is not yet whole.
  size_t held_bytes_ = 0;
  std::shared_ptr<std::atomic<size_t>> bytes_in_memory_ = std::make_shared<std::atomic<size_t>>(0);
  std::map<std::string, Error> refusals_;
  std::optional<Error> unlisted_refusal_;  // The latest that there was no room to list.
};

}  // namespace fovea::server
