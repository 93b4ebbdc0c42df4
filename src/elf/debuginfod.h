// Debug files from the servers in DEBUGINFOD_URLS. Without that variable nothing is asked of any.
#pragma once

#include <string>

#include "base/handle.h"
#include "proctap/error.h"

namespace proctap::elf {

// Blocks until the file is in libdebuginfod's cache. Empty if no server is named, or none has it.
Result<Fd> fetch_debug_file(const std::string& build_id);

}  // namespace proctap::elf
