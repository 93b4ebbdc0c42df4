// Everything that the command line and the configuration file can say.
#pragma once

#include <string>
#include <vector>

#include "cli/export.h"
#include "cli/report.h"
#include "cli/show.h"
#include "output/output.h"
#include "proctap/options.h"

namespace proctap::cli {

// One [[job]] of the configuration, or all of a request that has none.
struct JobRequest {
  std::string name{};
  Options options{};
  output::Settings output{};
  // The same for jobs that write to one place. It is empty for the top level's, wherever that is.
  std::string stream{};

  [[nodiscard]] Error about(const Error& error) const {
    return name.empty() ? error : error.within(output::job_context(name));
  }
};

// Each command reads the members that its own options set.
struct Request {
  Options options{};
  output::Settings output{};
  InputRequest input{};
  ShowRequest show{};
  ReportRequest report{};
  ExportRequest export_{};
  std::string config{};
  bool check = false;
  bool json = false;               // of `list` and `doctor`
  std::vector<JobRequest> jobs{};  // from load_request(), which gives at least one
};

}  // namespace proctap::cli
