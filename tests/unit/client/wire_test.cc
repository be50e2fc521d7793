#include "fovea/client/internal/wire.h"

#include <algorithm>
#include <random>

#include "fovea/client/internal/retry.h"
#include "fovea/client_testing/support.h"

namespace fovea::client::internal {
namespace {

constexpr unsigned kSeeds = 300;

size_t Between(std::mt19937& random, size_t least, size_t most) {
  return std::uniform_int_distribution<size_t>(least, most)(random);
}

std::string RandomBytes(std::mt19937& random, size_t count) {
  std::string bytes(count, 0);
  std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
  return bytes;
}

std::vector<v1::ExtractBatchRequest> Split(const v1::ExtractBatchRequest& whole, size_t limit) {
  std::vector<v1::ExtractBatchRequest> messages;
  WriteInChunks(whole, limit, [&](const v1::ExtractBatchRequest& message) {
    messages.push_back(message);
    return true;
  });
  return messages;
}

// What a server makes of an upload.
v1::ExtractRequest Join(const std::vector<v1::ExtractBatchRequest>& messages) {
  const v1::Upload& upload = messages.at(0).upload();
  std::string bytes;
  for (const v1::ExtractBatchRequest& message : messages) bytes += message.chunk();
  EXPECT_EQ(bytes.size(), upload.image_bytes() + upload.mask_bytes());
  v1::ExtractRequest request = upload.request();
  request.mutable_image()->set_data(bytes.substr(0, upload.image_bytes()));
  if (request.has_mask()) request.mutable_mask()->set_data(bytes.substr(upload.image_bytes()));
  return request;
}

TEST(UploadTest, AnyRequestSurvivesAnyMessageLimit) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Request request;
    request.image.set_data(RandomBytes(random, Between(random, 200, 40'000)));
    request.options.set_max_features(seed);
    if (seed % 2 == 0) request.image.mutable_raw()->set_width(seed);
    if (seed % 3 == 0)
      request.mask.emplace().set_data(RandomBytes(random, Between(random, 0, 900)));
    if (seed % 5 == 0) request.keypoints.emplace().set_keypoints(RandomBytes(random, 24));
    const v1::ExtractBatchRequest whole = ToBatchMessage(random(), request);

    const size_t size = whole.ByteSizeLong();
    for (const size_t limit :
         {Between(random, 100, size - 1), Between(random, 100, 200), size - 1}) {
      const std::vector messages = Split(whole, limit);
      for (const v1::ExtractBatchRequest& message : messages) {
        ASSERT_LE(message.ByteSizeLong(), limit);
        ASSERT_EQ(message.id(), whole.id());
      }
      ASSERT_EQ(Join(messages).SerializeAsString(), whole.request().SerializeAsString());
    }
    ASSERT_EQ(Split(whole, size).size(), 1);
  }
}

TEST(UploadTest, RefusesKeypointsThatFitNoMessage) {
  Request request;
  request.keypoints.emplace().set_keypoints(std::string(2000, 'k'));
  EXPECT_TRUE(Fails([&] { Split(ToBatchMessage(0, request), 1000); }, Reason::kLimitExceeded,
                    "fewer keypoints"));
}

v1::ExtractBatchResponse HeaderOf(const Result& result, const std::string& id = "0") {
  v1::ExtractBatchResponse response;
  response.set_id(id);
  *response.mutable_header() = result.header;
  return response;
}

v1::ExtractBatchResponse RowsOf(const Result& result, size_t first, size_t rows,
                                const std::string& id = "0") {
  v1::ExtractBatchResponse response;
  response.set_id(id);
  *response.mutable_chunk() = ChunkOf(result.features, first, rows);
  return response;
}

TEST(ResultAssemblerTest, JoinsResultsHoweverTheyAreCut) {
  const std::vector<DescriptorFormat> formats = {
      {DescriptorType::kUint8, 128}, {DescriptorType::kFloat32, 64}, {DescriptorType::kBinary, 0}};
  ResultAssembler assembler;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const size_t count = Between(random, 0, 40);
    const Result sent = RandomResult(count, formats[seed % formats.size()], seed % 2 == 0, seed);
    std::optional<Result> received = assembler.Add(HeaderOf(sent));
    for (size_t first = 0; first < count;) {
      ASSERT_FALSE(received);
      const size_t rows = Between(random, 0, count - first);
      received = assembler.Add(RowsOf(sent, first, rows));
      first += rows;
    }
    ASSERT_TRUE(received);
    ASSERT_TRUE(SameFeatures(received->features, sent.features));
  }
}

TEST(ResultAssemblerTest, RefusesPartsThatDoNotFitTogether) {
  const Result sent = RandomResult(4, {DescriptorType::kUint8, 128}, false);
  const auto refuses = [](const std::vector<v1::ExtractBatchResponse>& parts, const char* why) {
    const auto add_all = [&] {
      ResultAssembler assembler;
      for (const v1::ExtractBatchResponse& part : parts) assembler.Add(part);
    };
    return Fails(add_all, Reason::kInternal, why);
  };
  v1::ExtractBatchResponse short_rows = RowsOf(sent, 0, 4);
  short_rows.mutable_chunk()->mutable_descriptors()->pop_back();

  EXPECT_TRUE(refuses({RowsOf(sent, 0, 4)}, "no header"));
  EXPECT_TRUE(refuses({HeaderOf(sent), HeaderOf(sent)}, "ends early"));
  EXPECT_TRUE(refuses({HeaderOf(sent), RowsOf(sent, 0, 4, "1")}, "interleaved"));
  EXPECT_TRUE(refuses({HeaderOf(sent), RowsOf(sent, 0, 3), RowsOf(sent, 0, 3)}, "more rows"));
  EXPECT_TRUE(refuses({HeaderOf(sent), short_rows}, "do not match"));
}

}  // namespace
}  // namespace fovea::client::internal
