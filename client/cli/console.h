#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

namespace fovea::cli {

using Seconds = std::chrono::duration<double>;

// Messages on standard error, above a progress bar when that is a terminal. Any thread may call it.
class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { HideProgress(); }

  void Error(std::string_view message);
  void Error(const std::exception& error);
  void Warn(std::string_view message);

  void ShowProgress(size_t done, size_t total, Seconds elapsed, std::string_view unit = "images");
  // In place of the bar, cut to fit the terminal.
  void ShowLines(std::span<const std::string> lines);
  void HideProgress();

 private:
  void PrintLine(std::string_view label, std::string_view message);
  void Draw(std::string_view line, std::string bar);

  const bool is_terminal_;
  std::mutex mutex_;
  std::string bar_;  // What is on the last lines now.
};

// The bar, counts, rate and time left, in fewer than `columns` columns.
std::string ProgressLine(size_t done, size_t total, Seconds elapsed, size_t columns,
                         std::string_view unit = "images");

// Such as "1 image" or "12,345 images".
std::string Count(size_t count, std::string_view noun);

// With control characters escaped, so that a file's name cannot act on the terminal.
std::string Printable(std::string_view text);

}  // namespace fovea::cli
