#include "cli/verbs.h"

#include <algorithm>
#include <array>
#include <functional>

#include "cli/rows/rows.h"
#include "options/tracing.h"

namespace proctap::cli {
namespace {

std::vector<OptionGroup> tracing_groups(Operands operands) {
  std::vector<OptionGroup> groups{
      group_of("Targets", options::target_rows(), &Request::options),
      group_of("Markers", options::marker_rows(), &Request::options),
      group_of("Events", options::event_rows(), &Request::options),
      group_of("Output", output_rows(), &Request::output),
      group_of("Limits", options::limit_rows(), &Request::options),
      group_of("Configuration", config_rows(), std::identity{}),
  };
  if (operands == Operands::command) {
    groups.insert(groups.begin() + 1,
                  group_of("A launched command", options::launch_rows(), &Request::options));
  }
  return groups;
}

Verb trace_verb() {
  return {
      VerbId::trace,
      "trace",
      "trace processes and their markers",
      "Writes one line for each fork, exec, exit and marker hit of the targets. A process is a "
      "target if any selector matches it: --pid, --exe, --container, --cgroup, --all or a COMMAND, "
      "which "
      "proctap starts. Sizes are written as 64K, 8M or 1G, and times as 500ms, 10s or 5m.",
      Operands::command,
      tracing_groups(Operands::command),
      {{"The driver markers of a running Erlang VM", "proctap trace -p 4242 -m 'erlang:driver__*'"},
       {"A process tree, as text", "proctap trace -t -- make -j2"},
       {"Slow queries of every PostgreSQL server, now and later",
        "proctap trace --exe postgres -m 'query__*' --spans --slower-than 1s"}}};
}

Verb collect_verb() {
  return {VerbId::collect,
          "collect",
          "trace as a service, until told to stop",
          "Takes the options of trace, but no command. It outlives its targets and appends to its "
          "output. SIGHUP reopens the output and reloads the configuration; SIGTERM ends it with a "
          "summary.",
          Operands::none,
          tracing_groups(Operands::none),
          {{"As the systemd unit runs it", "proctap collect --config /etc/proctap/proctap.toml"},
           {"Check a configuration before reloading",
            "proctap collect --config /etc/proctap/proctap.toml --check"}}};
}

Verb reload_verb() {
  return {VerbId::reload,
          "reload",
          "have a collector reload its configuration",
          "Sends SIGHUP to a collector and waits until the change is in force. Fails, with the "
          "cause, if the collector refuses it.",
          Operands::none,
          {group_of("Options", reload_rows(), std::identity{})},
          {{"As the systemd unit runs it", "proctap reload -p 4242"}}};
}

Verb top_verb() {
  std::vector<OptionGroup> groups{
      group_of("Targets", options::target_rows(), &Request::options),
      group_of("A launched command", options::launch_rows(), &Request::options),
      group_of("Markers", options::marker_rows(), &Request::options),
      group_of("Events", options::event_rows(), &Request::options),
      group_of("Limits", options::limit_rows(), &Request::options),
  };
  // These are about single events, of which top writes none.
  const std::vector<std::string_view> left_out{
      "explain", "stopped", "flight",       "dump-on", "stack", "frame-pointers", "events",
      "threads", "signals", "failed-execs", "env",     "count", "rate-limit",     "flight-size"};
  for (OptionGroup& group : groups) {
    std::erase_if(group.options, [&](const Option& option) {
      return std::ranges::count(left_out, option.name) != 0;
    });
  }
  return {VerbId::top,
          "top",
          "show the busiest markers, spans and processes, live",
          "Shows the statistics of trace as a full-screen table, each second unless --stats says "
          "otherwise. Without --marker or --function it shows the ports of an Erlang VM. Without a "
          "terminal it prints plain tables.",
          Operands::command,
          std::move(groups),
          {{"The busiest ports of an Erlang VM", "proctap top -p 4242"},
           {"The queries that take the most time",
            "proctap top --exe postgres -m postgresql:statement --by query"}}};
}

Verb list_verb() {
  return {VerbId::list,
          "list",
          "show the markers of a file or a process",
          "Shows each marker with its signature, description, sites and semaphore, and names any "
          "argument that cannot be read.",
          Operands::files,
          {group_of("Options", list_rows(), std::identity{})},
          {{"The markers of a process", "proctap list -p 4242"},
           {"Some markers of a file", "proctap list -m 'gc__*' /usr/bin/python3"}}};
}

Verb show_verb() {
  return {VerbId::show,
          "show",
          "print a recording, or a part of it",
          "Reads JSON events from the files, or from standard input, and prints them as trace -t "
          "would have, or as a smaller recording. It needs no privileges.",
          Operands::files,
          {group_of("Options", show_rows(), &Request::show),
           group_of("Input", input_rows(), &Request::input)},
          {{"What did one process do last?", "proctap show -p 4242 --last 10s events.jsonl"},
           {"A minute, to pass on",
            "proctap show --format json --since 03:14 --until 03:15 -o part.jsonl all.jsonl"}}};
}

Verb report_verb() {
  return {VerbId::report,
          "report",
          "summarise a recording",
          "Reads JSON events from the files, or from standard input, and shows loss, deaths, the "
          "process tree, marker counts and span percentiles. It needs no privileges.",
          Operands::files,
          {group_of("Options", report_rows(), &Request::report),
           group_of("Input", input_rows(), &Request::input)},
          {{"What happened?", "proctap report events.jsonl"},
           {"A rotated set, for a script", "proctap report --json events.jsonl*"}}};
}

Verb export_verb() {
  return {VerbId::export_,
          "export",
          "turn a recording into a timeline, a flame graph or OTLP",
          "Reads JSON events from the files, or from standard input, and writes a timeline of "
          "processes, spans and markers, their stacks, or OTLP for "
          "OpenTelemetry. It needs no privileges.",
          Operands::files,
          {group_of("Options", export_rows(), &Request::export_),
           group_of("Input", input_rows(), &Request::input)},
          {{"For Perfetto", "proctap export --to perfetto events.jsonl > trace.json"},
           {"For a browser", "proctap export --to html -o trace.html events.jsonl"},
           {"For a flame graph", "proctap export --to folded events.jsonl > stacks.txt"}}};
}

Verb doctor_verb() {
  return {VerbId::doctor,
          "doctor",
          "check that tracing works on this host",
          "Tries each thing that tracing needs, on proctap itself, and says how to fix what fails. "
          "Exits with 1 if tracing cannot work.",
          Operands::none,
          {group_of("Options", doctor_rows(), std::identity{})},
          {{"Will it work here?", "proctap doctor"}}};
}

}  // namespace

std::vector<const Option*> Verb::options() const {
  std::vector<const Option*> all;
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) all.push_back(&option);
  }
  return all;
}

std::span<const Verb> verbs() {
  static const std::array kVerbs{trace_verb(),  collect_verb(), top_verb(),
                                 reload_verb(), list_verb(),    show_verb(),
                                 report_verb(), export_verb(),  doctor_verb()};
  return kVerbs;
}

const Verb* find_verb(std::string_view name) {
  const std::span<const Verb> all = verbs();
  const auto found = std::ranges::find(all, name, &Verb::name);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace proctap::cli
