// How the running program was linked.
#pragma once

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <span>

namespace proctap {

// True of the binary from `scripts/package --static`, which can load no library: neither
// libdebuginfod nor those that know other users than the ones in /etc/passwd.
inline bool is_linked_statically() {
  const auto* first = reinterpret_cast<const ElfW(Phdr)*>(::getauxval(AT_PHDR));
  return std::ranges::none_of(std::span(first, ::getauxval(AT_PHNUM)),
                              [](const auto& header) { return header.p_type == PT_INTERP; });
}

}  // namespace proctap
