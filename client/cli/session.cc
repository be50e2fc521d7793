#include "fovea/cli/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "fovea/client/internal/endpoints.h"
#include "fovea/opencl/discovery.h"

namespace fovea::cli {
namespace {

bool IsOnThisMachine(std::string_view address) {
  constexpr std::array<std::string_view, 4> kPrefixes = {"unix:", "localhost:", "127.", "[::1]:"};
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return address.starts_with(prefix); });
}

// Only the server can say whether the devices exist, but a malformed choice is wrong usage.
void RequireWellFormed(const std::string& devices) {
  try {
    if (!devices.empty()) opencl::ChooseDevices({}, devices);
  } catch (const Error& error) {
    if (error.reason() == Reason::kInvalidOption) throw;
  }
}

}  // namespace

Session::Session(const ServerChoice& choice, Console& console)
    : address_(choice.address), client_(Connect(choice, console)) {}

client::Client Session::Connect(const ServerChoice& choice, Console& console) {
  client::Settings settings = choice.settings;
  settings.retry.on_retry = [this, &console, first = settings.retry.on_retry](
                                const Error& cause, std::chrono::milliseconds delay) {
    if (first) first(cause, delay);
    if (const auto end = own_server_ ? own_server_->HowItEnded() : std::nullopt) {
      throw Error(Reason::kUnavailable, "fovea-server " + *end);  // Nobody will restart it.
    }
    if (cause.reason() == Reason::kOverloaded) {
      if (!has_waited_.exchange(true))
        console.Warn(fmt::format("waiting for room: {}", cause.what()));
      return;
    }
    console.Warn(fmt::format("{}; trying again in {:.1f} s", cause.what(), Seconds(delay).count()));
  };
  if (choice.address.empty()) {
    RequireWellFormed(choice.devices);
    own_server_.emplace(client::LocalServerSettings{.devices = choice.devices});
    address_ = own_server_->address();
  }
  if (!settings.token_file.empty() && !settings.tls &&
      !std::ranges::all_of(client::internal::SplitAddresses(address_), IsOnThisMachine)) {
    console.Warn("without --tls the token crosses the network unencrypted");
  }
  return client::Client(address_, settings);
}

}  // namespace fovea::cli
