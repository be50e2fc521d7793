#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <unordered_map>
#include <utility>

namespace fovea::pool {

// A queue in which callers take turns, so that one caller's backlog delays another by one item.
// Its owner must lock it.
template <typename Item>
class FairQueue {
 public:
  size_t size() const { return size_; }

  void Push(uint64_t caller, Item item) {
    auto [place, is_new] = places_.try_emplace(caller);
    if (is_new) place->second = lines_.insert(lines_.end(), Line{caller, {}});
    place->second->items.push_back(std::move(item));
    ++size_;
  }

  // The next item that `suits`. Its caller goes to the back.
  template <typename Predicate>
  std::optional<Item> Pop(Predicate suits) {
    for (auto line = lines_.begin(); line != lines_.end(); ++line) {
      const auto found = std::ranges::find_if(line->items, suits);
      if (found == line->items.end()) continue;
      std::optional<Item> item = std::move(*found);
      line->items.erase(found);
      --size_;
      if (line->items.empty()) {
        places_.erase(line->caller);
        lines_.erase(line);
      } else {
        lines_.splice(lines_.end(), lines_, line);
      }
      return item;
    }
    return std::nullopt;
  }

  std::optional<Item> Pop() {
    return Pop([](const Item&) { return true; });
  }

  void SendToBack(uint64_t caller) {
    const auto place = places_.find(caller);
    if (place != places_.end()) lines_.splice(lines_.end(), lines_, place->second);
  }

  // Takes out all of one caller's items.
  std::list<Item> Remove(uint64_t caller) {
    const auto place = places_.find(caller);
    if (place == places_.end()) return {};
    std::list<Item> items = std::move(place->second->items);
    size_ -= items.size();
    lines_.erase(place->second);
    places_.erase(place);
    return items;
  }

 private:
  struct Line {
    uint64_t caller;
    std::list<Item> items;
  };

  std::list<Line> lines_;
  std::unordered_map<uint64_t, typename std::list<Line>::iterator> places_;
  size_t size_ = 0;
};

}  // namespace fovea::pool
