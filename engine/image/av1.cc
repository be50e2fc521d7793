// One AV1 frame, through dav1d.

#include <dav1d/dav1d.h>

#include <cerrno>
#include <new>

#include "fovea/image/boxes.h"
#include "fovea/image/frame_codec.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

void Check(int status) {
  if (status == DAV1D_ERR(ENOMEM)) throw std::bad_alloc();
  if (status == DAV1D_ERR(ERANGE)) ThrowCorrupt("AVIF", "a frame is larger than its header says");
  if (status < 0) ThrowCorrupt("AVIF", "its compressed pixels are damaged");
}

bool IsDeep(Bytes av1c) { return (BigEndianAt(av1c, 2, 1) & 0x40U) != 0; }

Planes PlanesOf(const Dav1dPicture& picture) {
  const Dav1dPictureParameters& shape = picture.p;
  Planes image = {.matrix = {picture.seq_hdr->mtrx, picture.seq_hdr->color_range != 0}};
  for (int c = 0; c < (shape.layout == DAV1D_PIXEL_LAYOUT_I400 ? 1 : 3); ++c) {
    const Size step = {c > 0 && shape.layout != DAV1D_PIXEL_LAYOUT_I444 ? 2 : 1,
                       c > 0 && shape.layout == DAV1D_PIXEL_LAYOUT_I420 ? 2 : 1};
    image.planes.push_back(
        {.samples = picture.data[c],
         .sample_bytes = shape.bpc > 8 ? 2U : 1U,
         .stride_bytes = picture.stride[c > 0 ? 1 : 0],
         .size = {(shape.w - 1) / step.width + 1, (shape.h - 1) / step.height + 1},
         .bits = shape.bpc,
         .step = step});
  }
  return image;
}

void DecodeFrame(const CodedFrame& frame, const FrameVisitor& visit) {
  Dav1dSettings settings;
  dav1d_default_settings(&settings);
  settings.n_threads = 1;
  settings.max_frame_delay = 1;
  settings.all_layers = 0;  // Of a progressive image, only the last.
  settings.frame_size_limit = frame.most.pixels();
  settings.logger.callback = nullptr;
  Dav1dContext* context = nullptr;
  Check(dav1d_open(&context, &settings));
  const Owned<Dav1dContext*, dav1d_close> close(&context);

  Dav1dData data{};
  Check(dav1d_data_wrap(
      &data, AsUint8(frame.data), frame.data.size(), [](const uint8_t*, void*) {}, nullptr));
  const Owned<Dav1dData, dav1d_data_unref> release_data(&data);
  Check(dav1d_send_data(context, &data));
  Dav1dPicture picture{};
  int status = dav1d_get_picture(context, &picture);
  // A second call says that no further layer will come.
  if (status == DAV1D_ERR(EAGAIN)) status = dav1d_get_picture(context, &picture);
  Check(status);
  const Owned<Dav1dPicture, dav1d_picture_unref> release_picture(&picture);
  visit(PlanesOf(picture));
}

}  // namespace

const FrameCodec kAv1 = {"av01", "av1C", IsDeep, DecodeFrame};

}  // namespace fovea::image
