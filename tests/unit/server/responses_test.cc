#include "fovea/rpc/responses.h"

#include <gtest/gtest.h>

#include <memory>
#include <span>
#include <vector>

namespace fovea::server {
namespace {

TEST(Response, LendsItsArraysToTheTransportAndKeepsThemAliveMeanwhile) {
  constexpr size_t kRows = 20000;  // Several chunks.
  struct Arrays {
    std::vector<Keypoint> keypoints = std::vector<Keypoint>(kRows);
    std::vector<std::byte> descriptors = std::vector<std::byte>(kRows * 128);
  };
  for (const auto envelope : {Response::Envelope::kExtract, Response::Envelope::kBatch}) {
    auto arrays = std::make_shared<Arrays>();
    const std::weak_ptr<Arrays> alive = arrays;
    const std::span<const std::byte> keypoints = std::as_bytes(std::span(arrays->keypoints));
    const std::span<const std::byte> descriptors = arrays->descriptors;

    std::vector<grpc::Slice> sent;
    {
      Features features = {.keypoints = arrays->keypoints,
                           .descriptors = descriptors,
                           .descriptor_format = {.length = 128}};
      features.storage = std::move(arrays);
      Response response({.image = {std::move(features)}}, envelope, {});
      for (std::vector<grpc::Slice> slices; !response.finished();) {
        ASSERT_TRUE(response.NextMessage().Dump(&slices).ok());
        sent.insert(sent.end(), slices.begin(), slices.end());
      }
    }

    for (const std::span<const std::byte> array : {keypoints, descriptors}) {
      const std::byte* next = array.data();
      for (const grpc::Slice& slice : sent) {
        if (static_cast<const void*>(slice.begin()) == next) next += slice.size();
      }
      EXPECT_EQ(next, array.data() + array.size());
    }
    EXPECT_FALSE(alive.expired());
    sent.clear();
    EXPECT_TRUE(alive.expired());
  }
}

}  // namespace
}  // namespace fovea::server
