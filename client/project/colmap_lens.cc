#include "fovea/project/colmap_lens.h"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <stdexcept>

namespace fovea::project {

using exports::kCameraModels;

Lens ColmapLens(int64_t model_id, std::span<const double> parameters, bool focal_is_known) {
  using enum Lens::Projection;
  if (model_id < 0 || model_id >= std::ssize(kCameraModels)) {
    return {.model = fmt::format("number {}", model_id), .projection = kUnknown};
  }
  const exports::CameraModel& model = kCameraModels[model_id];
  if (parameters.size() != model.parameters.size()) {
    throw std::runtime_error(fmt::format("its camera has {} parameters, and {} takes {}",
                                         parameters.size(), model.name, model.parameters.size()));
  }
  Lens lens = {.model = std::string(model.name),
               .projection = model.projection,
               .radial_is_first = model.radial_is_first,
               .focal_is_known = focal_is_known || model.projection == kSpherical};
  for (size_t i = 0; i < parameters.size(); ++i) {
    const char letter = model.parameters[i];
    const size_t earlier = std::ranges::count(model.parameters.substr(0, i), letter);
    const double value = parameters[i];
    if (letter == 'f') lens.focal_x = value;
    if (letter == 'f' || letter == 'g') lens.focal_y = value;
    if (letter == 'x') lens.principal_x = value;
    if (letter == 'y') lens.principal_y = value;
    if (letter == 's') lens.shape.at(earlier) = value;
    if (letter == 'k') lens.radial.at(earlier) = value;
    if (letter == 'd') lens.rational.at(earlier) = value;
    if (letter == 'p') lens.tangential[0] = value;
    if (letter == 'q') lens.tangential[1] = value;
    if (letter == 'u') lens.prism_x.at(earlier) = value;
    if (letter == 'v') lens.prism_y.at(earlier) = value;
  }
  if (model.projection == kSpherical) {
    lens.principal_x = parameters[0] / 2;
    lens.principal_y = parameters[1] / 2;
    lens.focal_x = parameters[0] / (2 * std::numbers::pi);
    lens.focal_y = parameters[1] / std::numbers::pi;
  }
  return lens;
}

}  // namespace fovea::project
