// The TOML configuration file, in which each key is a long option.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/option.h"
#include "proctap/error.h"

namespace proctap::cli {

inline constexpr std::size_t kLargestConfig = std::size_t{1} << 20U;
inline constexpr std::size_t kMostJobs = 16;

// The top level, or one [[job]].
struct ConfigSection {
  std::string job{};
  std::size_t line = 0;
  std::vector<const Option*> keys{};  // those with an empty list have no value
  std::vector<Assignment> values{};   // in the order of their lines
};

// The top level, and then the jobs. `options` are their possible keys, and `path` only goes into
// errors. Whether a value suits its option is left to Option::store.
Result<std::vector<ConfigSection>> parse_config(std::string_view text, const std::string& path,
                                                std::span<const Option* const> options);

// "PATH:LINE", for Error::within.
std::string config_place(const std::string& path, std::size_t line);

}  // namespace proctap::cli
