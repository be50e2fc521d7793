#include "jpeg_comparison.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "fovea/image/decode.h"
#include "fovea/jpeg/decoder.h"

namespace fovea::reference {
namespace {

constexpr std::byte kUnwritten{0x5A};

struct Request {
  image::Source source;
  uint32_t max_size = 0;

  image::Decoded Decode() const { return image::Decode(source, {}, {}, AllocateOnHeap, max_size); }
};

struct OnDevice {
  Request request;
  image::Staged staged;
  std::string* outcome;
};

std::string CompareErrors(const Request& request, const Error& staging) {
  try {
    request.Decode();
  } catch (const Error& error) {
    if (error.reason() == staging.reason() && std::strcmp(error.what(), staging.what()) == 0)
      return "refused";
  }
  return std::string("WRONG: only staging says that ") + staging.what();
}

std::string ComparePixels(const OnDevice& image, const std::byte* pixels) try {
  const image::Decoded host = image.request.Decode();
  const image::Staged& staged = image.staged;
  if (!host.warnings.empty()) return "WRONG: the host warns that " + host.warnings.front();
  if (host.image.size != staged.size || host.reduction != staged.reduction ||
      host.exif_orientation != staged.exif_orientation) {
    return "WRONG: its geometry";
  }
  return std::memcmp(host.image.pixels.get(), pixels, staged.size.pixels()) == 0
             ? "same"
             : "WRONG: its pixels";
} catch (const Error& error) {
  return std::string("WRONG: the host says that ") + error.what();
}

// With fresh buffers, so that a stray access cannot hide in one that an earlier image made large.
void CompareBatch(opencl::Lane& lane, std::span<const OnDevice> batch) {
  std::vector<JpegDecoder::Item> items;
  size_t bytes = 0;
  for (const OnDevice& image : batch) {
    items.push_back({image.staged.jpeg, bytes});
    bytes += opencl::RoundUp(image.staged.size.pixels() + 1, 8);
  }
  std::vector<std::byte> pixels(bytes, kUnwritten);
  opencl::Buffer buffer(lane);
  buffer.Reserve(bytes);
  lane.Upload(pixels.data(), buffer, bytes);
  JpegDecoder decoder(lane);
  decoder.Decode(items, buffer);
  decoder.RequestVerdicts();
  lane.Download(buffer, pixels.data(), bytes);

  for (size_t i = 0; i < batch.size(); ++i) {
    const std::span own(&pixels[items[i].pixels_offset], batch[i].staged.size.pixels());
    const std::optional<JpegDecline> decline = decoder.VerdictOf(i);
    std::string& outcome = *batch[i].outcome;
    outcome = decline ? std::string(NameOf(*decline)) : ComparePixels(batch[i], own.data());
    if ((decline == JpegDecline::kDamaged || decline == JpegDecline::kUnsynchronised) &&
        std::ranges::count(own, std::byte{0}) != std::ssize(own)) {
      outcome = "WRONG: it is not left black";
    }
    if (own.data()[own.size()] != kUnwritten) outcome = "WRONG: it overruns its pixels";
  }
}

}  // namespace

std::vector<std::string> CompareJpegs(opencl::Lane& lane, std::span<const JpegCase> cases) {
  std::vector<std::string> outcomes(cases.size());
  std::vector<OnDevice> batch;
  for (size_t i = 0; i < cases.size(); ++i) {
    Request request = {{std::as_bytes(std::span(cases[i].file))}};
    try {
      const image::Header header = image::Probe(request.source, {}, {});
      request.max_size = std::max(header.size.width, header.size.height) / cases[i].factor;
      auto result = image::Stage(request.source, {}, {}, AllocateOnHeap, request.max_size);
      if (const auto* decline = std::get_if<JpegDecline>(&result)) {
        outcomes[i] = NameOf(*decline);
      } else if (auto& staged = std::get<image::Staged>(result);
                 JpegDecoder::DeviceBytes(staged.jpeg) >
                 std::get<image::StagingNeed>(header.staging).device_bytes) {
        outcomes[i] = "WRONG: it needs more memory than its header says";
      } else {
        batch.push_back({request, std::move(staged), &outcomes[i]});
      }
    } catch (const Error& error) {
      outcomes[i] = CompareErrors(request, error);
    }
    if (batch.size() == opencl::kMostImages || (i + 1 == cases.size() && !batch.empty())) {
      CompareBatch(lane, batch);
      batch.clear();
    }
  }
  return outcomes;
}

std::string Damaged(std::string file, uint32_t seed) {
  std::mt19937 random(seed);
  const size_t scan = std::min(file.rfind("\xFF\xDA"), file.size());
  for (size_t faults = 1 + random() % 2; faults > 0 && file.size() > scan; --faults) {
    // A quarter of them fall in the headers, and a quarter near the end.
    const size_t where = random() % 4;
    const size_t at = where == 0   ? random() % (scan + 1)
                      : where == 1 ? file.size() - 1 - random() % std::min<size_t>(file.size(), 16)
                                   : scan + random() % (file.size() - scan);
    const size_t count = 1 + random() % 24;
    const auto noise = static_cast<char>(random());
    switch (random() % 10) {
      case 0:
        file.resize(at);
        break;
      case 1:
        file.erase(at, count);
        break;
      case 2:
        file.insert(at, file.substr(at, count));
        break;
      case 3:
        file.insert(at, {'\xFF', static_cast<char>(0xD0 + count % 10)});
        break;
      case 4:
        file.insert(at, count, count % 2 == 0 ? '\xFF' : '\0');
        break;
      case 5:
        file[at] = noise;
        break;
      default:
        file[at] = static_cast<char>(file[at] ^ (1 << (count % 8)));
    }
  }
  return file;
}

}  // namespace fovea::reference
