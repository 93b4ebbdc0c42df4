// The door of this folder: Erlang VMs and their drivers as a source of sites.
//
//   a VM ------> layout --> releases
//     +--------> io_sites, with the calls from io_calls -----> uses
//     +--------> callback_sites, with those from drivers ----> uses
//     |
//   a driver --> late_callbacks
//
// All of them read through `image`. sites/beam.h says how the kernel uses the result.
#pragma once

#include "sites/source.h"

namespace proctap::beam {

// Adds what the query's `beam` asks for. A VM whose layout is not certain has it all as skipped
// sites, whose flaw says why.
SiteSource with_beam(SiteSource others);

}  // namespace proctap::beam
