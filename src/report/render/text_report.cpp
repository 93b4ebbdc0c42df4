#include "report/render/text_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/duration_text.h"
#include "base/joined.h"
#include "report/model/ranking.h"
#include "report/render/erlang_report.h"
#include "report/render/sections.h"
#include "report/words.h"

namespace proctap::report {
namespace {

constexpr std::size_t kTreeRows = 200;
constexpr std::size_t kHeadRows = 5;  // of gaps, and of warnings
constexpr std::size_t kDeepestIndent = 8;

std::string duration_cell(std::optional<std::uint64_t> nanoseconds) {
  return nanoseconds ? duration_text(*nanoseconds) : "-";
}

// A function is shown as -F names it.
std::string with_modules(const std::string& name, const Modules& modules) {
  if (modules.empty()) return name;
  return fmt::format("{}:{}", joined(modules, ","), name.substr(name.find(':') + 1));
}

std::string indent(std::size_t depth) {
  if (depth <= kDeepestIndent) return std::string(depth, ' ') + (depth > 0 ? "`- " : "");
  return fmt::format("{:>{}}`- ", depth, kDeepestIndent);
}

// The failed and the longest-lived, each with its ancestors, as far as `rows` allows.
std::vector<bool> choose_rows(const std::vector<TreeNode>& tree, std::size_t rows, Moment end) {
  std::vector<const ProcessRecord*> parents(tree.size());
  for (const TreeNode& node : tree) parents[node.process->index] = node.parent;
  const auto interest = [end](const TreeNode& node) {
    return std::pair(node.process->failed(), node.process->duration(end));
  };
  std::vector<bool> chosen(tree.size());
  for (const TreeNode* node : highest(tree, rows, interest)) {
    std::vector<std::size_t> line;
    for (const ProcessRecord* at = node->process; at != nullptr && !chosen[at->index];) {
      line.push_back(at->index);
      at = parents[at->index];
    }
    for (; !line.empty() && rows > 0; line.pop_back(), --rows) chosen[line.back()] = true;
  }
  return chosen;
}

class TextReport : Sections {
 public:
  TextReport(const Findings& findings, bool full) : Sections(full), findings_(findings) {}

  std::string text() && {
    loss();
    gaps();
    warnings();
    overview();
    tree();
    failures();
    process_table("Slowest processes", findings_.slowest_processes(), 0);
    programs();
    markers();
    spans();
    slowest_spans();
    keys();
    text_ += erlang_text(findings_, full_);
    return std::move(text_);
  }

 private:
  void loss() {
    const std::vector<std::string> sentences = describe(findings_.runs.loss());
    if (sentences.empty() && findings_.gaps.count() == 0) text_ += "Nothing was lost.\n";
    for (const std::string& sentence : sentences) text_ += wrapped("LOSS: ", sentence);
  }

  void gaps() {
    const std::optional<std::string> sentence = describe(findings_.gaps);
    if (!sentence) return;
    text_ += wrapped("GAPS: ", *sentence);
    const std::vector<const GapRow*> rows = findings_.gaps.rows();
    const std::size_t shown = std::min(rows.size(), limit(kHeadRows));
    for (const GapRow* row : std::span(rows).first(shown))
      text_ += wrapped("    - ", describe(*row));
    if (shown < rows.size()) {
      text_ += fmt::format("    ... and {} more; see --full\n", grouped(rows.size() - shown));
    }
  }

  void warnings() {
    const std::span rows = findings_.warnings.rows;
    const std::size_t shown = std::min(rows.size(), limit(kHeadRows));
    std::uint64_t left_out = findings_.warnings.count;
    for (const Warnings::Row& row : rows.first(shown)) {
      text_ += wrapped("WARNING: ", describe(row));
      left_out -= row.count;
    }
    if (left_out == 0) return;
    text_ += fmt::format("... and {}; see {}\n", counted(left_out, "more warning"),
                         shown < rows.size() ? "--full" : "the recording");
  }

  void overview() {
    const Runs& runs = findings_.runs;
    const auto& all = findings_.processes.all();
    std::set<std::string> hosts;
    std::set<std::string> unmatched;
    for (const Run& run : runs.all()) {
      if (!run.host.empty()) hosts.insert(run.host);
      unmatched.insert(run.unmatched.begin(), run.unmatched.end());
      unmatched.insert(run.unmatched_selectors.begin(), run.unmatched_selectors.end());
    }
    std::string when = fmt::format(
        "{} from {}Z", duration_text(static_cast<std::uint64_t>(runs.end() - runs.begin())),
        runs.time_of_day(runs.begin()).substr(0, 19));
    if (hosts.size() == 1) when += " on " + *hosts.begin();
    if (hosts.size() > 1) when += " on " + counted(hosts.size(), "host");
    if (runs.all().size() > 1) when += " in " + counted(runs.all().size(), "run");
    const auto failed =
        static_cast<std::uint64_t>(std::ranges::count_if(all, &ProcessRecord::failed));
    text_ += '\n' + wrapped("Recorded   ", when + ", " + counted(runs.events(), "event"));
    text_ += wrapped(
        "Processes  ",
        fmt::format("{}, of which {} failed; those that ended used {} of CPU", grouped(all.size()),
                    grouped(failed), duration_text(findings_.cpu_ns())));
    if (runs.unknown_events() > 0) {
      text_ += wrapped("Ignored    ", counted(runs.unknown_events(), "event") + " of unknown type");
    }
    for (const std::string& pattern : unmatched) text_ += wrapped("Unmatched  ", pattern);
  }

  static Table process_headings() {
    return Table({">PID", ">TIME", ">CPU", ">RSS", "STATUS", "COMMAND"});
  }

  [[nodiscard]] std::vector<std::string> process_cells(const ProcessRecord& process,
                                                       std::size_t depth) const {
    const std::optional<Ending>& ending = process.ending;
    return {std::to_string(process.pid),
            duration_text(process.duration(findings_.runs.end())) + (ending ? "" : "+"),
            duration_cell(process.cpu_ns()),
            ending && ending->max_rss_kb ? size_text(*ending->max_rss_kb * 1024) : "-",
            process.status() + (ending && ending->core_dumped ? " core" : ""),
            indent(depth) + process.command()};
  }

  void process_table(std::string_view title, const std::vector<const ProcessRecord*>& processes,
                     std::size_t left_out) {
    if (processes.empty() || findings_.processes.all().size() == 1) return;
    Table table = process_headings();
    for (const ProcessRecord* process : processes) table.add(process_cells(*process, 0));
    section(title, table, left_out);
  }

  void tree() {
    const std::vector<TreeNode> nodes = findings_.processes.tree();
    if (nodes.empty()) return;
    const std::size_t rows = std::min(nodes.size(), limit(kTreeRows));
    const std::vector<bool> chosen = choose_rows(nodes, rows, findings_.runs.end());
    Table table = process_headings();
    for (const TreeNode& node : nodes) {
      if (chosen[node.process->index]) table.add(process_cells(*node.process, node.depth));
    }
    section(rows < nodes.size() ? "Process tree (the failed and the slowest)" : "Process tree",
            table, nodes.size() - rows);
  }

  void failures() {
    std::vector<const ProcessRecord*> failed;
    for (const ProcessRecord& process : findings_.processes.all()) {
      if (process.failed()) failed.push_back(&process);
    }
    // The first to fail is most often the cause of the others.
    std::ranges::stable_sort(failed, {}, &ProcessRecord::last_seen);
    const std::size_t total = failed.size();
    failed.resize(std::min(total, limit(findings_.top)));
    process_table("Failures, earliest first", failed, total - failed.size());
  }

  void programs() {
    const auto programs = findings_.programs();
    const auto total = static_cast<double>(findings_.cpu_ns());
    if (programs.size() < 2 || total == 0) return;
    ranking(
        "CPU by program", Table({">COUNT", ">CPU", ">SHARE", "PROGRAM"}), programs, findings_.top,
        [](const Program& program) { return program.cpu_ns; },
        [total](const std::string& name, const Program& program) {
          const double share = 100 * static_cast<double>(program.cpu_ns) / total;
          return std::vector{grouped(program.count), duration_text(program.cpu_ns),
                             fmt::format("{:.1f}%", share), name};
        });
  }

  void markers() {
    auto counts = findings_.markers.counts;
    const auto score = [](const MarkerTotals& totals) {
      return std::max(totals.count, totals.hits ? totals.hits->fired : 0);
    };
    const std::size_t silent =
        std::erase_if(counts, [&](const auto& row) { return !full_ && score(row.second) == 0; });
    ranking("Markers", Table({">RECORDED", ">FIRED", ">FILTERED", ">LOST", "MARKER"}), counts,
            kListRows, score, [](const std::string& name, const MarkerTotals& totals) {
              const auto& hits = totals.hits;
              return std::vector{grouped(totals.count), hits ? grouped(hits->fired) : "-",
                                 hits ? grouped(hits->filtered) : "-",
                                 hits ? grouped(hits->lost) : "-",
                                 with_modules(name, totals.modules)};
            });
    if (!counts.empty() && !findings_.markers.spans.empty()) {
      text_ += "Hits that became spans are recorded under Spans.\n";
    }
    if (silent > 0) {
      text_ += fmt::format("{}{} never fired; see --full\n", counts.empty() ? "\n" : "",
                           counted(silent, "marker"));
    }
  }

  void spans() {
    const auto& spans = findings_.markers.spans;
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

  void slowest_spans() {
    const auto is_callback = [](const auto& row) { return row.second.name == Erlang::kCallback; };
    if (std::ranges::all_of(findings_.markers.slowest, is_callback)) return;  // they have a table
    Table table({">TIME", ">PID", "SPAN", "ARGUMENTS"});
    for (const auto& [duration, span] : findings_.markers.slowest) {
      std::string arguments;
      for (const Argument& argument : span.args) {
        if (!arguments.empty()) arguments += ' ';
        arguments += span.args.size() == 1 ? argument.value : argument.name + "=" + argument.value;
      }
      table.add({duration_text(duration) + (span.unfinished ? "+" : ""), std::to_string(span.pid),
                 span.name.substr(span.name.find(':') + 1), arguments});
    }
    section("Slowest spans", table, 0);
  }

  void keys() {
    ranking(
        "Counts by key", Table({">COUNT", ">TOTAL", "MARKER", "KEY"}), findings_.markers.keys,
        findings_.top, [](const KeyTotals& totals) { return totals.count; },
        [](const StatsKey& key, const KeyTotals& totals) {
          return std::vector{grouped(totals.count), duration_cell(totals.sum_ns), key.name,
                             key.value ? key.by + "=" + *key.value : "(other)"};
        });
    dropped(findings_.markers.keys_dropped);
  }

  const Findings& findings_;
};

}  // namespace

std::string text_report(const Findings& findings, bool full) {
  return TextReport(findings, full).text();
}

}  // namespace proctap::report
