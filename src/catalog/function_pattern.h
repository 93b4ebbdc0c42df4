// One --function option: [FILE:]NAME[(ARG:TYPE, ...)][ -> TYPE].
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "proctap/error.h"
#include "proctap/options.h"
#include "sites/function_query.h"

namespace proctap::catalog {

Result<FunctionPattern> parse_function_pattern(std::string_view text);

Result<FunctionQuery> parse_function_query(const Options& options);

// Whether the options can give spans: with --spans, or with a function's `-> TYPE`.
bool gives_spans(const Options& options);

}  // namespace proctap::catalog
