#include "fovea/core/option.h"

#include <fmt/core.h>

#include <string>

#include "fovea/core/error.h"

namespace fovea {

void CheckRange(std::string_view owner, const Option& option, double value) {
  if (value >= option.least && value <= option.most) return;  // NaN fails both.
  const std::string name = fmt::format("{}{}{}", owner, owner.empty() ? "" : ".", option.name);
  throw Error(Reason::kInvalidOption, option.choices.empty()
                                          ? fmt::format("{} is {}; it must be from {} to {}", name,
                                                        value, option.least, option.most)
                                          : fmt::format("{} must be {}", name, option.choices));
}

}  // namespace fovea
