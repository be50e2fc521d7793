#include "fovea/cli/draw.h"

#include <fmt/core.h>

#include "fovea/cli/image_with_features.h"
#include "fovea/cli/named_files.h"
#include "fovea/cli/usage_error.h"
#include "fovea/picture/draw.h"

namespace fovea::cli {

int Draw(const DrawArguments& arguments, Console& console) {
  if (IsFeatureFile(arguments.image)) {
    throw UsageError(
        fmt::format("a feature file holds no pixels; name its image, and --features {}",
                    arguments.image.string()));
  }
  if (!arguments.features.empty() && !arguments.request.IsEmpty()) {
    throw UsageError("with --features nothing is extracted, so the flags for that do not apply");
  }
  RequirePictureName("--output", arguments.output);
  RequireNoInput("--output", arguments.output, {arguments.image, arguments.request.mask});

  ImageWithFeatures item(arguments.image, arguments.features);
  if (!item.has_features()) {
    const client::Request request = arguments.request.Read();
    item.Extract(Session(arguments.server, console).client(), request, console);
  }
  const Features& features = item.result().features;
  WritePicture(arguments.output, picture::DrawKeypoints(item.Photo(), features));
  if (!arguments.quiet) {
    fmt::print("Drew {} in {}.\n", Count(features.size(), "feature"),
               Printable(arguments.output.string()));
  }
  return 0;
}

}  // namespace fovea::cli
