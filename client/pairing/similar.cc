// Retrieval by the binary aggregated selective match kernel, ASMK* (Tolias, Avrithis and Jégou,
// ICCV 2013). For each visual word, an image keeps the signs of its descriptors' summed residuals.
// Two images score for each word in which those signs agree far better than chance.
#include <algorithm>
#include <atomic>
#include <bitset>
#include <cmath>
#include <future>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>

#include "fovea/pairing/distinct.h"
#include "fovea/pairing/pairing.h"
#include "fovea/pairing/vocabulary.h"

namespace fovea::pairing {
namespace {

constexpr size_t kSampleImages = 1024;
constexpr size_t kSampleRows = 1 << 18;
// The index stops growing at 10,240 images, until each is down to the fewest words.
constexpr size_t kMostWords = 2048;
constexpr size_t kFewestWords = 256;
constexpr size_t kIndexEntries = 10'240 * kMostWords;
// Images that are scored together, so that they share each word's list while it is in the cache.
constexpr size_t kBlockImages = 32;

using Signs = std::bitset<kDimensions>;

// Calls `work` with each number below `count`, on all cores.
void InParallel(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> threads(std::max(1U, std::thread::hardware_concurrency()));
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (size_t i = 0; (i = next++) < count;) work(i);
    });
  }
  for (std::future<void>& thread : threads) thread.get();
}

// Evenly spaced rows of evenly spaced images.
std::vector<Embedding> Sample(size_t images, const DescriptorSource& source) {
  const size_t parts = std::min(images, kSampleImages);
  const size_t share = kSampleRows / parts;
  std::vector<Embedding> sample(parts * share);
  InParallel(parts, [&](size_t part) {
    try {
      source(part * images / parts, [&](const Descriptors& descriptors) {
        const size_t rows = std::min(share, descriptors.size());
        for (size_t i = 0; i < rows; ++i) {
          sample[part * share + i] = Embed(descriptors, i * descriptors.size() / rows);
        }
      });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): reported when indexing.
    }
  });
  std::erase(sample, Embedding{});
  return sample;
}

struct Term {
  uint32_t word = 0;
  Signs signs;
};

// An image with more than `most` words keeps those that come first in one scrambled order. So two
// images keep the same share of their matches as of their words, however their rows are sorted.
std::vector<Term> Aggregate(const Descriptors& descriptors, const Vocabulary& vocabulary,
                            size_t most) {
  struct Row {
    uint32_t word;
    uint32_t row;
  };
  std::vector<Row> rows(descriptors.size());
  for (uint32_t row = 0; row < rows.size(); ++row) {
    rows[row] = {vocabulary.WordOf(Embed(descriptors, row)), row};
  }
  std::ranges::sort(rows, {}, [](Row each) { return each.word * 0x9E3779B1U; });
  std::vector<Term> terms;
  for (auto next = rows.begin(); next != rows.end() && terms.size() < most;) {
    Term& term = terms.emplace_back(Term{next->word});
    const Embedding& centre = vocabulary.CentreOf(term.word);
    std::array<int64_t, kDimensions> residual{};
    for (; next != rows.end() && next->word == term.word; ++next) {
      const Embedding point = Embed(descriptors, next->row);
      for (size_t i = 0; i < kDimensions; ++i) residual[i] += point[i] - centre[i];
    }
    for (size_t i = 0; i < kDimensions; ++i) term.signs[i] = residual[i] > 0;
  }
  return terms;
}

// What a word scores, by how many of its signs differ.
constexpr auto kSelectivity = [] {
  std::array<uint32_t, kDimensions + 1> scores{};
  for (uint32_t differing = 0; differing < kDimensions / 2; ++differing) {
    const uint32_t margin = kDimensions / 2 - differing;
    scores[differing] = margin * margin * margin;
  }
  return scores;
}();

// For each word, the images that have it.
class InvertedFile {
 public:
  InvertedFile(size_t images, size_t words) : lists_(words), term_counts_(images) {}

  // Any thread may call it.
  void Add(uint32_t image, std::span<const Term> terms) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [word, signs] : terms) lists_[word].push_back({image, signs});
    term_counts_[image] = terms.size();
  }

  std::vector<SetPair> PairWithBest(size_t neighbours) {
    InParallel(lists_.size(),
               [&](size_t word) { std::ranges::sort(lists_[word], {}, &Entry::image); });
    const size_t images = term_counts_.size();
    std::vector<SetPair> pairs;
    InParallel((images + kBlockImages - 1) / kBlockImages, [&](size_t block) {
      const size_t first = block * kBlockImages;
      const size_t end = std::min(first + kBlockImages, images);
      const std::vector<uint32_t> scores = Score(first, end);
      for (size_t image = first; image < end; ++image) {
        const std::vector<size_t> best = Best(image, &scores[(image - first) * images], neighbours);
        const std::scoped_lock lock(mutex_);
        for (const size_t other : best) pairs.push_back({image, other});
      }
    });
    return Distinct(std::move(pairs));
  }

 private:
  struct Entry {
    uint32_t image = 0;
    Signs signs;
  };

  // A row for each image from `first` to `end`, and a column for every image.
  std::vector<uint32_t> Score(size_t first, size_t end) const {
    const size_t images = term_counts_.size();
    std::vector<uint32_t> scores((end - first) * images);
    for (const std::vector<Entry>& list : lists_) {
      for (auto query = std::ranges::lower_bound(list, first, {}, &Entry::image);
           query != list.end() && query->image < end; ++query) {
        uint32_t* const row = &scores[(query->image - first) * images];
        for (const auto& [image, signs] : list)
          row[image] += kSelectivity[(signs ^ query->signs).count()];
      }
    }
    return scores;
  }

  std::vector<size_t> Best(size_t image, const uint32_t* scores, size_t count) const {
    if (term_counts_[image] == 0) return {};
    std::vector<std::pair<double, size_t>> ranking;
    for (size_t other = 0; other < term_counts_.size(); ++other) {
      if (other == image || term_counts_[other] == 0) continue;
      ranking.emplace_back(-(scores[other] / std::sqrt(term_counts_[other])), other);
    }
    std::vector<size_t> best(std::min(count, ranking.size()));
    std::ranges::partial_sort(ranking, ranking.begin() + std::ssize(best));
    for (size_t i = 0; i < best.size(); ++i) best[i] = ranking[i].second;
    return best;
  }

  std::mutex mutex_;
  std::vector<std::vector<Entry>> lists_;
  std::vector<size_t> term_counts_;
};

}  // namespace

SimilarPairs Similar(size_t images, const DescriptorSource& source,
                     std::optional<size_t> neighbours) {
  if (images == 0) return {};
  const Vocabulary vocabulary(Sample(images, source));
  const size_t most_words = std::clamp(kIndexEntries / images, kFewestWords, kMostWords);
  InvertedFile index(images, vocabulary.size());
  std::vector<std::optional<std::string>> errors(images);
  InParallel(images, [&](size_t image) {
    std::vector<Term> terms;
    try {
      source(image,
             [&](const Descriptors& each) { terms = Aggregate(each, vocabulary, most_words); });
    } catch (const std::exception& error) {
      errors[image] = error.what();
      return;
    }
    index.Add(image, terms);
  });
  SimilarPairs similar = {
      index.PairWithBest(neighbours.value_or(std::clamp<size_t>(images / 6, 10, 50)))};
  for (size_t image = 0; image < images; ++image) {
    if (const auto& error = errors[image]) similar.failures.push_back({image, *error});
  }
  return similar;
}

}  // namespace fovea::pairing
