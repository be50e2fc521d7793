#pragma once

#include <memory>
#include <string>

#include "fovea/pipeline/outcome.h"
#include "fovea/pipeline/stages.h"

namespace fovea::server {

// The server's Prometheus metrics. Labels come from closed sets, never from a caller. Any thread
// may call it.
class Metrics {
 public:
  explicit Metrics(const Stages& stages);
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  void CallStarted();
  void CallEnded(const std::string& method, const std::string& code, Seconds duration);
  void ImageSucceeded(const Outcome& outcome, Seconds sending);
  void ImageFailed(const std::string& reason);
  void PairSucceeded(const PairResult& pair, const Timings& timings);
  void PairFailed(const std::string& reason);
  void ConnectionRefused();
  void ConnectionEvicted();
  void CallEvicted();

  // Everything, in Prometheus's text format.
  std::string Render() const;

 private:
  struct Recorded;

  const Stages& stages_;
  std::unique_ptr<Recorded> recorded_;
};

}  // namespace fovea::server
