// The lines of a recording, with what they say beyond their events.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proctap/event.h"

namespace proctap::report {

// Valid only during the call that passes it.
struct RecordedLine {
  const Event* event = nullptr;  // null if its type is unknown
  std::optional<std::uint64_t> seq{};
  bool repeat = false;      // it opens a later file of its run
  bool seen = false;        // a `start` that came before, and now only returns to its run
  std::string_view text{};  // empty in a slice
};

class LineSink {
 public:
  LineSink() = default;
  LineSink(const LineSink&) = delete;
  LineSink& operator=(const LineSink&) = delete;
  virtual ~LineSink() = default;

  // Is shown every line as it is read, whether or not a filter lets it through to take().
  virtual void preview(const RecordedLine& /*line*/) {}
  virtual void take(const RecordedLine& line) = 0;
  // The next line may be long in coming.
  virtual void flush() {}
  // True ends the reading.
  [[nodiscard]] virtual bool closed() const = 0;
  // Whether a line that cannot be read would matter, if it came next.
  [[nodiscard]] virtual bool minds_next() const { return true; }
};

}  // namespace proctap::report
