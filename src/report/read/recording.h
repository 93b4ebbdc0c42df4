// Reading a recording from start to end, once, into a sink.
//
// inputs.h puts the files in order, unpacker.h decompresses them, line_reader.h splits them, json.h
// parses a line, decoder.h makes it an event, seen_lines.h drops those that came before, and
// slice.h applies a filter. The sink gets events as a tracer would deliver them, but of any number
// of runs: each belongs to the latest `start`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proctap/error.h"
#include "proctap/sink.h"
#include "report/read/filter.h"
#include "report/read/lines.h"

namespace proctap::report {

struct Source {
  std::vector<std::string> files{};  // none: standard input
  bool skip_bad_lines = false;
  Filter filter{};
  bool shows_progress = true;  // if standard error is a terminal
};

// What the files showed that the events do not.
struct ReadTotals {
  std::uint64_t missing_lines = 0;  // numbers that `seq` skips
  std::uint64_t torn_lines = 0;
  std::uint64_t bad_lines = 0;
  std::uint64_t damaged_files = 0;  // compressed ones that are cut short or corrupt
  std::uint64_t unknown_events = 0;
  std::uint64_t repeated_starts = 0;  // delivered a second time, to return to their run
};

// Stops early once the sink is closed. Fails at the first bad line, and if there is no event.
Result<ReadTotals> read_recording(const Source& source, Sink& sink);
Result<ReadTotals> read_recording(const Source& source, LineSink& sink);

}  // namespace proctap::report
