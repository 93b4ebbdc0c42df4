// `proctap export`: a recording as a timeline, or as stacks for a flame graph.
#pragma once

#include <string>
#include <vector>

#include "proctap/error.h"

namespace proctap::cli {

struct ExportRequest {
  std::vector<std::string> files{};  // none, or "-": standard input
  std::string to{};                  // "perfetto", "html" or "folded"
  std::string output{};              // empty: standard output
  bool skip_bad_lines = false;
  std::string weight{};  // for "folded": "count" or "time"; empty: as the recording suggests
};

Result<> run_export(const ExportRequest& request);

}  // namespace proctap::cli
