// use_client [FILE COPY]...: uses every name of the client's headers on a.png, and then reads each
// feature file and writes it again.

#include <array>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "fovea/client/batch.h"
#include "fovea/client/client.h"
#include "fovea/client/feature_file.h"
#include "fovea/client/local_server.h"
#include "fovea/client/match.h"
#include "fovea/client/request.h"
#include "fovea/client/settings.h"
#include "fovea/v1/capabilities.pb.h"
#include "fovea/v1/error.pb.h"
#include "fovea/v1/features.pb.h"
#include "fovea/v1/image.pb.h"
#include "fovea/v1/match.pb.h"
#include "fovea/v1/options.pb.h"
#include "fovea/v1/service.pb.h"

namespace {

namespace client = fovea::client;
namespace v1 = fovea::v1;
using std::chrono::milliseconds;

void Expect(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::runtime_error("line " + std::to_string(where.line()) + " does not hold");
}

client::Settings EverySetting() {
  const client::RetrySettings retry = {
      .max_retries = 3,
      .first_delay = milliseconds(10),
      .max_delay = milliseconds(100),
      .wait_for_server = true,
      .on_retry = [](const fovea::Error& /*cause*/, milliseconds /*delay*/) {}};
  client::Settings settings = {
      .tls = client::TlsSettings{.ca_file = "", .cert_file = "", .key_file = "", .server_name = ""},
      .token_file = "",
      .timeout = std::chrono::minutes(5),
      .retry = retry};
  settings.tls.reset();
  return settings;
}

client::Result Extract(const client::Client& connected) {
  v1::ExtractOptions options;
  options.set_max_features(20);
  const client::Result first = connected.Extract({client::ReadImage("a.png"), options});
  Expect(first.features.size() == 20 && !first.keypoints_supplied);

  const fovea::Size size = {static_cast<int>(first.header.width()),
                            static_cast<int>(first.header.height())};
  const std::vector<uint8_t> white(size.pixels(), 255);
  const client::RequestSource source = [&](size_t index) -> std::optional<client::Request> {
    if (index == 2) return std::nullopt;
    return client::Request{.image = client::ReadImage("a.png", index == 0 ? 1 << 20 : 1),
                           .options = options,
                           .mask = client::GreyPixels(white.data(), size),
                           .keypoints = client::PackKeypoints({first.features.keypoints})};
  };
  client::Batch batch =
      connected.ExtractMany(source, client::BatchLimits{.max_images = 2, .max_bytes = 1 << 20});
  for (int i = 0; i < 2; ++i) {
    const client::Outcome outcome = batch.Next().value();
    Expect(outcome.index == 0 ? outcome.result.keypoints_supplied
                              : outcome.error.value().reason() == fovea::Reason::kLimitExceeded);
  }
  batch = connected.ExtractMany(source);
  client::Batch moved = std::move(batch);
  moved.Cancel();
  Expect(!moved.Next());
  return first;
}

void Match(const client::Client& connected, const fovea::Descriptors& set) {
  const client::MatchResult result = connected.Match(set, set);
  Expect(result.header.match_count() == set.size() && result.matches.size() == set.size());
  Expect(connected.Match(set, set, v1::MatchOptions()).matches == result.matches);

  std::vector<client::MatchOutcome> outcomes;
  const client::MatchSink sink = [&](client::MatchOutcome outcome) {
    outcomes.push_back(std::move(outcome));
  };
  const std::array pairs = {client::SetPair{.query = 0, .train = 0}};
  connected.MatchMany(std::array{set}, pairs, sink);
  connected.MatchMany(std::array{set}, pairs, sink, v1::MatchOptions());
  Expect(outcomes.size() == 2 && outcomes[1].index == 0 && !outcomes[1].error);
  Expect(outcomes[1].result.matches == result.matches);
}

}  // namespace

int main(int argc, char** argv) try {
  const client::LocalServer server(client::LocalServerSettings{
      .devices = "cpu", .program = "", .arguments = {"--max-calls", "9"}});
  Expect(server.pid() > 0 && !server.HowItEnded());
  Expect(client::Client(server.address()).GetCapabilities().limits().max_calls() == 9);
  const client::Client connected(server.address(), EverySetting());
  const client::Result result = Extract(connected);
  Match(connected, DescriptorsOf(result.features));

  for (int i = 1; i + 1 < argc; i += 2) {
    const client::Result read = client::ReadFeatureFile(argv[i]);
    const v1::SuppliedKeypoints keypoints = client::ReadKeypoints(argv[i], read.header.options());
    Expect(keypoints.keypoints().size() == read.features.keypoints.size_bytes());
    client::WriteFeatureFile(argv[i + 1], read);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
