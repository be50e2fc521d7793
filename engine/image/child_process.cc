#include "fovea/image/child_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>

#include "fovea/core/error.h"

namespace fovea::image {
namespace {

void Require(bool succeeded, const std::string& program, int error = errno) {
  if (succeeded) return;
  if (error == ENOENT) {
    throw Error(Reason::kUnsupportedFormat,
                fmt::format("this format is decoded by the program {}, which is neither beside "
                            "this one nor on PATH; install it there",
                            program));
  }
  throw Error(Reason::kOutOfMemory, fmt::format("the program {} cannot be started: {}", program,
                                                std::generic_category().message(error)));
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> command, Bytes input,
                           const std::function<void()>* checkpoint)
    : checkpoint_(checkpoint) {
  const std::string& program = command.front();
  const auto own = [&](int fd, const char* mode) {
    Require(fd >= 0, program);
    return Owned<FILE, fclose>(fdopen(fd, mode));
  };
  const auto file = own(memfd_create("image", MFD_CLOEXEC), "w");
  const bool is_written = file && std::fwrite(input.data(), input.size(), 1, file.get()) == 1 &&
                          std::fflush(file.get()) == 0;
  Require(is_written, program);
  std::array<int, 2> ends = {-1, -1};
  const int piped = pipe2(ends.data(), O_CLOEXEC);
  Require(piped == 0, program);
  output_ = own(ends[0], "r");
  const auto write_end = own(ends[1], "w");
  Require(output_ && write_end, program);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const Owned<posix_spawn_file_actions_t, posix_spawn_file_actions_destroy> destroy(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(file.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

  std::error_code ignored;
  const auto beside =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(program);
  const char* path = std::filesystem::exists(beside, ignored) ? beside.c_str() : program.c_str();
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  const int error = posix_spawnp(&pid_, path, &actions, nullptr, arguments.data(), environ);
  Require(error == 0, program, error);
}

ChildProcess::~ChildProcess() {
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool ChildProcess::Read(std::span<std::byte> out) {
  constexpr int kCheckpointMs = 20;
  pollfd ready = {fileno(output_.get()), POLLIN};
  while (!out.empty()) {
    if (checkpoint_ != nullptr) (*checkpoint_)();
    if (poll(&ready, 1, kCheckpointMs) <= 0) continue;
    const ssize_t count = read(ready.fd, out.data(), out.size());
    if (count <= 0) return false;
    out = out.subspan(count);
  }
  return true;
}

}  // namespace fovea::image
