// The files of a recording, in the order in which they were written.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/handle.h"
#include "proctap/error.h"

namespace proctap::report {

struct Input {
  std::string name;
  Fd file;                            // held from the start: a rotation may rename it
  std::optional<std::uint64_t> size;  // none for a pipe
  bool is_pipe = false;
};

// No names, or "-", is standard input. A file that is named twice is read once. Pipes cannot be
// looked into ahead of time, so with one among them the order stays as given.
Result<std::vector<Input>> open_inputs(std::span<const std::string> names);

}  // namespace proctap::report
