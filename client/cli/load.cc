#include "fovea/cli/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <fstream>
#include <span>
#include <system_error>
#include <tuple>

#include "fovea/cli/inputs.h"
#include "fovea/cli/interruption.h"
#include "fovea/cli/usage_error.h"
#include "fovea/client/internal/peer.h"
#include "fovea/client/internal/wire.h"
#include "fovea/image/decode.h"
#include "fovea/load/driver.h"
#include "fovea/load/report.h"

namespace fovea::cli {
namespace {

using client::internal::Endpoint;
using client::internal::Peer;

constexpr unsigned kConcurrencyPerServer = 8;
constexpr unsigned kConnectionsPerServer = 4;
constexpr Seconds kGreetingTime{60};

// As the server would decode it, so that both forms give the same features.
v1::Image DecodeToRaw(const v1::Image& file, const v1::ExtractOptions& options) {
  const GreyImage grey =
      image::Decode({std::as_bytes(std::span(file.data()))},
                    {.stored_pixels = options.stored_pixels()}, {}, AllocateOnHeap)
          .image;
  if (grey.depth == GreyDepth::kUint8) {
    return client::GreyPixels(reinterpret_cast<const uint8_t*>(grey.pixels.get()), grey.size);
  }
  const auto* levels = reinterpret_cast<const float*>(grey.pixels.get());
  std::vector<float> pixels(levels, levels + grey.size.pixels());
  for (float& pixel : pixels) pixel /= 255;
  v1::Image raw;
  raw.set_data(pixels.data(), grey.view().bytes());
  raw.mutable_raw()->set_width(grey.size.width);
  raw.mutable_raw()->set_height(grey.size.height);
  raw.mutable_raw()->set_format(v1::PIXEL_FORMAT_GRAY_FLOAT32);
  return raw;
}

// Waits until the server has room, and returns its message limit. The request finds a wrong option,
// and has kernels built, before any clock starts; its other failures are for the run to count.
size_t Greet(const Endpoint& server, const client::Settings& settings,
             const client::Request& request) {
  Peer peer(server, settings, client::internal::ReadCredentials(settings));
  client::internal::Call call;
  if (settings.timeout) call.deadline = client::internal::Clock::now() + *settings.timeout;
  client::internal::Retrier retrier(settings.retry, call);
  while (true) {
    std::optional<size_t> max_message_bytes;
    try {
      max_message_bytes = peer.Limits(call).max_message_bytes();
      peer.Extract(client::internal::ToMessage(request), call);
    } catch (const Error& error) {
      if (error.reason() == Reason::kOverloaded) {
        retrier.WaitOrGiveUp(dynamic_cast<const client::internal::TransientError&>(error));
        continue;
      }
      if (!max_message_bytes || ConcernsEveryImage(error.reason())) throw;
    }
    return *max_message_bytes;
  }
}

std::vector<std::string> Lines(const std::vector<load::Fact>& facts) {
  std::vector<std::string> lines;
  lines.reserve(facts.size());
  for (const load::Fact& fact : facts) {
    lines.push_back(fmt::format("{:<13} {}", fact.label, Printable(fact.text)));
  }
  return lines;
}

void Print(const std::vector<load::Fact>& facts) {
  for (const std::string& line : Lines(facts)) fmt::print("{}\n", line);
  std::ignore = std::fflush(stdout);
}

class LoadTest {
 public:
  LoadTest(const LoadArguments& arguments, Console& console)
      : arguments_(arguments), console_(console) {}

  load::Report Run(std::span<const Input> inputs) {
    const client::Request common = arguments_.request.Read();
    const Session session(arguments_.server, console_);
    const load::DriverSettings settings = SettingsFor(session);
    load::Driver driver(settings, MakePayloads(inputs, common, settings));
    report_ = {.distinct_images = inputs.size(),
               .raw = arguments_.raw,
               .method = settings.method,
               .connections = settings.connections,
               .options = common.options.ShortDebugString()};
    if (!session.own_server()) {
      for (const Endpoint& server : settings.servers) report_.servers.push_back(server.address);
    }

    CatchSignals();
    load::Plan plan = {arguments_.rate, Concurrency(settings.servers.size()), arguments_.warmup};
    if (plan.duration > Seconds(0)) Measure(driver, plan, "Warming up");
    plan.duration = arguments_.duration;
    report_.measurement = {.plan = plan};
    if (CaughtSignal() == 0) report_.measurement = Measure(driver, plan, "Measuring");
    if (arguments_.sweep_p99_ms) RunSweep(driver);
    report_.interrupted = CaughtSignal() != 0;
    report_.changed_features = driver.changed_features();
    return report_;
  }

 private:
  unsigned Concurrency(size_t servers) const {
    return arguments_.concurrency.value_or(kConcurrencyPerServer * servers);
  }

  load::DriverSettings SettingsFor(const Session& session) const {
    load::DriverSettings settings = {
        .access = arguments_.server.settings,
        .method = arguments_.batch ? load::Method::kBatch : load::Method::kSingle,
        .timeout = arguments_.timeout};
    for (const std::string& address : client::internal::SplitAddresses(session.address())) {
      std::ranges::copy(client::internal::Resolve(address), std::back_inserter(settings.servers));
    }
    if (session.own_server()) {
      settings.server_pid = session.own_server()->pid();
    } else {  // Our own may be building its kernels.
      settings.access.timeout =
          std::chrono::ceil<std::chrono::milliseconds>(std::max(arguments_.timeout, kGreetingTime));
    }
    const size_t servers = settings.servers.size();
    const bool only_closed = !arguments_.rate && !arguments_.sweep_p99_ms;
    const unsigned most = only_closed ? Concurrency(servers) : UINT_MAX;
    settings.connections =
        arguments_.connections.value_or(std::min<size_t>(kConnectionsPerServer * servers, most));
    if (settings.connections < servers) {
      throw UsageError(fmt::format(
          "{} servers need a --concurrency and --connections of at least {}", servers, servers));
    }
    if (settings.connections > most) {
      throw UsageError(fmt::format("{} connections need a --concurrency of at least {}",
                                   settings.connections, settings.connections));
    }
    return settings;
  }

  std::vector<load::Payload> MakePayloads(std::span<const Input> inputs,
                                          const client::Request& common,
                                          const load::DriverSettings& settings) const {
    // Small, so that any server takes it in one message.
    constexpr Size kBlankSize = {64, 64};
    const std::vector<uint8_t> blank(kBlankSize.pixels());
    const client::Request greeting = {client::GreyPixels(blank.data(), kBlankSize), common.options};
    size_t max_message_bytes = SIZE_MAX;
    for (const Endpoint& server : settings.servers) {
      max_message_bytes = std::min(max_message_bytes, Greet(server, settings.access, greeting));
    }

    std::vector<load::Payload> payloads;
    for (const Input& input : inputs) {
      try {
        client::Request request = common;
        request.image = client::ReadImage(input.file, image::Limits().max_encoded_bytes);
        if (arguments_.raw) request.image = DecodeToRaw(request.image, request.options);
        payloads.push_back(
            load::MakePayload(input.file, std::move(request), settings.method, max_message_bytes));
      } catch (const Error& error) {
        throw Error(error.reason(), fmt::format("{}: {}", input.file, error.what()));
      }
    }
    return payloads;
  }

  load::Measurement Measure(load::Driver& driver, const load::Plan& plan, const char* activity) {
    load::Measurement measurement = driver.Run(plan, [&](const load::Measurement& so_far) {
      if (!arguments_.quiet) console_.ShowLines(Lines(LiveFacts(so_far, activity)));
      return CaughtSignal() == 0;
    });
    console_.HideProgress();
    return measurement;
  }

  static std::vector<load::Fact> LiveFacts(const load::Measurement& run, const char* activity) {
    constexpr size_t kCells = 24;
    const double done = std::min(run.elapsed / run.plan.duration, 1.0);
    std::vector<load::Fact> facts = {
        {activity,
         fmt::format("[{:-<{}}] {:.0f} of {:g} s, {}",
                     std::string(static_cast<size_t>(done * kCells), '#'), kCells,
                     run.elapsed.count(), run.plan.duration.count(), Describe(run.plan))}};
    if (!run.timeline.empty()) {
      const load::Interval& last = run.timeline.back();
      facts.push_back(
          {"Just now",
           fmt::format("{} images/s  p99 {} ms  {} errors/s", load::Figure(last.images_per_second),
                       load::Figure(last.p99_ms), load::Figure(last.errors_per_second))});
    }
    std::ranges::copy(ResultFacts(run), std::back_inserter(facts));
    return facts;
  }

  void RunSweep(load::Driver& driver) {
    load::Sweep sweep = {*arguments_.sweep_p99_ms, report_.measurement.images_per_second()};
    while (const std::optional<double> rate = sweep.NextRate()) {
      if (CaughtSignal() != 0) break;
      load::Measurement step =
          Measure(driver, {.rate = rate, .duration = arguments_.duration}, "Sweeping");
      if (CaughtSignal() != 0) break;
      if (!arguments_.json) Print({StepFact(sweep, step)});
      sweep.steps.push_back(std::move(step));
    }
    if (!sweep.steps.empty())
      report_.measurement = sweep.Best() ? *sweep.Best() : sweep.steps.back();
    report_.sweep = std::move(sweep);
  }

  const LoadArguments& arguments_;
  Console& console_;
  load::Report report_;
};

void WriteHtml(const std::filesystem::path& path, std::string_view html, std::ios::openmode mode) {
  std::ofstream file(path, mode);
  if (!(file << html << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  }
}

}  // namespace

int Load(const LoadArguments& arguments, Console& console) {
  const auto [inputs, failures, warning] = FindInputs(arguments.paths);
  if (!warning.empty()) console.Warn(warning);
  for (const std::string& failure : failures) console.Error(failure);
  if (!failures.empty()) return kExitFailure;  // The rest would be another mix.
  // Fail now, and not after an hour's run.
  if (!arguments.html.empty()) WriteHtml(arguments.html, "", std::ios::app);

  const load::Report report = LoadTest(arguments, console).Run(inputs);
  if (arguments.json) {
    fmt::print("{}\n", JsonReport(report));
    std::ignore = std::fflush(stdout);  // A signal may end the process next.
  } else {
    if (report.sweep) Print({Verdict(*report.sweep)});
    Print(SetupFacts(report));
    Print(ResultFacts(report.measurement));
  }
  if (!arguments.html.empty()) WriteHtml(arguments.html, HtmlReport(report), std::ios::trunc);

  if (report.changed_features.count > 0) {
    console.Error(report.changed_features.first_message);
  } else if (report.measurement.images() == 0) {
    const auto& errors = report.measurement.errors_by_code;
    console.Error("no image succeeded" +
                  (errors.empty() ? "" : "; " + errors.begin()->second.first_message));
  } else if (report.sweep && report.sweep->Best() == nullptr) {
    console.Error("no rate stayed within the bound");
  } else {
    return 0;
  }
  return kExitFailure;
}

}  // namespace fovea::cli
