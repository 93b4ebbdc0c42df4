// `proctap top`.
#pragma once

#include "proctap/options.h"

namespace proctap::cli {

// Returns the exit status.
int run_top(const Options& options);

}  // namespace proctap::cli
