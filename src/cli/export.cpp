#include "cli/export.h"

#include "base/errors.h"
#include "cli/export_otlp.h"
#include "report/render/folded.h"
#include "report/render/html.h"
#include "report/render/perfetto.h"

namespace proctap::cli {
namespace {

Result<> write_export(const report::Source& source, const ExportRequest& request,
                      report::Destination& out) {
  if (request.to == "html") return report::export_html(source, out);
  if (request.to == "perfetto") return report::export_perfetto(source, out);
  if (request.to == "otlp") return export_otlp(source, out);
  using enum report::Weight;
  const auto chosen = request.weight == "time" ? time : count;
  return report::export_folded(source, request.weight.empty() ? automatic : chosen, out);
}

}  // namespace

Result<> run_export(const InputRequest& input, const ExportRequest& request) {
  if (request.to.empty()) {
    return usage_error("export needs --to",
                       "use --to perfetto, --to html, --to folded or --to otlp");
  }
  if (!request.weight.empty() && request.to != "folded") {
    return usage_error("--weight needs --to folded", "leave it out; the page has a button for it");
  }
  const Result<report::Source> source = source_of(input);
  PROCTAP_TRY(source);
  const auto out = report::Destination::open(request.output, input.files);
  PROCTAP_TRY(out);
  PROCTAP_TRY(write_export(*source, request, **out));
  return (*out)->commit();
}

}  // namespace proctap::cli
