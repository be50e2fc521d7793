#include "fovea/client/local_server.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <string_view>
#include <thread>

#include "fovea/core/error.h"
#include "fovea/files/system.h"

namespace fovea::client {
namespace {

namespace fs = std::filesystem;
using files::UniqueFd;

constexpr auto kExitGrace = std::chrono::seconds(5);

// Settings meant for a server that others reach. They would lock us out of our own, or open a port.
constexpr std::array<std::string_view, 4> kWithheldVariables = {"FOVEA_CONFIG=", "FOVEA_METRICS_",
                                                                "FOVEA_TLS_", "FOVEA_TOKEN"};

[[noreturn]] void CannotStart(std::string_view cause) {
  throw Error(Reason::kUnavailable, fmt::format("cannot start fovea-server: {}", cause));
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path FindProgram() {
  std::error_code ignored;
  std::vector<fs::path> folders = {fs::read_symlink("/proc/self/exe", ignored).parent_path()};
  std::istringstream path(Variable("PATH"));
  for (std::string folder; std::getline(path, folder, ':');) folders.emplace_back(folder);
  for (const fs::path& folder : folders) {
    fs::path program = folder / "fovea-server";
    if (!folder.empty() && fs::is_regular_file(program, ignored) &&
        access(program.c_str(), X_OK) == 0) {
      return program;
    }
  }
  CannotStart("it is neither beside this program nor on PATH");
}

// The socket has no folder of its own, which a killed client would leave behind. The server's umask
// keeps it private.
fs::path ChooseSocket() {
  const std::string name = fmt::format("fovea-{}.sock", files::RandomName());
  for (const std::string& folder :
       {Variable("TMPDIR"), Variable("XDG_RUNTIME_DIR"), std::string("/tmp")}) {
    fs::path socket = fs::path(folder) / name;
    const bool fits_an_address = socket.native().size() < sizeof(sockaddr_un::sun_path) &&
                                 folder.find_first_of("%?#,") == std::string::npos;
    if (folder.starts_with('/') && !folder.starts_with("//") && fits_an_address &&
        access(folder.c_str(), W_OK | X_OK) == 0) {
      return socket;
    }
  }
  CannotStart("there is no folder for its socket; set TMPDIR to a short, writable path");
}

struct Pipe {
  UniqueFd read_end;
  UniqueFd write_end;
};

Pipe MakePipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) CannotStart(files::LastSystemError());
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

std::vector<char*> InheritedEnvironment() {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto names_it = [&](auto prefix) { return std::string_view(*entry).starts_with(prefix); };
    if (std::ranges::none_of(kWithheldVariables, names_it)) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

// Uses fork because posix_spawn cannot set a umask.
pid_t Spawn(std::vector<std::string> command, std::array<int, 2> inherited_fds) {
  if (access(command[0].c_str(), X_OK) != 0) {
    CannotStart(fmt::format("{}: {}", command[0], files::LastSystemError()));
  }
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  const std::vector<char*> environment = InheritedEnvironment();

  const pid_t pid = fork();
  if (pid < 0) CannotStart(files::LastSystemError());
  if (pid > 0) return pid;

  // Only async-signal-safe calls from here on.
  setsid();  // Ctrl-C is for the client, which then stops the server.
  umask(S_IRWXG | S_IRWXO);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  for (const int fd : inherited_fds) fcntl(fd, F_SETFD, 0);
  execve(arguments[0], arguments.data(), environment.data());
  _exit(127);
}

// False if the pipe closes first.
bool WaitForLine(int fd) {
  for (char letter = 0; letter != '\n';) {
    const ssize_t count = read(fd, &letter, 1);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
  }
  return true;
}

std::optional<std::string> WaitForEnd(const LocalServer& server) {
  const auto deadline = std::chrono::steady_clock::now() + kExitGrace;
  while (!server.HowItEnded() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return server.HowItEnded();
}

}  // namespace

LocalServer::LocalServer(const LocalServerSettings& settings)
    : socket_(ChooseSocket()), address_("unix:" + socket_.string()) {
  Pipe ready = MakePipe();
  Pipe lifeline = MakePipe();
  std::vector<std::string> command = {settings.program.empty() ? FindProgram() : settings.program};
  const auto add = [&](const char* flag, const std::string& value) {
    command.insert(command.end(), {flag, value});
  };
  add("--listen", address_);
  if (!settings.devices.empty()) add("--devices", settings.devices);
  add("--log-level", "warning");
  add("--ready-fd", std::to_string(ready.write_end.get()));
  add("--exit-with-fd", std::to_string(lifeline.read_end.get()));
  command.emplace_back("--lazy");
  command.insert(command.end(), settings.arguments.begin(), settings.arguments.end());

  pid_ = Spawn(std::move(command), {ready.write_end.get(), lifeline.read_end.get()});
  lifeline_ = lifeline.write_end.Release();
  ready.write_end = {};
  if (!WaitForLine(ready.read_end.get())) {
    const std::string end = WaitForEnd(*this).value_or("did not say that it was ready");
    Stop();
    CannotStart("it " + end);
  }
}

LocalServer::~LocalServer() { Stop(); }

std::optional<std::string> LocalServer::HowItEnded() const {
  siginfo_t info{};
  // WNOWAIT leaves the process unreaped, so that its id stays ours until Stop.
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return "ended";
  if (info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? fmt::format("exited with status {}", info.si_status)
                                    : fmt::format("was killed by signal {}", info.si_status);
}

void LocalServer::Stop() {
  close(lifeline_);
  if (!WaitForEnd(*this)) kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
  unlink(socket_.c_str());  // A server that crashed has left it.
}

}  // namespace fovea::client
