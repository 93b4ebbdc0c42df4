// Turning the command line and the configuration file into a request.
#pragma once

#include <functional>

#include "cli/arguments.h"
#include "cli/request.h"
#include "proctap/error.h"

namespace proctap::cli {

using Validator = std::function<Result<>(const Request&)>;

// What the command line alone says. Reads no file.
Result<Request> request_from_flags(const Invocation& invocation);

// The same, on top of the file that --config names, as it is now. A flag replaces all of the
// file's values for its option. What `validate` refuses is traced to its line, if it has one.
// With jobs, `validate` is given each of them, and not the top level.
Result<Request> load_request(const Invocation& invocation, const Validator& validate);

}  // namespace proctap::cli
