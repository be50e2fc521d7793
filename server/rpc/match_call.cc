#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "fovea/convert/options.h"
#include "fovea/core/version.h"
#include "fovea/pipeline/match_session.h"
#include "fovea/rpc/methods.h"
#include "fovea/rpc/requests.h"
#include "fovea/rpc/responses.h"
#include "fovea/rpc/stream_call.h"
#include "fovea/telemetry/log.h"
#include "fovea/v1/match.pb.h"

namespace fovea::server {
namespace {

void WriteGeometry(const TwoViewGeometry& geometry, const VerifyOptions& options,
                   v1::TwoViewGeometry& message) {
  const auto write = [](const std::optional<Matrix3>& matrix, auto* field) {
    if (matrix) field->Assign(matrix->begin(), matrix->end());
  };
  message.set_kind(static_cast<v1::GeometryKind>(geometry.kind));
  message.set_inlier_count(geometry.inlier_count());
  write(geometry.fundamental, message.mutable_fundamental());
  write(geometry.essential, message.mutable_essential());
  write(geometry.homography, message.mutable_homography());
  convert::WriteOptions(options, *message.mutable_options());
}

void WriteHeader(const Outcome& outcome, v1::MatchHeader& header) {
  header.set_match_count(outcome.pair.matches.size());
  convert::WriteOptions(outcome.pair.options, *header.mutable_options());
  header.set_device(Presentable(outcome.device));
  WriteDuration(outcome.timings.queue, *header.mutable_timings()->mutable_queue());
  WriteDuration(outcome.timings.compute, *header.mutable_timings()->mutable_compute());
  header.set_version(std::string(Version()));
  if (outcome.pair.verify)
    WriteGeometry(outcome.pair.geometry, *outcome.pair.verify, *header.mutable_geometry());
}

template <typename T>
void Append(std::string& column, T value) {
  column.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

// Writes as many rows from `first` on as a chunk holds, and returns their number.
size_t WriteChunk(const PairResult& pair, size_t first, v1::MatchChunk& chunk) {
  const size_t row_bytes =
      sizeof(Match) + (pair.seconds.empty() ? 0 : sizeof(Neighbour)) + (pair.verify ? 1 : 0);
  const size_t count = std::min(pair.matches.size() - first, kChunkBytes / row_bytes);
  chunk.set_count(count);
  std::vector<int32_t> indices;
  std::vector<float> distances;
  for (const Match& match : std::span(pair.matches).subspan(first, count)) {
    indices.insert(indices.end(), {match.query, match.train});
    distances.push_back(match.distance);
  }
  chunk.set_indices(indices.data(), indices.size() * sizeof(int32_t));
  chunk.set_distances(distances.data(), distances.size() * sizeof(float));
  for (size_t i = first; !pair.seconds.empty() && i < first + count; ++i) {
    Append(*chunk.mutable_second_indices(), pair.seconds[i].train);
    Append(*chunk.mutable_second_distances(), pair.seconds[i].distance);
  }
  if (pair.verify) chunk.set_inliers(&pair.geometry.inliers[first], count);
  return count;
}

class MatchSessionCall : public Call {
 public:
  using Call::Call;

 protected:
  MatchSession& session() { return *session_; }
  std::string_view Unit() const override { return "pairs"; }

  void Begin() override {
    session_ = std::make_unique<MatchSession>(backend().stages, deadline(), [this] { Wake(); });
  }
  void End() override { session_.reset(); }

 private:
  std::unique_ptr<MatchSession> session_;
};

class MatchCall : public StreamCall<MatchSessionCall> {
 public:
  using StreamCall::StreamCall;

 private:
  void End() override {
    MatchSessionCall::End();
    outcome_.reset();
  }

  void Feed(grpc::ByteBuffer& message) override {
    FeedMatch(message, backend().settings.max_message_bytes, session());
  }

  bool KeepAnswering() override {
    if (writing()) return true;
    v1::MatchResponse message;
    if (outcome_ && sent_rows_ < outcome_->pair.matches.size()) {
      sent_rows_ += WriteChunk(outcome_->pair, sent_rows_, *message.mutable_chunk());
    } else {
      if (outcome_) Record(*outcome_);
      outcome_ = session().Next();
      if (!outcome_) return false;
      Open(*outcome_, message);
    }
    message.set_id(outcome_->id);
    session().NoteReading();
    Write(Serialize(message));
    return true;
  }

  void OnIdle() override {
    if (!session().sets().in_the_way()) return;
    Fail({Reason::kOverloaded,
          fmt::format("the call was idle for {:g} s while room for sets was short; send its sets "
                      "again on a new call",
                      backend().settings.stall_timeout.count())});
  }

  void Open(const Outcome& outcome, v1::MatchResponse& message) {
    sent_rows_ = 0;
    if (!outcome.error) return WriteHeader(outcome, *message.mutable_header());
    WriteError(outcome, backend().stages.admission.RetryDelay(), *message.mutable_error());
  }

  void Record(const Outcome& outcome) {
    CountAnswer(!outcome.error);
    if (!outcome.error) {
      return backend().metrics.PairSucceeded(outcome.pair, outcome.timings);
    }
    const Reason reason = outcome.error->reason();
    backend().metrics.PairFailed(NameOf(reason));
    Log(reason == Reason::kInternal ? LogLevel::kError : LogLevel::kInfo, "pair failed",
        {{"request_id", request_id()},
         {"id", outcome.id},
         {"reason", NameOf(reason)},
         {"cause", outcome.error->what()}});
  }

  std::optional<Outcome> outcome_;  // The one that is being sent.
  size_t sent_rows_ = 0;
};

}  // namespace

std::unique_ptr<Call> MakeMatchCall(const Call::Place& place) {
  return std::make_unique<MatchCall>(place);
}

}  // namespace fovea::server
