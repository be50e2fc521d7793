#include "fovea/client/internal/match_wire.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "fovea/client/internal/wire.h"

namespace fovea::client::internal {
namespace {

constexpr uint64_t kChunkBytes = uint64_t{1} << 20;
constexpr uint64_t kFramingBytes = 128;      // A message's id, its other fields and their tags.
constexpr uint64_t kSetOverheadBytes = 320;  // Its id, and see Limits.max_held_set_bytes.

static_assert(sizeof(ImagePoint) == 2 * sizeof(float));

void Fill(v1::Camera& message, const Camera& camera) {
  message.set_width(camera.width);
  message.set_height(camera.height);
  message.set_focal_x(camera.focal_x);
  if (camera.focal_y) message.set_focal_y(*camera.focal_y);
  if (camera.principal_x) message.set_principal_x(*camera.principal_x);
  if (camera.principal_y) message.set_principal_y(*camera.principal_y);
}

// A server ignores the fields that it does not know, and leaves them out of its header.
void RequireOptions(const v1::MatchHeader& header, const PairOptions& options) {
  const auto require = [&](bool asked, bool done, std::string_view what) {
    if (!asked || done) return;
    throw Error(Reason::kNotBuilt, fmt::format("the server, version {}, cannot {}; upgrade it",
                                               header.version(), what));
  };
  require(options.verify.has_value(), header.has_geometry(), "verify matches");
  require(options.match.two_way_ratio(), header.options().two_way_ratio(),
          "apply the ratio test both ways");
  require(options.match.second_nearest(), header.options().second_nearest(),
          "give second neighbours");
}

std::optional<Matrix3> MatrixOf(const google::protobuf::RepeatedField<double>& numbers) {
  if (numbers.empty()) return std::nullopt;
  Matrix3 matrix{};
  if (std::cmp_not_equal(numbers.size(), matrix.size())) Malformed("a matrix is not 3 x 3");
  std::ranges::copy(numbers, matrix.begin());
  return matrix;
}

TwoViewGeometry GeometryOf(const v1::TwoViewGeometry& message) {
  if (!v1::GeometryKind_IsValid(message.kind()) ||
      message.kind() == v1::GEOMETRY_KIND_UNSPECIFIED) {
    Malformed("a geometry is of no known kind");
  }
  return {.kind = static_cast<GeometryKind>(message.kind()),
          .fundamental = MatrixOf(message.fundamental()),
          .essential = MatrixOf(message.essential()),
          .homography = MatrixOf(message.homography())};
}

// One of a chunk's arrays.
template <typename T>
class Column {
 public:
  Column(const std::string& bytes, size_t count) : bytes_(bytes) {
    if (bytes.size() != count * sizeof(T)) Malformed("a chunk's arrays do not match its count");
  }

  T operator[](size_t i) const {
    T value;
    std::memcpy(&value, &bytes_[i * sizeof(T)], sizeof(T));
    return value;
  }

 private:
  std::string_view bytes_;
};

void Append(const v1::MatchChunk& chunk, size_t query_rows, size_t train_rows,
            MatchResult& result) {
  const auto row = [](int32_t index, size_t rows) {
    if (static_cast<size_t>(index) >= rows) Malformed("a match names a row that does not exist");
    return index;
  };
  const size_t count = chunk.count();
  const Column<int32_t> indices(chunk.indices(), 2 * count);
  const Column<float> distances(chunk.distances(), count);
  for (size_t i = 0; i < count; ++i) {
    result.matches.push_back(
        {row(indices[2 * i], query_rows), row(indices[2 * i + 1], train_rows), distances[i]});
  }
  if (result.header.options().second_nearest()) {
    const Column<int32_t> seconds(chunk.second_indices(), count);
    const Column<float> second_distances(chunk.second_distances(), count);
    for (size_t i = 0; i < count; ++i) {
      result.second_nearest.push_back(
          {seconds[i] == -1 ? -1 : row(seconds[i], train_rows), second_distances[i]});
    }
  }
  if (result.geometry) {
    const Column<uint8_t> inliers(chunk.inliers(), count);
    for (size_t i = 0; i < count; ++i) result.geometry->inliers.push_back(inliers[i]);
  }
}

}  // namespace

uint64_t HeldBytes(const MatchSet& set, const v1::Limits& limits) {
  const uint64_t keypoint_bytes = set.view.keypoints.size_bytes();
  if (keypoint_bytes != 0 && keypoint_bytes + kFramingBytes > limits.max_message_bytes()) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("{} keypoints do not fit in a message of {} bytes; verify fewer, or "
                            "raise the server's --max-message-size",
                            set.view.keypoints.size(), limits.max_message_bytes()));
  }
  const uint64_t bytes = set.descriptors.bytes.size() + keypoint_bytes + kSetOverheadBytes;
  if (bytes > limits.max_held_set_bytes()) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("a set of {} descriptors takes {} bytes, and a call may hold {}; match "
                            "fewer descriptors, or raise the server's --host-memory",
                            set.descriptors.size(), bytes, limits.max_held_set_bytes()));
  }
  return bytes;
}

MatchWriter::MatchWriter(MatchStream& stream, const PairOptions& options, const v1::Limits& limits)
    : stream_(stream),
      options_(options),
      chunk_bytes_(
          std::clamp(limits.max_message_bytes(), kFramingBytes + 1, kChunkBytes + kFramingBytes) -
          kFramingBytes) {}

v1::MatchRequest& MatchWriter::Begin(size_t index) {
  if (std::exchange(last_waits_, true)) is_open_ = is_open_ && stream_.WriteBuffered(last_);
  last_.set_id(std::to_string(index));
  return last_;
}

void MatchWriter::Flush() {
  if (std::exchange(last_waits_, false)) is_open_ = is_open_ && stream_.Write(last_);
}

void MatchWriter::Set(size_t index, const MatchSet& set) {
  std::span<const std::byte> rest = set.descriptors.bytes;
  const auto take = [&](size_t most) {
    const auto part = rest.first(std::min(most, rest.size()));
    rest = rest.subspan(part.size());
    return part;
  };
  v1::DescriptorSet& start = *Begin(index).mutable_set();
  start.Clear();
  start.set_descriptor_type(static_cast<v1::DescriptorType>(set.descriptors.format.type));
  start.set_descriptor_length(set.descriptors.format.length);
  start.set_count(set.descriptors.size());
  const std::span<const ImagePoint> keypoints = set.view.keypoints;
  if (options_.verify) {
    start.set_keypoints(keypoints.data(), keypoints.size_bytes());
    Fill(*start.mutable_camera(), set.view.camera);
  }
  auto part = take(chunk_bytes_ - std::min(chunk_bytes_, keypoints.size_bytes()));
  start.set_descriptors(part.data(), part.size());
  while (is_open_ && !rest.empty()) {
    part = take(chunk_bytes_);
    Begin(index).set_chunk(part.data(), part.size());
  }
}

void MatchWriter::Release(size_t index) { Begin(index).mutable_release(); }

void MatchWriter::Pair(size_t index, SetPair pair) {
  v1::MatchPair& message = *Begin(index).mutable_pair();
  message.set_query(std::to_string(pair.query));
  message.set_train(std::to_string(pair.train));
  *message.mutable_options() = options_.match;
  if (options_.verify) *message.mutable_verify() = *options_.verify;
}

std::optional<MatchResult> ReadResult(MatchStream& stream, v1::MatchResponse header,
                                      const PairOptions& options, size_t query_rows,
                                      size_t train_rows) {
  if (!header.has_header()) Malformed("a chunk has no header");
  MatchResult result = {std::move(*header.mutable_header())};
  RequireOptions(result.header, options);
  if (options.verify) result.geometry = GeometryOf(result.header.geometry());
  const size_t count = result.header.match_count();
  result.matches.reserve(std::min(count, query_rows));
  for (v1::MatchResponse response; result.matches.size() < count;) {
    if (!stream.Read(response)) return std::nullopt;
    if (response.id() != header.id() || !response.has_chunk()) Malformed("a result ends early");
    Append(response.chunk(), query_rows, train_rows, result);
  }
  if (result.matches.size() > count) Malformed("a result has more rows than its header says");
  return result;
}

}  // namespace fovea::client::internal
