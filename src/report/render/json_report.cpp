#include "report/render/json_report.h"

#include <fmt/core.h>

#include "base/value_text.h"
#include "proctap/event.h"
#include "report/model/ranking.h"
#include "report/render/erlang_report.h"
#include "report/render/postgresql_report.h"

namespace proctap::report {
namespace {

// Opens a row with the two parts of "provider:name".
JsonWriter& open_named(const JobFindings& job, std::string_view name, JsonWriter& json) {
  const std::size_t colon = name.find(':');
  return open_row(job, json)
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
      .field("damaged_files", loss.damaged_files)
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
  json.field("jobs", std::vector(runs.jobs().begin() + 1, runs.jobs().end()));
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

void write_markers(const Findings& findings, JsonWriter& json) {
  json.line().key("markers").open_array();
  for (const JobFindings& job : findings.jobs) {
    for (const auto& [name, totals] : job.markers.counts) {
      open_named(job, name, json).field("count", totals.count);
      if (const auto& hits = totals.hits) {
        json.field("fired", hits->fired).field("filtered", hits->filtered);
        json.field("lost", hits->lost);
      }
      close_with_modules(totals.modules, json);
    }
  }
  json.close();
}

void write_spans(const Findings& findings, JsonWriter& json) {
  json.line().key("spans").open_array();
  for (const JobFindings& job : findings.jobs) {
    for (const auto& [name, totals] : job.markers.spans) {
      open_named(job, name, json)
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
  }
  json.close();
}

void write_longest_spans(const Findings& findings, bool unfinished, JsonWriter& json) {
  json.line().key(unfinished ? "unfinished_spans" : "slowest_spans").open_array();
  for (const JobFindings& job : findings.jobs) {
    for (const auto& [duration, span] : unfinished ? job.markers.unfinished : job.markers.slowest) {
      write_ids(*span.process, open_named(job, span.name, json)).field("tid", span.tid);
      json.field("offset_ns", span.start - findings.runs.begin()).field("duration_ns", duration);
      json.field("unfinished", unfinished).key("args").open_object();
      write_arguments(span.args, json);
      json.close().close();
    }
  }
  json.close();
}

void write_key_rows(const JobFindings& job, const KeyRows& rows, JsonWriter& json) {
  const auto weight = [](const auto& row) { return row.second.weight(); };
  for (const auto* row : highest(rows, rows.size(), weight)) {
    const auto& [key, totals] = *row;
    open_named(job, key.name, json).field("by", totals.by).field("key", totals.value);
    if (!totals.keys.empty()) {
      json.key("keys").open_object();
      for (const auto& [name, value] : totals.keys) json.field(name, value);
      json.close();
    }
    json.field("count", totals.count).field("sum_ns", totals.sum_ns);
    if (totals.sum_ns) json.field("unfinished", totals.unfinished).field("max_ns", totals.max_ns);
    if (!key.sum_of.empty()) json.field("sum_of", key.sum_of).field("sum", totals.sum);
    json.field("peak_per_s", totals.peak_per_s).close();
  }
}

void write_keys(const Findings& findings, JsonWriter& json) {
  json.line().key("keys").open_array();
  std::uint64_t dropped = 0;
  for (const JobFindings& job : findings.jobs) {
    write_key_rows(job, job.markers.span_keys, json);
    write_key_rows(job, job.markers.marker_keys, json);
    dropped += job.markers.keys_dropped;
  }
  json.close().field("keys_dropped", dropped);
}

}  // namespace

void write_arguments(const std::vector<Argument>& arguments, JsonWriter& json) {
  for (const Argument& argument : arguments) {
    json.key(argument.name);
    argument.is_string ? json.value(argument.value) : json.raw(argument.value);
  }
}

JsonWriter& open_row(const JobFindings& job, JsonWriter& json) {
  json.line().open_object();
  return job.name.empty() ? json : json.field("job", job.name);
}

void write_stack(std::span<const Frame> stack, JsonWriter& json) {
  const auto name = [](std::string_view text) {
    return text.empty() ? std::nullopt : std::optional(valid_utf8(text));
  };
  json.open_array();
  for (const Frame& frame : stack) {
    json.open_object().field("address", fmt::format("{:#x}", frame.address));
    json.field("file", name(frame.file)).field("function", name(frame.function));
    json.field("offset", frame.offset);
    if (!frame.source.empty()) json.field("source", name(frame.source));
    if (frame.line != 0) json.field("line", frame.line);
    if (frame.inlined) json.field("inlined", true);
    json.close();
  }
  json.close();
}

void write_json_report(const Findings& findings, JsonWriter& json) {
  json.open_object();
  write_loss(findings.runs.loss(), json);
  write_gaps(findings, json);
  write_warnings(findings.warnings, json);
  write_recording(findings, json);
  write_processes(findings, json);
  write_programs(findings.programs(), json);
  write_markers(findings, json);
  write_spans(findings, json);
  write_longest_spans(findings, false, json);
  write_longest_spans(findings, true, json);
  write_keys(findings, json);
  write_erlang(findings, json);
  write_postgresql(findings, json);
  json.close();
}

}  // namespace proctap::report
