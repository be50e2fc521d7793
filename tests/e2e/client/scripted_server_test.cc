// Answers that a real server gives only by chance, or never, from one that follows a script.
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <array>
#include <atomic>
#include <future>
#include <map>
#include <thread>

#include "fovea/client/client.h"
#include "fovea/client_testing/support.h"
#include "fovea/v1/service.grpc.pb.h"

namespace fovea::client {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using Clock = std::chrono::steady_clock;
using Stream = grpc::ServerReaderWriter<v1::ExtractBatchResponse, v1::ExtractBatchRequest>;
using PairStream = grpc::ServerReaderWriter<v1::MatchResponse, v1::MatchRequest>;

grpc::Status Refusal(grpc::ServerContext& context, grpc::StatusCode code, v1::ErrorReason reason,
                     const std::string& pushback_ms = "") {
  context.AddTrailingMetadata("fovea-reason", v1::ErrorReason_Name(reason));
  if (!pushback_ms.empty()) context.AddTrailingMetadata("grpc-retry-pushback-ms", pushback_ms);
  return {code, "refused by the script"};
}

v1::ExtractBatchResponse Header(const std::string& id, int feature_count = 0) {
  v1::ExtractBatchResponse response;
  response.set_id(id);
  response.mutable_header()->set_feature_count(feature_count);
  return response;
}

v1::ExtractBatchResponse Refused(const std::string& id, v1::ErrorReason reason,
                                 std::chrono::nanoseconds delay) {
  v1::ExtractBatchResponse response;
  response.set_id(id);
  response.mutable_error()->set_reason(reason);
  response.mutable_error()->set_message("full");
  response.mutable_error()->mutable_retry_delay()->set_nanos(delay.count());
  return response;
}

grpc::Status AnswerAll(Stream& stream) {
  for (v1::ExtractBatchRequest request; stream.Read(&request);) stream.Write(Header(request.id()));
  return grpc::Status::OK;
}

grpc::Status AnswerNothing(Stream& stream) {
  for (v1::ExtractBatchRequest request; stream.Read(&request);) {
  }
  return grpc::Status::CANCELLED;
}

// Answers each pair with an empty result, which `edit` may change.
grpc::Status AnswerPairs(PairStream& stream, const std::function<void(v1::MatchResponse&)>& edit) {
  for (v1::MatchRequest request; stream.Read(&request);) {
    if (!request.has_pair()) continue;
    v1::MatchResponse response;
    response.set_id(request.id());
    response.mutable_header();
    edit(response);
    stream.Write(response);
  }
  return grpc::Status::OK;
}

RequestSource Images(size_t count) {
  return [count](size_t index) { return index < count ? std::optional(Request()) : std::nullopt; };
}

// Each index's error message, or "ok".
std::multimap<size_t, std::string> Drain(Batch batch) {
  std::multimap<size_t, std::string> outcomes;
  while (const std::optional<Outcome> outcome = batch.Next()) {
    outcomes.emplace(outcome->index, outcome->error ? outcome->error->what() : "ok");
  }
  return outcomes;
}

class ScriptedServerTest : public ::testing::Test, v1::FeatureService::Service {
 protected:
  void SetUp() override {
    server_ = grpc::ServerBuilder()
                  .AddListeningPort(address_, grpc::InsecureServerCredentials())
                  .RegisterService(this)
                  .BuildAndStart();
  }
  void TearDown() override { server_->Shutdown(); }

  Client Connect() const { return Client(address_, settings_); }

  Settings settings_ = {.retry = {.max_retries = 3, .first_delay = 1ms}};
  // Each script is told how many calls came before.
  std::function<grpc::Status(int, grpc::ServerContext&)> single_;
  std::function<grpc::Status(int, grpc::ServerContext&, Stream&)> batch_;
  std::function<grpc::Status(PairStream&)> match_;
  std::atomic<int> calls_ = 0;

 private:
  grpc::Status GetCapabilities(grpc::ServerContext*, const v1::GetCapabilitiesRequest*,
                               v1::GetCapabilitiesResponse* response) override {
    response->mutable_limits()->set_max_message_bytes(1 << 20);
    response->mutable_limits()->set_max_held_set_bytes(1 << 20);
    response->mutable_limits()->set_max_held_sets(100);
    return grpc::Status::OK;
  }

  grpc::Status Extract(grpc::ServerContext* context, const v1::ExtractRequest*,
                       grpc::ServerWriter<v1::ExtractResponse>* writer) override {
    grpc::Status status = single_(calls_++, *context);
    v1::ExtractResponse response;
    response.mutable_header()->set_width(7);
    if (status.ok()) writer->Write(response);
    return status;
  }

  grpc::Status ExtractBatch(grpc::ServerContext* context, Stream* stream) override {
    return batch_(calls_++, *context, *stream);
  }

  grpc::Status Match(grpc::ServerContext*, PairStream* stream) override { return match_(*stream); }

  TempFolder folder_;
  std::string address_ = "unix:" + (folder_ / "s").string();
  std::unique_ptr<grpc::Server> server_;
};

TEST_F(ScriptedServerTest, SingleCallWaitsAsLongAsTheServerAsks) {
  single_ = [](int call, grpc::ServerContext& context) {
    if (call > 0) return grpc::Status::OK;
    return Refusal(context, grpc::RESOURCE_EXHAUSTED, v1::ERROR_REASON_OVERLOADED, "200");
  };
  const Clock::time_point start = Clock::now();
  EXPECT_EQ(Connect().Extract({}).header.width(), 7);
  EXPECT_GE(Clock::now() - start, 200ms);
  EXPECT_EQ(calls_, 2);
}

TEST_F(ScriptedServerTest, SingleCallGivesUpAfterItsRetries) {
  single_ = [](int, grpc::ServerContext& context) {
    return Refusal(context, grpc::RESOURCE_EXHAUSTED, v1::ERROR_REASON_OUT_OF_MEMORY, "1");
  };
  EXPECT_TRUE(Fails([&] { Connect().Extract({}); }, Reason::kOutOfMemory, "after 4 attempts"));
  EXPECT_EQ(calls_, 4);
}

TEST_F(ScriptedServerTest, BadInputIsNotRetried) {
  single_ = [](int, grpc::ServerContext& context) {
    return Refusal(context, grpc::INVALID_ARGUMENT, v1::ERROR_REASON_INVALID_MASK);
  };
  EXPECT_TRUE(Fails([&] { Connect().Extract({}); }, Reason::kInvalidMask, "by the script"));
  EXPECT_EQ(calls_, 1);
}

TEST_F(ScriptedServerTest, ServerLearnsTheDeadlineAndNoWaitOutlastsIt) {
  settings_.timeout = 10min;
  single_ = [](int, grpc::ServerContext& context) {
    EXPECT_LT(context.deadline(), std::chrono::system_clock::now() + 11min);
    return Refusal(context, grpc::RESOURCE_EXHAUSTED, v1::ERROR_REASON_OVERLOADED, "3600000");
  };
  EXPECT_TRUE(Fails([&] { Connect().Extract({}); }, Reason::kDeadlineExceeded, "by the script"));
}

TEST_F(ScriptedServerTest, SilentServerRunsIntoTheTimeout) {
  settings_.timeout = 200ms;
  batch_ = [](int, grpc::ServerContext& context, Stream& stream) {
    grpc::Status status = AnswerNothing(stream);
    std::this_thread::sleep_until(context.deadline() + 50ms);
    return status;
  };
  EXPECT_TRUE(
      Fails([&] { Drain(Connect().ExtractMany(Images(2))); }, Reason::kDeadlineExceeded, "time"));
}

TEST_F(ScriptedServerTest, RefusedImageIsSentAgainAfterItsDelay) {
  batch_ = [](int, grpc::ServerContext&, Stream& stream) {
    v1::ExtractBatchRequest request;
    stream.Read(&request);
    stream.Write(Refused(request.id(), v1::ERROR_REASON_OVERLOADED, 200ms));
    return AnswerAll(stream);
  };
  const Clock::time_point start = Clock::now();
  EXPECT_THAT(Drain(Connect().ExtractMany(Images(2))), ElementsAre(Pair(0, "ok"), Pair(1, "ok")));
  EXPECT_GE(Clock::now() - start, 200ms);
  EXPECT_EQ(calls_, 1);
}

TEST_F(ScriptedServerTest, ImageThatIsAlwaysRefusedFailsAlone) {
  batch_ = [](int, grpc::ServerContext&, Stream& stream) {
    for (v1::ExtractBatchRequest request; stream.Read(&request);) {
      stream.Write(request.id() == "0" ? Refused("0", v1::ERROR_REASON_OUT_OF_MEMORY, 1ms)
                                       : Header(request.id()));
    }
    return grpc::Status::OK;
  };
  EXPECT_THAT(Drain(Connect().ExtractMany(Images(2))),
              ElementsAre(Pair(0, HasSubstr("full (gave up")), Pair(1, "ok")));
}

TEST_F(ScriptedServerTest, StreamsThatBreakInsideAResultStillFinishTheBatch) {
  constexpr size_t kImages = 12;  // More streams than max_retries: an answer resets the count.
  batch_ = [](int, grpc::ServerContext&, Stream& stream) {
    v1::ExtractBatchRequest request;
    if (stream.Read(&request)) stream.Write(Header(request.id()));
    if (stream.Read(&request)) stream.Write(Header(request.id(), 100));
    return grpc::Status(grpc::UNAVAILABLE, "cut");
  };
  const auto outcomes = Drain(Connect().ExtractMany(Images(kImages)));
  ASSERT_EQ(outcomes.size(), kImages);
  for (size_t index = 0; index < kImages; ++index) EXPECT_EQ(outcomes.find(index)->second, "ok");
}

TEST_F(ScriptedServerTest, PairsThatFaultOrCrashServersFailAloneAndSoon) {
  constexpr size_t kPairs = 600;
  std::array<std::atomic<int>, kPairs> arrivals{};
  match_ = [&](PairStream& stream) {
    for (v1::MatchRequest request; stream.Read(&request);) {
      if (!request.has_pair()) continue;
      ++arrivals.at(std::stoi(request.id()));
      if (request.id() == "300") return grpc::Status(grpc::UNAVAILABLE, "cut");
      v1::MatchResponse response;
      response.set_id(request.id());
      response.mutable_header();
      if (request.id() == "1") {
        response.mutable_error()->set_reason(v1::ERROR_REASON_DEVICE_FAULT);
        response.mutable_error()->mutable_retry_delay();
      }
      stream.Write(response);
    }
    return grpc::Status::OK;
  };
  const std::vector<Descriptors> sets = {{{}, {DescriptorType::kUint8, 128}}};
  std::multimap<size_t, Reason> failed;
  size_t outcomes = 0;
  Connect().MatchMany(sets, std::vector<SetPair>(kPairs), [&](const MatchOutcome& outcome) {
    ++outcomes;
    if (outcome.error) failed.emplace(outcome.index, outcome.error->reason());
  });
  EXPECT_EQ(outcomes, kPairs);
  EXPECT_THAT(failed, ElementsAre(Pair(1, Reason::kDeviceFault), Pair(300, Reason::kInternal)));
  EXPECT_EQ(arrivals[1], 2);
  EXPECT_EQ(arrivals[300], 3);
}

TEST_F(ScriptedServerTest, PairThatIsAlwaysRefusedUsesUpItsRetriesAlone) {
  match_ = [&](PairStream& stream) {
    return AnswerPairs(stream, [&](v1::MatchResponse& response) {
      if (response.id() != "1") return;
      ++calls_;
      response.mutable_error()->set_reason(v1::ERROR_REASON_OUT_OF_MEMORY);
      response.mutable_error()->mutable_retry_delay();
    });
  };
  const std::vector<Descriptors> sets = {{{}, {DescriptorType::kUint8, 128}}};
  std::multimap<size_t, bool> failed;
  Connect().MatchMany(sets, std::vector<SetPair>(3), [&](const MatchOutcome& outcome) {
    failed.emplace(outcome.index, outcome.error.has_value());
  });
  EXPECT_THAT(failed, ElementsAre(Pair(0, false), Pair(1, true), Pair(2, false)));
  EXPECT_EQ(calls_, 4);
}

TEST_F(ScriptedServerTest, ServerThatIgnoresANewOptionIsAnError) {
  match_ = [](PairStream& stream) {
    return AnswerPairs(stream,
                       [](auto& response) { response.mutable_header()->set_version("0.1.0"); });
  };
  const MatchSet set = {{{}, {DescriptorType::kUint8, 128}}};
  const auto fails = [&](const PairOptions& options, const std::string& words) {
    return Fails([&] { Connect().MatchPair(set, set, options); }, Reason::kNotBuilt, words);
  };
  EXPECT_TRUE(fails({.verify = v1::VerifyOptions()}, "version 0.1.0, cannot verify"));
  PairOptions options;
  options.match.set_two_way_ratio(true);
  EXPECT_TRUE(fails(options, "both ways"));
  options.match.set_two_way_ratio(false);
  EXPECT_NO_THROW(Connect().MatchPair(set, set, options));
  options.match.set_second_nearest(true);
  EXPECT_TRUE(fails(options, "second neighbours"));
}

TEST_F(ScriptedServerTest, StreamThatTheServerThoughtStalledIsOpenedAgain) {
  batch_ = [](int call, grpc::ServerContext& context, Stream& stream) {
    if (call > 0) return AnswerAll(stream);
    return Refusal(context, grpc::DEADLINE_EXCEEDED, v1::ERROR_REASON_DEADLINE_EXCEEDED);
  };
  EXPECT_THAT(Drain(Connect().ExtractMany(Images(1))), ElementsAre(Pair(0, "ok")));
}

TEST_F(ScriptedServerTest, ServerThatClosesEveryStreamUnansweredFailsTheBatch) {
  batch_ = [](int, grpc::ServerContext&, Stream&) { return grpc::Status::OK; };
  EXPECT_TRUE(Fails([&] { Drain(Connect().ExtractMany(Images(2))); }, Reason::kUnavailable,
                    "without answering (gave up after 4 attempts)"));
}

TEST_F(ScriptedServerTest, SecondAnswerToAnImageIsAnErrorAndNoSecondOutcome) {
  batch_ = [](int, grpc::ServerContext&, Stream& stream) {
    v1::ExtractBatchRequest request;
    stream.Read(&request);
    stream.Write(Header(request.id()));
    stream.Write(Header(request.id()));
    return AnswerNothing(stream);
  };
  Batch batch = Connect().ExtractMany(Images(2));
  EXPECT_EQ(batch.Next().value().index, 0);
  EXPECT_TRUE(Fails([&] { batch.Next(); }, Reason::kInternal, "not awaiting"));
}

TEST_F(ScriptedServerTest, CancelWakesACallerThatWaitsForASilentServer) {
  std::promise<void> opened;
  batch_ = [&](int, grpc::ServerContext&, Stream& stream) {
    opened.set_value();
    return AnswerNothing(stream);
  };
  Batch batch = Connect().ExtractMany(Images(SIZE_MAX));
  std::future outcome = std::async(std::launch::async, [&] { return batch.Next(); });
  opened.get_future().wait();
  batch.Cancel();
  EXPECT_FALSE(outcome.get());
}

}  // namespace
}  // namespace fovea::client
