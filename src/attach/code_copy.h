// Takes breakpoints out of a process's own copy of its code.
//
// The kernel knows a breakpoint by its file and offset. In a copy it is a stray one, and kills the
// process with SIGTRAP. Memory counts as a copy of a site if the bytes around it are the file's, so
// nothing is written to other code that has come to the same address.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "attach/code_file.h"
#include "target/procfs.h"

namespace proctap::attach {

class CodeCopy {
 public:
  enum class Repair : std::uint8_t { not_a_copy, clean, unwritable };

  // The process should be stopped.
  CodeCopy(target::Pid pid, const CodeFile& file);

  // The file's offsets at which a breakpoint can be, in order.
  [[nodiscard]] const std::vector<std::uint64_t>& offsets() const { return offsets_; }

  // Puts the file's bytes back if `address` has a copy of the site at `offset`.
  Repair repair(std::uint64_t address, std::uint64_t offset);

  // If the instruction at `offset` does nothing, how long it is.
  [[nodiscard]] std::optional<std::uint64_t> size_if_nop(std::uint64_t offset) const;

 private:
  [[nodiscard]] bool may_be_patched(std::uint64_t offset) const;

  const CodeFile& file_;
  Fd memory_;
  std::vector<std::uint64_t> offsets_;
};

}  // namespace proctap::attach
