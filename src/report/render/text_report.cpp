#include "report/render/text_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/duration_text.h"
#include "base/joined.h"
#include "report/render/erlang_report.h"
#include "report/render/postgresql_report.h"
#include "report/render/sections.h"
#include "report/render/text_parts.h"
#include "report/words.h"

namespace proctap::report {
namespace {

constexpr std::size_t kHeadRows = 5;  // of gaps, and of warnings

class TextReport : Sections {
 public:
  TextReport(const Findings& findings, bool full) : Sections(full), findings_(findings) {}

  std::string text(std::span<const std::int32_t> pids) && {
    loss();
    gaps();
    warnings();
    text_ += deaths_text(findings_, full_);
    overview();
    text_ += process_text(findings_, full_);
    text_ += reruns_text(findings_, pids);
    for (const JobFindings& job : findings_.jobs) {
      if (!job.name.empty()) hits(job, fmt::format("Job {}", job.name));
    }
    if (!findings_.jobs.empty()) {
      hits(findings_.jobs.front(), findings_.jobs.size() > 1 ? "All jobs together" : "");
    }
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
    if (findings_.deaths.dumps > 0) {
      text_ +=
          wrapped("Dumps      ",
                  fmt::format("{} of the flight recorder, with {}", grouped(findings_.deaths.dumps),
                              counted(findings_.deaths.dumped_events, "event")));
    }
    if (runs.jobs().size() > 1) {
      text_ += wrapped("Jobs       ", joined(std::span(runs.jobs()).subspan(1), ", "));
    }
    if (runs.unknown_events() > 0) {
      text_ += wrapped("Ignored    ", counted(runs.unknown_events(), "event") + " of unknown type");
    }
    for (const std::string& pattern : unmatched) text_ += wrapped("Unmatched  ", pattern);
  }

  void hits(const JobFindings& job, std::string_view heading) {
    const std::string tables = hits_text(findings_, job, full_) +
                               erlang_text(job, findings_.top, full_) +
                               postgresql_text(findings_, job, full_);
    if (!heading.empty() && !tables.empty()) text_.append("\n").append(fitted_line("== ", heading));
    text_ += tables;
  }

  const Findings& findings_;
};

}  // namespace

std::string text_report(const Findings& findings, bool full, std::span<const std::int32_t> pids) {
  return TextReport(findings, full).text(pids);
}

}  // namespace proctap::report
