// Tells the environment variables that were meant for this server from the rest.
#pragma once

#include <string>
#include <string_view>

namespace fovea::server {

// It starts with FOVEA, however that is spelt, and is not for the clients, the load balancer or
// tests. Nor did Kubernetes or Docker make it for a service whose name starts with "fovea".
bool IsForServer(std::string_view name, std::string_view value);

// For a variable that names no setting, the setting that guards access and that it resembles, such
// as "token-file". Empty if there is none. The config file counts, since it may hold the others.
std::string_view ResembledAccessSetting(std::string_view name);

// FOVEA_MAX_PIXELS for "max-pixels".
std::string VariableOf(std::string_view setting);

}  // namespace fovea::server
