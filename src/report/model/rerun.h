// A shell command that runs a recorded process again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/model/processes.h"

namespace proctap::report {

struct Rerun {
  // One line of printable text. None if a part of it is unknown or was cut, since the rest could
  // do harm on its own.
  std::optional<std::string> command{};
  // Why there is none, or how it differs from what ran.
  std::vector<std::string> notes{};
};

Rerun rerun_of(const ProcessRecord& process);

// A word that a shell reads back as exactly `bytes`, and that a terminal only displays. It has the
// form $'...' if the bytes are not all printable.
std::string exact_word(std::string_view bytes);

}  // namespace proctap::report
