#include "fovea/picture/painter.h"

#include <agg_conv_stroke.h>
#include <agg_ellipse.h>
#include <agg_path_storage.h>
#include <agg_pixfmt_rgb.h>
#include <agg_rasterizer_scanline_aa.h>
#include <agg_renderer_scanline.h>
#include <agg_scanline_u.h>

#include <cmath>

namespace fovea::picture {

class Painter::Impl {
 public:
  explicit Impl(image::ColourImage& picture)
      : rows_(reinterpret_cast<uint8_t*>(picture.pixels.data()), picture.size.width,
              picture.size.height, picture.size.width * static_cast<int>(sizeof(image::Rgb))) {
    rasterizer_.clip_box(0, 0, picture.size.width, picture.size.height);
    outline_.line_cap(agg::round_cap);
    outline_.line_join(agg::round_join);
  }

  void Stroke(std::span<const Point> points, double width, Ink ink) {
    path_.remove_all();
    path_.move_to(points[0].x, points[0].y);
    for (const Point& point : points.subspan(1)) path_.line_to(point.x, point.y);
    outline_.width(width);
    Fill(outline_, ink);
  }

  template <typename Shape>
  void Fill(Shape& shape, Ink ink) {
    rasterizer_.reset();
    rasterizer_.add_path(shape);
    const agg::rgba8 colour(ink.colour[0], ink.colour[1], ink.colour[2],
                            std::lround(255 * ink.opacity));
    agg::render_scanlines_aa_solid(rasterizer_, scanline_, renderer_, colour);
  }

 private:
  agg::rendering_buffer rows_;
  agg::pixfmt_rgb24 pixels_{rows_};
  agg::renderer_base<agg::pixfmt_rgb24> renderer_{pixels_};
  agg::rasterizer_scanline_aa<agg::rasterizer_sl_clip_dbl> rasterizer_;
  agg::scanline_u8 scanline_;
  agg::path_storage path_;
  agg::conv_stroke<agg::path_storage> outline_{path_};
};

Painter::Painter(image::ColourImage& picture) : impl_(std::make_unique<Impl>(picture)) {}
Painter::~Painter() = default;

void Painter::Stroke(std::span<const Point> points, double width, Ink ink) {
  if (!points.empty()) impl_->Stroke(points, width, ink);
}

void Painter::Dot(Point centre, double radius, Ink ink) {
  agg::ellipse disc(centre.x, centre.y, radius, radius);
  impl_->Fill(disc, ink);
}

}  // namespace fovea::picture
