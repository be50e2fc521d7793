#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>

#include "fovea/pipeline/memory_line.h"
#include "fovea/pipeline/waiting_room.h"

namespace fovea::server {

// The memory for what callers have sent and is not yet admitted: uploads, and requests that wait.
//
// A message cannot be sized before it has arrived, so a stream reads one only with a permit for the
// size that it expects, and is paused until it has one. A permit that is not used soon stops
// counting, and an upload counts only for what has arrived, so idle and slow senders hold little.
//
// Any thread may call it, and it must outlive its claims.
class Intake {
 public:
  // One caller's part.
  class Claim {
   public:
    // `wake` says that MayRead or MustGiveWay has become true.
    Claim(Intake& intake, WaitingRoom::Wake wake);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    // Asks for a permit. `upload_bytes` are those that an upload still lacks: it goes on only while
    // all of them would fit, or several uploads could fill the intake and none finish.
    bool MayRead(size_t message_bytes, size_t upload_bytes);
    // Says what the caller holds now. If a message has `arrived`, that ends its permit.
    void ReserveUpload(size_t bytes, bool arrived);
    // For a whole request, which is to wait. False if there is no room for it.
    bool TryHoldRequest(size_t bytes, bool single);
    // True once, when its upload has all but stopped and keeps another out.
    bool MustGiveWay() { return must_give_way_.exchange(false); }

   private:
    friend class Intake;
    enum class State { kNotReading, kWaiting, kReading };

    void Set(size_t held_bytes, size_t permit_bytes);

    Intake& intake_;
    WaitingRoom::Wake wake_;
    State state_ = State::kNotReading;
    MemoryLine::Holding holding_;  // With the permit.
    size_t held_bytes_ = 0;
    size_t message_bytes_ = 0;
    size_t upload_bytes_ = 0;
    bool single_ = false;
    bool begun_ = false;  // A chunk of its upload has arrived.
    // How much it held when its upload had last come a good way further, and its time reading
    // since.
    size_t marked_bytes_ = 0;
    Seconds reading_since_mark_{};
    std::atomic<bool> must_give_way_ = false;
    Clock::time_point permitted_at_;
    std::list<Claim*>::iterator place_;  // In `waiting_` or `reading_`.
  };

  // `room_ahead` gives the bytes that could be admitted at once, and so would not stay here.
  // `stall_limit` is with an upload that brings less than a megabyte, while it keeps another out.
  Intake(size_t capacity_bytes, Seconds stall_limit, std::function<size_t()> room_ahead);

  size_t capacity_bytes() const { return capacity_bytes_; }
  size_t held_bytes() const;

 private:
  bool Review(WaitingRoom::Wakes& wakes);
  size_t NeedOf(const Claim& claim) const;
  void Permit(Claim& claim, WaitingRoom::Wakes& wakes);
  void EvictUpload(WaitingRoom::Wakes& wakes);

  const size_t capacity_bytes_;
  const Seconds stall_limit_;
  const std::function<size_t()> room_ahead_;
  MemoryLine line_;
  size_t held_bytes_ = 0;
  size_t singles_ = 0;
  std::list<Claim*> waiting_;
  std::list<Claim*> reading_;
  WaitingRoom room_{[this](WaitingRoom::Wakes& wakes) { return Review(wakes); }};
};

}  // namespace fovea::server
