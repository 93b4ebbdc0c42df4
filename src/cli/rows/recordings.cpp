// The options of the commands that read recordings.
#include "base/errors.h"
#include "cli/rows/rows.h"
#include "options/values.h"

namespace proctap::cli {

using namespace options;

namespace {

constexpr std::string_view kExportChoices = "perfetto html folded";
constexpr std::string_view kWeightChoices = "count time";

constexpr Usage kSkipBadLinesUsage{.name = "skip-bad-lines",
                                   .help = "warn of lines that are not events, and go on"};

Result<> store_top(ReportRequest& request, std::string_view text) {
  std::uint32_t top = 0;
  PROCTAP_TRY(store(top, text));
  request.top = top;
  return {};
}

}  // namespace

Rows<ReportRequest> report_rows() {
  return {
      {.usage = kJsonUsage, .store = PROCTAP_STORE(store, json)},
      {.usage = {.name = "top", .value = "N", .help = "rows in each ranking (default 10)"},
       .store = store_top},
      {.usage = {.name = "full", .help = "show every row of every table"},
       .store = PROCTAP_STORE(store, full)},
      {.usage = kSkipBadLinesUsage, .store = PROCTAP_STORE(store, skip_bad_lines)},
  };
}

Rows<ExportRequest> export_rows() {
  return {
      {.usage = {.name = "to",
                 .value = "FORMAT",
                 .help =
                     "perfetto for Chrome trace JSON, html for a self-contained page, or folded "
                     "for flame graph tools",
                 .choices = kExportChoices},
       .store = PROCTAP_STORE(store_choice, to, kExportChoices)},
      {.usage = {.name = "weight",
                 .value = "KIND",
                 .help = "weigh folded stacks by count, or by time in nanoseconds (the default "
                         "if all are those of spans)",
                 .choices = kWeightChoices},
       .store = PROCTAP_STORE(store_choice, weight, kWeightChoices)},
      {.usage = {.name = "output",
                 .letter = 'o',
                 .value = "FILE",
                 .help = "write to this file, not to standard output",
                 .completion = Completion::file},
       .store = PROCTAP_STORE(store_output, output)},
      {.usage = kSkipBadLinesUsage, .store = PROCTAP_STORE(store, skip_bad_lines)},
  };
}

}  // namespace proctap::cli
