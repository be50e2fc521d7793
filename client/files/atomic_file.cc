#include "fovea/files/atomic_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "fovea/files/system.h"

namespace fovea::files {
namespace {

constexpr size_t kBufferBytes = size_t{64} << 10;
constexpr mode_t kModeBeforeUmask = 0666;

// Only through /proc can an ordinary user link a file that has no name.
bool CanNameLater() {
  static const bool has_proc = access("/proc/self/fd", X_OK) == 0;
  return has_proc;
}

bool Link(std::FILE* nameless, const std::filesystem::path& name) {
  const std::string source = fmt::format("/proc/self/fd/{}", fileno(nameless));
  return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

AtomicFile::AtomicFile(std::filesystem::path target)
    : target_(std::move(target)), buffer_(kBufferBytes) {
  const std::filesystem::path folder = target_.has_parent_path() ? target_.parent_path() : ".";
  UniqueFd fd;
  if (CanNameLater()) {
    fd = UniqueFd(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kModeBeforeUmask));
  }
  if (fd.get() < 0) {
    hidden_ = HiddenName();
    fd = UniqueFd(open(hidden_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kModeBeforeUmask));
    if (fd.get() < 0) Fail(errno);
  }
  stream_ = fdopen(fd.get(), "wb");
  if (stream_ == nullptr) Fail(errno);
  fd.Release();
  std::ignore = std::setvbuf(stream_, buffer_.data(), _IOFBF, buffer_.size());
}

AtomicFile::~AtomicFile() {
  if (stream_ != nullptr) std::ignore = std::fclose(stream_);
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

void AtomicFile::Commit() {
  if (std::fflush(stream_) != 0) Fail(errno);
  if (hidden_.empty()) {
    if (Link(stream_, target_)) return;
    if (errno != EEXIST) Fail(errno);
    hidden_ = HiddenName();  // Only a rename can replace a file.
    if (!Link(stream_, hidden_)) Fail(errno);
  }
  // A network file system may report a full disk as late as this.
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) Fail(errno);
  if (std::rename(hidden_.c_str(), target_.c_str()) != 0) Fail(errno);
  hidden_.clear();
}

void AtomicFile::Fail(int error_number) const {
  throw std::system_error(error_number, std::generic_category(),
                          "cannot write " + target_.string());
}

std::filesystem::path AtomicFile::HiddenName() const {
  return target_.parent_path() / fmt::format(".fovea-{}.tmp", RandomName());
}

}  // namespace fovea::files
