// The door of this folder: functions as a source of sites.
//
//   symbol_list --> choice --> call_sites --> body --> file_code --> decode_x86, decode_arm64
//                                  |
//                                  +--> arguments --> abi, debug_info --> dwarf_type
#pragma once

#include "sites/source.h"

namespace proctap::functions {

// A file that is not a 64-bit program or library for x86-64 or arm64 has no functions.
SiteSource with_functions(MarkerSource markers);

}  // namespace proctap::functions
