// A source of sites: a file goes in, and its sites with their operands come out.
#pragma once

#include <functional>

#include "elf/origin.h"
#include "proctap/error.h"
#include "sites/function_query.h"
#include "sites/site.h"

namespace proctap {

// `fd` is open for reading, and is not kept. Errors and warnings start with the origin's path. A
// file without sites is no error.
using MarkerSource = std::function<Result<FileSites>(int fd, const elf::FileOrigin& origin)>;

// The same, with those of the file's functions that `query` asks for.
using SiteSource = std::function<Result<FileSites>(int fd, const elf::FileOrigin& origin,
                                                   const FunctionQuery& query)>;

}  // namespace proctap
