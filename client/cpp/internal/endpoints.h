// From the addresses that a user gives to the servers that they stand for.
#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

namespace fovea::client::internal {

struct Endpoint {
  std::string address;
  // The HOST:PORT that `address` is one of several answers to, which is the name in the server's
  // certificate. Empty if `address` is as it was given.
  std::string name;

  auto operator<=>(const Endpoint&) const = default;
};

// The distinct entries of a list with commas. Throws Error(kInvalidOption) if one is malformed.
std::vector<std::string> SplitAddresses(std::string_view list);

// Each address of a name that has several. Anything else is one endpoint, for gRPC to resolve or
// refuse. An IPv4 and an IPv6 address are usually one machine, so only one family is taken.
std::vector<Endpoint> Resolve(const std::string& address);

}  // namespace fovea::client::internal
