#include "fovea/pipeline/intake.h"

#include <algorithm>
#include <utility>

namespace fovea::server {
namespace {

constexpr Seconds kPermitLife{0.1};
constexpr size_t kGoodWayBytes = size_t{1} << 20;
// Streams whose permits have lapsed may all send at once. That overfills the intake, but only so
// far.
constexpr size_t kLeastCeilingBytes = size_t{256} << 20;
constexpr size_t kCeilingCapacities = 4;

}  // namespace

Intake::Intake(size_t capacity_bytes, Seconds stall_limit, std::function<size_t()> room_ahead)
    : capacity_bytes_(capacity_bytes),
      stall_limit_(stall_limit),
      room_ahead_(std::move(room_ahead)),
      line_(capacity_bytes) {}

size_t Intake::held_bytes() const {
  const auto lock = room_.Lock();
  return held_bytes_;
}

// Whole messages leave a quarter to single calls.
size_t Intake::NeedOf(const Claim& claim) const {
  if (claim.upload_bytes_ != 0) return claim.upload_bytes_;
  return std::min(claim.message_bytes_ + capacity_bytes_ / 4, capacity_bytes_);
}

void Intake::Permit(Claim& claim, WaitingRoom::Wakes& wakes) {
  if (line_.IsFirst(&claim)) line_.SetFirst(nullptr);
  reading_.splice(reading_.end(), waiting_, claim.place_);
  claim.state_ = Claim::State::kReading;
  claim.permitted_at_ = Clock::now();
  claim.Set(claim.held_bytes_, std::min(claim.message_bytes_, NeedOf(claim)));
  wakes.push_back(claim.wake_);
}

bool Intake::Review(WaitingRoom::Wakes& wakes) {
  if (waiting_.empty()) return false;
  const Clock::time_point lapsed = pool::After(-kPermitLife);
  for (Claim* claim : reading_) {
    if (claim->permitted_at_ < lapsed) claim->Set(claim->held_bytes_, 0);
  }

  const size_t room_ahead = room_ahead_();
  bool has_first = false;
  bool quick_one_waits = false;
  size_t stuck_bytes = 0;
  Claim* nearest_end = nullptr;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    Claim& claim = **next++;
    const bool fits = line_.Fits(NeedOf(claim)) && (!has_first || claim.begun_ || line_.MayPass());
    const bool goes_through = claim.upload_bytes_ == 0 &&
                              line_.used_bytes() - held_bytes_ + claim.message_bytes_ <= room_ahead;
    if (fits || goes_through) {
      Permit(claim, wakes);
      continue;
    }
    if (!std::exchange(has_first, true)) line_.SetFirst(&claim, NeedOf(claim));
    quick_one_waits |= claim.reading_since_mark_ < stall_limit_;
    stuck_bytes += claim.held_bytes_;
    if (claim.held_bytes_ != 0 &&
        (nearest_end == nullptr || claim.upload_bytes_ < nearest_end->upload_bytes_)) {
      nearest_end = &claim;
    }
  }
  // Chunks that came after their permits had lapsed can leave every upload a little short.
  if (nearest_end != nullptr && stuck_bytes == line_.used_bytes()) Permit(*nearest_end, wakes);
  if (quick_one_waits && has_first && Clock::now() - line_.moved_at() > stall_limit_)
    EvictUpload(wakes);
  return !waiting_.empty();
}

// Slow uploads do not evict each other, or none of them might ever finish.
void Intake::EvictUpload(WaitingRoom::Wakes& wakes) {
  Claim* largest = nullptr;
  size_t slow_bytes = 0;
  for (Claim* claim : reading_) {
    if (claim->must_give_way_) return;
    const Seconds reading = claim->reading_since_mark_ + (Clock::now() - claim->permitted_at_);
    if (claim->upload_bytes_ == 0 || reading < stall_limit_) continue;
    slow_bytes += claim->held_bytes_;
    if (largest == nullptr || claim->held_bytes_ > largest->held_bytes_) largest = claim;
  }
  if (largest == nullptr || slow_bytes + line_.first_bytes() <= capacity_bytes_) return;
  largest->must_give_way_ = true;
  wakes.push_back(largest->wake_);
}

Intake::Claim::Claim(Intake& intake, WaitingRoom::Wake wake)
    : intake_(intake), wake_(std::move(wake)) {}

Intake::Claim::~Claim() {
  const WaitingRoom::Change change(intake_.room_);
  if (intake_.line_.IsFirst(this)) intake_.line_.SetFirst(nullptr);
  if (state_ != State::kNotReading)
    (state_ == State::kWaiting ? intake_.waiting_ : intake_.reading_).erase(place_);
  if (single_) --intake_.singles_;
  Set(0, 0);
}

void Intake::Claim::Set(size_t held_bytes, size_t permit_bytes) {
  intake_.held_bytes_ += held_bytes - std::exchange(held_bytes_, held_bytes);
  intake_.line_.Resize(holding_, held_bytes + permit_bytes);
}

bool Intake::Claim::MayRead(size_t message_bytes, size_t upload_bytes) {
  const WaitingRoom::Change change(intake_.room_);
  message_bytes_ = message_bytes;
  upload_bytes_ = upload_bytes;
  if (state_ == State::kNotReading) {
    state_ = State::kWaiting;
    place_ = intake_.waiting_.insert(intake_.waiting_.end(), this);
    if (intake_.waiting_.size() == 1 && intake_.line_.Fits(intake_.NeedOf(*this))) {
      WaitingRoom::Wakes needless;
      intake_.Permit(*this, needless);
    }
  }
  return state_ == State::kReading;
}

void Intake::Claim::ReserveUpload(size_t bytes, bool arrived) {
  const WaitingRoom::Change change(intake_.room_);
  if (arrived && state_ == State::kReading) {
    intake_.reading_.erase(place_);
    state_ = State::kNotReading;
    reading_since_mark_ += Clock::now() - permitted_at_;
  }
  const bool same_upload = held_bytes_ != 0 && bytes >= held_bytes_;
  begun_ = same_upload && (begun_ || bytes > held_bytes_);
  if (!same_upload || bytes >= marked_bytes_ + kGoodWayBytes) {
    marked_bytes_ = bytes;
    reading_since_mark_ = {};
  }
  if (bytes == 0 && std::exchange(single_, false)) --intake_.singles_;
  Set(bytes, state_ == State::kReading ? holding_.bytes - held_bytes_ : 0);
}

// One single call may always wait, or a request larger than the room here could never get in beside
// a batch.
bool Intake::Claim::TryHoldRequest(size_t bytes, bool single) {
  const auto lock = intake_.room_.Lock();
  const size_t others_bytes = intake_.held_bytes_ - held_bytes_;
  const size_t most_bytes =
      single && intake_.singles_ != 0
          ? intake_.capacity_bytes_
          : std::max(kLeastCeilingBytes, kCeilingCapacities * intake_.capacity_bytes_);
  if (others_bytes != 0 && others_bytes + bytes > most_bytes) return false;
  if (single && !std::exchange(single_, true)) ++intake_.singles_;
  Set(bytes, 0);
  return true;
}

}  // namespace fovea::server
