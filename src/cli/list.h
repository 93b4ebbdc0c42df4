// proctap list: the markers and functions that files and processes have.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proctap/error.h"

namespace proctap::cli {

struct ListRequest {
  std::vector<std::int32_t> pids{};
  std::vector<std::string> files{};  // FILE and --binary; a bare name is also looked up in PATH
  std::vector<std::string> markers{};
  std::vector<std::string> functions{};
  std::vector<std::string> defs{};
  bool json = false;
};

// Writes to standard output. After a fault in one input it goes on with the others, and then fails.
Result<> run_list(const ListRequest& request);

}  // namespace proctap::cli
