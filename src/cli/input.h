// Which recording `show`, `report` and `export` read, and which part of it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proctap/error.h"

namespace proctap::report {
struct Source;
}

namespace proctap::cli {

struct InputRequest {
  std::vector<std::string> files{};  // none, or "-": standard input
  bool skip_bad_lines = false;
  std::vector<std::int32_t> pids{};
  bool follow = false;
  std::vector<std::string> jobs{};
  std::optional<std::string> since{}, until{};
  std::optional<std::chrono::nanoseconds> last{};
  std::vector<std::string> markers{};
  std::vector<std::string> where{};
};

// Every error is a usage error.
Result<report::Source> source_of(const InputRequest& request);

}  // namespace proctap::cli
