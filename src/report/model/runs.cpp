#include "report/model/runs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/rfc3339.h"
#include "base/value_text.h"
#include "report/words.h"

namespace proctap::report {
namespace {

std::vector<std::string> texts_of(std::span<const std::string_view> words) {
  std::vector<std::string> texts;
  for (const std::string_view word : words) texts.push_back(valid_utf8(word));
  return texts;
}

}  // namespace

void Runs::switch_to_run(const event::Start& start) {
  const std::string id = valid_utf8(start.run_id);
  current_ = id.empty() ? runs_.size() : run_by_id_.try_emplace(id, runs_.size()).first->second;
  if (current_ < runs_.size()) return;
  const auto boots = static_cast<std::uint32_t>(boot_by_id_.size());
  runs_.push_back({
      .id = id,
      .host = valid_utf8(start.host),
      .kernel = valid_utf8(start.kernel),
      .version = valid_utf8(start.version),
      .boot = boot_by_id_.try_emplace(std::string(start.boot_id), boots).first->second,
  });
}

void Runs::switch_to_job(std::string_view name) {
  job_ = static_cast<std::size_t>(std::ranges::find(jobs_, name) - jobs_.begin());
  if (job_ < jobs_.size()) return;
  job_ = std::min(job_, kMaxJobs - 1);
  if (job_ == jobs_.size()) jobs_.emplace_back(job_ < kMaxJobs - 1 ? name : kOtherJobs);
}

// The first event of each boot fixes how that boot's clock relates to the recording's.
Moment Runs::moment_of(const Event& event) {
  const auto boot_ns = static_cast<std::int64_t>(event.boot_ns);
  const auto [shift, is_new] = shifts_.try_emplace(boot(), 0);
  if (is_new) {
    const std::int64_t booted = event.unix_ns == 0 ? 0 : event.unix_ns - boot_ns;
    if (shifts_.size() == 1) unix_at_zero_ = booted;
    shift->second = booted - unix_at_zero_;
  }
  return std::clamp(boot_ns + shift->second, -kMaxNanoseconds, kMaxNanoseconds);
}

bool Runs::write(const Event& event) {
  if (const auto* const start = std::get_if<event::Start>(&event.body)) switch_to_run(*start);
  if (runs_.empty()) switch_to_run({});
  if (event.job != jobs_[job_]) switch_to_job(event.job);
  ++events_;
  now_ = moment_of(event);
  if (!std::holds_alternative<event::Gap>(event.body)) begin_ = std::min(begin_, now_);
  end_ = std::max(end_, now_);
  Run& run = runs_[current_];
  if (const auto* const lost = std::get_if<event::Lost>(&event.body)) {
    lost_by_stage_[valid_utf8(stage_name(*lost))] += lost->count;
    run.lost += lost->count;
  } else if (const auto* const summary = std::get_if<event::Summary>(&event.body)) {
    run.has_summary = true;
    run.total = summary->lost;
    run.leaked = summary->leaked;
    run.gaps = summary->gaps;
    run.unmatched = texts_of(summary->unmatched);
    run.unmatched_selectors = texts_of(summary->unmatched_selectors);
  }
  return true;
}

Loss Runs::loss() const {
  Loss loss{.stages = lost_by_stage_,
            .missing_lines = read_.missing_lines,
            .torn_lines = read_.torn_lines,
            .bad_lines = read_.bad_lines,
            .damaged_files = read_.damaged_files};
  for (const Run& run : runs_) {
    loss.events += std::max(run.lost, run.total);
    if (run.total > run.lost) loss.stages["unknown"] += run.total - run.lost;
    if (!run.has_summary) ++loss.unfinished_runs;
  }
  return loss;
}

std::string Runs::time_of_day(Moment moment) const {
  return rfc3339(std::max<std::int64_t>(unix_at_zero_ + moment, 0));
}

std::vector<std::string> describe(const Loss& loss) {
  std::vector<std::string> sentences;
  const auto say = [&](std::uint64_t count, std::string_view noun, std::string_view rest) {
    if (count > 0) sentences.push_back(fmt::format("{} {}", counted(count, noun), rest));
  };
  std::string stages;
  for (const auto& [stage, count] : loss.stages) {
    stages += fmt::format("{}{} {}", stages.empty() ? "" : ", ", stage, grouped(count));
  }
  say(loss.events, "event", fmt::format("lost while tracing ({}).", stages));
  say(loss.missing_lines, "line", "missing: a rotated file was left out, or lines were removed.");
  say(loss.torn_lines, "line", "torn: the tracer stopped in mid-write, or is still writing.");
  say(loss.bad_lines, "bad line", "skipped.");
  say(loss.damaged_files, "compressed file", "cut short or corrupt: some lines could not be read.");
  say(loss.unfinished_runs, "run", "with no summary: still going, killed, or cut short.");
  return sentences;
}

}  // namespace proctap::report
