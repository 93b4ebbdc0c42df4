// The markers of a recording, as a formatter needs them: with small ids and lasting addresses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "proctap/event.h"

namespace proctap::cli {

class RecordedMarkers {
 public:
  // `with_words`: markers get their messages and the names of their values, where those are known.
  explicit RecordedMarkers(bool with_words) : with_words_(with_words) {}

  // Points a hit at this object's description of its marker.
  void describe(Event& event);

  // A formatter keeps something for each marker. If this returns true, it must forget that.
  bool clear_if_full();

 private:
  static constexpr std::size_t kMostMarkers = 10'000;

  void describe(event::Marker& hit);

  bool with_words_;
  std::unordered_map<std::uint32_t, MarkerInfo> markers_;  // by the reader's id
};

}  // namespace proctap::cli
