#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "fovea/client/request.h"
#include "fovea/core/error.h"

namespace fovea::client {

namespace internal {
class Connection;
struct Call;
}  // namespace internal

// Gives request 0, 1, 2 and so on, and then nothing. The batch calls it on a thread of its own,
// once for each index, when there is room. If it throws, that image alone fails.
using RequestSource = std::function<std::optional<Request>(size_t index)>;

// What bounds a batch's memory. One image may always be in flight, however large.
struct BatchLimits {
  size_t max_images = 64;                // Taken from the source, and not yet returned by Next.
  size_t max_bytes = size_t{256} << 20;  // Of unanswered requests, and again of waiting results.
};

// What became of one image.
struct Outcome {
  size_t index = 0;
  std::optional<Error> error;
  Result result;  // Empty if there is an error.
};

// Images on their way through a server. What a broken connection leaves unanswered is sent again,
// and no image gets two outcomes. Any number of threads may call it. Destroying it cancels it.
class Batch {
 public:
  Batch(Batch&&) noexcept;
  Batch& operator=(Batch&&) noexcept;
  ~Batch();

  // Waits for the next image to finish, in any order. Returns nothing once every image has had its
  // outcome, or after Cancel. Throws an Error if the rest cannot be done: the server is gone,
  // refuses the caller, or the time is up.
  std::optional<Outcome> Next();

  void Cancel();

 private:
  friend class Client;
  class Impl;

  Batch(std::shared_ptr<internal::Connection> connection, RequestSource source,
        const BatchLimits& limits, const internal::Call& call);

  std::unique_ptr<Impl> impl_;
};

}  // namespace fovea::client
