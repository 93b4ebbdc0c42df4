#include "cli/trace.h"

#include "cli/session.h"
#include "cli/status.h"

namespace proctap::cli {

int run_trace(const Invocation& invocation) {
  const bool with_command = !invocation.operands.empty();
  const auto request = load_tracing_request(invocation);
  if (!request) return fail(request.error(), with_command);
  if (request->check) return report_valid(*request);
  if (auto settled = settle_privileges(*request); !settled)
    return fail(settled.error(), with_command);
  Session session(*request);
  if (auto opened = session.open(); !opened) return fail(opened.error(), with_command);
  session.run();
  return session.close();
}

}  // namespace proctap::cli
