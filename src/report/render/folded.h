// A recording's stacks in the folded format that flame graph tools read.
#pragma once

#include <cstdint>

#include "report/read/recording.h"
#include "report/render/destination.h"

namespace proctap::report {

enum class Weight : std::uint8_t {
  automatic,  // `time` if all the stacks are those of spans, and else `count`
  count,      // each marker and span is 1
  time,       // a span is its nanoseconds without those of the spans inside it
};

// Fails if no stack has any weight. Warns of whatever the result lacks.
Result<> export_folded(const Source& source, Weight weight, Destination& out);

}  // namespace proctap::report
