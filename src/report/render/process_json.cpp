// The members of `report --json` that are about processes.
#include <fmt/core.h>

#include "base/value_text.h"
#include "report/model/own_time.h"
#include "report/model/ranking.h"
#include "report/model/rerun.h"
#include "report/render/json_report.h"

namespace proctap::report {
namespace {

std::optional<std::string> as_utf8(const std::optional<std::string>& bytes) {
  return bytes ? std::optional(valid_utf8(*bytes)) : std::nullopt;
}

void write_image(const Image& image, JsonWriter& json) {
  json.field("exe", as_utf8(image.exe)).key("argv");
  if (image.argv) {
    json.open_array();
    for (const std::string& word : *image.argv) json.value(valid_utf8(word));
    json.close();
  } else {
    json.raw("null");
  }
  if (image.argv_partial) {
    json.key("partial").open_object().field("argv", image.argv_partial).close();
  }
  json.field("cwd", as_utf8(image.cwd)).field("uid", image.uid);
  if (image.container_id) json.field("container_id", image.container_id);
  if (image.container_name) json.field("container_name", image.container_name);
  if (image.pod) json.field("pod", image.pod);
  if (image.pod_namespace) json.field("namespace", image.pod_namespace);
  if (!image.env) return;
  json.key("env").open_object();
  for (const Variable& variable : *image.env) json.field(variable.name, as_utf8(variable.value));
  json.close();
}

void write_cause(const ProcessRecord& process, JsonWriter& json) {
  const Cause& cause = process.cause();
  json.field("cause", process.cause_text()).field("routine", process.ended_routinely());
  if (cause.killed_by) write_sender(cause.killed_by, json.key("killed_by"));
  if (cause.oom_killed) json.field("oom_killed", true);
  if (!cause.oom_cgroup.empty()) json.field("oom_cgroup", cause.oom_cgroup);
  if (!cause.fault) return;
  const Fault& fault = *cause.fault;
  json.key("fault").open_object().field("tid", fault.tid).field("code", fault.code);
  json.field("address",
             fault.address ? std::optional(fmt::format("{:#x}", *fault.address)) : std::nullopt);
  write_stack(fault.stack, json.key("stack"));
  json.close();
}

void write_proc_ids(const std::vector<const ProcessRecord*>& processes, JsonWriter& json) {
  json.open_array();
  for (const ProcessRecord* process : processes) json.value(process->key.proc_id());
  json.close();
}

void write_tree(const Findings& findings, const OwnTime& own_time, JsonWriter& json) {
  const Runs& runs = findings.runs;
  json.line().key("processes").open_array();
  for (const auto& [process, parent, depth] : findings.processes.tree()) {
    json.line().open_object();
    write_process_fields(*process, json);
    const Rerun rerun = rerun_of(*process);
    json.field("depth", depth)
        .field("started", runs.time_of_day(process->start))
        .field("offset_ns", process->start - runs.begin())
        .field("duration_ns", process->duration(runs.end()))
        .field("own_ns", own_time.of(*process))
        .field("command", valid_utf8(process->command()))
        .field("rerun", rerun.command);
    if (!rerun.notes.empty()) json.field("rerun_notes", rerun.notes);
    json.close();
  }
  json.close();
}

void write_critical_path(const std::vector<PathStep>& steps, JsonWriter& json) {
  json.line().key("critical_path");
  if (steps.empty()) {
    json.raw("null");
    return;
  }
  const ProcessRecord& root = *steps.front().process;
  write_ids(root, json.open_object()).field("duration_ns", root.duration(0));
  json.key("steps").open_array();
  for (const PathStep& step : steps) {
    write_ids(*step.process, json.line().open_object()).field("own_ns", step.own_ns);
    json.field("duration_ns", step.duration_ns).close();
  }
  json.close().key("programs").open_array();
  const auto programs = by_program(steps);
  for (const auto* row : highest(programs, programs.size(), [](auto& it) { return it.second; })) {
    json.line().open_object().field("name", row->first).field("own_ns", row->second).close();
  }
  json.close().close();
}

void write_deaths(const Findings& findings, JsonWriter& json) {
  const Runs& runs = findings.runs;
  json.line().key("deaths").open_array();
  for (const Death& death : findings.deaths.gravest_first()) {
    const ProcessRecord& process = *death.process;
    write_ids(process, json.line().open_object()).field("command", valid_utf8(process.command()));
    json.field("signal", process.status()).field("cause", process.cause_text());
    json.field("time", runs.time_of_day(process.last_seen));
    json.field("offset_ns", process.last_seen - runs.begin());
    write_proc_ids(death.alike, json.key("alike"));
    json.key("last_events").open_array();
    for (const LastEvent& event : death.last_events) {
      json.line().open_object().field("type", event.type);
      json.field("offset_ns", event.time - runs.begin());
      json.field("tid", event.tid != 0 ? event.tid : process.pid);
      if (event.job != 0) json.field("job", runs.jobs()[event.job]);
      json.field("text", valid_utf8(event.text)).close();
    }
    json.close().close();
  }
  json.close().field("routine_ends", findings.deaths.routine_ends());
  json.key("dumps").open_object().field("count", findings.deaths.dumps);
  json.field("events", findings.deaths.dumped_events).close();
}

void write_incidents(const Findings& findings, JsonWriter& json) {
  const Incidents& incidents = findings.incidents;
  const auto time = [](const auto& row) { return row.second.time; };
  const auto open = [&](const auto& row) -> JsonWriter& {
    write_ids(*row.process, json.line().open_object()).field("count", row.count);
    return json.field("offset_ns", row.time - findings.runs.begin());
  };
  json.line().key("failed_execs").open_array();
  for (const auto* entry : highest(incidents.failed_execs, incidents.failed_execs.size(), time)) {
    const auto& [key, row] = *entry;
    open(row).field("filename", key.first).field("error", key.second);
    json.field("cause", exec_error_text(key.second)).field("argv", row.argv).field("cwd", row.cwd);
    json.close();
  }
  json.close().line().key("signals").open_array();
  for (const auto* entry : highest(incidents.signals, incidents.signals.size(), time)) {
    const auto& [key, row] = *entry;
    open(row).field("signal", std::get<0>(key)).field("target", std::get<1>(key));
    write_sender(row.sender, json.key("sender"));
    json.close();
  }
  json.close().field("incidents_dropped", incidents.rows_dropped);
}

}  // namespace

JsonWriter& write_ids(const ProcessRecord& process, JsonWriter& json) {
  return json.field("pid", process.pid).field("proc_id", process.key.proc_id());
}

void write_sender(const std::optional<SenderRecord>& sender, JsonWriter& json) {
  if (!sender) {
    json.raw("null");
    return;
  }
  const ProcessKey key{0, sender->pid, sender->start_ns};
  json.open_object().field("pid", sender->pid);
  json.field("proc_id", sender->pid != 0 ? std::optional(key.proc_id()) : std::nullopt);
  json.field("comm", sender->comm).field("exe", sender->exe).field("uid", sender->uid).close();
}

void write_process_fields(const ProcessRecord& process, JsonWriter& json) {
  write_ids(process, json).field("ppid", process.ppid);
  json.field("parent_id", process.parent ? std::optional(process.parent->proc_id()) : std::nullopt);
  json.field("comm", process.comm);
  if (!process.title.empty()) json.field("title", process.title);
  write_image(*process.image, json);
  json.field("inherited", process.inherited).field("hits", process.hits);
  if (!process.ending) {
    json.field("state", process.status());
    return;
  }
  const Ending& ending = *process.ending;
  json.field("state", "ended");
  if (ending.signal) {
    json.field("signal", ending.signal).field("core_dumped", ending.core_dumped);
    write_cause(process, json);
  } else {
    json.field("exit_code", ending.exit_code);
  }
  json.field("user_ns", ending.user_ns).field("system_ns", ending.system_ns);
  json.field("max_rss_kb", ending.max_rss_kb);
}

void write_processes(const Findings& findings, JsonWriter& json) {
  const OwnTime own_time(findings.processes, findings.runs.end());
  write_tree(findings, own_time, json);
  write_proc_ids(findings.slowest_processes(), json.line().key("slowest_processes"));
  write_proc_ids(own_time.slowest(findings.top), json.line().key("slowest_by_own_time"));
  write_critical_path(own_time.critical_path(), json);
  write_deaths(findings, json);
  write_incidents(findings, json);
}

}  // namespace proctap::report
