// `proctap show`: a recording, or a part of it, as text or as a recording again.
#pragma once

#include <string>

#include "cli/input.h"
#include "output/output.h"
#include "proctap/error.h"

namespace proctap::cli {

struct ShowRequest {
  output::Format format = output::Format::text;
  std::string output{};  // empty: standard output
};

Result<> run_show(const InputRequest& input, const ShowRequest& request);

}  // namespace proctap::cli
