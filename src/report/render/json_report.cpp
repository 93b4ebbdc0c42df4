#include "report/render/json_report.h"

#include "proctap/event.h"
#include "report/model/ranking.h"
#include "report/render/erlang_report.h"

namespace proctap::report {
namespace {

// Opens an object with the two parts of "provider:name".
JsonWriter& open_named(JsonWriter& json, std::string_view name) {
  const std::size_t colon = name.find(':');
  return json.line()
      .open_object()
      .field("provider", name.substr(0, colon == std::string_view::npos ? 0 : colon))
      .field("name", name.substr(colon + 1));
}

void write_loss(const Loss& loss, JsonWriter& json) {
  json.line().key("loss").open_object().field("events", loss.events).key("stages").open_object();
  for (const auto& [stage, count] : loss.stages) json.field(stage, count);
  json.close()
      .field("missing_lines", loss.missing_lines)
      .field("torn_lines", loss.torn_lines)
      .field("bad_lines", loss.bad_lines)
      .field("unfinished_runs", loss.unfinished_runs)
      .close();
}

void write_gaps(const Findings& findings, JsonWriter& json) {
  json.line().key("gaps").open_object().field("count", findings.gaps.count());
  json.key("reasons").open_object();
  for (const auto& [reason, count] : findings.gaps.by_reason()) json.field(reason, count);
  json.close().key("rows").open_array();
  for (const GapRow* row : findings.gaps.rows()) {
    const GapRecord& first = row->first;
    json.line().open_object().field("reason", first.reason).field("file", first.file);
    json.field("count", row->count).field("open", row->open).field("duration_ns", row->duration_ns);
    json.field("detail", first.detail).field("pid", first.pid);
    json.field("offset_ns", first.begin - findings.runs.begin()).close();
  }
  json.close().close();
}

void write_warnings(const Warnings& warnings, JsonWriter& json) {
  json.line().key("warnings").open_object().field("count", warnings.count).key("rows").open_array();
  for (const Warnings::Row& row : warnings.rows) {
    json.line().open_object().field("cause", row.cause).field("hint", row.hint);
    json.field("count", row.count).close();
  }
  json.close().close();
}

void write_recording(const Findings& findings, JsonWriter& json) {
  const Runs& runs = findings.runs;
  json.line()
      .field("schema", kSchemaVersion)
      .field("begin", runs.time_of_day(runs.begin()))
      .field("end", runs.time_of_day(runs.end()))
      .field("duration_ns", runs.end() - runs.begin())
      .field("events", runs.events())
      .field("unknown_events", runs.unknown_events());
  json.line().key("runs").open_array();
  for (std::size_t position = 0; position < runs.all().size(); ++position) {
    const Run& run = runs.all()[position];
    const std::uint64_t gaps = findings.gaps.count_in_run(position);
    json.line().open_object().field("run_id", run.id).field("host", run.host);
    json.field("kernel", run.kernel).field("version", run.version);
    json.field("complete", run.has_summary && gaps == 0);
    json.field("unmatched", run.unmatched).field("leaked", run.leaked).field("gaps", gaps);
    json.field("unmatched_selectors", run.unmatched_selectors).close();
  }
  json.close();
}

void write_processes(const Findings& findings, JsonWriter& json) {
  const Runs& runs = findings.runs;
  json.line().key("processes").open_array();
  for (const auto& [process, parent, depth] : findings.processes.tree()) {
    json.line().open_object();
    write_process_fields(*process, json);
    json.field("depth", depth)
        .field("started", runs.time_of_day(process->start))
        .field("offset_ns", process->start - runs.begin())
        .field("duration_ns", process->duration(runs.end()))
        .close();
  }
  json.close().line().key("slowest_processes").open_array();
  for (const ProcessRecord* process : findings.slowest_processes())
    json.value(process->key.proc_id());
  json.close();
}

void write_programs(const std::map<std::string, Program>& programs, JsonWriter& json) {
  const auto cpu = [](const auto& row) { return row.second.cpu_ns; };
  json.line().key("programs").open_array();
  for (const auto* row : highest(programs, programs.size(), cpu)) {
    json.line().open_object().field("name", row->first).field("count", row->second.count);
    json.field("cpu_ns", row->second.cpu_ns).close();
  }
  json.close();
}

void close_with_modules(const Modules& modules, JsonWriter& json) {
  if (!modules.empty()) json.field("modules", std::vector(modules.begin(), modules.end()));
  json.close();
}

void write_markers(const Markers& markers, JsonWriter& json) {
  json.line().key("markers").open_array();
  for (const auto& [name, totals] : markers.counts) {
    open_named(json, name).field("count", totals.count);
    if (const auto& hits = totals.hits) {
      json.field("fired", hits->fired).field("filtered", hits->filtered).field("lost", hits->lost);
    }
    close_with_modules(totals.modules, json);
  }
  json.close().line().key("spans").open_array();
  for (const auto& [name, totals] : markers.spans) {
    open_named(json, name)
        .field("count", totals.count)
        .field("unfinished", totals.unfinished)
        .field("sum_ns", totals.sum_ns)
        .field("p50_ns", totals.durations.percentile(50))
        .field("p90_ns", totals.durations.percentile(90))
        .field("p99_ns", totals.durations.percentile(99))
        .field("max_ns", totals.durations.percentile(100))
        .field("from_buckets", totals.from_buckets);
    close_with_modules(totals.modules, json);
  }
  json.close();
}

void write_slowest_spans(const Findings& findings, JsonWriter& json) {
  json.line().key("slowest_spans").open_array();
  for (const auto& [duration, span] : findings.markers.slowest) {
    open_named(json, span.name).field("pid", span.pid).field("tid", span.tid);
    json.field("offset_ns", span.start - findings.runs.begin()).field("duration_ns", duration);
    json.field("unfinished", span.unfinished).key("args").open_object();
    write_arguments(span.args, json);
    json.close().close();
  }
  json.close();
}

void write_keys(const Markers& markers, JsonWriter& json) {
  json.line().key("keys").open_array();
  const auto count = [](const auto& row) { return row.second.count; };
  for (const auto* row : highest(markers.keys, markers.keys.size(), count)) {
    const auto& [key, totals] = *row;
    open_named(json, key.name).field("by", key.by).field("key", key.value);
    json.field("count", totals.count).field("sum_ns", totals.sum_ns).close();
  }
  json.close().field("keys_dropped", markers.keys_dropped);
}

}  // namespace

void write_arguments(const std::vector<Argument>& arguments, JsonWriter& json) {
  for (const Argument& argument : arguments) {
    json.key(argument.name);
    argument.is_string ? json.value(argument.value) : json.raw(argument.value);
  }
}

void write_process_fields(const ProcessRecord& process, JsonWriter& json) {
  const Image& image = *process.image;
  json.field("pid", process.pid)
      .field("proc_id", process.key.proc_id())
      .field("ppid", process.ppid);
  json.field("parent_id", process.parent ? std::optional(process.parent->proc_id()) : std::nullopt);
  json.field("comm", process.comm).field("exe", image.exe).field("argv", image.argv);
  if (image.argv_partial)
    json.key("partial").open_object().field("argv", image.argv_partial).close();
  json.field("inherited", process.inherited).field("cwd", image.cwd).field("uid", image.uid);
  if (image.container_id) json.field("container_id", image.container_id);
  json.field("hits", process.hits);
  if (!process.ending) {
    json.field("state", process.status());
    return;
  }
  const Ending& ending = *process.ending;
  json.field("state", "ended");
  if (ending.signal) {
    json.field("signal", ending.signal).field("core_dumped", ending.core_dumped);
  } else {
    json.field("exit_code", ending.exit_code);
  }
  json.field("user_ns", ending.user_ns).field("system_ns", ending.system_ns);
  json.field("max_rss_kb", ending.max_rss_kb);
}

void write_json_report(const Findings& findings, JsonWriter& json) {
  json.open_object();
  write_loss(findings.runs.loss(), json);
  write_gaps(findings, json);
  write_warnings(findings.warnings, json);
  write_recording(findings, json);
  write_processes(findings, json);
  write_programs(findings.programs(), json);
  write_markers(findings.markers, json);
  write_slowest_spans(findings, json);
  write_keys(findings.markers, json);
  write_erlang(findings, json);
  json.close();
}

}  // namespace proctap::report
