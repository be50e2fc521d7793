#include "fovea/project/colmap_lens.h"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <stdexcept>
#include <string_view>

namespace fovea::project {
namespace {

using enum Lens::Projection;

// A letter for each parameter: f is both focal lengths, g the one along y, x and y the principal
// point, and w and h a sphere's size. The others are the next number of the shape (s) or of a
// distortion: radial (k), rational (d), tangential (p and q) or the prism's (u and v).
struct Model {
  std::string_view name;
  Lens::Projection projection = kUnknown;
  std::string_view parameters;
  bool radial_is_first = false;
};

// By COLMAP's ids, up to 4.2's last.
constexpr auto kModels = std::to_array<Model>({
    {"SIMPLE_PINHOLE", kPerspective, "fxy"},
    {"PINHOLE", kPerspective, "fgxy"},
    {"SIMPLE_RADIAL", kPerspective, "fxyk"},
    {"RADIAL", kPerspective, "fxykk"},
    {"OPENCV", kPerspective, "fgxykkpq"},
    {"OPENCV_FISHEYE", kFisheye, "fgxykkkk"},
    {"FULL_OPENCV", kPerspective, "fgxykkpqkddd"},
    {"FOV", kFieldOfView, "fgxys"},
    {"SIMPLE_RADIAL_FISHEYE", kFisheye, "fxyk"},
    {"RADIAL_FISHEYE", kFisheye, "fxykk"},
    {"THIN_PRISM_FISHEYE", kFisheye, "fgxykkpqkkuv"},
    {"RAD_TAN_THIN_PRISM_FISHEYE", kFisheye, "fgxykkkkkkqpuuvv", true},
    {"SIMPLE_DIVISION", kDivision, "fxys"},
    {"DIVISION", kDivision, "fgxys"},
    {"SIMPLE_FISHEYE", kFisheye, "fxy"},
    {"FISHEYE", kFisheye, "fgxy"},
    {"EUCM", kUnified, "fgxyss"},
    {"EQUIRECTANGULAR", kSpherical, "wh"},
});

}  // namespace

Lens ColmapLens(int64_t model_id, std::span<const double> parameters, bool focal_is_known) {
  if (model_id < 0 || model_id >= std::ssize(kModels)) {
    return {.model = fmt::format("number {}", model_id), .projection = kUnknown};
  }
  const Model& model = kModels[model_id];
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
