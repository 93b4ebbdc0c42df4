#include "report/render/html.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/errors.h"
#include "base/value_text.h"
#include "report/model/charts.h"
#include "report/model/findings.h"
#include "report/model/sample.h"
#include "report/model/stacks.h"
#include "report/page_text.h"
#include "report/render/hit_details.h"
#include "report/render/json_report.h"

namespace proctap::report {
namespace {

constexpr std::size_t kBudget = std::size_t{24} << 20U;
constexpr std::size_t kChartBars = 30'000;
constexpr std::string_view kDataSlot = "{{data}}";
constexpr std::array<std::string_view, 9> kKindNames{
    "marker", "span", "lost", "gap", "warning", "signal", "exec_failed", "dump", "run"};

// All that the page shows: the report, the stacks, the charts, and a sample of the hits.
class PageData final : public Sink {
 public:
  bool write(const Event& event) override {
    findings.write(event);
    calls.write(event);
    if (!std::holds_alternative<event::Gap>(event.body)) extend_run();
    std::visit([&](const auto& body) { add(body, event); }, event.body);
    return true;
  }

  // Adds what is known only at the end of the recording.
  void finish() {
    const Runs& runs = findings.runs;
    for (const auto& [id, open] : findings.gaps.open()) offer_gap(open.gap);
    if (run_times_.size() < 2) return;
    for (const auto& [position, times] : run_times_) {
      const Run& run = runs.all()[position];
      const Moment begin = times.first;
      sample.offer({Kind::run, "run"}, {.begin = begin, .duration = times.second - begin},
                   [&] { return details_of(run, runs.time_of_day(begin)); });
    }
  }

  Findings findings;
  CallTree calls;
  Charts charts{kChartBars};
  Sample sample{kBudget};

 private:
  using Kind = Sample::Kind;

  void extend_run() {
    const Moment now = findings.runs.now();
    auto& times = run_times_.try_emplace(findings.runs.run(), now, now).first->second;
    times = {std::min(times.first, now), std::max(times.second, now)};
  }

  // `details` are the arguments of details_of().
  void offer(Sample::Key&& key, std::int32_t tid, std::int64_t duration, const auto&... details) {
    const ProcessRecord* const process = findings.processes.current();
    sample.offer(
        std::move(key),
        {process != nullptr ? process->index : 0, tid, findings.runs.now() - duration, duration},
        [&] { return details_of(details...); });
  }

  void offer_gap(const GapRecord& gap) {
    const Moment end = gap.end.value_or(findings.runs.end());
    sample.offer({Kind::gap, gap.reason}, {.begin = gap.begin, .duration = end - gap.begin},
                 [&] { return details_of(gap); });
  }

  // Each job that has the process writes such a line.
  void offer_once(Kind kind, std::string_view name, const auto& body) {
    if (!findings.processes.repeated()) offer({kind, valid_utf8(name)}, 0, 0, body);
  }

  void add(const auto& /*body*/, const Event& /*event*/) {}
  void add(const event::Marker& marker, const Event& event) {
    offer({Kind::marker, marker_name(marker)}, marker.tid, 0, marker, event.job);
  }
  void add(const event::Span& span, const Event& event) {
    offer({Kind::span, marker_name(span.marker)}, span.marker.tid,
          static_cast<std::int64_t>(span.duration_ns), span, event.job);
  }
  void add(const event::Stats& stats, const Event& event) {
    charts.add(stats, event.job, findings.runs.now());
  }
  void add(const event::Lost& lost, const Event& /*event*/) {
    offer({Kind::lost, valid_utf8(stage_name(lost))}, 0, 0, lost);
  }
  void add(const event::Gap& gap, const Event& /*event*/) {
    if (gap.duration_ns) offer_gap(GapRecord(gap, findings.runs.now()));
  }
  void add(const event::Warning& warning, const Event& /*event*/) {
    offer({Kind::warning, "warning"}, 0, 0, warning);
  }
  void add(const event::Signal& signal, const Event& /*event*/) {
    offer_once(Kind::signal, signal.signal, signal);
  }
  void add(const event::ExecFailed& failure, const Event& /*event*/) {
    offer_once(Kind::exec_failed, failure.error, failure);
  }
  // A dump covers the time of the events that it holds.
  void add(const event::Dump& dump, const Event& event) {
    const bool has_events =
        dump.events > 0 && dump.since_unix_ns > 0 && dump.since_unix_ns < event.unix_ns;
    offer({Kind::dump, "dump"}, 0, has_events ? event.unix_ns - dump.since_unix_ns : 0, dump,
          event.job);
  }

  std::map<std::size_t, std::pair<Moment, Moment>> run_times_;  // by position
};

// A hit is [position in report.processes, tid, offset_ns, duration_ns, details].
void write_series(const Sample& sample, const Findings& findings, JsonWriter& json) {
  std::vector<std::size_t> positions(findings.processes.all().size() + 1);
  std::size_t position = 0;
  for (const TreeNode& node : findings.processes.tree())
    positions[node.process->index] = position++;
  json.open_array();
  for (const auto& [key, series] : sample.series()) {
    json.line().open_object().field("kind", kKindNames.at(static_cast<std::size_t>(key.first)));
    json.field("name", key.second).field("seen", series.seen).key("hits").open_array();
    for (const Hit& hit : series.kept) {
      json.line().open_array().value(positions[hit.process]).value(hit.tid);
      json.value(hit.begin - findings.runs.begin()).value(hit.duration).raw(hit.details).close();
    }
    json.close().close();
  }
  json.close();
}

// The members of a ChartBar, with its length in place of its end.
void write_bars(const Chart& chart, Moment begin, JsonWriter& json) {
  json.key("intervals").open_array();
  for (const auto& [step, bar] : chart.bars()) {
    json.line().open_array().value(bar.begin - begin).value(bar.end - bar.begin).value(bar.count);
    json.value(bar.sum_ns).value(bar.unfinished).value(bar.sum).value(bar.max_ns);
    json.value(bar.p50_ns).value(bar.p99_ns).value(bar.is_sliver).close();
  }
  json.close();
}

void write_charts(const Charts& charts, Moment begin, JsonWriter& json) {
  json.field("keys_dropped", charts.keys_dropped()).key("statistics").open_array();
  auto key = charts.keys().begin();
  for (const auto& [name, whole] : charts.wholes()) {
    json.line().open_object().field("name", name.name).field("job", name.job).field("by", name.by);
    json.field("sum_of", name.sum_of).field("is_span", name.is_span);
    write_bars(whole, begin, json);
    json.key("keys").open_array();
    for (; key != charts.keys().end() && key->first.name == name; ++key) {
      json.line().open_object().field("key", key->first.text);
      if (key->first.shape) json.field("shape", key->first.shape);
      if (!key->first.values.empty()) {
        json.key("values").open_object();
        for (const auto& [part, value] : key->first.values) json.field(part, value);
        json.close();
      }
      write_bars(key->second, begin, json);
      json.close();
    }
    json.close().close();
  }
  json.close();
}

// A function is [name, file, source, inlined], and a node [parent, function, count, self_ns,
// lines].
void write_calls(const CallTree& calls, JsonWriter& json) {
  json.open_object().field("cut", calls.stacks_cut()).key("functions").open_array();
  for (const auto& [name, file, source, inlined] : calls.functions()) {
    json.line().open_array().value(name).value(file).value(source).value(inlined).close();
  }
  json.close().key("nodes").open_array();
  for (const auto& [parent, function, count, self_ns, lines] : calls.nodes()) {
    json.line().open_array().value(parent).value(function).value(count).value(self_ns);
    json.value(lines).close();
  }
  json.close().close();
}

// The sentences at the head of the page.
void write_notices(const Findings& findings, JsonWriter& json) {
  json.field("loss", describe(findings.runs.loss()));
  json.key("gaps").open_object().field("summary", describe(findings.gaps)).key("rows").open_array();
  for (const GapRow* row : findings.gaps.rows()) json.line().value(describe(*row));
  json.close().close().key("warnings").open_array();
  for (const Warnings::Row& row : findings.warnings.rows) json.line().value(describe(row));
  json.close();
}

}  // namespace

Result<> export_html(const Source& source, Destination& out) {
  PageData data;
  const Result<ReadTotals> totals = read_recording(source, data);
  PROCTAP_TRY(totals);
  Findings& findings = data.findings;
  findings.runs.set_read_totals(*totals);
  data.finish();

  const std::size_t slot = kPageText.find(kDataSlot);
  out.write(kPageText.substr(0, slot));
  JsonWriter json(out, JsonWriter::Setting::script);
  write_notices(findings, json.open_object());
  write_json_report(findings, json.key("report"));
  write_series(data.sample, findings, json.key("series"));
  write_charts(data.charts, findings.runs.begin(), json);
  write_calls(data.calls, json.key("calls"));
  json.close();
  out.write(kPageText.substr(slot + kDataSlot.size()));
  return {};
}

}  // namespace proctap::report
