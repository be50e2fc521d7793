#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "fovea/project/project.h"

namespace fovea::project {

// Adds pairs to a project on a thread of its own, many at a time, and commits them now and then.
// After a failure nothing more is written, and both functions throw it.
class Writer {
 public:
  Writer(Project& project, const Rules& rules);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { Stop(); }

  // Waits while too much is unwritten.
  void Add(MatchedPair pair);

  // Returns once everything is committed.
  void Close();

 private:
  void WriteAll();
  // Returns false if these are the last.
  bool Take(std::vector<MatchedPair>& pairs);
  void Stop();

  Project& project_;
  const Rules rules_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<MatchedPair> waiting_;
  size_t waiting_bytes_ = 0;
  bool is_closing_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace fovea::project
