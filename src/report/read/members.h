// Finding the members of one JSON object by name, for a reader that asks for many.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/short_text.h"
#include "report/read/json.h"

namespace proctap::report {

// It answers as the object's own operator[] does, but mostly without a search.
class Members {
 public:
  // `object` must outlast its use.
  void index(const Json& object) {
    std::uint64_t used = 0;
    for (const Json& member : object) {
      const std::size_t slot = slot_of(member.key());
      if ((used >> slot & 1U) == 0) first_.at(slot) = &member;
      used |= std::uint64_t{1} << slot;
    }
    used_ = used;
    end_ = object.end();
  }

  // Inlined, so that the slot of a literal name is a constant.
  [[gnu::always_inline]] const Json& operator[](std::string_view key) const {
    const std::size_t slot = slot_of(key);
    if ((used_ >> slot & 1U) == 0) return Json::kAbsent;
    for (Json::Iterator at(first_.at(slot)); at != end_; ++at) {
      if (same_text((*at).key(), key)) return *at;
    }
    return Json::kAbsent;
  }

 private:
  static constexpr std::size_t kSlots = 64;

  // Any function would be right. Of a hit's fields, only `type` and `time` share a slot here.
  static constexpr std::size_t slot_of(std::string_view key) {
    if (key.empty()) return 0;
    return (key.size() + static_cast<unsigned char>(key.front()) * std::size_t{4} +
            static_cast<unsigned char>(key.back()) * std::size_t{3}) %
           kSlots;
  }

  std::uint64_t used_ = 0;                   // a bit for each slot
  std::array<const Json*, kSlots> first_{};  // the first member in each slot that is used
  Json::Iterator end_{nullptr};
};

}  // namespace proctap::report
