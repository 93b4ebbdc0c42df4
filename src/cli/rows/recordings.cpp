// The options of the commands that read recordings.
#include "base/errors.h"
#include "cli/rows/rows.h"
#include "options/values.h"

namespace proctap::cli {

using namespace options;

namespace {

constexpr std::string_view kExportChoices = "perfetto html folded otlp";
constexpr std::string_view kWeightChoices = "count time";
constexpr std::string_view kShowChoices = "json text bare";  // in the order of output::Format

constexpr Usage kOutputUsage{.name = "output",
                             .letter = 'o',
                             .value = "FILE",
                             .help = "write to this file, not to standard output",
                             .completion = Completion::file};

Result<> store_top(ReportRequest& request, std::string_view text) {
  std::uint32_t top = 0;
  PROCTAP_TRY(store(top, text));
  request.top = top;
  return {};
}

}  // namespace

Rows<InputRequest> input_rows() {
  return {
      {.usage = {.name = "pid",
                 .letter = 'p',
                 .value = "PID[,PID...]",
                 .help = "only these processes",
                 .repeats = true},
       .store = PROCTAP_STORE(store_pids, pids)},
      {.usage = {.name = "follow", .letter = 'f', .help = "and their descendants"},
       .store = PROCTAP_STORE(store, follow)},
      {.usage = {.name = "since",
                 .value = "WHEN",
                 .help = "only from this moment: 03:14:07, '2026-12-25 03:14', an event's time, or "
                         "+90s after the recording's start"},
       .store = PROCTAP_STORE(store, since)},
      {.usage = {.name = "until", .value = "WHEN", .help = "only up to this moment"},
       .store = PROCTAP_STORE(store, until)},
      {.usage = {.name = "last",
                 .value = "TIME",
                 .help = "only this long before the recording's end, or before --until"},
       .store = PROCTAP_STORE(store, last)},
      {.usage = {.name = "marker",
                 .letter = 'm',
                 .value = "PATTERN",
                 .help = "only the markers, spans and statistics that match [PROVIDER:]NAME",
                 .repeats = true},
       .store = PROCTAP_STORE(store, markers)},
      {.usage = {.name = "where",
                 .value = "EXPR",
                 .help = "only the hits for which this holds, written as for trace",
                 .repeats = true},
       .store = PROCTAP_STORE(store, where)},
      {.usage = {.name = "job",
                 .value = "NAME",
                 .help = "only the lines of this job of a collector",
                 .repeats = true},
       .store = PROCTAP_STORE(store, jobs)},
      {.usage = {.name = "skip-bad-lines", .help = "warn of lines that are not events, and go on"},
       .store = PROCTAP_STORE(store, skip_bad_lines)},
  };
}

Rows<ShowRequest> show_rows() {
  return {
      {.usage = {.name = "format",
                 .value = "FORMAT",
                 .help = "text, json for a recording, or bare for the marker messages alone "
                         "(default text)",
                 .choices = kShowChoices},
       .store = PROCTAP_STORE(store_choice, format, kShowChoices)},
      {.usage = kOutputUsage, .store = PROCTAP_STORE(store_output, output)},
  };
}

Rows<ReportRequest> report_rows() {
  return {
      {.usage = kJsonUsage, .store = PROCTAP_STORE(store, json)},
      {.usage = {.name = "top", .value = "N", .help = "rows in each ranking (default 10)"},
       .store = store_top},
      {.usage = {.name = "full", .help = "show every row of every table"},
       .store = PROCTAP_STORE(store, full)},
  };
}

Rows<ExportRequest> export_rows() {
  return {
      {.usage = {.name = "to",
                 .value = "FORMAT",
                 .help = "perfetto for Chrome trace JSON, html for a self-contained page, folded "
                         "for flame graph tools, or otlp for OpenTelemetry",
                 .choices = kExportChoices},
       .store = PROCTAP_STORE(store_choice, to, kExportChoices)},
      {.usage = {.name = "weight",
                 .value = "KIND",
                 .help = "weigh folded stacks by count, or by time in nanoseconds (the default "
                         "if all are those of spans)",
                 .choices = kWeightChoices},
       .store = PROCTAP_STORE(store_choice, weight, kWeightChoices)},
      {.usage = kOutputUsage, .store = PROCTAP_STORE(store_output, output)},
  };
}

}  // namespace proctap::cli
