#include "fovea/rpc/options.h"

#include <fmt/core.h>
#include <google/protobuf/unknown_field_set.h>

#include "fovea/core/error.h"
#include "fovea/core/version.h"

namespace fovea::server {
namespace {

// A newer client's option must not be ignored in silence.
template <typename Message>
void RequireKnownFields(const Message& message) {
  const auto& unknown = Message::GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return;
  throw Error(Reason::kInvalidOption,
              fmt::format("fovea {} does not know field {} of {}; leave it unset, or upgrade the "
                          "server",
                          Version(), unknown.field(0).number(), Message::descriptor()->name()));
}

// The variant's value, which is reset to the defaults unless it is a T already.
template <typename T, typename Variant>
T& Choose(Variant& variant) {
  return std::holds_alternative<T>(variant) ? std::get<T>(variant) : variant.template emplace<T>();
}

void Read(const v1::SiftOptions& from, SiftOptions& to) {
  RequireKnownFields(from);
  if (from.has_layers()) to.layers = from.layers();
  if (from.has_contrast_threshold()) to.contrast_threshold = from.contrast_threshold();
  if (from.has_edge_threshold()) to.edge_threshold = from.edge_threshold();
  if (from.has_sigma()) to.sigma = from.sigma();
  if (from.has_upsample()) to.upsample = from.upsample();
  if (from.has_octaves()) to.octaves = from.octaves();
  if (from.has_upright()) to.upright = from.upright();
  if (from.has_max_orientations()) to.max_orientations = from.max_orientations();
  if (from.has_root()) to.root = from.root();
  if (from.has_dsp()) to.dsp = from.dsp();
  if (from.has_dsp_scales()) to.dsp_scales = from.dsp_scales();
  if (from.has_dsp_min_scale()) to.dsp_min_scale = from.dsp_min_scale();
  if (from.has_dsp_max_scale()) to.dsp_max_scale = from.dsp_max_scale();
  if (from.has_affine()) to.affine = from.affine();
  if (from.orientation_method() != v1::SIFT_ORIENTATION_METHOD_UNSPECIFIED) {
    to.orientation_method = static_cast<SiftOrientationMethod>(from.orientation_method());
  }
  if (from.descriptor_type() != v1::DESCRIPTOR_TYPE_UNSPECIFIED) {
    to.descriptor_type = static_cast<DescriptorType>(from.descriptor_type());
  }
}

void Read(const v1::SurfOptions& from, SurfOptions& to) {
  RequireKnownFields(from);
  if (from.has_hessian_threshold()) to.hessian_threshold = from.hessian_threshold();
  if (from.has_octaves()) to.octaves = from.octaves();
  if (from.has_layers()) to.layers = from.layers();
  if (from.has_extended()) to.extended = from.extended();
  if (from.has_upright()) to.upright = from.upright();
}

void Read(const v1::FastOptions& from, FastOptions& to) {
  RequireKnownFields(from);
  if (from.has_threshold()) to.threshold = from.threshold();
  if (from.has_levels()) to.levels = from.levels();
}

void Read(const v1::FreakOptions& from, FreakOptions& to) {
  RequireKnownFields(from);
  if (from.has_pattern_scale()) to.pattern_scale = from.pattern_scale();
  if (from.has_octaves()) to.octaves = from.octaves();
  if (from.has_normalize_orientation()) to.normalize_orientation = from.normalize_orientation();
  if (from.has_normalize_scale()) to.normalize_scale = from.normalize_scale();
  if (!from.pairs().empty()) to.pairs.assign(from.pairs().begin(), from.pairs().end());
  if (from.has_fast()) Read(from.fast(), Choose<FastOptions>(to.detector));
  if (from.has_sift()) Read(from.sift(), Choose<SiftOptions>(to.detector));
  if (from.has_surf()) Read(from.surf(), Choose<SurfOptions>(to.detector));
}

// Each Write sets its own member of the parent's oneof.

template <typename Parent>
void Write(const SiftOptions& from, Parent& parent) {
  v1::SiftOptions& to = *parent.mutable_sift();
  to.set_layers(from.layers);
  to.set_contrast_threshold(from.contrast_threshold);
  to.set_edge_threshold(from.edge_threshold);
  to.set_sigma(from.sigma);
  to.set_upsample(from.upsample);
  to.set_octaves(from.octaves);
  to.set_upright(from.upright);
  to.set_max_orientations(from.max_orientations);
  to.set_orientation_method(static_cast<v1::SiftOrientationMethod>(from.orientation_method));
  to.set_root(from.root);
  to.set_descriptor_type(static_cast<v1::DescriptorType>(from.descriptor_type));
  to.set_dsp(from.dsp);
  to.set_dsp_scales(from.dsp_scales);
  to.set_dsp_min_scale(from.dsp_min_scale);
  to.set_dsp_max_scale(from.dsp_max_scale);
  to.set_affine(from.affine);
}

template <typename Parent>
void Write(const SurfOptions& from, Parent& parent) {
  v1::SurfOptions& to = *parent.mutable_surf();
  to.set_hessian_threshold(from.hessian_threshold);
  to.set_octaves(from.octaves);
  to.set_layers(from.layers);
  to.set_extended(from.extended);
  to.set_upright(from.upright);
}

void Write(const FastOptions& from, v1::FreakOptions& parent) {
  parent.mutable_fast()->set_threshold(from.threshold);
  parent.mutable_fast()->set_levels(from.levels);
}

void Write(const FreakOptions& from, v1::ExtractOptions& parent) {
  v1::FreakOptions& to = *parent.mutable_freak();
  to.set_pattern_scale(from.pattern_scale);
  to.set_octaves(from.octaves);
  to.set_normalize_orientation(from.normalize_orientation);
  to.set_normalize_scale(from.normalize_scale);
  to.mutable_pairs()->Assign(from.pairs.begin(), from.pairs.end());
  std::visit([&](const auto& detector) { Write(detector, to); }, from.detector);
}

// FAST's usual way has no name in the API.
SelectionMethod SelectionInEffect(const ExtractOptions& options) {
  const auto* freak = std::get_if<FreakOptions>(&options.algorithm);
  const bool fast = freak != nullptr && std::holds_alternative<FastOptions>(freak->detector);
  return options.selection == SelectionMethod::kUsual && !fast ? SelectionMethod::kStrongest
                                                               : options.selection;
}

}  // namespace

ExtractOptions ReadOptions(const v1::ExtractOptions& message) {
  RequireKnownFields(message);
  ExtractOptions options;
  if (message.has_surf()) options.algorithm = SurfOptions();
  if (message.has_freak()) options.algorithm = FreakOptions();
  ApplyPreset(message.preset(), options);

  if (message.has_sift()) Read(message.sift(), Choose<SiftOptions>(options.algorithm));
  if (message.has_surf()) Read(message.surf(), Choose<SurfOptions>(options.algorithm));
  if (message.has_freak()) Read(message.freak(), Choose<FreakOptions>(options.algorithm));
  if (message.has_max_features()) options.max_features = message.max_features();
  if (message.has_min_features()) options.min_features = message.min_features();
  if (message.has_one_per_pixel()) options.one_per_pixel = message.one_per_pixel();
  if (message.selection() != v1::SELECTION_UNSPECIFIED) {
    options.selection = static_cast<SelectionMethod>(message.selection());
  }
  if (message.has_max_size()) options.max_size = message.max_size();
  if (message.has_detect_only()) options.detect_only = message.detect_only();
  if (message.has_opencv_conventions()) options.opencv_conventions = message.opencv_conventions();
  if (message.has_stored_pixels()) options.decode.stored_pixels = message.stored_pixels();
  if (message.has_stretch_contrast()) options.decode.stretch_contrast = message.stretch_contrast();
  return options;
}

void WriteOptions(const ExtractOptions& options, v1::ExtractOptions& message) {
  std::visit([&](const auto& algorithm) { Write(algorithm, message); }, options.algorithm);
  message.set_preset(options.preset);
  message.set_max_features(options.max_features);
  message.set_min_features(options.min_features);
  message.set_one_per_pixel(options.one_per_pixel);
  message.set_selection(static_cast<v1::Selection>(SelectionInEffect(options)));
  message.set_max_size(options.max_size);
  message.set_detect_only(options.detect_only);
  message.set_opencv_conventions(options.opencv_conventions);
  message.set_stored_pixels(options.decode.stored_pixels);
  message.set_stretch_contrast(options.decode.stretch_contrast);
}

MatchOptions ReadOptions(const v1::MatchOptions& message) {
  RequireKnownFields(message);
  MatchOptions options;
  if (message.has_ratio()) options.ratio = message.ratio();
  if (message.has_mutual()) options.mutual = message.mutual();
  if (message.has_max_distance()) options.max_distance = message.max_distance();
  if (message.has_two_way_ratio()) options.two_way_ratio = message.two_way_ratio();
  if (message.has_second_nearest()) options.second_nearest = message.second_nearest();
  return options;
}

void WriteOptions(const MatchOptions& options, v1::MatchOptions& message) {
  message.set_ratio(options.ratio);
  message.set_mutual(options.mutual);
  message.set_max_distance(options.max_distance);
  // A caller that knows only the first release's options gets only those.
  if (options.two_way_ratio) message.set_two_way_ratio(true);
  if (options.second_nearest) message.set_second_nearest(true);
}

VerifyOptions ReadOptions(const v1::VerifyOptions& message) {
  RequireKnownFields(message);
  VerifyOptions options;
  if (!v1::GeometryModel_IsValid(message.model())) {
    throw Error(Reason::kInvalidOption, fmt::format("fovea {} does not know the geometry model {}",
                                                    Version(), static_cast<int>(message.model())));
  }
  if (message.model() != v1::GEOMETRY_MODEL_UNSPECIFIED) {
    options.model = static_cast<GeometryModel>(message.model());
  }
  if (message.has_max_error()) options.max_error = message.max_error();
  if (message.has_confidence()) options.confidence = message.confidence();
  if (message.has_min_inliers()) options.min_inliers = message.min_inliers();
  if (message.has_max_trials()) options.max_trials = message.max_trials();
  return options;
}

void WriteOptions(const VerifyOptions& options, v1::VerifyOptions& message) {
  message.set_model(static_cast<v1::GeometryModel>(options.model));
  message.set_max_error(options.max_error);
  message.set_confidence(options.confidence);
  message.set_min_inliers(options.min_inliers);
  message.set_max_trials(options.max_trials);
}

Camera ReadCamera(const v1::Camera& message) {
  RequireKnownFields(message);
  Camera camera = {static_cast<int>(message.width()), static_cast<int>(message.height()),
                   message.focal_x()};
  if (message.has_focal_y()) camera.focal_y = message.focal_y();
  if (message.has_principal_x()) camera.principal_x = message.principal_x();
  if (message.has_principal_y()) camera.principal_y = message.principal_y();
  return camera;
}

}  // namespace fovea::server
