// fovea-jpegxl CHANNELS TYPE PIXEL_BYTES MEMORY_BYTES CPU_SECONDS <FILE
//
// Decodes the first frame of a JPEG XL file for jpeg_xl.cc, within these limits. It writes libjxl's
// last status and then, if that is JXL_DEC_FULL_IMAGE, the pixels as they are stored.

#include <jxl/decode.h>
#include <jxl/version.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <vector>

namespace {

bool Limit(int resource, const char* most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  const rlim_t wanted = std::strtoull(most, nullptr, 10);
  if (wanted >= limit.rlim_cur) return true;
  limit = {wanted, wanted};
  return setrlimit(resource, &limit) == 0;
}

// libjxl cannot return a lossy image to its ICC profile, and would give linear light.
JxlDecoderStatus AvoidLinearLight(JxlDecoder* decoder) {
  JxlBasicInfo info;
  JxlColorEncoding encoding;
  JxlDecoderGetBasicInfo(decoder, &info);
#if JPEGXL_NUMERIC_VERSION < JPEGXL_COMPUTE_NUMERIC_VERSION(0, 9, 0)
  const JxlDecoderStatus named = JxlDecoderGetColorAsEncodedProfile(
      decoder, nullptr, JXL_COLOR_PROFILE_TARGET_ORIGINAL, &encoding);
#else
  const JxlDecoderStatus named =
      JxlDecoderGetColorAsEncodedProfile(decoder, JXL_COLOR_PROFILE_TARGET_ORIGINAL, &encoding);
#endif
  if (named == JXL_DEC_SUCCESS || info.uses_original_profile == JXL_TRUE) return JXL_DEC_SUCCESS;
  encoding = {
      .color_space = info.num_color_channels == 1 ? JXL_COLOR_SPACE_GRAY : JXL_COLOR_SPACE_RGB,
      .white_point = JXL_WHITE_POINT_D65,
      .primaries = JXL_PRIMARIES_SRGB,
      .transfer_function = JXL_TRANSFER_FUNCTION_SRGB};
  return JxlDecoderSetPreferredColorProfile(decoder, &encoding);
}

// The input is left open, so that libjxl asks for more where the file is truncated. The end of the
// process frees everything.
JxlDecoderStatus Decode(std::span<const uint8_t> file, const JxlPixelFormat& format,
                        std::span<uint8_t> pixels) {
  JxlDecoder* decoder = JxlDecoderCreate(nullptr);
  JxlDecoderSubscribeEvents(decoder, JXL_DEC_COLOR_ENCODING | JXL_DEC_FULL_IMAGE);
  JxlDecoderSetKeepOrientation(decoder, JXL_TRUE);
  JxlDecoderStatus status = JxlDecoderSetInput(decoder, file.data(), file.size());
  while (status == JXL_DEC_SUCCESS) {
    status = JxlDecoderProcessInput(decoder);
    if (status == JXL_DEC_SUCCESS) return JXL_DEC_ERROR;  // It ended without a frame.
    if (status == JXL_DEC_COLOR_ENCODING) status = AvoidLinearLight(decoder);
    if (status == JXL_DEC_NEED_IMAGE_OUT_BUFFER) {
      size_t bytes = 0;
      JxlDecoderImageOutBufferSize(decoder, &format, &bytes);
      if (bytes != pixels.size()) return JXL_DEC_ERROR;
      status = JxlDecoderSetImageOutBuffer(decoder, &format, pixels.data(), bytes);
    }
  }
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) {
    std::fputs("fovea and fovea-server run this program to decode JPEG XL.\n", stderr);
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);
  if (!Limit(RLIMIT_AS, argv[4]) || !Limit(RLIMIT_CPU, argv[5])) return 1;
  const auto size = static_cast<size_t>(lseek(STDIN_FILENO, 0, SEEK_END));
  const void* file = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
  if (file == MAP_FAILED) return 1;

  const JxlPixelFormat format = {static_cast<uint32_t>(std::strtoul(argv[1], nullptr, 10)),
                                 static_cast<JxlDataType>(std::strtoul(argv[2], nullptr, 10))};
  std::vector<uint8_t> pixels(std::strtoull(argv[3], nullptr, 10));
  const JxlDecoderStatus status = Decode({static_cast<const uint8_t*>(file), size}, format, pixels);
  std::fwrite(&status, sizeof(status), 1, stdout);
  if (status == JXL_DEC_FULL_IMAGE) std::fwrite(pixels.data(), pixels.size(), 1, stdout);
}
