// Some programs copy their code to anonymous memory, to have it in huge pages. A probe belongs to
// the file, so a copy that is made before arming never fires. One that is made after it has a
// breakpoint that the kernel does not know, and the process dies of SIGTRAP when it gets there.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "kernel/links.h"
#include "target/procfs.h"

namespace proctap::attach {

// Whether the process has loaded the file of `mapping`, but some probe is in none of its code.
bool has_lost_code(std::span<const target::Mapping> mappings, const target::Mapping& mapping,
                   std::span<const kernel::Probe> probes);

// For a program that is known to do this: the setting with which it does.
std::optional<std::string> setting_that_copies_code(const std::string& path);

}  // namespace proctap::attach
