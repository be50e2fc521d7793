#include "fovea/extract/self_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <random>

#include "fovea/extract/known_answer.h"
#include "fovea/extract/registry.h"
#include "fovea/kernels/embedded.h"

namespace fovea {
namespace {

// Tall enough for bands, large enough for the paths that large images take, and no multiple of a
// tile.
constexpr Size kSize = {139, 389};

// The inputs, which are made with integers alone so that every host has the same.
struct Scene {
  std::vector<uint8_t> pixels;
  std::vector<float> floats;
  std::vector<uint8_t> mask;
  std::vector<Keypoint> keypoints;

  Scene() {
    std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the scene is always the same.
    const auto below = [&](int end) { return static_cast<int>(random() % end); };
    // Overlapping discs of falling size have blobs and corners at every scale.
    pixels.assign(kSize.pixels(), 128);
    for (int disc = 0; disc < 700; ++disc) {
      const int radius = 2 + 700 / (12 + disc);
      const int cx = below(kSize.width);
      const int cy = below(kSize.height);
      const int grey = 20 + below(200);
      for (int y = std::max(cy - radius, 0); y < std::min(cy + radius, kSize.height); ++y) {
        for (int x = std::max(cx - radius, 0); x < std::min(cx + radius, kSize.width); ++x) {
          if (2 * (x - cx) * (x - cx) + 3 * (y - cy) * (y - cy) < 2 * radius * radius)
            pixels[y * kSize.width + x] = static_cast<uint8_t>(grey);
        }
      }
    }
    for (size_t i = 0; i < pixels.size(); ++i) {
      pixels[i] += static_cast<uint8_t>(below(16));  // Equal values would leave ties to rounding.
      mask.push_back(i % kSize.width > 70 || i < pixels.size() / 2 ? 1 : 0);
    }
    floats.assign(pixels.begin(), pixels.end());
    for (int i = 0; i < 60; ++i) {
      const int size = 3 + i / 4;
      keypoints.push_back({static_cast<float>(30 + below(80)), static_cast<float>(30 + below(330)),
                           static_cast<float>(size), i % 2 ? -1.0F : static_cast<float>(i)});
    }
  }
};

struct Case {
  std::string name;
  ExtractInput input;
  ExtractOptions options;
};

std::vector<Case> CasesOf(const AlgorithmOptions& given) {
  static const Scene kScene;
  const Algorithm& algorithm = FindAlgorithm(NameOf(given));
  const GreyView image = {kScene.pixels.data(), kSize};
  std::vector<Case> cases = {
      {"at the defaults", {image}, {algorithm.defaults}},
      {"with a mask and limits",
       {{kScene.floats.data(), kSize, GreyDepth::kFloat32}, GreyView{kScene.mask.data(), kSize}},
       {.algorithm = algorithm.defaults,
        .max_features = 60,
        .selection = SelectionMethod::kEven,
        .one_per_pixel = true,
        .max_size = 350}},
      {"with max_features", {image}, {.algorithm = algorithm.defaults, .max_features = 100}},
      {"with supplied keypoints",
       {.image = image, .keypoints = {{kScene.keypoints}}},
       {algorithm.defaults}}};
  for (size_t i = 0; i < algorithm.variants.size(); ++i)
    cases.push_back({fmt::format("with variant {}", i + 1), {image}, {algorithm.variants[i]}});
  return cases;
}

opencl::Fault Check(const Features& found, const Case& test) {
  const std::string path = fmt::format("{}/known_answers.txt", NameOf(test.options.algorithm));
  return Compare(found, test.name, kernels::TextOf(path));
}

bool AreSame(const Features& a, const Features& b) {
  return std::ranges::equal(a.keypoints, b.keypoints) &&
         std::ranges::equal(a.descriptors, b.descriptors);
}

// Every row must also have the same bytes however the work is divided, which shows a race.
opencl::Fault CheckRepeats(Extractor& extractor, const Case& test, const Features& first) {
  const ExtractInput smaller = {{test.input.image.pixels, {kSize.width, kSize.height / 3}}};
  if (!AreSame(first, extractor.ExtractTogether(std::array{smaller, test.input}, test.options)[1]))
    return "its features change when images share their launches";
  // With the least memory bands are built twice, and with a little more they are described at once.
  const size_t whole_bytes = EstimateMemory({kSize}, test.options).device_bytes;
  for (const size_t limit_bytes : {size_t{1}, whole_bytes - 1}) {
    if (!AreSame(first, extractor.Extract(test.input, test.options, limit_bytes)))
      return "its features change when it works in bands";
  }
  return std::nullopt;
}

opencl::SelfTest SelfTestOf(const AlgorithmOptions& algorithm) {
  return {NameOf(algorithm), [name = NameOf(algorithm)](const opencl::Device& device) {
            Extractor extractor(device);
            const std::vector<Case> cases = CasesOf(FindAlgorithm(name).defaults);
            for (const Case& test : cases) {
              const Features found = extractor.Extract(test.input, test.options);
              opencl::Fault fault = Check(found, test);
              if (!fault && &test == cases.data()) fault = CheckRepeats(extractor, test, found);
              if (fault) return fault;
            }
            return opencl::Fault();
          }};
}

}  // namespace

std::vector<opencl::SelfTest> SelfTestsFor(const AlgorithmOptions& algorithm) {
  std::vector<opencl::SelfTest> tests = {SelfTestOf(algorithm)};
  if (const auto detector = BorrowedDetector(algorithm)) tests.push_back(SelfTestOf(*detector));
  return tests;
}

opencl::Fault QuickCheck(Extractor& extractor, const AlgorithmOptions& algorithm) {
  const Case test = CasesOf(algorithm).front();
  return Check(extractor.Extract(test.input, test.options), test);
}

std::string KnownAnswers(Extractor& extractor, const AlgorithmOptions& algorithm) {
  std::string text =
      "The self-test's answers, from tests/reference/write_known_answers.cc. A case gives how "
      "many\n"
      "features it keeps and finds, and a sample: x, y, size, angle, response, and four "
      "projections\n"
      "of the descriptor.\n\n";
  for (const Case& test : CasesOf(algorithm))
    text += KnownAnswer(test.name, extractor.Extract(test.input, test.options));
  text.pop_back();
  return text;
}

}  // namespace fovea
