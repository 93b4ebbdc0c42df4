#include <fmt/core.h>

#include <algorithm>

#include "base/joined.h"
#include "report/render/sections.h"
#include "report/render/text_parts.h"

namespace proctap::report {
namespace {

// A function is shown as -F names it.
std::string with_modules(const std::string& name, const Modules& modules) {
  if (modules.empty()) return name;
  return fmt::format("{}:{}", joined(modules, ","), name.substr(name.find(':') + 1));
}

std::string arguments_cell(const std::vector<Argument>& arguments) {
  std::string text;
  for (const Argument& argument : arguments) {
    if (!text.empty()) text += ' ';
    if (arguments.size() > 1) text.append(argument.name).append("=");
    text += argument.value;
  }
  return text;
}

std::string rate_cell(std::optional<double> rate) {
  if (!rate) return "-";
  if (*rate < 100) return fmt::format("{:.1f}", *rate);
  return grouped(static_cast<std::uint64_t>(std::min(*rate + 0.5, 1e18)));
}

std::string sum_cell(std::int64_t sum) {
  const auto bits = static_cast<std::uint64_t>(sum);
  return fmt::format("{}{}", sum < 0 ? "-" : "", grouped(sum < 0 ? 0 - bits : bits));
}

class HitsText : Sections {
 public:
  HitsText(const Findings& findings, const JobFindings& job, bool full)
      : Sections(full),
        markers_(job.markers),
        top_(findings.top),
        is_of_all_jobs_(job.name.empty() && findings.jobs.size() > 1) {}

  std::string text() && {
    markers();
    spans();
    const auto is_callback = [](const auto& row) { return row.second.name == Erlang::kCallback; };
    // Callbacks have a table of their own.
    if (!std::ranges::all_of(markers_.slowest, is_callback)) {
      longest("Slowest spans", markers_.slowest, "");
    }
    longest("Unfinished spans", markers_.unfinished, "+");
    keys("Time by key", markers_.span_keys, true);
    keys("Counts by key", markers_.marker_keys, false);
    dropped(markers_.keys_dropped);
    return std::move(text_);
  }

 private:
  void markers() {
    auto counts = markers_.counts;
    const auto score = [](const MarkerTotals& totals) {
      return std::max(totals.count, totals.hits ? totals.hits->fired : 0);
    };
    const std::size_t silent =
        std::erase_if(counts, [&](const auto& row) { return !full_ && score(row.second) == 0; });
    // Under jobs, the hits are in each job's table and the summary's totals in another.
    const bool only_totals = is_of_all_jobs_ && std::ranges::all_of(counts, [](const auto& row) {
                               return row.second.count == 0;
                             });
    ranking("Markers", Table({">RECORDED", ">FIRED", ">FILTERED", ">LOST", "MARKER"}), counts,
            kListRows, score, [&](const std::string& name, const MarkerTotals& totals) {
              const auto& hits = totals.hits;
              return std::vector{
                  only_totals ? "-" : grouped(totals.count), hits ? grouped(hits->fired) : "-",
                  hits ? grouped(hits->filtered) : "-", hits ? grouped(hits->lost) : "-",
                  with_modules(name, totals.modules)};
            });
    if (!counts.empty() && !markers_.spans.empty()) {
      text_ += "Hits that became spans are recorded under Spans.\n";
    }
    if (silent > 0) {
      text_ += fmt::format("{}{} never fired; see --full\n", counts.empty() ? "\n" : "",
                           counted(silent, "marker"));
    }
  }

  void spans() {
    const auto& spans = markers_.spans;
    ranking(
        "Spans", Table({">COUNT", ">OPEN", ">TOTAL", ">P50", ">P90", ">P99", ">MAX", "SPAN"}),
        spans, kListRows, [](const SpanTotals& totals) { return totals.sum_ns; },
        [](const std::string& name, const SpanTotals& totals) {
          std::vector cells{grouped(totals.count), grouped(totals.unfinished),
                            duration_text(totals.sum_ns)};
          for (const unsigned percent : {50U, 90U, 99U, 100U}) {
            const auto value = totals.durations.percentile(percent);
            const std::string_view bound = value && totals.from_buckets ? "<" : "";
            cells.push_back(fmt::format("{}{}", bound, duration_cell(value)));
          }
          cells.push_back(with_modules(name, totals.modules));
          return cells;
        });
  }

  void longest(std::string_view title, const SlowSpans& spans, std::string_view mark) {
    if (spans.empty()) return;
    Table table({">TIME", ">PID", "SPAN", "ARGUMENTS"});
    for (const auto& [duration, span] : spans) {
      table.add({duration_text(duration).append(mark), std::to_string(span.process->pid),
                 span.name.substr(span.name.find(':') + 1), arguments_cell(span.args)});
    }
    section(title, table, 0);
  }

  void keys(std::string_view title, const KeyRows& rows, bool of_spans) {
    const bool has_sum =
        std::ranges::any_of(rows, [](const auto& row) { return !row.first.sum_of.empty(); });
    std::vector<std::string_view> headings{">COUNT", ">PEAK/S"};
    if (of_spans) headings.insert(headings.begin(), {">TOTAL", ">SHARE"});
    if (has_sum) headings.emplace_back(">SUM");
    headings.insert(headings.end(), {of_spans ? "SPAN" : "MARKER", "KEY"});
    ranking(
        title, Table(headings), rows, top_, [](const KeyTotals& totals) { return totals.weight(); },
        [&](const StatsKey& key, const KeyTotals& totals) {
          std::vector cells{grouped(totals.count), rate_cell(totals.peak_per_s)};
          if (of_spans)
            cells.insert(cells.begin(), {duration_cell(totals.sum_ns), share(key, totals)});
          if (has_sum) cells.push_back(key.sum_of.empty() ? "-" : sum_cell(totals.sum));
          cells.insert(cells.end(), {key.name, key.text});
          return cells;
        });
  }

  // Of the time of all spans of its name.
  [[nodiscard]] std::string share(const StatsKey& key, const KeyTotals& totals) const {
    const auto all = markers_.spans.find(key.name);
    return share_cell(totals.sum_ns.value_or(0),
                      all != markers_.spans.end() ? all->second.sum_ns : 0);
  }

  const Markers& markers_;
  std::size_t top_;
  bool is_of_all_jobs_;
};

}  // namespace

std::string hits_text(const Findings& findings, const JobFindings& job, bool full) {
  return HitsText(findings, job, full).text();
}

}  // namespace proctap::report
