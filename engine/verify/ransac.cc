#include "fovea/verify/ransac.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace fovea {
namespace {

using kernels::Hypothesis;
using kernels::kTeamTrials;
using kernels::ModelSearch;
using opencl::CeilDiv;
using opencl::RoundUp;

// The search sees an even spread of this many matches. More would make no model better, and would
// let a caller make launches long.
constexpr size_t kMostMatches = 2048;
constexpr size_t kSimdWidth = 8;
constexpr size_t kMatchFloats = 4;

constexpr size_t kFirstRoundTrials = 128;
constexpr size_t kMostRoundTrials = 8192;
constexpr size_t kMostTeams = kMostRoundTrials / kTeamTrials;

// In Grid's samples: solving a sample or a refit, and for each match scoring it or summing for it.
constexpr double kSolveSamples = 2000;
constexpr double kScoreSamples = 2;
constexpr double kRefits = 11;
constexpr double kSumSamples = 8;

cl::Program ProgramFor(const opencl::Lane& lane, GeometryModel model) {
  if (model == GeometryModel::kHomography) {
    return lane.Program({"verify/types.h", "verify/matrix.cl", "verify/homography.cl",
                         "verify/score.cl", "verify/draw.cl", "verify/optimise.cl"});
  }
  return lane.Program(
      {"verify/types.h", "verify/matrix.cl", "verify/epipolar.cl",
       model == GeometryModel::kEssential ? "verify/essential.cl" : "verify/fundamental.cl",
       "verify/roots.cl", "verify/score.cl", "verify/draw.cl", "verify/optimise.cl"});
}

size_t SeenMatches(size_t matches) { return std::min(matches, kMostMatches); }

// Hartley's: the centroid at the origin, and a spread of 1 along each axis on average.
Normalisation Centring(const MatchedPoints& pair, ImagePoint Correspondence::* side) {
  double x = 0;
  double y = 0;
  double squares = 0;
  for (const Correspondence& match : pair.matches) {
    const ImagePoint at = match.*side;
    x += at.x;
    y += at.y;
    squares += double{at.x} * at.x + double{at.y} * at.y;
  }
  const auto count = static_cast<double>(pair.matches.size());
  const double variance = (squares - (x * x + y * y) / count) / count / 2;
  const double scale = 1 / std::sqrt(std::max(variance, 1e-12));
  return {x / count, y / count, scale, scale};
}

Matrix3 Product(const Matrix3& a, const Matrix3& b) {
  Matrix3 product = {};
  for (size_t i = 0; i < product.size(); ++i) {
    for (size_t k = 0; k < 3; ++k) product[i] += a[i / 3 * 3 + k] * b[3 * k + i % 3];
  }
  return product;
}

Matrix3 Unit(Matrix3 matrix) {
  const double norm =
      std::sqrt(std::inner_product(matrix.begin(), matrix.end(), matrix.begin(), 0.0));
  for (double& element : matrix) element /= norm;
  return matrix;
}

Matrix3 Forward(const Normalisation& n) {
  return {n.scale_x, 0, -n.scale_x * n.centre_x, 0, n.scale_y, -n.scale_y * n.centre_y, 0, 0, 1};
}

Matrix3 Transposed(const Normalisation& n) {
  return {n.scale_x, 0, 0, 0, n.scale_y, 0, -n.scale_x * n.centre_x, -n.scale_y * n.centre_y, 1};
}

Matrix3 Inverse(const Normalisation& n) {
  return {1 / n.scale_x, 0, n.centre_x, 0, 1 / n.scale_y, n.centre_y, 0, 0, 1};
}

}  // namespace

size_t Ransac::DeviceBytes(size_t matches) {
  return opencl::SizeClass(sizeof(ModelSearch)) +
         opencl::SizeClass(kMostTeams * sizeof(Hypothesis)) +
         opencl::SizeClass(RoundUp(SeenMatches(matches), kSimdWidth) * kMatchFloats *
                           sizeof(float));
}

Ransac::Ransac(opencl::Lane& lane, GeometryModel model)
    : Ransac(lane, model, ProgramFor(lane, model)) {}

Ransac::Ransac(opencl::Lane& lane, GeometryModel model, const cl::Program& program)
    : lane_(lane),
      model_(model),
      draw_(program, "ransac_draw"),
      optimise_(program, "ransac_optimise") {}

ModelSearch* Ransac::searches() const { return reinterpret_cast<ModelSearch*>(staging_.get()); }

void Ransac::Start(std::span<const MatchedPoints* const> pairs, const VerifyOptions& options,
                   const std::optional<Rival>& rival) {
  Upload(pairs, options);
  size_t most_matches = 0;
  for (const MatchedPoints* pair : pairs)
    most_matches = std::max(most_matches, pair->matches.size());
  RunRounds(SeenMatches(most_matches), options, rival.value_or(Rival{this, 0}));
  lane_.StartDownload(searches_, searches(), pairs.size() * sizeof(ModelSearch));
}

void Ransac::Upload(std::span<const MatchedPoints* const> pairs, const VerifyOptions& options) {
  const bool gpu = lane_.tuning().shape == opencl::KernelShape::kGpu;
  const size_t width = gpu ? 1 : kSimdWidth;
  size_t all_matches = 0;
  for (const MatchedPoints* pair : pairs)
    all_matches += RoundUp(SeenMatches(pair->matches.size()), width);
  const size_t search_bytes = pairs.size() * sizeof(ModelSearch);
  const size_t match_bytes = all_matches * kMatchFloats * sizeof(float);
  searches_.Reserve(search_bytes);
  matches_.Reserve(match_bytes);
  candidates_.Reserve(pairs.size() * kMostTeams * sizeof(Hypothesis));
  staging_ = gpu ? lane_.device().AllocateHost(search_bytes + match_bytes)
                 : AllocateOnHeap(search_bytes + match_bytes);
  auto* const blocks = reinterpret_cast<float*>(staging_.get() + search_bytes);

  frames_.clear();
  size_t block = 0;
  for (const MatchedPoints* pair : pairs) {
    const bool rays = model_ == GeometryModel::kEssential;
    const auto [from, to] = frames_.emplace_back(
        Frames{rays ? Normalisation::Of(pair->from) : Centring(*pair, &Correspondence::from),
               rays ? Normalisation::Of(pair->to) : Centring(*pair, &Correspondence::to)});
    const auto tolerance = [&](double scale) {
      return static_cast<float>(std::pow(options.max_error * scale, 2));
    };
    const size_t seen = SeenMatches(pair->matches.size());
    searches()[frames_.size() - 1] = {
        .first_block = static_cast<uint32_t>(block),
        .matches = static_cast<int>(seen),
        .tolerance = {tolerance(from.scale_x), tolerance(from.scale_y), tolerance(to.scale_x),
                      tolerance(to.scale_y)},
        .trials = static_cast<int>(options.max_trials)};

    const double stride = static_cast<double>(pair->matches.size()) / static_cast<double>(seen);
    constexpr float kNone = std::numeric_limits<float>::quiet_NaN();
    for (size_t first = 0; first < seen; first += width, ++block) {
      for (size_t i = first; i < first + width; ++i) {
        const Correspondence match =
            i < seen ? pair->matches[static_cast<size_t>(static_cast<double>(i) * stride)]
                     : Correspondence{{kNone, kNone}, {kNone, kNone}};
        float* const at = blocks + block * width * kMatchFloats + (i - first);
        at[0] = static_cast<float>((match.from.x - from.centre_x) * from.scale_x);
        at[width] = static_cast<float>((match.from.y - from.centre_y) * from.scale_y);
        at[2 * width] = static_cast<float>((match.to.x - to.centre_x) * to.scale_x);
        at[3 * width] = static_cast<float>((match.to.y - to.centre_y) * to.scale_y);
      }
    }
  }
  lane_.Upload(searches(), searches_, search_bytes);
  lane_.Upload(blocks, matches_, match_bytes);
}

void Ransac::RunRounds(size_t most_matches, const VerifyOptions& options, const Rival& rival) {
  const int team = lane_.tuning().verify_team;
  const auto matches = static_cast<double>(most_matches);
  kernels::RansacRound round = {.log_failure = static_cast<float>(std::log1p(-options.confidence)),
                                .rival_share = static_cast<float>(rival.share)};
  for (size_t done = 0; done < options.max_trials;) {
    const size_t trials = std::min(std::clamp(4 * done, kFirstRoundTrials, kMostRoundTrials),
                                   options.max_trials - done);
    round.first_trial = static_cast<int>(done);
    round.teams = static_cast<int>(CeilDiv(trials, kTeamTrials));
    lane_.Launch(draw_,
                 opencl::Teams(frames_.size() * round.teams, team,
                               int{kTeamTrials} * int{kernels::kPasses} *
                                   (kSolveSamples + kScoreSamples * matches)),
                 round, searches_, matches_, candidates_);
    lane_.Launch(
        optimise_,
        opencl::Teams(frames_.size(), team, kRefits * (kSolveSamples + kSumSamples * matches)),
        round, searches_, rival.search->searches_, matches_, candidates_);
    done += trials;
  }
}

std::vector<std::optional<Estimate>> Ransac::TakeEstimates() {
  std::vector<std::optional<Estimate>> estimates(frames_.size());
  for (size_t i = 0; i < frames_.size(); ++i) {
    const Hypothesis& best = searches()[i].best;
    if (best.score == 0) continue;
    Matrix3 found;
    std::ranges::copy(best.matrix.at, found.begin());
    const auto& [from, to] = frames_[i];
    const Matrix3 left = model_ == GeometryModel::kHomography ? Inverse(to) : Transposed(to);
    const Matrix3 in_pixels = Unit(Product(left, Product(found, Forward(from))));
    estimates[i] = {model_ == GeometryModel::kEssential ? Unit(found) : in_pixels, in_pixels};
  }
  staging_.reset();
  return estimates;
}

}  // namespace fovea
