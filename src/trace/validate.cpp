// proctap::validate: the checks of the options that need no kernel.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/text.h"
#include "catalog/function_pattern.h"
#include "catalog/selection.h"
#include "emit/triggers.h"
#include "hits/filter.h"
#include "hits/row_keys.h"
#include "options/tracing.h"
#include "process/rules.h"
#include "proctap/tracer.h"
#include "target/users.h"

namespace proctap {
namespace {

struct Need {
  bool given;
  const char* option;
  bool met;
  const char* needed;
};

Result<> check_needs(const Options& options) {
  const Command& command = options.command;
  const bool launches = !command.argv.empty();
  const bool markers = options.chooses_sites();
  const char* const marker = "markers, chosen with -m PATTERN, or functions, with -F";
  const char* const a_command = "a command, after --";
  const std::array needs{
      Need{!command.user.empty(), "--user", launches, a_command},
      Need{command.no_follow, "--no-follow", launches, a_command},
      Need{command.no_hold, "--no-hold", launches, a_command},
      Need{command.stopped, "--stopped", launches, a_command},
      Need{!options.where.empty(), "--where", markers, marker},
      Need{!options.binaries.empty() && !options.collect, "--binary", markers, marker},
      Need{options.spans && !options.collect, "--spans", markers, marker},
      Need{options.stats && !options.collect, "--stats", markers, marker},
      Need{options.stack && !options.collect, "--stack", markers, marker},
      Need{options.flight && !options.collect, "--flight", markers, marker},
      Need{!options.dump_on.empty(), "--dump-on", options.flight.has_value(), "--flight TIME"},
      Need{options.frame_pointers, "--frame-pointers", options.stack, "--stack"},
      Need{options.slower_than.has_value(), "--slower-than", catalog::gives_spans(options),
           "--spans, or a function with -> TYPE"},
      Need{!options.by.empty(), "--by", options.stats.has_value(), "--stats INTERVAL"},
      Need{!options.sum.empty(), "--sum", options.stats.has_value(), "--stats INTERVAL"}};
  for (const Need& need : needs) {
    if (!need.given || need.met) continue;
    return usage_error(fmt::format("{} needs {}", need.option, need.needed),
                       fmt::format("add that, or leave {} out", need.option));
  }
  return {};
}

Result<> check_conflicts(const Options& options) {
  const Command& command = options.command;
  if (options.collect && !command.argv.empty()) {
    return usage_error("a collector starts no command", "use trace, or select by --exe");
  }
  if (command.no_follow && options.selectors.follow) {
    return usage_error("--follow and --no-follow contradict each other", "leave one out");
  }
  if (options.stats && options.stack) {
    return usage_error("--stats writes no hits, so --stack has nothing to add to", "leave one out");
  }
  if (options.stats && options.flight) {
    return usage_error("--stats writes no hits, so --flight has nothing to keep",
                       "leave one out, or give each a [[job]]");
  }
  if (options.stats && options.count) {
    return usage_error("--stats writes no hits, so --count would never end", "use --duration");
  }
  if (options.count && options.chooses_sites() && !options.events.marker) {
    return usage_error("--events hides the markers, so --count would never end",
                       "add marker to --events");
  }
  if (std::ranges::any_of(options.redact_args, &std::string::empty)) {
    return usage_error("--redact-arg is empty", "give a flag, such as --redact-arg=--password");
  }
  return {};
}

Result<> check_targets(const Options& options) {
  const Selectors& selectors = options.selectors;
  if (!options.collect && selectors.pids.empty() && options.command.argv.empty() &&
      !process::is_open_ended(selectors)) {
    return usage_error(
        "no process is selected",
        "give -p PID, --exe NAME, --container NAME, --cgroup PATH or --all; trace also takes -- "
        "COMMAND, and collect --config FILE");
  }
  if (std::ranges::any_of(selectors.pids, [](std::int32_t pid) { return pid <= 0; })) {
    return usage_error("a pid must be above 0", "look it up with pgrep");
  }
  PROCTAP_TRY(process::make_rules(selectors, [](int) { return 0; }));
  if (std::ranges::any_of(options.container_stores, &std::string::empty)) {
    return usage_error("--container-store is empty", "give a folder, such as /var/lib/docker");
  }
  if (options.command.user.empty()) return {};
  const auto user = target::find_user(options.command.user);
  return user ? Result<>() : user.error().within("--user");
}

Result<> check_triggers(const Options& options) {
  const auto triggers = emit::Triggers::parse(options.dump_on);
  PROCTAP_TRY(triggers);
  if (!triggers->needs_spans() || catalog::gives_spans(options)) return {};
  return usage_error("--dump-on slow needs --spans, or a function with -> TYPE",
                     "add that, or leave the trigger out");
}

Result<> check_markers(const Options& options) {
  const auto selection = catalog::Selection::create(options.markers, options.defs);
  PROCTAP_TRY(selection);
  const auto expression = where::parse(options.where);
  PROCTAP_TRY(expression);
  PROCTAP_TRY(hits::check_key_names(options.by));
  PROCTAP_TRY(catalog::parse_function_query(options));
  const auto known = selection->known_parameter_names();
  if (!known || !options.functions.empty() || !options.chooses_sites()) return {};

  // Whether there is an argN shows only in the file.
  const auto is_unknown = [&](const std::string& name) {
    const bool numbered =
        name.starts_with("arg") && name.find_first_not_of("0123456789", 3) == std::string::npos;
    return !numbered && !std::ranges::binary_search(*known, name);
  };
  for (const where::Condition& condition : expression->conditions) {
    if (condition.argument != where::kAny && is_unknown(condition.argument))
      return hits::unknown_argument("--where", condition.argument, *known);
  }
  return hits::check_row_names(options, *known, is_unknown);
  return {};
}

}  // namespace

Result<> validate(const Options& options) {
  PROCTAP_TRY(check_targets(options));
  PROCTAP_TRY(options::check_ranges(options));
  PROCTAP_TRY(check_needs(options));
  PROCTAP_TRY(check_conflicts(options));
  PROCTAP_TRY(check_triggers(options));
  return check_markers(options);
}

}  // namespace proctap
