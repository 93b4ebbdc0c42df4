// Markers, spans and statistics in words: what `text` and `bare` share.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "output/format/buffer.h"
#include "output/format/per_marker.h"
#include "proctap/event.h"

namespace proctap::output {

// A target's text so that a terminal only displays it; "(null)" or the like if there is none.
void append_shown(Buffer& out, Text value);

// A line for each frame.
void append_stack(Buffer& out, std::span<const Frame> stack, bool truncated);

// Each call appends the rest of a line, its end, and any indented lines that belong below it.
class Messages {
 public:
  void append(Buffer& out, const event::Marker& marker);
  void append(Buffer& out, const event::Span& span);

 private:
  // A message, split at its fields.
  struct Pattern {
    struct Field {
      std::string lead;
      std::size_t parameter;
    };

    explicit Pattern(const MarkerInfo& info);

    std::vector<Field> fields;
    std::string end;
  };

  void append_message(Buffer& out, const event::Marker& marker);

  PerMarker<Pattern> patterns_;
};

// The rows that one interval's `stats` events make up.
class StatsTable {
 public:
  // Whether this row begins a table, which wants a heading.
  bool begins_table(const Event& event);
  // Another line came between the rows.
  void interrupt() { open_ = false; }

  static void append_heading(Buffer& out, const event::Stats& stats);
  void append_row(Buffer& out, const event::Stats& stats) const;

 private:
  // Each job has intervals of its own.
  struct Intervals {
    bool is_sliver = false;  // the last is too short for a rate to mean anything
    std::uint64_t begun_ns = 0;
    std::uint64_t shortest_ns = 0;
  };

  bool open_ = false;
  bool of_spans_ = false, of_sums_ = false;
  std::string job_;  // of the last row
  std::map<std::string, Intervals> by_job_{{job_, {}}};
};

}  // namespace proctap::output
