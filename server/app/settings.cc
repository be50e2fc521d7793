#include "fovea/app/settings.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "fovea/app/variables.h"
#include "fovea/core/version.h"
#include "fovea/rpc/listener.h"
#include "fovea/rpc/text.h"

namespace fovea::server {
namespace {

constexpr double kKiB = 1024;
constexpr double kMiB = kKiB * kKiB;
constexpr double kGiB = kKiB * kMiB;
constexpr double kTiB = kKiB * kGiB;
constexpr size_t kGpuLanes = 4;  // Upload, kernels and download of different images, and a spare.
constexpr const char* kAccessGroup = "Access (the files are read again when they change)";

// A kind of number, with the suffixes that it may have. They are compared in lower case.
struct Unit {
  std::string name;
  std::string example;
  std::map<std::string, double> factors;
  std::string (*show)(double);
};

Unit Count() {
  return {"N", "16 or 250M", {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}}, [](double n) {
            return fmt::format("{:.0f}", n);
          }};
}

Unit Bytes() {
  return {"SIZE",
          "512MiB or 2GB",
          {{"", 1},
           {"b", 1},
           {"k", 1e3},
           {"kb", 1e3},
           {"ki", kKiB},
           {"kib", kKiB},
           {"m", 1e6},
           {"mb", 1e6},
           {"mi", kMiB},
           {"mib", kMiB},
           {"g", 1e9},
           {"gb", 1e9},
           {"gi", kGiB},
           {"gib", kGiB}},
          [](double n) {
            return n == 0     ? "0"
                   : n < kMiB ? fmt::format("{:g}KiB", n / kKiB)
                              : fmt::format("{:.0f}MiB", n / kMiB);
          }};
}

Unit Time() {
  return {"TIME",
          "500ms or 30s",
          {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}},
          [](double n) { return fmt::format("{:g}s", n); }};
}

double AsNumber(double number) { return number; }
double AsNumber(Seconds time) { return time.count(); }

double ParseNumber(const std::string& text, const Unit& unit, double least, double most) {
  double number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  const auto factor = unit.factors.find(CLI::detail::to_lower(std::string(Trim({end, last}))));
  if (error != std::errc() || factor == unit.factors.end()) {
    throw Error(Reason::kInvalidOption,
                fmt::format("\"{}\" is not a value such as {}", text, unit.example));
  }
  number *= factor->second;
  if (number >= least && number <= most) return number;
  throw Error(Reason::kInvalidOption,
              fmt::format("{} is not from {} to {}", text, unit.show(least), unit.show(most)));
}

// The flags, bound to the settings that they change.
class Flags {
 public:
  explicit Flags(Settings& settings) {
    app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    app_.set_version_flag("--version", fmt::format("fovea-server {}", Version()));
    app_.footer(
        "Each flag can also be a variable (FOVEA_MAX_PIXELS=50M) or a line of the config file\n"
        "(max-pixels = 50M). A flag beats a variable, which beats the file.");
    app_.add_option("--config", "A file of settings")->type_name("FILE");
    AddServing(settings);
    AddDevices(settings);
    AddLimits(settings.stages, settings.rpc);
    AddAccess(settings.rpc);
  }

  CLI::App& app() { return app_; }

 private:
  // Adds a flag whose value `set` takes, or rejects by throwing an Error.
  void Add(const std::string& flag, const std::string& type, const std::string& usual,
           const std::string& help, const std::function<void(const std::string&)>& set) {
    const auto checked = [flag, set](const std::string& text) {
      try {
        set(text);
      } catch (const Error& error) {
        throw CLI::ValidationError(flag, error.what());
      }
    };
    app_.add_option_function<std::string>(flag, checked, help)
        ->type_name(type)
        ->default_str(usual)
        ->group(group_);
  }

  void Text(const std::string& flag, std::string& value, const std::string& type,
            const std::string& help) {
    Add(flag, type, value, help, [&value](const std::string& text) {
      // An unset shell variable must not turn tokens or TLS off.
      if (text.empty()) throw Error(Reason::kInvalidOption, "the value is empty");
      value = text;
    });
  }

  template <typename T>
  void Number(const std::string& flag, T& value, const Unit& unit, double least, double most,
              const std::string& help) {
    const double usual = AsNumber(value);
    Add(flag, unit.name, usual < 0 ? "" : unit.show(usual), help,
        [&value, unit, least, most](const std::string& text) {
          const double number = ParseNumber(text, unit, least, most);
          if (unit.name == "N" && number != std::round(number)) {
            throw Error(Reason::kInvalidOption, fmt::format("{} is not a whole number", text));
          }
          value = static_cast<T>(number);
        });
  }

  template <typename T>
  void Choice(const std::string& flag, T& value, const std::vector<std::string>& names,
              const std::string& help) {
    const std::string all = CLI::detail::join(names, "|");
    Add(flag, all, names[static_cast<size_t>(value)], help,
        [&value, names, all](const std::string& text) {
          const auto found = std::ranges::find(names, CLI::detail::to_lower(text));
          if (found == names.end()) {
            throw Error(Reason::kInvalidOption, fmt::format("\"{}\" is none of {}", text, all));
          }
          value = static_cast<T>(found - names.begin());
        });
  }

  void AddServing(Settings& s) {
    group_ = "Serving";
    Text("--listen", s.rpc.listen, "ADDRESS", "HOST:PORT or unix:PATH for gRPC");
    Text("--metrics-listen", s.metrics_listen, "ADDRESS",
         "HOST:PORT for /metrics, /livez and /readyz");
    Choice("--log-level", s.log_level, {"debug", "info", "warning", "error"}, "The least to log");
    Choice("--log-format", s.log_format, {"text", "json"}, "How to write the log");
    Number("--decode-threads", s.stages.decode_threads, Count(), 1, 1024, "Threads that decode");
    Number("--network-threads", s.rpc.threads, Count(), 1, 64, "Threads that run calls");
    Number("--drain-delay", s.drain_delay, Time(), 0, 3600,
           "After SIGTERM, go on taking calls this long while load balancers notice");
    Number("--grace-period", s.grace_period, Time(), 0, 86400,
           "Then give accepted work this long to finish");
    Number("--ready-fd", s.ready_fd, Count(), 0, 1e9,
           "Once serving, write the address to this descriptor and close it");
    Number("--exit-with-fd", s.exit_with_fd, Count(), 0, 1e9,
           "Exit when this descriptor reaches its end");
    Number("--shared-memory-fd", s.rpc.shared_memory_fd, Count(), 0, 1e9,
           "A memfd through which the parent process passes pixels and results");
  }

  void AddDevices(Settings& s) {
    group_ = "Devices";
    pool::PoolSettings& pool = s.stages.pool;
    Text("--devices", s.devices, "CHOICE", "auto, gpu, cpu, all, or numbers such as 0,1");
    Number("--lanes", s.lanes, Count(), 0, 64,
           "Queues that a device runs side by side; 0 is 4 on a GPU, otherwise 1");
    Choice("--jpeg-decoder", s.stages.jpeg_decoding, {"auto", "host", "device"},
           "Who decodes baseline JPEG; auto is the device if all are GPUs");
    Number("--device-memory", s.device_memory_bytes, Bytes(), 0, 64 * kTiB,
           "Memory to use on each device; 0 is 80% of a GPU's own, or half of the host's");
    Number("--device-timeout", pool.timeout, Time(), 0.1, 86400,
           "A device that spends longer on one short step of its work has hung");
    Number("--batch-pixels", pool.batch_pixels, Count(), 0, 1e8,
           "Small images share launches up to this many pixels in all; 0 suits each device");
    Add("--kernel-cache", "FOLDER", pool.device.cache_folder, "Where built kernels are kept",
        [&pool](const std::string& text) { pool.device.cache_folder = text; });
    app_.add_flag_function(
            "--lazy", [&pool](int64_t count) { pool.test_at_start = count <= 0; },
            "Build and test kernels at their first use, not at the start")
        ->group(group_);
  }

  void AddLimits(StageSettings& stages, RpcSettings& rpc) {
    group_ = "Limits";
    Limits& limits = stages.limits;
    Number("--host-memory", stages.host_budget_bytes, Bytes(), kMiB, 64 * kTiB,
           "Memory for uploads, pixels and results");
    Number("--max-queue-wait", stages.max_queue_wait, Time(), 0, 86400,
           "Take no image that would wait longer");
    Number("--stall-timeout", rpc.stall_timeout, Time(), 0.1, 86400,
           "Give up on a request or a result of which less than 64 KiB moves in this time");
    Number("--max-message-size", rpc.max_message_bytes, Bytes(), kKiB, kGiB, "Of a gRPC message");
    Number("--max-image-size", limits.image.max_encoded_bytes, Bytes(), kKiB, kTiB,
           "Of an image file");
    Number("--max-pixels", limits.image.max_pixels, Count(), 1, 2e9, "Of an image");
    Number("--max-weighted-pixels", limits.max_weighted_pixels, Count(), 1, 1e12,
           "Pixels, times how much more work the options are than SIFT's defaults");
    Number("--max-progressive-scans", limits.image.max_progressive_scans, Count(), 1, 1e6,
           "Of a JPEG");
    Number("--max-supplied-keypoints", limits.max_supplied_keypoints, Count(), 0, 1e9,
           "Of a request");
    Number("--max-images-in-flight", limits.max_images_in_flight, Count(), 1, 4096,
           "Unanswered images of one batch, or an eighth of the pairs");
    Number("--max-calls", rpc.max_calls, Count(), 1, 1e6, "Calls at once");
    Number("--max-connections", rpc.max_connections, Count(), 1, 1e6, "Connections at once");
  }

  void AddAccess(RpcSettings& rpc) {
    group_ = kAccessGroup;
    Text("--tls-cert", rpc.tls.certificate, "FILE", "The server's certificate chain, as PEM");
    Text("--tls-key", rpc.tls.key, "FILE", "Its private key");
    Text("--tls-client-ca", rpc.tls.client_ca, "FILE", "Require clients certified by these CAs");
    Text("--token-file", rpc.token_file, "FILE", "Require one of these bearer tokens, one a line");
  }

  CLI::App app_{"Serves image features over gRPC, computed on OpenCL devices.", "fovea-server"};
  std::string group_;
};

// `origin` opens any error's message.
void Parse(CLI::App& app, const std::vector<std::string>& arguments, const std::string& origin) {
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success&) {
    throw;
  } catch (const CLI::ParseError& error) {
    throw Error(Reason::kInvalidOption, origin + error.what());
  } catch (const std::logic_error&) {  // CLI11 lets this out for the value of a switch.
    throw Error(Reason::kInvalidOption, origin + "a switch is either true or false");
  }
}

// A flag for each variable or line keeps one parser for all three sources. CLI11's own readers put
// the file above variables, and split "0,1" into two values.
void Set(CLI::App& app, const std::string& name, const std::string& value,
         const std::string& origin) {
  const CLI::Option* const option = app.get_option_no_throw("--" + name);
  if (option == nullptr || option->get_group() == "Options") {
    throw Error(Reason::kInvalidOption,
                fmt::format("{}there is no setting \"{}\"; --help lists them", origin, name));
  }
  if (value.empty()) throw Error(Reason::kInvalidOption, fmt::format("{}no value", origin));
  Parse(app, {fmt::format("--{}={}", name, value)}, origin);
}

std::string Variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

std::set<std::string> ServerVariables() {
  std::set<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (name != text && IsForServer(name, text.substr(name.size() + 1))) names.emplace(name);
  }
  return names;
}

// Returns the variables that name no setting.
std::vector<std::string> ReadVariables(CLI::App& app) {
  std::set<std::string> unknown = ServerVariables();
  unknown.erase("FOVEA_CONFIG");
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group() == "Options") continue;
    const std::string& name = option->get_lnames().front();
    const std::string variable = VariableOf(name);
    unknown.erase(variable);
    const char* const value = std::getenv(variable.c_str());
    // Empty counts as unset, except where a failed substitution would turn tokens or TLS off.
    if (value == nullptr || (*value == '\0' && option->get_group() != kAccessGroup)) continue;
    Set(app, name, value, variable + ": ");
  }
  return {unknown.begin(), unknown.end()};
}

// The value without its quotes or a comment after it.
std::string_view Unquote(std::string_view value) {
  if (value.starts_with('"') || value.starts_with('\'')) {
    const size_t end = value.find(value.front(), 1);
    const std::string_view rest = end == std::string_view::npos ? "?" : Trim(value.substr(end + 1));
    if (rest.empty() || rest.starts_with('#')) return value.substr(1, end - 1);
  }
  return Trim(value.substr(0, std::min(value.find(" #"), value.find("\t#"))));
}

void ReadConfigFile(CLI::App& app, const std::string& path) {
  const std::string text = ReadText(path);
  for (const auto& [number, line] : LinesWithContent(text)) {
    const std::string origin = fmt::format("{}:{}: ", path, number);
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos) {
      throw Error(Reason::kInvalidOption, origin + "write a setting as name = value");
    }
    std::string name = CLI::detail::to_lower(std::string(Trim(line.substr(0, equals))));
    std::ranges::replace(name, '_', '-');
    Set(app, name, std::string(Unquote(Trim(line.substr(equals + 1)))), origin);
  }
}

// As the clients start it: a child whose socket only its own user can open.
bool IsPrivate(const Settings& settings) {
  constexpr mode_t kOthers = S_IRWXG | S_IRWXO;
  const mode_t mask = umask(kOthers);
  umask(mask);
  return settings.rpc.listen.starts_with("unix:") && settings.exit_with_fd >= 0 &&
         (mask & kOthers) == kOthers;
}

// A misspelt variable must not leave the server open when its owner believes that it is guarded.
void RefuseNearMisses(const Settings& settings, const std::string& config) {
  if (IsPrivate(settings)) return;
  const RpcSettings& rpc = settings.rpc;
  const std::map<std::string_view, std::string> values = {{"token-file", rpc.token_file},
                                                          {"tls-cert", rpc.tls.certificate},
                                                          {"tls-key", rpc.tls.key},
                                                          {"tls-client-ca", rpc.tls.client_ca},
                                                          {"config", config}};
  for (const std::string& name : settings.unknown_variables) {
    const std::string_view meant = ResembledAccessSetting(name);
    if (meant.empty() || !values.at(meant).empty()) continue;
    throw Error(Reason::kInvalidOption,
                fmt::format("{} names no setting, and ignoring it could leave the server open; put "
                            "a file's path in {} (--{}), or unset it",
                            name, VariableOf(meant), meant));
  }
}

void Check(const Settings& settings) {
  if (!settings.rpc.listen.starts_with("unix:")) HostPort::Parse(settings.rpc.listen);
  if (!settings.metrics_listen.empty()) HostPort::Parse(settings.metrics_listen);
  const TlsFiles& tls = settings.rpc.tls;
  if (tls.certificate.empty() != tls.key.empty() || (tls.key.empty() && !tls.client_ca.empty())) {
    throw Error(Reason::kInvalidOption, "TLS needs both --tls-cert and --tls-key");
  }
  for (const int fd : {settings.ready_fd, settings.exit_with_fd, settings.rpc.shared_memory_fd}) {
    // The compiler that an OpenCL driver runs must not inherit it.
    if (fd >= 0 && fcntl(fd, F_SETFD, fd > 2 ? FD_CLOEXEC : 0) != 0) {
      throw Error(Reason::kInvalidOption, fmt::format("descriptor {} is not open", fd));
    }
  }
}

}  // namespace

std::optional<Settings> ReadSettings(const std::vector<std::string>& arguments,
                                     const Resources& resources) {
  Settings settings;
  settings.stages.host_budget_bytes = resources.memory_bytes / 4;
  settings.stages.decode_threads = resources.cpus;
  settings.rpc.threads = resources.cpus < 4 ? 1 : std::clamp<size_t>(resources.cpus / 4, 2, 8);

  Flags flags(settings);
  CLI::App& app = flags.app();
  try {
    Parse(app, arguments, "");  // A first time, for --config.
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  }
  const std::string config =
      app.count("--config") != 0 ? app["--config"]->as<std::string>() : Variable("FOVEA_CONFIG");
  if (!config.empty()) ReadConfigFile(app, config);
  settings.unknown_variables = ReadVariables(app);
  Parse(app, arguments, "");
  RefuseNearMisses(settings, config);
  Check(settings);
  return settings;
}

std::vector<pool::Member> ChooseMembers(std::span<const opencl::DeviceInfo> devices,
                                        const Settings& settings, const Resources& resources) {
  using opencl::DeviceKind;
  const auto shares_host = [](const opencl::DeviceInfo& device) {
    return device.kind == DeviceKind::kCpu || device.shares_host_memory;
  };
  const auto sharers = std::ranges::count_if(devices, shares_host);
  std::vector<pool::Member> members;
  for (const opencl::DeviceInfo& device : devices) {
    pool::Member& member =
        members.emplace_back(pool::Member{device, settings.lanes, settings.device_memory_bytes});
    if (member.lanes == 0) member.lanes = device.kind == DeviceKind::kGpu ? kGpuLanes : 1;
    if (member.budget_bytes != 0) continue;
    member.budget_bytes = device.memory_bytes / 5 * 4;
    if (shares_host(device)) {  // Its driver reports the machine's memory, not the container's.
      member.budget_bytes = std::min(member.budget_bytes, resources.memory_bytes / 2 / sharers);
    }
  }
  return members;
}

}  // namespace fovea::server
