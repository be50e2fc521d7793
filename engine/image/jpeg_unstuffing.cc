#include "fovea/image/jpeg_unstuffing.h"

#include <algorithm>
#include <bit>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace fovea::image {
namespace {

constexpr uint8_t kMarkerPrefix = 0xFF;
constexpr uint8_t kFirstRestart = 0xD0;

// Copies what lies before the first 0xFF of `count` bytes, and perhaps more of them. Returns how
// many that is. Runs are some 200 bytes long, so one pass takes half the time of memchr and memcpy.
size_t CopyRun(const uint8_t* from, size_t count, uint8_t* to) {
  size_t done = 0;
#ifdef __SSE2__
  constexpr size_t kStep = 64;
  for (; done + kStep <= count; done += kStep) {
    uint64_t found = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < kStep; i += sizeof(__m128i)) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done + i));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to + done + i), bytes);
      found |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(-1))))
               << i;
    }
    if (found != 0) return done + std::countr_zero(found);
  }
#endif
  if (done == count) return count;
  const auto* prefix =
      static_cast<const uint8_t*>(std::memchr(from + done, kMarkerPrefix, count - done));
  const size_t run = prefix == nullptr ? count : prefix - from;
  std::memcpy(to + done, from + done, run - done);
  return run;
}

}  // namespace

std::variant<std::vector<uint32_t>, JpegDecline> Unstuff(std::span<const uint8_t> rest,
                                                         uint32_t intervals,
                                                         std::span<uint8_t> stream) {
  std::vector<uint32_t> ends;
  ends.reserve(intervals);
  size_t written = 0;
  while (true) {
    const size_t run = CopyRun(rest.data(), std::min(rest.size(), stream.size() - written),
                               stream.data() + written);
    rest = rest.subspan(run);
    written += run;
    if (written == stream.size() && !rest.empty()) return JpegDecline::kLongScan;
    if (rest.size() >= 2 && rest[1] == 0) {
      stream[written++] = kMarkerPrefix;
      rest = rest.subspan(2);
      continue;
    }
    const size_t restart = kFirstRestart + ends.size() % 8;
    ends.push_back(written);
    if (ends.size() == intervals) return ends;  // Whatever ends it, as for libjpeg.
    while (!rest.empty() && rest.front() == kMarkerPrefix) rest = rest.subspan(1);
    if (rest.empty() || rest.front() != restart) return JpegDecline::kDamaged;
    rest = rest.subspan(1);
  }
}

}  // namespace fovea::image
