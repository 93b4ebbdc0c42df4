// Where a VM keeps a port's values. The release says where to expect them, and the code of the
// functions that every VM exports for drivers and NIFs must agree.
#pragma once

#include "beam/image.h"
#include "proctap/error.h"
#include "sites/beam.h"

namespace proctap::beam {

// What the kernel will know the file's processes by. It has no layout yet.
BeamVm identify_vm(const elf::ElfFile& file);

// The error names the build that is refused, in words that can follow "cannot probe the drivers:".
Result<BeamLayout> read_layout(const Image& vm);

}  // namespace proctap::beam
