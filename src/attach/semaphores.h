// Whether the kernel would raise a marker's semaphore where the program reads it.
//
// The kernel finds a semaphore by its offset in the file, in the first writable mapping of that
// page. lld and mold can map one page twice: for the data that is read-only after relocation, and
// for the rest. The kernel takes the right one only once the first has been made read-only.
#pragma once

#include <cstdint>

#include "attach/code_file.h"
#include "target/procfs.h"

namespace proctap::attach {

// For a file with such a page. False also if the process's mappings cannot be read.
bool is_relocated(target::Pid pid, const CodeFile& file, std::uint64_t semaphore_offset);

}  // namespace proctap::attach
