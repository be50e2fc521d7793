// SIFT in plain scalar code, a function a stage, in OpenCV's coordinates.
#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "fovea/core/features.h"
#include "fovea/core/options.h"
#include "plane.h"

namespace fovea::reference::sift {

using Pyramid = std::vector<std::vector<Plane>>;  // By octave and level.

struct Cell {
  int octave, layer, y, x;

  auto operator<=>(const Cell&) const = default;
};

struct Extremum {
  Cell cell;
  Keypoint keypoint;
};

Pyramid BuildPyramid(const Plane& image, const SiftOptions& options);
std::vector<Cell> FindExtrema(const Pyramid& pyramid, const SiftOptions& options);
std::optional<Extremum> Refine(const Pyramid& pyramid, Cell cell, const SiftOptions& options);
// From the highest peak down.
std::vector<double> Orientations(const Pyramid& pyramid, const Extremum& extremum,
                                 const SiftOptions& options);
std::vector<float> Describe(const Pyramid& pyramid, int octave, int layer, const Keypoint& keypoint,
                            const SiftOptions& options);

// Parts of the last two. Positions are in cells from the centre, and angles are anticlockwise.
std::vector<double> PeakAngles(std::vector<double> bins, const SiftOptions& options);
void Spread(double across, double down, double magnitude, double angle_deg,
            std::vector<double>& bins);
std::vector<float> Normalize(std::vector<double> bins, const SiftOptions& options);

}  // namespace fovea::reference::sift
