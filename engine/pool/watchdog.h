#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <set>
#include <thread>

#include "fovea/pool/caller.h"

namespace fovea::pool {

// Notices calls that have stopped making progress. It counts only the time during which the process
// ran, so one that was paused resumes unharmed. Any thread may call it.
class Watchdog {
 public:
  // One call, for as long as this lives.
  class Watch {
   public:
    // `on_hang` runs at most once, on the watchdog's thread, and perhaps just after the watch ends.
    Watch(Watchdog& watchdog, Seconds timeout, std::function<void()> on_hang);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    // Starts the timeout again.
    void NoteProgress() { progressed_ = true; }

   private:
    friend class Watchdog;

    Watchdog& watchdog_;
    Seconds timeout_;
    std::function<void()> on_hang_;
    std::atomic<bool> progressed_ = true;
    Seconds stalled_{};
  };

  // While this lives, no watch's timeout is shorter than `least`.
  class Grace {
   public:
    Grace(Watchdog& watchdog, Seconds least);
    Grace(const Grace&) = delete;
    Grace& operator=(const Grace&) = delete;
    ~Grace();

   private:
    Watchdog& watchdog_;
    std::multiset<Seconds>::iterator entry_;
  };

  Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

 private:
  void Run();
  // Returns the `on_hang` of a call whose time is up, if there is one.
  std::function<void()> Count(Seconds elapsed);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Watch*> watches_;
  std::multiset<Seconds> graces_;
  bool asleep_ = false;
  bool stopping_ = false;
  std::thread thread_{&Watchdog::Run, this};
};

}  // namespace fovea::pool
