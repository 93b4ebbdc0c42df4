// The chosen functions of one file, as `proctap list -F` shows them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sites/site.h"

namespace proctap::catalog {

// `pid` is the process that has the file mapped. Both are empty if it has no chosen function.
std::string format_function_table(const std::string& path, std::optional<std::int32_t> pid,
                                  const FileSites& file);
std::string format_function_json(const std::string& path, std::optional<std::int32_t> pid,
                                 const FileSites& file);

}  // namespace proctap::catalog
