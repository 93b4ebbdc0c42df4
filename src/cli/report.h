// `proctap report`: what happened in a recording.
#pragma once

#include <cstddef>

#include "cli/input.h"
#include "proctap/error.h"

namespace proctap::cli {

struct ReportRequest {
  bool json = false;
  std::size_t top = 10;  // rows in each ranking
  bool full = false;     // cut no table short
};

Result<> run_report(const InputRequest& input, const ReportRequest& request);

}  // namespace proctap::cli
