#include "fovea/cli/interruption.h"

#include <atomic>
#include <csignal>

namespace fovea::cli {
namespace {

std::atomic<int> caught_signal = 0;

}  // namespace

void CatchSignals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As under nohup.
    action.sa_handler = [](int number) { caught_signal = number; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(signal, &action, nullptr);
  }
}

int CaughtSignal() { return caught_signal; }

}  // namespace fovea::cli
