#include "fovea/convert/options.h"

#include <fmt/core.h>
#include <google/protobuf/reflection.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>

#include "fovea/core/error.h"
#include "fovea/core/version.h"

namespace fovea::convert {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

const FieldDescriptor* FieldOf(const Message& message, std::string_view name) {
  const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(std::string(name));
  if (field != nullptr) return field;
  throw Error(Reason::kInternal, fmt::format("{} has no field {}", message.GetTypeName(), name));
}

// A newer client's option must not be ignored in silence.
void RequireKnownFields(const Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return;
  throw Error(Reason::kInvalidOption,
              fmt::format("fovea {} does not know field {} of {}; leave it unset, or upgrade the "
                          "server",
                          Version(), unknown.field(0).number(), message.GetDescriptor()->name()));
}

// Leaves the choice as it is if the message makes none or the same.
template <typename Choice>
void Choose(const Message& from, Choice& choice) {
  ForEachMember(choice, [&]<typename Member>(const Member& defaults) {
    if (from.GetReflection()->HasField(from, FieldOf(from, Member::kName)) &&
        !std::holds_alternative<Member>(choice)) {
      choice = defaults;
    }
  });
}

template <typename T>
void ReadField(const Message& from, const FieldDescriptor* field, T& value) {
  const auto& reflection = *from.GetReflection();
  if constexpr (std::is_same_v<T, std::vector<uint32_t>>) {
    const auto entries = reflection.GetRepeatedFieldRef<uint32_t>(from, field);
    for (const uint32_t entry : entries) value.push_back(entry);
  } else if constexpr (std::is_enum_v<T>) {
    // 0 is UNSPECIFIED. A number that the enum cannot hold must not wrap round to one that is
    // valid.
    const int number = reflection.GetEnumValue(from, field);
    if (number != 0)
      value = static_cast<T>(number < 0 ? INT8_MAX : std::min<int>(number, INT8_MAX));
  } else if (!reflection.HasField(from, field)) {
    return;
  } else if constexpr (std::is_same_v<T, bool>) {
    value = reflection.GetBool(from, field);
  } else if constexpr (std::is_same_v<T, uint32_t>) {
    value = reflection.GetUInt32(from, field);
  } else if constexpr (std::is_same_v<T, double>) {
    value = reflection.GetDouble(from, field);
  } else {
    value = reflection.GetString(from, field);
  }
}

template <typename T>
void WriteField(const T& value, Message& to, const FieldDescriptor* field) {
  const auto& reflection = *to.GetReflection();
  if constexpr (std::is_same_v<T, std::vector<uint32_t>>) {
    reflection.GetMutableRepeatedFieldRef<uint32_t>(&to, field).CopyFrom(value);
  } else if constexpr (std::is_enum_v<T>) {
    reflection.SetEnumValue(&to, field, static_cast<int>(value));
  } else if constexpr (std::is_same_v<T, bool>) {
    reflection.SetBool(&to, field, value);
  } else if constexpr (std::is_same_v<T, uint32_t>) {
    reflection.SetUInt32(&to, field, value);
  } else if constexpr (std::is_same_v<T, double>) {
    reflection.SetDouble(&to, field, value);
  } else {
    reflection.SetString(&to, field, value);
  }
}

template <typename Options>
Options Read(const Message& from, Options to) {
  RequireKnownFields(from);
  Options::ForEach(to, [&]<typename T>(T& value, const Option& option) {
    if constexpr (kIsChoice<T>) {
      Choose(from, value);
      std::visit(
          [&](auto& member) {
            member =
                Read(from.GetReflection()->GetMessage(from, FieldOf(from, member.kName)), member);
          },
          value);
    } else {
      ReadField(from, FieldOf(from, option.name), value);
    }
  });
  return to;
}

template <typename Options>
void Write(const Options& from, Message& to) {
  Options::ForEach(from, [&]<typename T>(const T& value, const Option& option) {
    if constexpr (kIsChoice<T>) {
      std::visit(
          [&](const auto& member) {
            Write(member, *to.GetReflection()->MutableMessage(&to, FieldOf(to, member.kName)));
          },
          value);
    } else {
      WriteField(value, to, FieldOf(to, option.name));
    }
  });
}

}  // namespace

ExtractOptions ReadOptions(const v1::ExtractOptions& message) {
  ExtractOptions options;
  Choose(message, options.algorithm);
  ApplyPreset(message.preset(), options);
  return Read(message, options);
}

MatchOptions ReadOptions(const v1::MatchOptions& message) { return Read(message, MatchOptions()); }

VerifyOptions ReadOptions(const v1::VerifyOptions& message) {
  if (!v1::GeometryModel_IsValid(message.model())) {
    throw Error(Reason::kInvalidOption, fmt::format("fovea {} does not know the geometry model {}",
                                                    Version(), static_cast<int>(message.model())));
  }
  return Read(message, VerifyOptions());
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

void WriteOptions(const ExtractOptions& options, v1::ExtractOptions& message) {
  Write(options, message);
  // Selecting by level has no name in the API.
  if (options.selection == SelectionMethod::kUsual && !SelectsByLevel(options.algorithm))
    message.set_selection(v1::SELECTION_STRONGEST);
}

void WriteOptions(const MatchOptions& options, v1::MatchOptions& message) {
  Write(options, message);
  // A caller that knows only the first release's options gets only those.
  if (!options.two_way_ratio) message.clear_two_way_ratio();
  if (!options.second_nearest) message.clear_second_nearest();
}

void WriteOptions(const VerifyOptions& options, v1::VerifyOptions& message) {
  Write(options, message);
}

std::string_view AlgorithmName(const v1::ExtractOptions& message) {
  AlgorithmOptions algorithm;
  Choose(message, algorithm);
  return NameOf(algorithm);
}

std::string KindOf(v1::ExtractOptions message) {
  message.DiscardUnknownFields();
  // The results of a preset that this release lacks still state every field.
  if (std::ranges::count(PresetNames(), message.preset()) == 0) message.clear_preset();
  return DescriptorKind(ReadOptions(message));
}

}  // namespace fovea::convert
