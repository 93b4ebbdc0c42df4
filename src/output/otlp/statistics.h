// A row of statistics as OTLP metrics.
#pragma once

#include <cstdint>

#include "output/format/buffer.h"
#include "proctap/event.h"

namespace proctap::output::otlp {

// Appends the members of a list of metrics, each with one point for the interval up to `unix_ns`.
void append_metrics(Buffer& out, const event::Stats& stats, std::int64_t unix_ns);

}  // namespace proctap::output::otlp
