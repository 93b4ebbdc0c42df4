// `proctap export`: a recording as a timeline, as stacks for a flame graph, or as OTLP.
#pragma once

#include <string>

#include "cli/input.h"
#include "proctap/error.h"

namespace proctap::cli {

struct ExportRequest {
  std::string to{};      // "perfetto", "html", "folded" or "otlp"
  std::string output{};  // empty: standard output
  std::string weight{};  // for "folded": "count" or "time"; empty: as the recording suggests
};

Result<> run_export(const InputRequest& input, const ExportRequest& request);

}  // namespace proctap::cli
