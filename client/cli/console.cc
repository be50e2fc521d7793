#include "fovea/cli/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <tuple>
#include <utility>

#include "fovea/export/folders.h"

namespace fovea::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
// From the next line, since tmux would copy a screen that is erased from its top to the history.
constexpr std::string_view kEraseBelow = "\n\x1b[J\x1b[A";

bool IsCapableTerminal() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (term == nullptr || std::string_view(term) != "dumb");
}

winsize TerminalSize() {
  constexpr winsize kUsual = {.ws_row = 24, .ws_col = 80};
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0;
  return {.ws_row = known && size.ws_row > 0 ? size.ws_row : kUsual.ws_row,
          .ws_col = known && size.ws_col > 0 ? size.ws_col : kUsual.ws_col};
}

std::string ClockText(double seconds) {
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Console::Console() : is_terminal_(IsCapableTerminal()) {}

void Console::Error(std::string_view message) { PrintLine("", message); }

void Console::Error(const std::exception& error) {
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  const bool is_full = system != nullptr && exports::IsFullDisk(system->code().value());
  Error(error.what() + std::string(is_full ? exports::kFullDiskAdvice : ""));
}

void Console::Warn(std::string_view message) { PrintLine("warning: ", message); }

void Console::ShowProgress(size_t done, size_t total, Seconds elapsed, std::string_view unit) {
  if (!is_terminal_) return;
  const std::lock_guard lock(mutex_);
  Draw("", ProgressLine(done, total, elapsed, TerminalSize().ws_col, unit));
}

void Console::ShowLines(std::span<const std::string> lines) {
  if (!is_terminal_) return;
  const winsize size = TerminalSize();
  std::string text;
  for (const std::string& line : lines.first(std::min<size_t>(lines.size(), size.ws_row))) {
    text += (text.empty() ? "" : "\n") + line.substr(0, size.ws_col - 1);
  }
  const std::lock_guard lock(mutex_);
  Draw("", text);
}

void Console::HideProgress() {
  const std::lock_guard lock(mutex_);
  Draw("", "");
}

void Console::PrintLine(std::string_view label, std::string_view message) {
  const std::lock_guard lock(mutex_);
  Draw(fmt::format("fovea: {}{}\n", label, Printable(message)), bar_);
}

void Console::Draw(std::string_view line, std::string bar) {
  // The cursor rests at the bar's start, so that a line from our own server replaces the bar.
  std::string text(bar_.empty() ? "" : kEraseLine);
  if (bar_.find('\n') != std::string::npos) text += kEraseBelow;
  text += fmt::format("{}{}{}", line, bar, bar.empty() ? "" : "\r");
  if (const auto rows = std::ranges::count(bar, '\n')) text += fmt::format("\x1b[{}A", rows);
  std::ignore = std::fputs(text.c_str(), stderr);
  bar_ = std::move(bar);
}

std::string ProgressLine(size_t done, size_t total, Seconds elapsed, size_t columns,
                         std::string_view unit) {
  constexpr size_t kBarCells = 30;
  constexpr size_t kWidestFigures = 48;
  std::string line;
  if (columns > kWidestFigures + kBarCells / 3 && total > 0) {
    const size_t cells = std::min(kBarCells, columns - kWidestFigures);
    line = fmt::format("[{:-<{}}] ", std::string(cells * done / total, '#'), cells);
  }
  line += fmt::format("{}/{}", done, total);
  if (done > 0 && elapsed.count() > 0) {
    const double rate = static_cast<double>(done) / elapsed.count();
    line += fmt::format("  {:.{}f} {}/s  {} left", rate, rate < 100 ? 1 : 0, unit,
                        ClockText(static_cast<double>(total - done) / rate));
  }
  return line.substr(0, columns - 1);
}

std::string Count(size_t count, std::string_view noun) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  const char* const plural = noun.ends_with("ch") ? "es" : "s";
  return fmt::format("{} {}{}", digits, noun, count == 1 ? "" : plural);
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < ' ' || code == '\x7f') {
      printable += fmt::format("\\x{:02x}", code);
    } else {
      printable += letter;
    }
  }
  return printable;
}

}  // namespace fovea::cli
