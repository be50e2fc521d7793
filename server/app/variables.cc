#include "fovea/app/variables.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <vector>

namespace fovea::server {
namespace {

// In upper case, with an underscore for every other sign.
std::string Normalized(std::string_view name) {
  std::string text(name);
  for (char& c : text) {
    const auto byte = static_cast<unsigned char>(c);
    c = std::isalnum(byte) != 0 ? static_cast<char>(std::toupper(byte)) : '_';
  }
  return text;
}

bool MatchesAny(std::string_view text, std::initializer_list<const char*> patterns) {
  const std::string terminated(text);
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return fnmatch(pattern, terminated.c_str(), 0) == 0; });
}

// How many letters must be added, dropped, changed or swapped with a neighbour.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& best = table[i][j];
      best = i + j;
      if (i == 0 || j == 0) continue;
      const size_t changed = table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      best = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1, changed});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        best = std::min(best, table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

bool IsServiceLink(std::string_view name, std::string_view value) {
  // A Docker link's NAME is /CONTAINER/ALIAS.
  if (name == Normalized(value.substr(value.rfind('/') + 1)) + "_NAME") return true;
  if (name.ends_with("_PORT") && MatchesAny(value, {"tcp://*", "udp://*", "sctp://*"})) return true;
  return MatchesAny(name, {"*_SERVICE_HOST", "*_SERVICE_PORT", "*_SERVICE_PORT_*", "*_ENV_*",
                           "*_PORT_[0-9]*_TCP*", "*_PORT_[0-9]*_UDP*", "*_PORT_[0-9]*_SCTP*"});
}

}  // namespace

bool IsForServer(std::string_view name, std::string_view value) {
  if (MatchesAny(name, {"FOVEA_SERVER", "FOVEA_FALLBACK_DRIVER", "FOVEA_LB_*", "FOVEA_TEST_*"}))
    return false;
  const std::string normal = Normalized(name);
  const std::string first_word = normal.substr(0, normal.find('_'));
  return (normal.starts_with("FOVEA") || EditDistance(first_word, "FOVEA") <= 1) &&
         !IsServiceLink(name, value);
}

std::string_view ResembledAccessSetting(std::string_view name) {
  const std::string normal = Normalized(name);
  for (const char* setting : {"token-file", "tls-cert", "tls-key", "tls-client-ca", "config"}) {
    if (EditDistance(normal, VariableOf(setting)) <= 2) return setting;
  }
  const auto has = [words = normal + "_"](std::initializer_list<const char*> patterns) {
    return MatchesAny(words, patterns);
  };
  if (has({"*_CA_*", "*_CAS_*", "*CACERT*", "*CAFILE*", "*CLIENT*CA*", "*CLIENT*CERT*",
           "*TLS*CLIENT*", "*MTLS*"})) {
    return "tls-client-ca";
  }
  if (has({"*TOKEN*", "*BEARER*", "*_AUTH_*", "*AUTHENTIC*", "*AUTHORI[SZ]*", "*API*KEY*",
           "*PASSWORD*", "*SECRET*"})) {
    return "token-file";
  }
  if (has({"*KEY_*", "*KEYFILE*"})) return "tls-key";
  if (has({"*CERT*", "*_CRT_*", "*_PEM_*", "*TLS*", "*_TSL_*", "*_SSL*", "*HTTPS*"})) {
    return "tls-cert";
  }
  if (has({"*_CONFIG*", "*_CONF_*", "*_CFG_*"})) return "config";
  // One slip in a short form, such as FOVEA_TOKNE.
  return EditDistance(normal, "FOVEA_TOKEN") <= 1 ? "token-file" : "";
}

std::string VariableOf(std::string_view setting) { return "FOVEA_" + Normalized(setting); }

}  // namespace fovea::server
