#include "fovea/files/system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

namespace fovea::files {

UniqueFd::~UniqueFd() {
  if (fd_ >= 0) close(fd_);
}

std::string LastSystemError() { return std::generic_category().message(errno); }

std::string RandomName() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

std::string ReadFile(const std::filesystem::path& file, uint64_t max_bytes, Reason reason) {
  const auto unreadable = [&] {
    return Error(reason, fmt::format("cannot read {}: {}", file.string(), LastSystemError()));
  };
  const auto check_length = [&](uint64_t bytes) {
    if (bytes <= max_bytes) return;
    throw Error(Reason::kLimitExceeded,
                fmt::format("{} is larger than the limit of {} bytes", file.string(), max_bytes));
  };

  const UniqueFd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (fd.get() < 0 || fstat(fd.get(), &status) != 0) throw unreadable();
  const size_t expected = S_ISREG(status.st_mode) ? status.st_size : 0;
  check_length(expected);

  std::string data(expected + 1, '\0');  // The spare byte lets a read see the end without growing.
  size_t filled = 0;
  while (true) {
    if (filled == data.size()) data.resize(2 * filled);
    const ssize_t count = read(fd.get(), &data[filled], data.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw unreadable();
    if (count > 0) filled += count;
    check_length(filled);
  }
  data.resize(filled);
  return data;
}

}  // namespace fovea::files
