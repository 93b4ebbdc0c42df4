#include "report/render/postgresql_report.h"

#include "report/render/json_report.h"
#include "report/render/sections.h"

namespace proctap::report {
namespace {

// SQL is often laid out over several lines.
std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    const bool is_space = letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
    if (!is_space || !(line.empty() || line.ends_with(' '))) line += is_space ? ' ' : letter;
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

auto shape_weight(const ShapeTotals& row) { return std::tuple(row.sum_ns, row.unfinished); }

class PostgresqlText : Sections {
 public:
  PostgresqlText(const Findings& findings, const Postgresql& server, bool full)
      : Sections(full), findings_(findings), server_(server) {}

  std::string text() && {
    statements();
    dropped(server_.rows_dropped);
    lock_waits();
    return std::move(text_);
  }

 private:
  void statements() {
    ranking("PostgreSQL statements, by total time",
            Table({">TOTAL", ">COUNT", ">FAILED", ">P50", ">P99", "SHAPE"}), server_.statements(),
            findings_.top, shape_weight, [](const std::string& shape, const ShapeTotals& row) {
              return std::vector{row.count == 0 ? "-" : duration_text(row.sum_ns),
                                 grouped(row.count),
                                 grouped(row.unfinished),
                                 duration_cell(row.durations.percentile(50)),
                                 duration_cell(row.durations.percentile(99)),
                                 shape};
            });
  }

  void lock_waits() {
    if (server_.lock_waits.empty()) return;
    Table table({">TIME", ">PID", "LOCK, AND THE STATEMENT THAT WAITED"});
    for (const LockWait& wait : server_.lock_waits) {
      table.add({duration_cell(wait.duration_ns),
                 std::to_string(findings_.processes.all()[wait.process].pid),
                 fmt::format("{} on {}{}", wait.mode, wait.lock,
                             wait.unfinished ? ", not granted" : "")});
      if (wait.statement) table.add({"", "", on_one_line(*wait.statement)});
    }
    section("Longest PostgreSQL lock waits", table, 0);
  }

  const Findings& findings_;
  const Postgresql& server_;
};

void write_statements(const JobFindings& job, JsonWriter& json) {
  const Postgresql::Shapes& shapes = job.postgresql.statements();
  const auto source = job.postgresql.source();
  if (!source) return;
  const auto weight = [](const auto& row) { return shape_weight(row.second); };
  for (const auto* row : highest(shapes, shapes.size(), weight)) {
    const auto& [shape, totals] = *row;
    open_row(job, json).field("shape", shape);
    json.field("source", Postgresql::kSourceNames.at(static_cast<std::size_t>(*source)));
    json.field("count", totals.count).field("unfinished", totals.unfinished);
    json.field("sum_ns", totals.sum_ns).field("p50_ns", totals.durations.percentile(50));
    json.field("p99_ns", totals.durations.percentile(99));
    json.field("max_ns", totals.durations.percentile(100)).close();
  }
}

void write_lock_waits(const Findings& findings, const JobFindings& job, JsonWriter& json) {
  for (const LockWait& wait : job.postgresql.lock_waits) {
    write_ids(findings.processes.all()[wait.process], open_row(job, json));
    json.field("offset_ns", wait.start - findings.runs.begin());
    json.field("duration_ns", wait.duration_ns).field("unfinished", wait.unfinished);
    json.field("lock", wait.lock).field("mode", wait.mode);
    json.field("statement", wait.statement).close();
  }
}

}  // namespace

std::string postgresql_text(const Findings& findings, const JobFindings& job, bool full) {
  return PostgresqlText(findings, job.postgresql, full).text();
}

void write_postgresql(const Findings& findings, JsonWriter& json) {
  json.line().key("postgresql").open_object().key("statements").open_array();
  for (const JobFindings& job : findings.jobs) write_statements(job, json);
  json.close().line().key("lock_waits").open_array();
  std::uint64_t dropped = 0;
  for (const JobFindings& job : findings.jobs) {
    write_lock_waits(findings, job, json);
    dropped += job.postgresql.rows_dropped;
  }
  json.close().field("rows_dropped", dropped).close();
}

}  // namespace proctap::report
