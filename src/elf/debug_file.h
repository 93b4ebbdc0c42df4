// Finding the separate debug file of a stripped one, on disk only.
#pragma once

#include "base/handle.h"
#include "elf/elf_file.h"
#include "elf/origin.h"

namespace proctap::elf {

// Looks by build id and by .gnu_debuglink, below the origin's root and then our own. The result has
// the build id of `file` or, if that has none, the checksum in its link. Empty if none is found.
Fd open_debug_file(const ElfFile& file, const FileOrigin& origin);

// The file with the DWARF that dwz has moved out of several others, of which `user` gives its
// `path` and `build_id`. It is looked for below the same roots.
Fd open_shared_debug_file(int user, const std::string& path, const std::string& build_id,
                          const FileOrigin& origin);

}  // namespace proctap::elf
