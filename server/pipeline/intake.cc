#include "fovea/pipeline/intake.h"

#include <algorithm>
#include <utility>

namespace fovea::server {
namespace {

constexpr Seconds kPermitLife{0.1};

}  // namespace

Intake::Intake(size_t capacity_bytes, std::function<size_t()> room_ahead)
    : capacity_bytes_(capacity_bytes), room_ahead_(std::move(room_ahead)), line_(capacity_bytes) {}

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
  size_t stuck_bytes = 0;
  Claim* nearest_end = nullptr;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    Claim& claim = **next++;
    const bool begun = claim.held_bytes_ != 0;
    const bool fits = line_.Fits(NeedOf(claim)) && (!has_first || begun || line_.MayPass());
    const bool goes_through = claim.upload_bytes_ == 0 &&
                              line_.used_bytes() - held_bytes_ + claim.message_bytes_ <= room_ahead;
    if (fits || goes_through) {
      Permit(claim, wakes);
      continue;
    }
    if (!std::exchange(has_first, true)) line_.SetFirst(&claim, NeedOf(claim));
    stuck_bytes += claim.held_bytes_;
    if (begun && (nearest_end == nullptr || claim.upload_bytes_ < nearest_end->upload_bytes_)) {
      nearest_end = &claim;
    }
  }
  // Chunks that came after their permits had lapsed can leave every upload a little short.
  if (nearest_end != nullptr && stuck_bytes == line_.used_bytes()) Permit(*nearest_end, wakes);
  return !waiting_.empty();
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

void Intake::Claim::Hold(size_t bytes, bool arrived) {
  const WaitingRoom::Change change(intake_.room_);
  if (arrived && state_ == State::kReading) {
    intake_.reading_.erase(place_);
    state_ = State::kNotReading;
  }
  if (bytes == 0 && std::exchange(single_, false)) --intake_.singles_;
  Set(bytes, state_ == State::kReading ? holding_.bytes - held_bytes_ : 0);
}

// One may always wait, or a request larger than the room here could never get in beside a batch.
bool Intake::Claim::TryHoldSingle(size_t bytes) {
  const auto lock = intake_.room_.Lock();
  if (intake_.singles_ != 0 && intake_.held_bytes_ + bytes > intake_.capacity_bytes_) return false;
  if (!std::exchange(single_, true)) ++intake_.singles_;
  Set(bytes, 0);
  return true;
}

}  // namespace fovea::server
