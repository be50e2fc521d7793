#include "fovea/image/heif_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "fovea/image/exif.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

// Of all tables together. A 200-megapixel photograph in tiles of 512 has about 5,000.
constexpr size_t kMostEntries = 1 << 17;

}  // namespace

// Reads a "full box", which opens with a version and flags. One that is absent reads as empty.
class HeifFile::Cursor {
 public:
  Cursor(Bytes content, std::string_view name) : rest_(content), name_(name) {
    if (content.empty()) return;
    version_ = Next(1);
    flags_ = Next(3);
  }

  uint64_t version() const { return version_; }
  uint64_t flags() const { return flags_; }
  Bytes rest() const { return rest_; }

  Bytes Take(size_t count) {
    if (count > rest_.size()) ThrowCorrupt(name_, "one of its tables ends early");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }
  uint64_t Next(size_t count) { return BigEndianAt(Take(count), 0, count); }

  // Item ids, and most counts of items, are wider from some version on.
  uint64_t NextId(uint64_t first_wide_version) {
    return Next(version_ < first_wide_version ? 2 : 4);
  }

 private:
  Bytes rest_;
  std::string_view name_;
  uint64_t version_ = 0;
  uint64_t flags_ = 0;
};

Bytes HeifItem::Property(std::string_view property, std::string_view prefix) const {
  const auto found = std::ranges::find_if(properties, [&](const Box& box) {
    return box.type == property && HasAt(box.content, 0, prefix);
  });
  return found == properties.end() ? Bytes() : From(found->content, prefix.size());
}

std::vector<uint32_t> HeifItem::Targets(std::string_view reference) const {
  std::vector<uint32_t> targets;
  for (const Reference& each : references) {
    if (each.type == reference) targets.push_back(each.to);
  }
  return targets;
}

bool HasBrand(Bytes file, std::string_view brand) {
  if (!HasAt(file, 4, "ftyp")) return false;
  const uint64_t end = std::min<uint64_t>(BigEndianAt(file, 0, 4), 1024);
  for (uint64_t at = 8; at + 4 <= end; at += 4) {
    if (HasAt(file, at, brand)) return true;
  }
  return false;
}

HeifFile::HeifFile(Bytes file, std::string_view name) : file_(file), name_(name) {
  const Bytes meta = Cursor(FindBox(file, "meta"), name).rest();
  const auto table = [&](std::string_view type) { return Cursor(FindBox(meta, type), name); };
  if (table("pitm").rest().empty()) {
    if (!FindBox(file, "moov").empty()) {
      ThrowUnsupported(fmt::format("an image sequence in {} without a still image", name),
                       kExtractFrames);
    }
    if (!FindBox(file, "mini").empty()) ThrowUnsupported("HEIF with a minimised header");
    if (meta.empty()) ThrowTruncated(name);
    ThrowCorrupt(name, "it has no primary image");
  }
  primary_id_ = table("pitm").NextId(1);
  inline_data_ = FindBox(meta, "idat");
  ReadTypes(table("iinf"));
  ReadLocations(table("iloc"));
  ReadReferences(table("iref"));
  ReadProperties(FindBox(meta, "iprp"));
}

void HeifFile::CountEntry() {
  if (++entries_ > kMostEntries) ThrowCorrupt(name_, "its tables are far too long");
}

HeifItem& HeifFile::Entry(uint64_t id) {
  CountEntry();
  HeifItem& item = items_[id];
  item.id = id;
  return item;
}

void HeifFile::ReadTypes(Cursor iinf) {
  iinf.NextId(1);
  for (Bytes rest = iinf.rest(); !rest.empty();) {
    const Box box = NextBox(rest);
    if (box.type != "infe") continue;
    Cursor infe(box.content, name_);
    if (infe.version() < 2) continue;  // It has no type.
    HeifItem& item = Entry(infe.NextId(3));
    item.is_encrypted = infe.Next(2) != 0;
    item.type = AsText(infe.Take(4));
  }
}

void HeifFile::ReadLocations(Cursor iloc) {
  const uint64_t sizes = iloc.Next(2);
  const auto size = [&](unsigned nibble) {
    const size_t bytes = (sizes >> (12 - 4 * nibble)) & 15U;
    if (bytes > 8) ThrowCorrupt(name_, "its offsets are too wide");
    return bytes;
  };
  for (uint64_t items = iloc.NextId(2); items > 0; --items) {
    HeifItem& item = Entry(iloc.NextId(2));
    item.construction = iloc.version() == 0 ? 0 : static_cast<int>(iloc.Next(2) & 15U);
    if (iloc.Next(2) != 0) item.construction = -1;  // In another file.
    item.base = iloc.Next(size(2));
    for (uint64_t extents = iloc.Next(2); extents > 0; --extents) {
      CountEntry();
      if (iloc.version() != 0) iloc.Take(size(3));
      const uint64_t offset = iloc.Next(size(0));
      item.extents.emplace_back(offset, iloc.Next(size(1)));
    }
  }
}

void HeifFile::ReadReferences(Cursor iref) {
  const size_t id_bytes = iref.version() == 0 ? 2 : 4;
  for (Bytes rest = iref.rest(); !rest.empty();) {
    const Box box = NextBox(rest);
    HeifItem& item = Entry(BigEndianAt(box.content, 0, id_bytes));
    for (uint64_t i = 0; i < BigEndianAt(box.content, id_bytes, 2); ++i) {
      CountEntry();
      const uint32_t to = BigEndianAt(box.content, 2 + (i + 1) * id_bytes, id_bytes);
      item.references.push_back({box.type, to});
    }
  }
}

void HeifFile::ReadProperties(Bytes iprp) {
  std::vector<Box> all(1);  // They are numbered from 1.
  for (Bytes rest = FindBox(iprp, "ipco"); !rest.empty(); CountEntry())
    all.push_back(NextBox(rest));
  while (!iprp.empty()) {
    const Box box = NextBox(iprp);
    if (box.type != "ipma") continue;
    Cursor ipma(box.content, name_);
    const bool is_wide = (ipma.flags() & 1U) != 0;
    for (uint64_t items = ipma.Next(4); items > 0; --items) {
      HeifItem& item = Entry(ipma.NextId(1));
      for (uint64_t count = ipma.Next(1); count > 0; --count) {
        CountEntry();
        const uint64_t index = is_wide ? ipma.Next(2) & 0x7FFFU : ipma.Next(1) & 0x7FU;
        if (index >= all.size()) ThrowCorrupt(name_, "an item has a property that is missing");
        item.properties.push_back(all[index]);
      }
    }
  }
}

const HeifItem& HeifFile::Item(uint32_t id) const {
  const auto found = items_.find(id);
  if (found == items_.end() || found->second.type.empty()) {
    ThrowCorrupt(name_, fmt::format("its item {} is missing", id));
  }
  return found->second;
}

std::vector<const HeifItem*> HeifFile::Referrers(std::string_view reference,
                                                 const HeifItem& item) const {
  std::vector<const HeifItem*> found;
  for (const auto& [id, other] : items_) {
    if (std::ranges::count(other.Targets(reference), item.id) != 0) found.push_back(&other);
  }
  return found;
}

std::vector<Bytes> HeifFile::PartsOf(const HeifItem& item) const {
  if (item.is_encrypted) ThrowUnsupported("encrypted HEIF");
  if (item.construction != 0 && item.construction != 1) {
    ThrowUnsupported("HEIF whose data is in another file or item");
  }
  const Bytes all = From(item.construction == 0 ? file_ : inline_data_, item.base);
  std::vector<Bytes> parts;
  size_t total = 0;
  for (const auto& [offset, length] : item.extents) {
    if (!Holds(all, offset, length)) ThrowTruncated(name_);
    parts.push_back(length == 0 ? all.subspan(offset) : all.subspan(offset, length));
    total += parts.back().size();
    if (total > file_.size()) ThrowCorrupt(name_, "an item is larger than the file");
  }
  return parts;
}

size_t HeifFile::SizeOf(const HeifItem& item) const {
  size_t total = 0;
  for (const Bytes part : PartsOf(item)) total += part.size();
  return total;
}

std::string HeifFile::DataOf(const HeifItem& item) const {
  std::string data;
  for (const Bytes part : PartsOf(item)) data += AsText(part);
  return data;
}

std::string HeifExif(Bytes file) {
  const HeifFile heif(file, "HEIF");
  for (const HeifItem* item : heif.Referrers("cdsc", heif.primary())) {
    if (item->type == "Exif") return AfterExifOffset(heif.DataOf(*item));
  }
  return {};
}

}  // namespace fovea::image
