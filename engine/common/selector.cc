#include "fovea/common/selector.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "fovea/common/program.h"

namespace fovea {
namespace {

// The sort's passes that need not wait for the counts. An even number leaves the keys in `keys_a_`.
constexpr int kEarlyPasses = 2;

// The next `count` values of a block, which `at` then steps over.
template <typename T>
std::span<const T> TakeColumn(const std::byte*& at, size_t count) {
  const std::span column(reinterpret_cast<const T*>(at), count);
  at += column.size_bytes();
  return column;
}

// How often even selection halves the image: until a cell has 64 to 128 pixels.
int CellDepth(Size image) { return static_cast<int>(std::bit_width(image.pixels() / 128)); }

size_t CellBytes(Size image) { return (size_t{2} << CellDepth(image)) * sizeof(uint32_t); }

}  // namespace

std::vector<uint32_t> ShareLimit(uint32_t limit, std::span<const double> weights,
                                 std::span<const uint32_t> available) {
  // Groups that are short of their share go first, so that the others divide what they leave.
  std::vector<size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t group) { return available[group] / weights[group]; });

  std::vector<uint32_t> shares(weights.size());
  double weight_left = std::reduce(weights.begin(), weights.end());
  for (const size_t group : order) {
    const auto fair = static_cast<uint32_t>(std::llround(limit * (weights[group] / weight_left)));
    shares[group] = std::min({available[group], fair, limit});
    limit -= shares[group];
    weight_left -= weights[group];
  }
  for (size_t group = 0; group < shares.size(); ++group) {  // What rounding left over.
    const uint32_t extra = std::min(limit, available[group] - shares[group]);
    shares[group] += extra;
    limit -= extra;
  }
  return shares;
}

Selector::Selector(opencl::Lane& lane)
    : lane_(lane),
      adopt_(CommonProgram(lane), "adopt_keypoints"),
      admit_(CommonProgram(lane), "admit_keypoints"),
      merge_runs_(CommonProgram(lane), "merge_runs"),
      claim_cells_(CommonProgram(lane), "claim_cells"),
      key_by_depth_(CommonProgram(lane), "key_by_depth"),
      merge_shares_(CommonProgram(lane), "merge_shares"),
      key_again_(CommonProgram(lane), "key_again"),
      write_rows_(CommonProgram(lane), "write_rows") {}

size_t Selector::FixedBytes(Size image, const ExtractOptions& options) {
  return options.selection == SelectionMethod::kEven ? CellBytes(image) : 0;
}

void Selector::Begin(const PipelineJob& job) {
  batch_ = &job.batch;
  supplied_ = job.supplied;
  max_features_ = job.options.max_features;
  if (supplied_ && max_features_ >= supplied_->keypoints.size()) max_features_ = 0;
  method_ = max_features_ == 0 ? SelectionMethod::kUsual : job.options.selection;
  one_per_pixel_ = job.options.one_per_pixel;
  if (supplied_ == nullptr) return;
  const auto columns = {std::as_bytes(supplied_->keypoints), std::as_bytes(supplied_->octaves),
                        std::as_bytes(supplied_->class_ids)};
  supplied_rows_.Reserve(supplied_->keypoints.size() * (sizeof(Keypoint) + 2 * sizeof(int32_t)));
  size_t offset = 0;
  for (const auto column : columns) {
    lane_.Upload(column.data(), supplied_rows_, column.size(), offset);
    offset += column.size();
  }
}

void Selector::Adopt(KeypointList& list) {
  const SuppliedKeypoints& supplied = *supplied_;
  const auto count = static_cast<uint32_t>(supplied.keypoints.size());
  lane_.Launch(adopt_, lane_.Items(count), list.counts()[0], list.keypoints()[0], list.capacity(),
               supplied_rows_, count, int{!supplied.octaves.empty()},
               int{!supplied.class_ids.empty()}, batch_->masks[0], batch_->rows[0].frame);
}

// The order in which keypoints are taken.
int Selector::RankingOrder() const {
  if (supplied_ && max_features_ == 0) return kernels::kByIndex;
  if (method_ == SelectionMethod::kLargest) return kernels::kBySize;
  if (method_ == SelectionMethod::kResponseSize) return kernels::kByResponseTimesSize;
  return group_weights_.empty() ? kernels::kByResponse : kernels::kByGroupAndResponse;
}

// The order of a result's rows.
int Selector::RowOrder() const { return supplied_ ? kernels::kByIndex : kernels::kByResponse; }

void Selector::Admit(KeypointList& list, const Pipeline& pipeline) {
  const bool shared = max_features_ != 0 && !supplied_ && method_ == SelectionMethod::kUsual;
  group_weights_ = shared ? pipeline.GroupWeights() : std::vector<double>();
  passes_shares_on_ = pipeline.PassesSharesOn();
  keys_a_.Reserve(list.images(), list.capacity() * sizeof(uint64_t));
  keys_b_.Reserve(list.images(), list.capacity() * sizeof(uint64_t));
  lane_.LaunchOn(list.images(), admit_, list.Looping(lane_.tuning().group_size), batch_->table,
                 list.counts(), list.keypoints(), list.capacity(), batch_->masks, int{!supplied_},
                 int{one_per_pixel_}, RankingOrder(), keys_a_);
  list.RequestCounts();
  keys_ = &keys_a_;
  spare_keys_ = &keys_b_;
  for (int pass = 0; pass < kEarlyPasses; ++pass) Merge(list, list.images(), std::nullopt, pass);
}

Selection Selector::Select(const KeypointList& list, size_t image,
                           const kernels::ListCounts& counts) {
  uint32_t rows = max_features_ == 0 ? counts.admitted : std::min(counts.admitted, max_features_);
  keys_ = &keys_a_;
  spare_keys_ = &keys_b_;
  Sort(list, image, counts.admitted, kEarlyPasses);
  const bool spread = method_ == SelectionMethod::kEven && rows < counts.admitted;
  if (spread) {
    KeyByDepth(list, image, counts.admitted);
    Sort(list, image, counts.admitted);
  }
  if (!group_weights_.empty()) {
    const std::span available(counts.admitted_by_group, group_weights_.size());
    std::vector<uint32_t> shares(available.size());
    if (passes_shares_on_) {
      shares = ShareLimit(rows, group_weights_, available);
    } else {
      std::ranges::transform(
          available, group_weights_, shares.begin(),
          [](uint32_t has, double share) { return std::min(has, static_cast<uint32_t>(share)); });
      rows = std::reduce(shares.begin(), shares.end());
    }
    MergeShares(list, image, available, shares);
  } else if (spread || RankingOrder() != RowOrder()) {
    lane_.Launch(key_again_, lane_.Items(rows), (*keys_)[image], rows, list.keypoints()[image],
                 RowOrder());
    Sort(list, image, rows);
  }
  return {image, list.keypoints()[image], (*keys_)[image], rows};
}

void Selector::KeyByDepth(const KeypointList& list, size_t image, uint32_t count) {
  const Size working = batch_->size(image);
  cells_.Reserve(CellBytes(working));
  lane_.Clear(cells_, CellBytes(working));
  for (opencl::Kernel* kernel : {&claim_cells_, &key_by_depth_}) {
    lane_.Launch(*kernel, lane_.Items(count), (*keys_)[image], count, list.keypoints()[image],
                 working.width, working.height, CellDepth(working), cells_);
  }
}

void Selector::Sort(const KeypointList& list, size_t image, uint32_t count, int passes_done) {
  const opencl::Tuning& tuning = lane_.tuning();
  const bool is_short = std::cmp_less_equal(count, tuning.short_sort_keys);
  size_t run = 1;  // As run_after in kernels/common/select.cl has it.
  for (int pass = 0; run < count; ++pass) {
    if (pass >= passes_done) Merge(list, opencl::Images::Only(image), count, pass);
    run *= pass == 0 ? (is_short ? tuning.short_sort_run : tuning.sort_run)
                     : (is_short ? tuning.short_sort_keys : tuning.sort_fan_in);
  }
}

void Selector::Merge(const KeypointList& list, opencl::Images images, std::optional<uint32_t> count,
                     int pass) {
  const opencl::Tuning& tuning = lane_.tuning();
  const uint32_t most = count.value_or(list.capacity());
  const double probes = static_cast<double>(most) * tuning.sort_fan_in * std::bit_width(most);
  lane_.LaunchOn(images, merge_runs_, lane_.Looping(tuning.team_size, probes, images), *keys_,
                 count ? none_ : list.counts(), most, pass, supplied_ ? none_ : list.keypoints(),
                 *spare_keys_);
  std::swap(keys_, spare_keys_);
}

void Selector::MergeShares(const KeypointList& list, size_t image,
                           std::span<const uint32_t> available, std::span<const uint32_t> shares) {
  kernels::GroupShares table{};
  std::exclusive_scan(available.begin(), available.end(), table.first, 0U);
  std::ranges::copy(shares, table.rows + 1);
  std::partial_sum(std::begin(table.rows), std::end(table.rows), table.rows);
  const uint32_t rows = table.rows[kernels::kMaxGroups];
  const double probes =
      static_cast<double>(shares.size() * kernels::kMergedKeys) * std::bit_width(rows);
  lane_.Launch(
      merge_shares_,
      opencl::Teams(opencl::CeilDiv(rows, kernels::kMergedKeys), lane_.tuning().team_size, probes),
      (*keys_)[image], table, list.keypoints()[image], (*spare_keys_)[image]);
  std::swap(keys_, spare_keys_);
}

size_t Selector::ResultBytes(size_t rows, DescriptorFormat format, bool supplied, bool affine) {
  return rows * (format.bytes() + sizeof(Keypoint) + (supplied ? 3 : 2) * sizeof(int32_t) +
                 (affine ? sizeof(AffineFrame) : 0));
}

void Selector::MakePart(const Selection& selection, uint32_t first, uint32_t count,
                        const Describe& describe, const opencl::Buffer* frames,
                        DescriptorFormat format, opencl::Buffer& result) {
  result.Reserve(ResultBytes(count, format, supplied_ != nullptr, frames != nullptr));
  const opencl::Memory& keys = first == 0 ? selection.keys : (*spare_keys_)[selection.image];
  if (first != 0)
    lane_.Copy(selection.keys, first * sizeof(uint64_t), keys, count * sizeof(uint64_t));
  const Selection part = {selection.image, selection.keypoints, keys, count};
  describe(part, result);
  lane_.Launch(write_rows_, lane_.Items(count), part.keypoints, part.keys, count,
               supplied_ ? supplied_rows_ : none_[0], frames ? *frames : none_[0],
               batch_->rows[part.image].frame, static_cast<uint32_t>(format.bytes()), result);
}

Features Selector::Collect(const Selection& selection, const Describe& describe,
                           const opencl::Buffer* frames, DescriptorFormat format, bool in_parts) {
  const uint32_t rows = selection.count;
  const size_t row_bytes = ResultBytes(1, format, supplied_ != nullptr, frames != nullptr);
  const HostBlock block = lane_.device().AllocateHost(rows * row_bytes);
  const opencl::Tuning& tuning = lane_.tuning();

  // Downloading is some four times as quick as describing, so each part leaves a quarter of the
  // rows on the device to those after it.
  const auto rows_of_part = [&](size_t part, uint32_t left) {
    const bool overlaps = in_parts && part + 1 < parts_.size() && tuning.overlap_bytes != 0 &&
                          std::cmp_greater_equal(left / 4 * row_bytes, tuning.overlap_bytes);
    return overlaps ? left - left / 4 : left;
  };
  try {
    for (uint32_t first = 0; first < rows;) {
      const uint32_t end = in_parts ? std::min<uint32_t>(first + tuning.part_rows, rows) : rows;
      for (size_t part = 0; first < end; ++part) {
        const uint32_t count = rows_of_part(part, end - first);
        MakePart(selection, first, count, describe, frames, format, parts_[part]);
        if (count == rows) {
          lane_.Download(parts_[part], block.get(), rows * row_bytes);
        } else {
          for (size_t before = 0, column = 0; before < row_bytes; ++column) {
            const size_t width = column == 0   ? format.bytes()
                                 : column == 1 ? sizeof(Keypoint)
                                               : sizeof(int32_t);
            lane_.StartDownload(parts_[part], block.get() + rows * before + first * width,
                                count * width, count * before);
            before += width;
          }
        }
        first += count;
      }
      lane_.FinishDownloads();
    }
  } catch (...) {
    lane_.Abandon();  // The device may still be writing to the block.
    throw;
  }

  Features features = {.descriptor_format = format, .storage = block};
  const std::byte* at = block.get();
  features.descriptors = TakeColumn<std::byte>(at, rows * format.bytes());
  features.keypoints = TakeColumn<Keypoint>(at, rows);
  features.octaves = TakeColumn<int32_t>(at, rows);
  features.class_ids = TakeColumn<int32_t>(at, rows);
  if (supplied_) features.source_indices = TakeColumn<int32_t>(at, rows);
  if (frames) features.affine_frames = TakeColumn<AffineFrame>(at, rows);
  return features;
}

}  // namespace fovea
