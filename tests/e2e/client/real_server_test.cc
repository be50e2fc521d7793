#include <sys/stat.h>

#include <atomic>
#include <random>
#include <set>

#include "fovea/client/client.h"
#include "fovea/client/local_server.h"
#include "fovea/client_testing/support.h"
#include "fovea/testing/images.h"

namespace fovea::client {
namespace {

constexpr Size kSize = {160, 120};

LocalServerSettings ServerWith(std::vector<std::string> arguments = {}) {
  return {.devices = "cpu", .program = FOVEA_SERVER, .arguments = std::move(arguments)};
}

Request TextureRequest(uint32_t seed, Size size = kSize) {
  return {.image = GreyPixels(testing::Texture(size, seed).pixels.data(), size)};
}

class RealServerTest : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { Server().emplace(ServerWith()); }
  static void TearDownTestSuite() { Server().reset(); }

  static std::optional<LocalServer>& Server() {
    static std::optional<LocalServer> server;
    return server;
  }

  Client client_{Server()->address()};
};

TEST_F(RealServerTest, ReportsItsCapabilities) {
  const v1::GetCapabilitiesResponse capabilities = client_.GetCapabilities();
  EXPECT_EQ(capabilities.devices().at(0).kind(), v1::DEVICE_KIND_CPU);
  EXPECT_EQ(capabilities.limits().max_message_bytes(), 32 << 20);
}

TEST_F(RealServerTest, SingleCallsPassOverAServerThatIsDown) {
  const Client client(Server()->address() + ".gone," + Server()->address(),
                      {.retry = {.max_retries = 0}});
  for (int call = 0; call < 3; ++call) {
    EXPECT_EQ(client.Extract(TextureRequest(1)).header.width(), kSize.width);
  }
}

TEST_F(RealServerTest, ExtractsWithTheGivenOptions) {
  Request request = TextureRequest(1);
  request.options.set_max_features(25);
  const Result result = client_.Extract(request);
  EXPECT_EQ(result.header.width(), kSize.width);
  EXPECT_EQ(result.header.options().sift().layers(), 3);
  EXPECT_EQ(result.features.size(), 25);
  EXPECT_GT(result.features.found_count, 25);
  EXPECT_EQ(result.features.descriptors.size(), 25 * 128);
}

TEST_F(RealServerTest, ResultOfManyChunksKeepsItsRowsInOrder) {
  constexpr size_t kRows = 2500;  // 1.3 MB of float descriptors.
  std::vector<Keypoint> keypoints(kRows);
  for (size_t row = 0; row < kRows; ++row) keypoints[row] = {20.F + row % 100, 60, 2, 0};
  Request request = TextureRequest(1);
  request.options.mutable_sift()->set_descriptor_type(v1::DESCRIPTOR_TYPE_FLOAT32);
  request.keypoints = PackKeypoints({keypoints});

  const Result result = client_.Extract(request);
  const Features& features = result.features;
  ASSERT_EQ(features.size(), kRows);
  EXPECT_TRUE(result.keypoints_supplied);
  const auto descriptor = [&](size_t row) { return features.descriptors.subspan(row * 512, 512); };
  for (size_t row = 0; row < kRows; ++row) {
    ASSERT_EQ(features.source_indices[row], row);
    ASSERT_EQ(features.keypoints[row].x, keypoints[row].x);
    ASSERT_TRUE(std::ranges::equal(descriptor(row), descriptor(row % 100))) << row;
  }
}

TEST_F(RealServerTest, ErrorsKeepTheirReasonAndMessage) {
  Request request = TextureRequest(1);
  request.mask = TextureRequest(1, {20, 10}).image;
  EXPECT_TRUE(Fails([&] { client_.Extract(request); }, Reason::kInvalidMask, "20x10"));
}

TEST_F(RealServerTest, BatchGivesEachImageItsOwnResultOrError) {
  constexpr size_t kImages = 8;
  constexpr size_t kUndecodable = 2;
  constexpr size_t kUnreadable = 5;
  Batch batch = client_.ExtractMany([](size_t index) -> std::optional<Request> {
    if (index == kImages) return std::nullopt;
    if (index == kUnreadable) return Request{ReadImage("/nonexistent/a.jpg")};
    Request request = TextureRequest(index);
    if (index == kUndecodable) request.image.clear_raw();
    return request;
  });

  std::set<size_t> seen;
  while (const std::optional<Outcome> outcome = batch.Next()) {
    const size_t index = outcome->index;
    EXPECT_TRUE(seen.insert(index).second);
    if (index == kUndecodable) {
      EXPECT_EQ(outcome->error.value().reason(), Reason::kUnsupportedFormat);
    } else if (index == kUnreadable) {
      EXPECT_THAT(outcome->error.value().what(), ::testing::HasSubstr("a.jpg: No such file"));
    } else {
      const Result alone = client_.Extract(TextureRequest(index));
      EXPECT_TRUE(SameFeatures(outcome->result.features, alone.features));
    }
  }
  EXPECT_EQ(seen.size(), kImages);
}

TEST_F(RealServerTest, EndlessSourceIsReadOnlyAsFastAsOutcomesAreTaken) {
  constexpr size_t kWindow = 3;
  std::atomic<size_t> loaded = 0;
  const auto endless = [&](size_t) {
    ++loaded;
    return TextureRequest(1, {32, 32});
  };
  Batch batch = client_.ExtractMany(endless, {.max_images = kWindow});
  for (size_t taken = 1; taken <= 20; ++taken) {
    ASSERT_FALSE(batch.Next().value().error);
    ASSERT_LE(loaded, taken + kWindow);
  }
}

TEST_F(RealServerTest, EmptyBatchEndsAtOnce) {
  EXPECT_FALSE(client_.ExtractMany([](size_t) { return std::nullopt; }).Next());
}

TEST_F(RealServerTest, SizesAroundTheMessageLimitGiveTheSameFeatures) {
  constexpr size_t kLimit = size_t{1} << 20;
  const LocalServer strict_server(ServerWith({"--max-message-size", std::to_string(kLimit)}));
  const Client strict(strict_server.address());
  Request plain = TextureRequest(3, {64, 48});
  plain.mask = plain.image;
  std::fill_n(plain.mask->mutable_data()->begin(), 64 * 24, 0);
  const Features expected = client_.Extract(plain).features;
  ASSERT_GT(expected.size(), 0);

  // Padded rows make an image of any length without changing it.
  const auto padded = [&](v1::Image image, size_t bytes) {
    const size_t stride = (bytes - 64) / 47;
    std::string data(bytes, 'x');
    for (size_t y = 0; y < 48; ++y) data.replace(y * stride, 64, image.data(), y * 64, 64);
    image.set_data(std::move(data));
    image.mutable_raw()->set_stride_bytes(stride);
    return image;
  };
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    // Half lie within a few bytes of the limit or of a chunk's end.
    const size_t bytes = trial % 2 == 0 ? kLimit - plain.mask->data().size() - random() % 48
                                        : (1 + random() % 2) * kLimit - random() % 24;
    SCOPED_TRACE(bytes);
    Request request = plain;
    request.image = padded(plain.image, bytes);
    if (trial % 4 == 1) request.mask = padded(*plain.mask, kLimit + random() % kLimit);
    ASSERT_TRUE(SameFeatures(strict.Extract(request).features, expected));
  }
}

TEST_F(RealServerTest, ImageOverTheDefaultMessageLimitIsSentInChunks) {
  Request request = TextureRequest(1, {64, 2});
  request.image.mutable_raw()->set_stride_bytes(33 << 20);
  request.image.mutable_data()->resize((33 << 20) + 64);
  EXPECT_EQ(client_.Extract(std::move(request)).header.width(), 64);
}

TEST(LocalServerTest, ItsSocketIsPrivateAndGoesWithIt) {
  std::filesystem::path socket;
  {
    const mode_t old_mask = umask(0);
    const LocalServer server(ServerWith());
    umask(old_mask);
    socket = server.address().substr(std::string("unix:").size());
    using std::filesystem::perms;
    EXPECT_EQ(status(socket).permissions() & (perms::group_all | perms::others_all), perms::none);
    EXPECT_EQ(server.HowItEnded(), std::nullopt);
  }
  EXPECT_FALSE(exists(socket));
}

TEST(LocalServerTest, SaysWhyItCannotStart) {
  EXPECT_TRUE(Fails([] { LocalServer({.program = "/nonexistent/fovea-server"}); },
                    Reason::kUnavailable, "No such file"));
  EXPECT_TRUE(Fails([] { LocalServer(ServerWith({"--no-such-flag"})); }, Reason::kUnavailable,
                    "exited with status 2"));
}

}  // namespace
}  // namespace fovea::client
