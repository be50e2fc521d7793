#include "fovea/telemetry/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <thread>

namespace fovea::server {
namespace {

constexpr size_t kQueuedLines = 4096;
constexpr size_t kLongestValue = 1024;

// spdlog's own sinks hold stdio's lock while they block, which would hang the process at exit.
class StandardErrorSink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    for (std::string_view rest(line.data(), line.size()); !rest.empty();) {
      const ssize_t written = write(STDERR_FILENO, rest.data(), rest.size());
      if (written < 0) return;
      rest.remove_prefix(written);
    }
  }
  void flush_() override {}
};

// The engine writes to spdlog's default logger.
class EngineSink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    Log(message.level >= spdlog::level::warn ? LogLevel::kWarning : LogLevel::kInfo, "engine",
        {{"detail", std::string_view(message.payload.data(), message.payload.size())}});
  }
  void flush_() override {}
};

struct State {
  LogFormat format = LogFormat::kText;
  std::shared_ptr<spdlog::details::thread_pool> writer =
      std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1);
  std::shared_ptr<spdlog::logger> logger =
      std::make_shared<spdlog::async_logger>("", std::make_shared<StandardErrorSink>(), writer,
                                             spdlog::async_overflow_policy::overrun_oldest);
};

State& TheLog() {
  static auto* const state = new State;  // Never destroyed: gRPC's threads may log during exit.
  return *state;
}

spdlog::level::level_enum Convert(LogLevel level) {
  if (level == LogLevel::kDebug) return spdlog::level::debug;
  if (level == LogLevel::kInfo) return spdlog::level::info;
  return level == LogLevel::kWarning ? spdlog::level::warn : spdlog::level::err;
}

// A JSON value in ASCII alone, which serves both formats.
std::string Literal(std::string_view text) {
  std::string shown(text.substr(0, kLongestValue));
  if (text.size() > kLongestValue) shown += "...";
  return nlohmann::json(shown).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}
std::string Literal(uint64_t number) { return std::to_string(number); }
std::string Literal(double number) { return fmt::format("{:.3f}", number); }

}  // namespace

void StartLog(LogLevel least, LogFormat format) {
  State& log = TheLog();
  log.format = format;
  log.logger->set_level(Convert(least));
  log.logger->set_pattern(format == LogFormat::kJson
                              ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l",%v})"
                              : "%Y-%m-%dT%T.%eZ %l: %v",
                          spdlog::pattern_time_type::utc);
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("", std::make_shared<EngineSink>()));
}

void Log(LogLevel level, std::string_view message, std::initializer_list<LogField> fields) {
  const State& log = TheLog();
  if (!log.logger->should_log(Convert(level))) return;
  const bool json = log.format == LogFormat::kJson;
  std::string line = json ? "\"message\":" + Literal(message) : std::string(message);
  for (const auto& [name, value] : fields) {
    const std::string literal = std::visit([](auto each) { return Literal(each); }, value);
    if (literal == "\"\"") continue;
    line += json ? fmt::format(",\"{}\":{}", name, literal) : fmt::format(" {}={}", name, literal);
  }
  log.logger->log(Convert(level), spdlog::string_view_t(line));
}

void FlushLog() {
  const State& log = TheLog();
  log.logger->flush();  // It queues a marker, which leaves the queue after the last line is out.
  for (int waited_ms = 0; waited_ms < 1000 && log.writer->queue_size() != 0; ++waited_ms) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

size_t DroppedLogLines() { return TheLog().writer->overrun_counter(); }

}  // namespace fovea::server
