#include "fovea/load/driver.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <ctime>
#include <deque>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

namespace fovea::load {
namespace {

constexpr auto kObserveInterval = std::chrono::milliseconds(250);
constexpr Seconds kConnectTimeout{10};
// A call takes about 20 KiB, and an open loop on a stalled server would open them without end.
constexpr uint64_t kMaxInFlight = 20'000;

std::optional<Seconds> CpuTimeOf(std::optional<pid_t> process) {
  clockid_t clock{};
  timespec time{};
  if (!process || clock_getcpuclockid(*process, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    return std::nullopt;
  }
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::optional<Seconds> CpuTimeSince(std::optional<Seconds> before, std::optional<pid_t> process) {
  const std::optional<Seconds> now = CpuTimeOf(process);
  return before && now ? std::optional(*now - *before) : std::nullopt;
}

Clock::time_point Later(Clock::time_point start, Seconds wait) {
  return start + std::chrono::round<Clock::duration>(wait);
}

// The images of one run, from its construction until they have all finished or it is destroyed.
class Traffic {
 public:
  Traffic(const Plan& plan, std::span<const Payload> payloads,
          std::span<const std::shared_ptr<grpc::Channel>> channels, const LinkSettings& settings,
          Recorder& recorder)
      : plan_(plan), payloads_(payloads), timeout_(settings.timeout), recorder_(recorder) {
    for (const auto& channel : channels) {
      links_.emplace_back(channel, settings,
                          [this](Link& link, const Sample& sample) { OnSample(link, sample); });
    }
    start_ = Clock::now();
    end_ = Later(start_, plan.duration);
    recorder_.Start(plan, start_);
    if (plan.rate) {
      const uint64_t total = plan.images();
      unfinished_ = total;
      for (size_t link = 0; link < links_.size(); ++link) {
        pacers_.emplace_back(
            [=, this](const std::stop_token& stop) { SendOnSchedule(link, total, stop); });
      }
    } else {
      unfinished_ = plan.concurrency;
      for (size_t i = 0; i < plan.concurrency; ++i)
        SendNext(links_[i % links_.size()], Clock::now());
    }
  }

  Clock::time_point start() const { return start_; }

  // When the run ended, if it does so by `limit`.
  std::optional<Clock::time_point> WaitUntil(Clock::time_point limit) {
    std::unique_lock lock(mutex_);
    if (!finished_.wait_until(lock, limit, [&] { return unfinished_ == 0; })) return std::nullopt;
    std::this_thread::sleep_until(std::min(limit, end_));
    if (limit < end_) return std::nullopt;
    return std::max(end_, last_finish_);
  }

 private:
  // Sends the link's share of an open loop. It has a thread of its own because gRPC's timers count
  // whole milliseconds, which is longer than a GPU takes for an image.
  void SendOnSchedule(size_t link, uint64_t total, const std::stop_token& stop) {
    prctl(PR_SET_TIMERSLACK, 1);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any alarm;
    for (uint64_t image = link; image < total; image += links_.size()) {
      const Clock::time_point due =
          Later(start_, Seconds(static_cast<double>(image) / *plan_.rate));
      alarm.wait_until(lock, stop, due, [] { return false; });
      if (stop.stop_requested()) return;
      const Seconds lag = Clock::now() - due;
      recorder_.AddStartLag(lag);
      if (in_flight_ < kMaxInFlight && lag < timeout_) {
        SendNext(links_[link], due);
        continue;
      }
      recorder_.Add({.payload = &payloads_[image % payloads_.size()],
                     .error_code = std::string(kNotSent),
                     .error_message = "the tester has too many images in flight, or is too slow"});
      Finish();
    }
  }

  void SendNext(Link& link, Clock::time_point due) {
    ++in_flight_;
    link.Send(payloads_[sent_++ % payloads_.size()], due);
  }

  void OnSample(Link& link, const Sample& sample) {
    --in_flight_;
    recorder_.Add(sample);
    if (const Clock::time_point now = Clock::now(); !plan_.rate && now < end_) {
      SendNext(link, now);
    } else {
      Finish();
    }
  }

  void Finish() {
    const std::lock_guard lock(mutex_);
    if (--unfinished_ > 0) return;
    last_finish_ = Clock::now();
    finished_.notify_all();
  }

  const Plan plan_;
  const std::span<const Payload> payloads_;
  const Seconds timeout_;
  Recorder& recorder_;
  Clock::time_point start_;
  Clock::time_point end_;
  std::atomic<uint64_t> sent_ = 0;
  std::atomic<uint64_t> in_flight_ = 0;

  std::mutex mutex_;
  std::condition_variable finished_;
  uint64_t unfinished_ = 0;  // Images of an open loop, or places in a closed one.
  Clock::time_point last_finish_;

  std::deque<Link> links_;
  std::vector<std::jthread> pacers_;
};

}  // namespace

Driver::Driver(DriverSettings settings, std::vector<Payload> payloads)
    : settings_(std::move(settings)), payloads_(std::move(payloads)) {
  const auto credentials = client::internal::ReadCredentials(settings_.access);
  link_settings_ = {settings_.method, settings_.timeout, credentials.token};
  for (size_t i = 0; i < settings_.connections; ++i) {
    channels_.push_back(client::internal::OpenChannel(
        settings_.servers[i % settings_.servers.size()], settings_.access, credentials,
        client::internal::PingTimeout::kLong));
  }
  const Clock::time_point limit = Later(Clock::now(), kConnectTimeout);
  for (const auto& channel : channels_) Connect(*channel, limit - Clock::now());
}

Measurement Driver::Run(const Plan& plan, const Observer& observe) {
  const std::optional<Seconds> tester_cpu = CpuTimeOf(getpid());
  const std::optional<Seconds> server_cpu = CpuTimeOf(settings_.server_pid);
  const auto read = [&](Clock::time_point now) {
    Measurement measurement = recorder_.Read(now);
    measurement.tester_cpu = CpuTimeSince(tester_cpu, getpid()).value_or(Seconds(0));
    measurement.server_cpu = CpuTimeSince(server_cpu, settings_.server_pid);
    return measurement;
  };
  // A second, or longer in a run that would have too many to draw.
  constexpr double kMostIntervals = 600;
  const Seconds interval = std::max(Seconds(1), plan.duration / kMostIntervals);

  Traffic traffic(plan, payloads_, channels_, link_settings_, recorder_);
  Clock::time_point marked = traffic.start();
  while (true) {
    const Clock::time_point next_mark = Later(marked, interval);
    const auto end = traffic.WaitUntil(std::min(Clock::now() + kObserveInterval, next_mark));
    const Clock::time_point now = end.value_or(Clock::now());
    if (end || !observe(read(now))) {
      // A sliver of an interval would show a rate that means nothing.
      if (marked == traffic.start() || now - marked > interval / 2) recorder_.Mark(now);
      return read(now);
    }
    if (now >= next_mark) recorder_.Mark(marked = now);
  }
}

}  // namespace fovea::load
