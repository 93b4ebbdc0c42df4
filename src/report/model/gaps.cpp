#include "report/model/gaps.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/duration_text.h"
#include "report/model/event_values.h"
#include "report/model/ranking.h"
#include "report/words.h"

namespace proctap::report {
namespace {

constexpr std::size_t kLongestDetail = 1024;
constexpr std::size_t kLongestReason = 64;
constexpr std::size_t kReasonsNamed = 16;

// A sum that wrapped around could make a recording with gaps look whole.
void add_to(std::uint64_t& sum, std::uint64_t more) {
  sum += std::min(more, std::numeric_limits<std::uint64_t>::max() - sum);
}

}  // namespace

GapRecord::GapRecord(const event::Gap& gap, Moment time)
    : reason(clipped(reason_name(gap), kLongestReason)),
      detail(clipped(gap.detail, kLongestDetail)),
      count(std::max<std::uint64_t>(gap.merged, 1)),
      begin(time - static_cast<std::int64_t>(gap.duration_ns.value_or(0))) {
  if (!gap.file.empty()) file = clipped(gap.file, kLongestDetail);
  if (gap.process) pid = gap.process->pid;
  if (gap.duration_ns) end = time;
}

bool Gaps::write(const Event& event) {
  const auto* const line = std::get_if<event::Gap>(&event.body);
  if (line == nullptr) return true;
  const std::tuple key(runs_.run(), runs_.job(), line->id);
  if (const auto known = open_.find(key); known != open_.end()) {
    if (!line->duration_ns) return true;  // a later file repeats it
    GapRow& row = rows_[known->second.row];
    --row.open;
    add_to(row.duration_ns, *line->duration_ns);
    open_.erase(known);
    return true;
  }
  GapRecord gap(*line, runs_.now());
  const std::size_t position = row_for(gap);
  GapRow& row = rows_[position];
  add_to(row.count, gap.count);
  add_to(counted_by_run_[runs_.run()], gap.count);
  add_to(row.duration_ns, line->duration_ns.value_or(0));
  if (gap.end) return true;
  ++row.open;
  // Lines that have been stripped of their ids cannot be paired.
  if (line->id != 0 && open_.size() < kMaxOpen) open_.emplace(key, Open{std::move(gap), position});
  return true;
}

std::size_t Gaps::row_for(GapRecord gap) {
  const auto needs_row_past = [&](std::size_t most) {
    return rows_.size() >= most && !row_by_key_.contains({gap.reason, gap.file});
  };
  if (needs_row_past(kMaxRows)) gap.file = "(other files)";
  if (needs_row_past(kMaxRows + kReasonsNamed)) gap.reason = "other";
  const auto [found, is_new] = row_by_key_.try_emplace({gap.reason, gap.file}, rows_.size());
  if (is_new) rows_.push_back({std::move(gap)});
  return found->second;
}

std::uint64_t Gaps::count_in_run(std::size_t run) const {
  const auto counted = counted_by_run_.find(run);
  return std::max(runs_.all()[run].gaps, counted != counted_by_run_.end() ? counted->second : 0);
}

std::uint64_t Gaps::count() const {
  std::uint64_t total = 0;
  for (std::size_t run = 0; run < runs_.all().size(); ++run) add_to(total, count_in_run(run));
  return total;
}

std::map<std::string, std::uint64_t> Gaps::by_reason() const {
  std::map<std::string, std::uint64_t> reasons;
  std::uint64_t listed = 0;
  for (const GapRow& row : rows_) {
    add_to(reasons[row.first.reason], row.count);
    add_to(listed, row.count);
  }
  if (count() > listed) add_to(reasons["unknown"], count() - listed);
  return reasons;
}

std::vector<const GapRow*> Gaps::rows() const {
  return highest(rows_, rows_.size(),
                 [](const GapRow& row) { return std::pair(row.open > 0, row.duration_ns); });
}

bool Warnings::write(const Event& event) {
  const auto* const warning = std::get_if<event::Warning>(&event.body);
  if (warning == nullptr) return true;
  ++count;
  std::string cause = clipped(warning->cause, kLongestDetail);
  if (const auto known = std::ranges::find(rows, cause, &Row::cause); known != rows.end()) {
    ++known->count;
  } else if (rows.size() < kMaxRows) {
    rows.push_back({std::move(cause), clipped(warning->hint, kLongestDetail), 1});
  }
  return true;
}

std::optional<std::string> describe(const Gaps& gaps) {
  if (gaps.count() == 0) return std::nullopt;
  const auto all = gaps.by_reason();
  std::string reasons;
  for (const auto* row : highest(all, kReasonsNamed, [](const auto& it) { return it.second; })) {
    reasons +=
        fmt::format("{}{} {}", reasons.empty() ? "" : ", ", row->first, grouped(row->second));
  }
  if (all.size() > kReasonsNamed) reasons += ", ...";
  return fmt::format("{} in which hits may be missing, and were not counted ({}).",
                     counted(gaps.count(), "gap"), reasons);
}

std::string describe(const GapRow& row) {
  const GapRecord& first = row.first;
  std::string text = first.reason;
  if (first.file) text += " in " + *first.file;
  if (row.count == 1) {
    if (first.pid) text += fmt::format(", pid {}", *first.pid);
    text += row.open > 0 ? ", with no end" : ", for " + duration_text(row.duration_ns);
  } else {
    text += ", " + counted(row.count, "time");
    if (row.open < row.count)
      text += fmt::format(", for {} in all", duration_text(row.duration_ns));
    if (row.open > 0) text += fmt::format(", {} with no end", grouped(row.open));
  }
  if (!first.detail.empty()) text += (row.count > first.count ? "; first: " : ": ") + first.detail;
  return text;
}

std::string describe(const Warnings::Row& row) {
  std::string text = row.cause;
  if (row.count > 1) text += fmt::format(" ({})", counted(row.count, "time"));
  if (!row.hint.empty()) text += "; hint: " + row.hint;
  return text;
}

}  // namespace proctap::report
