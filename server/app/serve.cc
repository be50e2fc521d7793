#include "fovea/app/serve.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "fovea/core/version.h"
#include "fovea/net/unique_fd.h"
#include "fovea/rpc/listener.h"
#include "fovea/rpc/server.h"
#include "fovea/telemetry/http.h"

namespace fovea::server {
namespace {

using pool::DeviceState;

// What the main thread waits for.
class Events {
 public:
  enum class Kind { kNone, kSignal, kParentGone, kDeviceChanged };

  explicit Events(int parent_fd) : parent_fd_(parent_fd) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    // nohup ignores SIGHUP, but a blocked signal is queued even when it is ignored.
    struct sigaction inherited{};
    sigaction(SIGHUP, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
    signals_ = UniqueFd(signalfd(-1, &signals, SFD_CLOEXEC));
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // Every later thread inherits this.
  }

  // Any thread may call it.
  void DeviceChanged() const { eventfd_write(devices_.get(), 1); }

  // A negative timeout waits for ever.
  Kind Wait(int timeout_ms) const {
    std::array<pollfd, 3> watched = {
        {{signals_.get(), POLLIN}, {parent_fd_, POLLIN}, {devices_.get(), POLLIN}}};
    poll(watched.data(), watched.size(), timeout_ms);
    const auto take = [](const pollfd& source) {
      signalfd_siginfo room{};
      return read(source.fd, &room, sizeof(room)) > 0;
    };
    if (watched[0].revents != 0 && take(watched[0])) return Kind::kSignal;
    if (watched[1].revents != 0 && !take(watched[1])) return Kind::kParentGone;
    if (watched[2].revents != 0 && take(watched[2])) return Kind::kDeviceChanged;
    return Kind::kNone;
  }

 private:
  int parent_fd_;
  UniqueFd signals_;
  UniqueFd devices_{eventfd(0, EFD_CLOEXEC)};
};

void FitProcess(const Resources& resources) {
  // Each connection takes a descriptor, and the usual soft limit is 1024.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  // PoCL would start a thread for each of the machine's cores, whatever the container's share.
  if (resources.cpus < std::thread::hardware_concurrency()) {
    setenv("POCL_MAX_PTHREAD_COUNT", std::to_string(resources.cpus).c_str(), 0);
  }
}

void LogDevice(const pool::DeviceStatus& device) {
  const LogLevel level = device.state == DeviceState::kHealthy ? LogLevel::kInfo
                         : device.state == DeviceState::kDead  ? LogLevel::kError
                                                               : LogLevel::kWarning;
  Log(level, "device " + std::string(NameOf(device.state)),
      {{"device", static_cast<uint64_t>(device.member.info.index)},
       {"name", device.member.info.name},
       {"cause", device.cause}});
}

StageSettings WithDevices(const Settings& settings, const Resources& resources,
                          const Events& events) {
  const std::vector<opencl::DeviceInfo> all = opencl::ListDevices();
  const std::vector<opencl::DeviceInfo> chosen = opencl::ChooseDevices(all, settings.devices);
  if (const auto hidden = opencl::ExplainHiddenGpu(all); hidden && settings.devices != "cpu") {
    Log(LogLevel::kWarning, *hidden);
  }
  if (settings.devices == "auto" && chosen.front().kind != opencl::DeviceKind::kGpu) {
    Log(LogLevel::kInfo, "no GPU was found, so the CPU does the work");
  }

  StageSettings stages = settings.stages;
  pool::PoolSettings& pool = stages.pool;
  pool.members = ChooseMembers(chosen, settings, resources);
  pool.device.max_idle_host_bytes =
      std::min(pool.device.max_idle_host_bytes, stages.host_budget_bytes / 8 / chosen.size());
  pool.on_change = [&events](const pool::DeviceStatus& device) {
    LogDevice(device);
    events.DeviceChanged();
  };
  return stages;
}

class Application {
 public:
  Application(const Settings& settings, const Resources& resources, const Events& events)
      : settings_(settings),
        events_(events),
        stages_(WithDevices(settings, resources, events)),
        metrics_(stages_) {}

  int Run() {
    Listen();
    while (true) {
      const std::vector<pool::DeviceStatus> devices = stages_.pool.devices();
      const auto count = [&](DeviceState state) {
        return static_cast<size_t>(std::ranges::count(devices, state, &pool::DeviceStatus::state));
      };
      if (count(DeviceState::kDead) == devices.size()) {
        Log(LogLevel::kError, "no usable device is left; exiting");
        return Stop(EXIT_FAILURE, Seconds(0), std::min(settings_.grace_period, Seconds(5)));
      }
      SetReady(count(DeviceState::kHealthy) != 0 && count(DeviceState::kStarting) == 0);
      if (Wait(-1) == Events::Kind::kSignal) {
        Log(LogLevel::kInfo, "stopping", {{"open_calls", uint64_t{rpc_->open_calls()}}});
        return Stop(EXIT_SUCCESS, settings_.drain_delay, settings_.grace_period);
      }
    }
  }

 private:
  void Listen() {
    try {
      rpc_ = std::make_unique<RpcServer>(settings_.rpc, stages_, metrics_);
      if (settings_.metrics_listen.empty()) return;
      HostPort where = HostPort::Parse(settings_.metrics_listen);
      http_ = std::make_unique<HttpEndpoint>(where.host, where.port, metrics_,
                                             [this] { return ready_.load(); });
      where.port = http_->port();
      Log(LogLevel::kInfo, "serving metrics", {{"address", where.ToString()}});
    } catch (const Error& error) {
      Log(LogLevel::kError, "cannot start", {{"cause", error.what()}});
      ExitNow(EXIT_FAILURE);  // Without waiting for the devices to start.
    }
  }

  void SetReady(bool ready) {
    ready_ = ready;
    rpc_->SetServing(ready);
    if (!ready || std::exchange(announced_, true)) return;
    Log(LogLevel::kInfo, "ready", {{"address", rpc_->address()}, {"version", Version()}});
    if (settings_.ready_fd < 0) return;
    const UniqueFd parent(settings_.ready_fd);
    const std::string line = rpc_->address() + "\n";
    if (write(parent.get(), line.data(), line.size()) < 0) {
      Log(LogLevel::kWarning, "could not write to --ready-fd");
    }
  }

  Events::Kind Wait(int timeout_ms) {
    const Events::Kind event = events_.Wait(timeout_ms);
    if (event == Events::Kind::kParentGone) ExitNow(EXIT_SUCCESS);
    return event;
  }

  // False if the time ran out first. A further signal ends the process.
  bool WaitUntil(Seconds timeout, int status, const std::function<bool()>& done) {
    const Clock::time_point end = pool::After(timeout);
    while (!done()) {
      if (Clock::now() >= end) return false;
      if (Wait(10) == Events::Kind::kSignal) ExitNow(status);
    }
    return true;
  }

  int Stop(int status, Seconds delay, Seconds grace) {
    SetReady(false);
    WaitUntil(delay, status, [] { return false; });
    rpc_->Drain();
    if (!WaitUntil(grace, status, [&] { return rpc_->open_calls() == 0; })) {
      Log(LogLevel::kWarning, "the grace period is over; cancelling the open calls",
          {{"open_calls", uint64_t{rpc_->open_calls()}}});
    }
    rpc_.reset();
    // A kernel or a build cannot be stopped, and a driver that failed may not let go.
    const auto healthy = [](const auto& device) { return device.state == DeviceState::kHealthy; };
    if (stages_.reserved_bytes() != 0 || !std::ranges::all_of(stages_.pool.devices(), healthy)) {
      ExitNow(status);
    }
    return status;
  }

  [[noreturn]] void ExitNow(int status) {
    if (rpc_) rpc_->StopListening();
    FlushLog();
    std::_Exit(status);
  }

  const Settings& settings_;
  const Events& events_;
  Stages stages_;
  Metrics metrics_;
  std::atomic<bool> ready_ = false;
  bool announced_ = false;
  std::unique_ptr<RpcServer> rpc_;
  std::unique_ptr<HttpEndpoint> http_;
};

}  // namespace

int Serve(const Settings& settings, const Resources& resources) {
  FitProcess(resources);
  const Events events(settings.exit_with_fd);
  StartLog(settings.log_level, settings.log_format);
  for (const std::string& name : settings.unknown_variables) {
    Log(LogLevel::kWarning, "ignoring a variable that names no setting; --help lists them",
        {{"variable", name}});
  }
  int status = EXIT_FAILURE;
  try {
    status = Application(settings, resources, events).Run();
  } catch (const std::exception& error) {
    Log(LogLevel::kError, "cannot start", {{"cause", error.what()}});
  }
  FlushLog();
  return status;
}

}  // namespace fovea::server
