#include "fovea/export/folders.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <system_error>

#include "fovea/export/output.h"

namespace fovea::exports {

namespace fs = std::filesystem;

void CreateFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw std::system_error(error, "cannot create the folder " + folder.string());
}

files::UniqueFd ClaimFolder(const fs::path& folder) {
  CreateFolder(folder);
  files::UniqueFd fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Any other error is from a file system without such locks, which is no reason to stop.
  if (flock(fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw OutputError("another run is writing to " + folder.string() + "; wait for it to end");
  }
  return fd;
}

bool IsFullDisk(int error_number) { return error_number == ENOSPC || error_number == EDQUOT; }

std::string CauseOf(int error_number) {
  return std::generic_category().message(error_number) +
         (IsFullDisk(error_number) ? kFullDiskAdvice : "");
}

bool IsWritten(const fs::path& file) {
  std::error_code error;
  return fs::file_size(file, error) > 0 && !error;
}

}  // namespace fovea::exports
