#include "cli/export.h"

#include "base/errors.h"
#include "report/render/html.h"
#include "report/render/perfetto.h"

namespace proctap::cli {

Result<> run_export(const ExportRequest& request) {
  if (request.to.empty()) return usage_error("export needs --to", "use --to perfetto or --to html");
  if (request.to != "perfetto" && request.to != "html") {
    return usage_error("cannot export to '" + request.to + "'", "use --to perfetto or --to html");
  }
  const auto write = request.to == "html" ? report::export_html : report::export_perfetto;
  const auto out = report::Destination::open(request.output, request.files);
  PROCTAP_TRY(out);
  PROCTAP_TRY(write({request.files, request.skip_bad_lines}, **out));
  return (*out)->commit();
}

}  // namespace proctap::cli
