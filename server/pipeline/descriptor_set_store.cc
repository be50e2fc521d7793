#include "fovea/pipeline/descriptor_set_store.h"

#include <fmt/core.h>

#include <span>
#include <utility>

namespace fovea::server {
namespace {

// Refusals are outside the memory budget.
constexpr size_t kMostListedRefusals = 64;

Error NoRoom() {
  return {
      Reason::kOverloaded,
      "the server has no room for it now; release your sets, and send it again after the delay"};
}

}  // namespace

// Its descriptors span all of `data`, including what has yet to arrive.
struct DescriptorSetStore::Set : HeldSet {
  Set(std::shared_ptr<Ticket> granted, size_t cost, std::shared_ptr<std::atomic<size_t>> total)
      : ticket(std::move(granted)), cost_bytes(cost), bytes_in_memory(std::move(total)) {
    *bytes_in_memory += cost_bytes;
  }
  Set(const Set&) = delete;
  Set& operator=(const Set&) = delete;
  ~Set() {
    ticket.reset();  // First, so that a store that is no longer overfull finds the room.
    *bytes_in_memory -= cost_bytes;
  }

  std::shared_ptr<Ticket> ticket;
  size_t reserved_bytes = 0;
  size_t cost_bytes;
  std::shared_ptr<std::atomic<size_t>> bytes_in_memory;
  std::string data;
  std::vector<ImagePoint> keypoints;
};

void DescriptorSetStore::Begin(const std::string& id, SetStart start) {
  Release(id);
  try {
    StartSet(id, std::move(start));
  } catch (const std::exception&) {
    NoteRefusal(id, pool::CurrentError());
  }
}

void DescriptorSetStore::StartSet(const std::string& id, SetStart start) {
  auto& [format, rows, data, keypoints, camera] = start;
  Validate(format, rows);
  Validate(View{keypoints, camera}, keypoints.empty() ? 0 : rows);
  const size_t bytes = rows * format.bytes();
  if (data.size() > bytes) {
    throw Error(Reason::kInvalidDescriptors,
                fmt::format("it has {} bytes, but {} rows of {} bytes make {}", data.size(), rows,
                            format.bytes(), bytes));
  }
  const size_t cost_bytes = bytes + std::span(keypoints).size_bytes() + id.size() + kOverheadBytes;
  if (sets_.size() == kMostSets || held_bytes_ + cost_bytes > MostBytes(admission_)) {
    throw Error(
        Reason::kLimitExceeded,
        fmt::format("it would make {} sets of {} bytes, and a call may hold {} of {}; "
                    "release some, or raise the server's --host-memory",
                    sets_.size() + 1, held_bytes_ + cost_bytes, kMostSets, MostBytes(admission_)));
  }
  std::shared_ptr<Ticket> ticket = admission_.TryReserveSet(cost_bytes);
  if (!ticket) throw NoRoom();
  auto set = std::make_shared<Set>(std::move(ticket), cost_bytes, bytes_in_memory_);
  Reserve(*set, cost_bytes - bytes + data.size());
  set->data = std::move(data);
  set->data.reserve(bytes);
  set->descriptors = {std::as_bytes(std::span(set->data.data(), bytes)), format};
  set->keypoints = std::move(keypoints);
  set->view = {set->keypoints, camera};
  const bool whole = set->data.size() == bytes;
  sets_.emplace(id, std::move(set));
  held_bytes_ += cost_bytes;
  if (!whole) arriving_ = id;
}

void DescriptorSetStore::Reserve(Set& set, size_t more_bytes) {
  if (!set.ticket->Grow(set.reserved_bytes, set.reserved_bytes + more_bytes, wake_)) throw NoRoom();
  set.reserved_bytes += more_bytes;
  growing_ = set.ticket;
  growth_bytes_ = more_bytes;
}

size_t DescriptorSetStore::unreserved_bytes() const {
  const std::shared_ptr<Ticket> ticket = growing_.lock();
  return ticket && ticket->state() == Ticket::State::kWaiting ? growth_bytes_ : 0;
}

bool DescriptorSetStore::in_the_way() const {
  const Admission::Usage usage = admission_.usage();
  return !sets_.empty() && (usage.sets_shut_out_work ||
                            usage.set_bytes + MostBytes(admission_) > admission_.set_bytes());
}

void DescriptorSetStore::Append(const std::string& id, std::string_view chunk) {
  if (chunk.empty()) return;
  if (arriving_ != id) {
    return Refuse(id, {Reason::kInvalidRequest,
                       "a chunk came when none was due; send a set, then exactly the bytes that "
                       "its count and length announce"});
  }
  Set& set = *sets_.at(id);
  if (chunk.size() > set.descriptors.bytes.size() - set.data.size()) {
    return Interrupt(fmt::format("a chunk of {} bytes overran the end", chunk.size()));
  }
  try {
    Reserve(set, chunk.size());
  } catch (const Error& error) {
    return Refuse(id, error);
  }
  set.data.append(chunk);
  if (set.data.size() == set.descriptors.bytes.size()) arriving_.reset();
}

void DescriptorSetStore::Release(const std::string& id) {
  Interrupt();
  Forget(id);
  refusals_.erase(id);
}

void DescriptorSetStore::Refuse(const std::string& id, const Error& error) {
  if (arriving_ == id) arriving_.reset();
  Interrupt();
  // Once the list is full, this may be a chunk of a set whose real error is the unlisted one.
  if (sets_.contains(id) || !unlisted_refusal_) NoteRefusal(id, error);
}

void DescriptorSetStore::Interrupt(std::string_view cause, Reason reason) {
  if (!arriving_) return;
  const std::string id = std::exchange(arriving_, std::nullopt).value();
  const Set& set = *sets_.at(id);
  NoteRefusal(id, {reason, fmt::format("{} when it had {} of its {} bytes", cause, set.data.size(),
                                       set.descriptors.bytes.size())});
}

void DescriptorSetStore::Forget(const std::string& id) {
  if (const auto node = sets_.extract(id)) held_bytes_ -= node.mapped()->cost_bytes;
}

// A set's first error stays, since its chunks would otherwise hide it.
void DescriptorSetStore::NoteRefusal(const std::string& id, const Error& error) {
  Forget(id);
  if (refusals_.contains(id)) return;
  if (refusals_.size() < kMostListedRefusals) {
    refusals_.emplace(id, error);
  } else {
    unlisted_refusal_ = error;
  }
}

std::shared_ptr<const HeldSet> DescriptorSetStore::Find(const std::string& id) const {
  if (const auto set = sets_.find(id); set != sets_.end() && arriving_ != id) {
    return set->second;
  }
  if (const auto refusal = refusals_.find(id); refusal != refusals_.end()) {
    throw Error(refusal->second.reason(),
                fmt::format("set \"{:.64}\" was refused: {}", id, refusal->second.what()));
  }
  if (unlisted_refusal_) {
    throw Error(unlisted_refusal_->reason(),
                fmt::format("set \"{:.64}\" is not held; of the many that were refused, the last "
                            "was because {}",
                            id, unlisted_refusal_->what()));
  }
  throw Error(Reason::kInvalidRequest,
              fmt::format("this call holds no set \"{:.64}\"; send a set before its pairs, and "
                          "release it after them",
                          id));
}

}  // namespace fovea::server
