#include "options/tracing.h"

#include <chrono>

#include "base/errors.h"
#include "options/event_filter.h"
#include "options/values.h"

namespace proctap::options {
namespace {

constexpr std::string_view kLinkTypeChoices = "auto multi perf";  // in the order of LinkType
constexpr std::string_view kScopeChoices = "auto process file";   // in the order of ScopeChoice

Result<> check_stats(const Options& options, std::string_view /*flag*/) {
  if (!options.stats || *options.stats >= std::chrono::milliseconds(10)) return {};
  return usage_error("the interval of --stats is too short", "give 10ms or more");
}

Result<> check_duration(const Options& options, std::string_view /*flag*/) {
  if (!options.duration || options.duration->count() > 0) return {};
  return usage_error("--duration cannot be 0", "give a time such as 500ms or 10s");
}

Result<> check_env(const Options& options, std::string_view /*flag*/) {
  for (const std::string& glob : options.env) {
    if (!glob.empty() && glob.find_first_of("=, ") == std::string::npos) continue;
    return usage_error("--env takes one variable's name or a glob, not '" + glob + "'",
                       "repeat it for each, as in --env PATH --env 'LC_*'");
  }
  return {};
}

Result<> check_flight(const Options& options, std::string_view /*flag*/) {
  if (!options.flight || options.flight->count() > 0) return {};
  return usage_error("--flight cannot be 0", "give the time to keep hits for, such as 30s");
}

Result<> check_count(const Options& options, std::string_view /*flag*/) {
  if (options.count != 0U) return {};
  return usage_error("--count cannot be 0", "give 1 or more");
}

}  // namespace

Rows<Options> target_rows() {
  return {
      {.usage = {.name = "pid",
                 .letter = 'p',
                 .value = "PID[,PID...]",
                 .help = "these processes, with all their threads",
                 .repeats = true,
                 .completion = Completion::pid},
       .store = PROCTAP_STORE(store_pids, selectors.pids)},
      {.usage = {.name = "exe",
                 .value = "PATH|NAME|GLOB",
                 .help = "processes that run this file or script, now or later; without a slash, "
                         "its base name in any container",
                 .repeats = true,
                 .completion = Completion::program},
       .store = PROCTAP_STORE(store, selectors.exe)},
      {.usage = {.name = "cgroup",
                 .value = "PATH",
                 .help = "processes in this cgroup v2 or below it",
                 .repeats = true,
                 .completion = Completion::directory},
       .store = PROCTAP_STORE(store, selectors.cgroup)},
      {.usage = {.name = "container",
                 .value = "NAME|GLOB|ID",
                 .help = "processes in this container, now or later; in Kubernetes also "
                         "[NAMESPACE/]POD/NAME",
                 .repeats = true},
       .store = PROCTAP_STORE(store, selectors.container)},
      {.usage = {.name = "container-store",
                 .value = "DIR",
                 .help = "read the names of containers from this folder of Docker, containerd, "
                         "CRI-O or Podman, not from their usual ones",
                 .repeats = true,
                 .completion = Completion::directory},
       .store = PROCTAP_STORE(store, container_stores),
       .fixed = PROCTAP_FIXED(container_stores)},
      {.usage = {.name = "all", .help = "every process but proctap"},
       .store = PROCTAP_STORE(store, selectors.all)},
      {.usage = {.name = "follow",
                 .letter = 'f',
                 .help = "also the descendants of any target, those already running included"},
       .store = PROCTAP_STORE(store, selectors.follow)},
      {.usage = {.name = "uid",
                 .value = "USER",
                 .help = "only processes with this real user, by name or number",
                 .repeats = true,
                 .completion = Completion::user},
       .store = PROCTAP_STORE(store_users, selectors.uid)},
      {.usage = {.name = "exclude-exe",
                 .value = "PATH|NAME|GLOB",
                 .help = "not processes that run this file",
                 .repeats = true,
                 .completion = Completion::program},
       .store = PROCTAP_STORE(store, selectors.exclude_exe)},
      {.usage = {.name = "explain",
                 .help = "write a match event for each decision, with its reason"},
       .store = PROCTAP_STORE(store, explain),
       .fixed = PROCTAP_FIXED(explain)},
  };
}

Rows<Options> launch_rows() {
  return {
      {.usage = {.name = "user",
                 .value = "USER",
                 .help = "run the command as this user",
                 .completion = Completion::user},
       .store = PROCTAP_STORE(store, command.user)},
      {.usage = {.name = "no-follow", .help = "trace the command alone, not its descendants"},
       .store = PROCTAP_STORE(store, command.no_follow)},
      {.usage = {.name = "no-hold",
                 .help = "never ptrace the command; files first seen are then armed late"},
       .store = PROCTAP_STORE(store, command.no_hold)},
      {.usage = {.name = "stopped",
                 .help = "leave the command stopped at its first instruction, for a debugger"},
       .store = PROCTAP_STORE(store, command.stopped)},
  };
}

Rows<Options> marker_rows() {
  return {
      {.usage = {.name = "marker",
                 .letter = 'm',
                 .value = "PATTERN",
                 .help = "arm the markers that match [PROVIDER:]NAME[(ARG:TYPE, ...)]; both parts "
                         "take globs, and the types are int, uint, bool, float, ptr, str, str[ARG] "
                         "and bytes[ARG]",
                 .repeats = true},
       .store = PROCTAP_STORE(store, markers)},
      {.usage = {.name = "function",
                 .letter = 'F',
                 .value = "PATTERN",
                 .help =
                     "trace calls of [FILE:]NAME[(ARG:TYPE[ = EXPR], ...)][ -> TYPE]; both parts "
                     "take globs, and with -> a call and its return are one span",
                 .repeats = true},
       .store = PROCTAP_STORE(store, functions)},
      {.usage = kDefsUsage, .store = PROCTAP_STORE(store, defs)},
      {.usage = {.name = "binary",
                 .value = "FILE",
                 .help = "arm markers in this file ahead of time",
                 .repeats = true,
                 .completion = Completion::file},
       .store = PROCTAP_STORE(store, binaries)},
      {.usage = {.name = "scope",
                 .value = "SCOPE",
                 .help = "whom breakpoints are set for: process spares all but the targets, and "
                         "arms new ones late; file covers them from their start (default auto)",
                 .choices = kScopeChoices},
       .store = PROCTAP_STORE(store_choice, scope, kScopeChoices)},
      {.usage = {.name = "wait",
                 .help = "wait for a container or cgroup that does not exist yet; with plain "
                         "--pid, for a pattern that matches nothing yet"},
       .store = PROCTAP_STORE(store, wait)},
      {.usage = {.name = "where",
                 .value = "EXPR",
                 .help = "keep a hit only if ARG OP VALUE holds; join those with && and ||, and "
                         "name any to compare every text",
                 .repeats = true},
       .store = PROCTAP_STORE(store, where)},
      {.usage = {.name = "spans",
                 .help = "write one span for each start/done pair, in place of its two markers"},
       .store = PROCTAP_STORE(store, spans),
       .fixed = PROCTAP_FIXED(spans)},
      {.usage = {.name = "slower-than",
                 .value = "TIME",
                 .help = "keep only the spans that take longer than this"},
       .store = PROCTAP_STORE(store, slower_than)},
      {.usage = {.name = "stats",
                 .value = "INTERVAL",
                 .help = "write counts and latency histograms for each interval, in place of "
                         "markers and spans"},
       .store = PROCTAP_STORE(store, stats),
       .check = check_stats,
       .fixed = PROCTAP_FIXED(stats)},
      {.usage = {.name = "by",
                 .value = "ARG[,ARG...]",
                 .help = "split those statistics by these arguments, or by pid, comm or container"},
       .store = PROCTAP_STORE(store, by),
       .fixed = PROCTAP_FIXED(by)},
      {.usage = {.name = "sum",
                 .value = "ARG",
                 .help = "add up this integer argument in those statistics"},
       .store = PROCTAP_STORE(store, sum),
       .fixed = PROCTAP_FIXED(sum)},
      {.usage = {.name = "flight",
                 .value = "TIME",
                 .help = "keep markers and spans in memory for this long, and write them only on a "
                         "trigger or SIGUSR1"},
       .store = PROCTAP_STORE(store, flight),
       .check = check_flight},
      {.usage = {.name = "dump-on",
                 .value = "LIST",
                 .help =
                     "those triggers: some of crash, exit, slow:TIME and marker:PATTERN (default "
                     "crash)",
                 .repeats = true},
       .store = PROCTAP_STORE(store, dump_on)},
      {.usage = {.name = "stack", .help = "add the user stack to each hit"},
       .store = PROCTAP_STORE(store, stack),
       .fixed = PROCTAP_FIXED(stack)},
      {.usage =
           {.name = "frame-pointers",
            .help =
                "follow frame pointers for those stacks: smaller records, but right only in code "
                "that keeps them"},
       .store = PROCTAP_STORE(store, frame_pointers),
       .fixed = PROCTAP_FIXED(frame_pointers)},
  };
}

Rows<Options> event_rows() {
  return {
      {.usage = {.name = "events",
                 .value = "LIST",
                 .help = events_help(),
                 .repeats = true,
                 .choices = event_choices()},
       .store = PROCTAP_STORE(store_events, events),
       .clear = [](Options& options) { turn_off_events(options.events); }},
      {.usage = {.name = "threads",
                 .help = "also thread_start, thread_exit and the renames of every thread"},
       .store = PROCTAP_STORE(store, threads),
       .fixed = PROCTAP_FIXED(threads)},
      {.usage = {.name = "signals", .help = "also every signal that a target is sent, and by whom"},
       .store = PROCTAP_STORE(store, signals)},
      {.usage = {.name = "failed-execs",
                 .help = "also each program that a target fails to start; this slows every system "
                         "call on the machine a little"},
       .store = PROCTAP_STORE(store, failed_execs),
       .fixed = PROCTAP_FIXED(failed_execs)},
      {.usage = {.name = "env",
                 .value = "GLOB",
                 .help = "add these environment variables to exec and present; one that looks "
                         "like a secret is blanked unless it is named exactly",
                 .repeats = true},
       .store = PROCTAP_STORE(store, env),
       .check = check_env},
      {.usage = {.name = "no-argv", .help = "leave command lines out altogether"},
       .store = PROCTAP_STORE(store, no_argv)},
      {.usage = {.name = "redact-arg",
                 .value = "FLAG",
                 .help = "blank the value after this flag in argv, as is done for -setcookie",
                 .repeats = true},
       .store = PROCTAP_STORE(store, redact_args)},
      {.usage = {.name = "no-redact", .help = "do not blank the value after -setcookie"},
       .store = PROCTAP_STORE(store, no_redact)},
      {.usage = {.name = "mask-literals", .help = "write ? for each string and number in SQL text"},
       .store = PROCTAP_STORE(store, mask_literals),
       .fixed = PROCTAP_FIXED(mask_literals)},
  };
}

Rows<Options> limit_rows() {
  return {
      {.usage = {.name = "duration", .value = "TIME", .help = "stop after this long"},
       .store = PROCTAP_STORE(store, duration),
       .check = check_duration},
      {.usage = {.name = "count",
                 .value = "N",
                 .help = "stop after N marker or span lines; without --marker, N lifecycle lines"},
       .store = PROCTAP_STORE(store, count),
       .check = check_count},
      {.usage = {.name = "rate-limit",
                 .value = "N",
                 .help =
                     "hits a second to keep of each marker, and of each signal; the rest count as "
                     "lost (default 0, no limit)"},
       .store = PROCTAP_STORE(store, rate_limit)},
      {.usage = {.name = "flight-size",
                 .value = "SIZE",
                 .help = "memory that --flight may take (default 64M)"},
       .store = PROCTAP_STORE(store_size, flight_size),
       .check = PROCTAP_RANGE(flight_size, "4K", "64G")},
      {.usage = {.name = "max-string",
                 .value = "SIZE",
                 .help = "bytes to keep of each string (default 1K)"},
       .store = PROCTAP_STORE(store_size, max_string),
       .check = PROCTAP_RANGE(max_string, "1", "256K"),
       .fixed = PROCTAP_FIXED(max_string)},
      {.usage = {.name = "max-argv",
                 .value = "SIZE",
                 .help = "bytes to keep of each command line (default 32K)"},
       .store = PROCTAP_STORE(store_size, max_argv),
       .check = PROCTAP_RANGE(max_argv, "1", "2M"),
       .fixed = PROCTAP_FIXED(max_argv)},
      {.usage = {.name = "max-functions",
                 .value = "N",
                 .help = "functions that one glob may choose in a file (default 1000)"},
       .store = PROCTAP_STORE(store, max_functions),
       .check = PROCTAP_RANGE(max_functions, "1", "16384")},
      {.usage = {.name = "max-keys",
                 .value = "N",
                 .help =
                     "keys of --by that get a row in each interval, the busiest (default 1024)"},
       .store = PROCTAP_STORE(store, max_keys),
       .check = PROCTAP_RANGE(max_keys, "1", "65536"),
       .fixed = PROCTAP_FIXED(max_keys)},
      {.usage = {.name = "max-targets",
                 .value = "N",
                 .help = "processes that can be targets at one time (default 16384)"},
       .store = PROCTAP_STORE(store, max_targets),
       .check = PROCTAP_RANGE(max_targets, "1", "4194304"),
       .fixed = PROCTAP_FIXED(max_targets)},
      {.usage = {.name = "ring-size",
                 .value = "SIZE",
                 .help = "size of the buffer between the kernel and proctap (default 16M)"},
       .store = PROCTAP_STORE(store_size, ring_size),
       .check = PROCTAP_RANGE(ring_size, "4K", "1G"),
       .fixed = PROCTAP_FIXED(ring_size)},
      {.usage = {.name = "link-type",
                 .value = "TYPE",
                 .help = "how to attach to markers: multi, perf, or auto for the best that this "
                         "kernel has (default auto)",
                 .choices = kLinkTypeChoices},
       .store = PROCTAP_STORE(store_choice, link_type, kLinkTypeChoices),
       .fixed = PROCTAP_FIXED(link_type)},
  };
}

Rows<Options> tracing_rows() {
  Rows<Options> all;
  for (const auto& rows :
       {target_rows(), launch_rows(), marker_rows(), event_rows(), limit_rows()}) {
    all.insert(all.end(), rows.begin(), rows.end());
  }
  return all;
}

Result<> check_ranges(const Options& options) { return check_values(tracing_rows(), options); }

}  // namespace proctap::options
