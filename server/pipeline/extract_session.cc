#include "fovea/pipeline/extract_session.h"

#include <fmt/core.h>

#include <algorithm>

#include "fovea/pipeline/extract_job.h"
#include "fovea/pipeline/plan.h"

namespace fovea::server {

void ExtractSession::Begin(Request request, UploadSize size) {
  const size_t most = origin().stages.intake.capacity_bytes();
  const size_t bytes = request.bytes() + size.image_bytes + size.mask_bytes;
  try {
    CheckUpload(request, size, origin().stages.limits);
    if (std::max({size.image_bytes, size.mask_bytes, bytes}) > most) {  // The sum may have wrapped.
      throw Error(Reason::kLimitExceeded,
                  fmt::format("an upload may take a quarter of the memory budget, which is {} "
                              "bytes; send a smaller one, or raise the server's --host-memory",
                              most));
    }
  } catch (const Error& error) {
    return Refuse(request.id, error);
  }
  assembler_.Begin(std::move(request), size);
}

void ExtractSession::OnWhole(Request request) {
  const std::string id = request.id;
  Admit(id, [&] { return MakeExtractJob(origin(), std::move(request)); });
}

}  // namespace fovea::server
