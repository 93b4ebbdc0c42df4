#include "report/render/html.h"

#include <fmt/core.h>

#include <array>

#include "base/errors.h"
#include "base/value_text.h"
#include "report/model/findings.h"
#include "report/model/sample.h"
#include "report/model/stacks.h"
#include "report/page_text.h"
#include "report/render/json_report.h"

namespace proctap::report {
namespace {

constexpr std::size_t kBudget = std::size_t{24} << 20U;
constexpr std::string_view kDataSlot = "{{data}}";
constexpr std::array<std::string_view, 6> kKindNames{"marker", "span", "stats",
                                                     "lost",   "gap",  "warning"};

// Alternating names and values. All are strings: JavaScript would round a 64-bit integer.
class Details {
 public:
  void add(std::string_view name, std::string_view value) {
    for (const std::string_view text : {name, value}) {
      json_ += json_.empty() ? '[' : ',';
      append_quoted(json_, text);
    }
  }
  std::string json() && { return json_.empty() ? "[]" : std::move(json_) + "]"; }

 private:
  std::string json_;
};

std::string stack_text(std::span<const Frame> stack) {
  std::string text;
  for (const Frame& frame : stack) {
    text += fmt::format("{}{}{}  {}", text.empty() ? "" : "\n",
                        frame.function.empty() ? "?" : frame.function,
                        frame.inlined ? " (inlined)" : fmt::format("+{:#x}", frame.offset),
                        frame.file.empty() ? fmt::format("{:#x}", frame.address) : frame.file);
    if (frame.source.empty()) continue;
    text.append("\n  at ").append(frame.source);
    if (frame.line != 0) text += fmt::format(":{}", frame.line);
  }
  return valid_utf8(text);
}

// Names that start with a space are about the hit, and so cannot be those of arguments.
std::string details_of(const event::Marker& marker, bool unfinished) {
  Details details;
  for (const Argument& argument : arguments_of(marker)) details.add(argument.name, argument.value);
  if (!marker.info->module.empty()) details.add(" module", valid_utf8(marker.info->module));
  details.add(" thread", valid_utf8(marker.process.comm));
  for (const Flaw& flaw : flaws_of(marker)) {
    details.add(" partial", fmt::format("{}: {}", flaw.field, flaw.reason));
  }
  if (unfinished) details.add(" unfinished", "its end never came");
  if (has_stack(marker)) details.add(" stack", stack_text(marker.stack));
  return std::move(details).json();
}

std::string details_of(const event::Stats& stats) {
  Details details;
  if (!stats.by.empty()) details.add("by", valid_utf8(stats.by));
  if (const auto key = stats.key ? text_of(*stats.key) : std::nullopt) details.add("key", *key);
  details.add("count", std::to_string(stats.count));
  if (stats.is_span) {
    details.add("sum_ns", std::to_string(stats.sum_ns));
    details.add("p50_ns", std::to_string(stats.p50_ns));
    details.add("p99_ns", std::to_string(stats.p99_ns));
  }
  return std::move(details).json();
}

std::string details_of(const event::Lost& lost) {
  Details details;
  details.add("count", std::to_string(lost.count));
  return std::move(details).json();
}

std::string details_of(const GapRecord& gap) {
  Details details;
  if (gap.file) details.add("file", *gap.file);
  details.add("detail", gap.detail);
  if (gap.pid) details.add("pid", std::to_string(*gap.pid));
  if (gap.count > 1) details.add("merged", std::to_string(gap.count));
  if (!gap.end) details.add(" unfinished", "its end is not in the recording");
  return std::move(details).json();
}

std::string details_of(const event::Warning& warning) {
  Details details;
  details.add("cause", valid_utf8(warning.cause));
  if (!warning.hint.empty()) details.add(" hint", valid_utf8(warning.hint));
  return std::move(details).json();
}

// All that the page shows: the report, the stacks, and a sample of the hits.
struct PageData final : Sink {
  bool write(const Event& event) override {
    findings.write(event);
    calls.write(event);
    const Moment now = findings.runs.now();
    if (const auto* const marker = std::get_if<event::Marker>(&event.body)) {
      offer(Sample::Kind::marker, *marker, 0, false);
    } else if (const auto* const span = std::get_if<event::Span>(&event.body)) {
      offer(Sample::Kind::span, span->marker, static_cast<std::int64_t>(span->duration_ns),
            span->unfinished);
    } else if (const auto* const stats = std::get_if<event::Stats>(&event.body)) {
      sample.offer({Sample::Kind::stats, marker_name(stats->provider, stats->name)}, {.begin = now},
                   [&] { return details_of(*stats); });
    } else if (const auto* const lost = std::get_if<event::Lost>(&event.body)) {
      sample.offer({Sample::Kind::lost, valid_utf8(stage_name(*lost))}, {.begin = now},
                   [&] { return details_of(*lost); });
    } else if (const auto* const gap = std::get_if<event::Gap>(&event.body)) {
      if (gap->duration_ns) offer(GapRecord(*gap, now));
    } else if (const auto* const warning = std::get_if<event::Warning>(&event.body)) {
      sample.offer({Sample::Kind::warning, "warning"}, {.begin = now},
                   [&] { return details_of(*warning); });
    }
    return true;
  }

  void offer(const GapRecord& gap) {
    const Moment end = gap.end.value_or(findings.runs.end());
    sample.offer({Sample::Kind::gap, gap.reason}, {.begin = gap.begin, .duration = end - gap.begin},
                 [&] { return details_of(gap); });
  }

  void offer(Sample::Kind kind, const event::Marker& marker, std::int64_t duration,
             bool unfinished) {
    sample.offer(
        {kind, marker_name(marker)},
        {findings.processes.current()->index, marker.tid, findings.runs.now() - duration, duration},
        [&] { return details_of(marker, unfinished); });
  }

  Findings findings;
  CallTree calls;
  Sample sample{kBudget};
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
  for (const auto& [id, open] : findings.gaps.open()) data.offer(open.gap);

  const std::size_t slot = kPageText.find(kDataSlot);
  out.write(kPageText.substr(0, slot));
  JsonWriter json(out, JsonWriter::Setting::script);
  write_notices(findings, json.open_object());
  write_json_report(findings, json.key("report"));
  write_series(data.sample, findings, json.key("series"));
  write_calls(data.calls, json.key("calls"));
  json.close();
  out.write(kPageText.substr(slot + kDataSlot.size()));
  return {};
}

}  // namespace proctap::report
