// The rows for proctap::Options, in the groups that --help shows.
#pragma once

#include "options/row.h"
#include "proctap/error.h"
#include "proctap/options.h"

namespace proctap::options {

Rows<Options> target_rows();
Rows<Options> launch_rows();  // for the command that `trace` starts
Rows<Options> marker_rows();
Rows<Options> event_rows();
Rows<Options> limit_rows();

// All of the above.
Rows<Options> tracing_rows();

// `list` takes this option too.
inline constexpr Usage kDefsUsage{.name = "defs",
                                  .value = "FILE",
                                  .help =
                                      "read signatures from a DTrace provider file or a JSON "
                                      "catalog, or those of ruby, php or libvirt",
                                  .repeats = true,
                                  .completion = Completion::file};

// Refuses a value that its row does not allow.
Result<> check_ranges(const Options& options);

}  // namespace proctap::options
