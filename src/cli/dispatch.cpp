#include "cli/dispatch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "base/errors.h"
#include "cli/arguments.h"
#include "cli/collect.h"
#include "cli/doctor.h"
#include "cli/export.h"
#include "cli/help.h"
#include "cli/list.h"
#include "cli/load.h"
#include "cli/reload.h"
#include "cli/report.h"
#include "cli/rows/rows.h"
#include "cli/show.h"
#include "cli/status.h"
#include "cli/top.h"
#include "cli/trace.h"
#include "kernel/host.h"
#include "proctap/tracer.h"

namespace proctap::cli {
namespace {

// If a standard descriptor is closed, the next file opened would take its place and get its
// traffic. The stand-in refuses writes, and a launched command does not inherit it.
void reserve_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDONLY | O_CLOEXEC) < 0) {
      ::open("/", O_RDONLY | O_CLOEXEC);  // for a root without /dev
    }
  }
}

Result<> list(const Request& flags, std::vector<std::string> files) {
  const Options& options = flags.options;
  files.insert(files.end(), options.binaries.begin(), options.binaries.end());
  return run_list({.pids = options.selectors.pids,
                   .files = std::move(files),
                   .markers = options.markers,
                   .functions = options.functions,
                   .defs = options.defs,
                   .json = flags.json});
}

// Runs a command whose operands are recordings.
template <typename Settings>
Result<> run_on_files(Result<> (*run)(const InputRequest&, const Settings&), InputRequest input,
                      const Settings& settings, const Invocation& invocation) {
  input.files = invocation.operands;
  return run(input, settings);
}

int run_verb(const Invocation& invocation) {
  const auto flags = request_from_flags(invocation);
  if (!flags) return fail(flags.error());
  // With file capabilities, a user could otherwise read any file, by --config for instance.
  if (::getauxval(AT_SECURE) != 0) {
    if (auto dropped = kernel::drop_capabilities(flags->options); !dropped) {
      return fail(dropped.error(), !flags->options.command.argv.empty());
    }
  }
  switch (invocation.verb->id) {
    case VerbId::trace: return run_trace(invocation);
    case VerbId::collect: return run_collect(invocation);
    case VerbId::reload: return conclude(run_reload(flags->options.selectors.pids));
    case VerbId::top: return run_top(flags->options);
    case VerbId::list: return conclude(list(*flags, invocation.operands));
    case VerbId::show:
      return conclude(run_on_files(run_show, flags->input, flags->show, invocation));
    case VerbId::report:
      return conclude(run_on_files(run_report, flags->input, flags->report, invocation));
    case VerbId::export_:
      return conclude(run_on_files(run_export, flags->input, flags->export_, invocation));
    case VerbId::doctor: break;
  }
  return run_doctor(flags->json);
}

}  // namespace

int dispatch(std::span<const std::string> words) {
  reserve_standard_descriptors();
  const auto invocation = parse_arguments(words);
  if (!invocation) return fail(invocation.error());
  const Verb* verb = invocation->verb;
  switch (invocation->action) {
    case Invocation::Action::version:
      return conclude(print(fmt::format("proctap {}\n", version())));
    case Invocation::Action::help:
      return conclude(print(verb == nullptr ? general_help() : verb_help(*verb)));
    case Invocation::Action::run: break;
  }
  return run_verb(*invocation);
}

}  // namespace proctap::cli
