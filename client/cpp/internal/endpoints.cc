#include "fovea/client/internal/endpoints.h"

#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "fovea/core/error.h"

namespace fovea::client::internal {
namespace {

// gRPC would look a URL up as a host's name, and take a missing port for 443.
void RequireWellFormed(const std::string& address) {
  const bool is_url = address.starts_with("http://") || address.starts_with("https://") ||
                      address.starts_with("grpc://");
  if (is_url || address.find(':') == std::string::npos || address.ends_with(':')) {
    throw Error(Reason::kInvalidOption,
                fmt::format("\"{}\" is no server address; give HOST:PORT or unix:PATH", address));
  }
}

}  // namespace

std::vector<std::string> SplitAddresses(std::string_view list) {
  std::vector<std::string> addresses;
  for (size_t start = 0; start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    std::string address(list.substr(start, end - start));
    address.erase(0, address.find_first_not_of(' '));
    if (address.empty()) {
      throw Error(
          Reason::kInvalidOption,
          fmt::format("\"{}\" has an empty address; give HOST:PORT or unix:PATH, or several "
                      "with commas between them",
                      list));
    }
    RequireWellFormed(address);
    if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(address);
    start = end + 1;
  }
  return addresses;
}

std::vector<Endpoint> Resolve(const std::string& address) {
  const size_t colon = address.find(':');
  const std::string host = address.substr(0, colon);
  const std::string port = colon == std::string::npos ? "" : address.substr(colon + 1);
  const bool has_port = !port.empty() && port.find_first_not_of("0123456789") == port.npos;
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (host == "unix" || !has_port || getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) {
    return {{address}};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  std::set<Endpoint> ipv4;
  std::set<Endpoint> ipv6;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> number{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, number.data(), number.size(), nullptr, 0,
                    NI_NUMERICHOST) != 0) {
      continue;
    }
    if (entry->ai_family == AF_INET) {
      ipv4.insert({fmt::format("{}:{}", number.data(), port), address});
    } else {
      ipv6.insert({fmt::format("[{}]:{}", number.data(), port), address});
    }
  }
  const std::set<Endpoint>& family = ipv4.size() >= ipv6.size() ? ipv4 : ipv6;
  if (family.size() < 2) return {{address}};
  return {family.begin(), family.end()};
}

}  // namespace fovea::client::internal
