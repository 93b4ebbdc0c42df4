// Whether a running tracer can take new options.
#pragma once

#include "proctap/error.h"
#include "proctap/options.h"

namespace proctap::options {

// Refuses a change to an option whose row is `fixed`, and any reload of what is no collector.
Result<> check_reloadable(const Options& running, const Options& next);

}  // namespace proctap::options
