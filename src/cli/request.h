// Everything that the command line and the configuration file can say.
#pragma once

#include <string>

#include "cli/export.h"
#include "cli/report.h"
#include "output/output.h"
#include "proctap/options.h"

namespace proctap::cli {

// Each command reads the members that its own options set.
struct Request {
  Options options{};
  output::Settings output{};
  ReportRequest report{};
  ExportRequest export_{};
  std::string config{};
  bool check = false;
  bool json = false;  // of `list` and `doctor`
};

}  // namespace proctap::cli
