#include "cli/report.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "report/read/recording.h"
#include "report/render/json_report.h"
#include "report/render/text_report.h"

namespace proctap::cli {

Result<> run_report(const InputRequest& input, const ReportRequest& request) {
  constexpr std::size_t kMaxTop = 10'000;
  if (request.top == 0 || request.top > kMaxTop) {
    return usage_error(fmt::format("--top {} is out of range", request.top),
                       fmt::format("give a number from 1 to {}", kMaxTop));
  }
  const Result<report::Source> source = source_of(input);
  PROCTAP_TRY(source);
  report::Findings findings(request.top);
  const auto totals = report::read_recording(*source, findings);
  PROCTAP_TRY(totals);
  findings.runs.set_read_totals(*totals);
  report::Destination out;
  if (request.json) {
    report::JsonWriter json(out);
    report::write_json_report(findings, json);
    out.write("\n");
  } else {
    out.write(report::text_report(findings, request.full, input.pids));
  }
  return out.commit();
}

}  // namespace proctap::cli
