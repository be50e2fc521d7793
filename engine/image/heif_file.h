// The items of a HEIF file (ISO/IEC 23008-12), which HEIC and AVIF both are. This container is
// ours because Debian 12's libheif rejects what current iPhones write, and because it and libavif
// each link several video encoders. Pixels are left to the decoders that those two use.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/image/boxes.h"

namespace fovea::image {

struct HeifItem {
  struct Reference {
    std::string_view type;
    uint32_t to = 0;
  };

  uint32_t id = 0;
  std::string_view type;
  bool is_encrypted = false;
  std::vector<Box> properties;  // In the order in which they apply.
  std::vector<Reference> references;

  // Where its data is: `extents` are offsets and lengths, and the offsets count from `base`.
  int construction = 0;
  uint64_t base = 0;
  std::vector<std::pair<uint64_t, uint64_t>> extents;

  // As FindBox does.
  Bytes Property(std::string_view property, std::string_view prefix = {}) const;
  std::vector<uint32_t> Targets(std::string_view reference) const;
};

// Whether the file's `ftyp` box names this brand.
bool HasBrand(Bytes file, std::string_view brand);

// Its methods throw an Error that calls the file by `name`. The bytes must outlive it.
class HeifFile {
 public:
  HeifFile(Bytes file, std::string_view name);

  std::string_view name() const { return name_; }
  const HeifItem& primary() const { return Item(primary_id_); }
  const HeifItem& Item(uint32_t id) const;

  // The items that have a reference of this type to `item`, whatever else they refer to.
  std::vector<const HeifItem*> Referrers(std::string_view reference, const HeifItem& item) const;

  // Throws unless all of the item's data is in the file.
  size_t SizeOf(const HeifItem& item) const;
  std::string DataOf(const HeifItem& item) const;

 private:
  class Cursor;

  void ReadTypes(Cursor iinf);
  void ReadLocations(Cursor iloc);
  void ReadReferences(Cursor iref);
  void ReadProperties(Bytes iprp);
  HeifItem& Entry(uint64_t id);
  void CountEntry();
  std::vector<Bytes> PartsOf(const HeifItem& item) const;

  Bytes file_;
  std::string_view name_;
  Bytes inline_data_;
  uint32_t primary_id_ = 0;
  std::map<uint32_t, HeifItem> items_;
  size_t entries_ = 0;
};

}  // namespace fovea::image
