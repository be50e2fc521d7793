// The server's log, on standard error. Any thread may call anything here after StartLog.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <variant>

namespace fovea::server {

enum class LogLevel { kDebug, kInfo, kWarning, kError };
enum class LogFormat { kText, kJson };

struct LogField {
  std::string_view name;
  std::variant<std::string_view, uint64_t, double> value;  // An empty string is left out.
};

void StartLog(LogLevel least, LogFormat format);

// Writes one line, and never blocks. Whatever a caller or a driver wrote belongs in `fields`, whose
// values are escaped and cut short, so that it cannot pass for another line or field.
void Log(LogLevel level, std::string_view message, std::initializer_list<LogField> fields = {});

// Waits up to a second for the lines to be written.
void FlushLog();

// Lines that were lost because standard error was not being read.
size_t DroppedLogLines();

}  // namespace fovea::server
