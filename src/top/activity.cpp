#include "top/activity.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/clock.h"
#include "base/diagnostics.h"
#include "base/histogram.h"
#include "base/joined.h"

namespace proctap::top {
namespace {

constexpr std::uint64_t kLateness = 300 * kMillisecond;  // after which an interval had no rows
constexpr std::size_t kLongestName = 256;

std::string shown_text(const Text& value) {
  if (value.state > ValueState::truncated) return "-";
  if (value.text.empty()) return "''";
  return printable(value.text) + (value.state == ValueState::truncated ? "..." : "");
}

std::string command_of(const Process& process, const Argv& argv) {
  if (argv.words.empty()) return printable(process.comm);
  std::string line = joined(argv.words, " ");
  line.erase(0, argv.words.front().starts_with('/') ? argv.words.front().rfind('/') + 1 : 0);
  return printable(std::string_view(line).substr(0, kLongestName));
}

std::int64_t wrapping_sum(std::int64_t one, std::int64_t other) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(one) + other);
}

// A key's id has a NUL before each value, so no key has this one.
Row& other_row(Rows& rows, const std::string& series) {
  return rows.try_emplace(series + "\n", Row{series, "(other)"}).first->second;
}

void drop_least_busy(Rows& rows) {
  if (rows.size() <= Activity::kMostRows) return;
  std::vector<std::pair<std::pair<float, std::uint64_t>, Rows::iterator>> ranked;
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    const auto& rates = row->second.rates;
    if (!row->first.ends_with('\n') && !row->second.label.empty())
      ranked.push_back({{std::reduce(rates.begin(), rates.end()), row->second.total}, row});
  }
  std::ranges::sort(ranked, {}, [](const auto& entry) { return entry.first; });
  ranked.resize(std::min(ranked.size(), rows.size() - Activity::kMostRows / 4 * 3));
  for (const auto& [rank, place] : ranked) {
    const Row& row = place->second;
    Row& other = other_row(rows, row.series);
    other.total += row.total;
    other.time_ns += row.time_ns;
    other.unfinished += row.unfinished;
    other.sum = wrapping_sum(other.sum, row.sum);
    other.has_sum |= row.has_sum;
    other.sum_rate += row.sum_rate;
    std::ranges::transform(other.rates, row.rates, other.rates.begin(), std::plus());
    for (const Bucket& bucket : row.buckets) add_bucket(other.buckets, bucket);
    rows.erase(place);
  }
}

}  // namespace

void Activity::add(const Event& event) {
  const EventBody& body = event.body;
  if (const auto* stats = std::get_if<event::Stats>(&body)) {
    add(*stats, event.boot_ns);
  } else if (std::holds_alternative<event::Ready>(body)) {
    ready_ns_ = last_end_ns_ = event.boot_ns;
  } else if (const auto* present = std::get_if<event::Present>(&body)) {
    name(present->process, command_of(present->process, present->argv));
  } else if (const auto* exec = std::get_if<event::Exec>(&body)) {
    name(exec->process, command_of(exec->process, exec->argv));
  } else if (const auto* fork = std::get_if<event::Fork>(&body)) {
    name(fork->process, printable(fork->process.comm));
  } else if (const auto* title = std::get_if<event::Title>(&body)) {
    name(title->process, printable(title->title.text.substr(0, kLongestName)));
  } else if (const auto* exit = std::get_if<event::Exit>(&body)) {
    name(exit->process, "", true);
  } else if (const auto* untracked = std::get_if<event::Untracked>(&body)) {
    name(untracked->process, "", true);
  } else if (const auto* warning = std::get_if<event::Warning>(&body)) {
    ++health_.warnings;
    note(fmt::format("warning: {}{}{}", warning->cause, warning->hint.empty() ? "" : "; ",
                     warning->hint));
  } else if (const auto* gap = std::get_if<event::Gap>(&body)) {
    note(fmt::format("gap ({}): {}{}{}", kGapReasonNames.at(static_cast<std::size_t>(gap->reason)),
                     gap->file, gap->file.empty() ? "" : ": ", gap->detail));
  } else if (const auto* lost = std::get_if<event::Lost>(&body)) {
    note(fmt::format("lost {} at stage {}", lost->count,
                     kLossStageNames.at(static_cast<std::size_t>(lost->stage))));
  }
}

void Activity::add(const Status& status) {
  health_.targets = status.targets;
  health_.armed_sites = status.armed_sites;
  health_.lost = std::reduce(status.lost.begin(), status.lost.end());
  health_.gaps = std::reduce(status.gaps.begin(), status.gaps.end());
}

void Activity::note(const std::string& text) {
  std::string shown = printable(text);
  std::erase(health_.notes, shown);
  health_.notes.push_front(std::move(shown));
  if (health_.notes.size() > kMostNotes) health_.notes.pop_back();
}

// The rows of a process that has ended come after its exit, so it is kept for a while.
void Activity::name(const Process& process, std::string name, bool has_ended) {
  const std::string pid = std::to_string(process.pid);
  Known& known = processes_[pid];
  if (has_ended && known.forgotten_at != 0) return;
  known = {process.start_ns, has_ended ? fmt::format("(ended) {}", known.name) : std::move(name),
           has_ended ? tables_.intervals + 4 : 0};
  Rows& rows = rows_of(Subject::processes);
  if (const auto row = rows.find(fmt::format("{}-{}", pid, known.start_ns)); row != rows.end())
    row->second.label = fmt::format("{} {}", pid, known.name);
}

void Activity::add(const event::Stats& stats, std::uint64_t time) {
  // A sliver of an interval adds to the totals, but has no rate worth showing.
  if (time != last_end_ns_ && stats.interval_ns >= question_.interval_ns / 2) begin_interval(time);
  tables_.elapsed_ns = time - ready_ns_;

  const std::string series = printable(fmt::format("{}:{}", stats.provider, stats.name));
  std::string id = series;
  std::vector<std::string> values;
  std::string_view pid;
  for (const NamedText& key : stats.keys) {
    if (key.name == "pid") pid = key.value.text;
    if (key.name == "pid" && question_.adds_pid) continue;
    id.append(1, '\0').append(values.emplace_back(shown_text(key.value)));
  }
  Rows& rows = rows_of(stats.is_span ? Subject::spans : Subject::markers);
  add_to(!stats.by.empty() && !stats.key && !question_.by.empty()
             ? other_row(rows, series)
             : rows.try_emplace(id, Row{series, joined(values, " ")}).first->second,
         stats);

  Rows& processes = rows_of(Subject::processes);
  if (pid.empty()) return add_to(other_row(processes, ""), stats);
  const auto found = processes_.find(pid);
  const Known known = found != processes_.end() ? found->second : Known();
  const Row fresh{"", fmt::format("{} {}", printable(pid), known.name)};
  add_to(processes.try_emplace(fmt::format("{}-{}", pid, known.start_ns), fresh).first->second,
         stats);
}

void Activity::add_to(Row& row, const event::Stats& stats) const {
  row.total += stats.count;
  row.time_ns += stats.sum_ns;
  row.unfinished += stats.unfinished;
  row.sum = wrapping_sum(row.sum, stats.sum);
  row.has_sum |= !stats.sum_of.empty();
  if (!stats.buckets.empty() &&
      std::exchange(row.recent_interval, tables_.intervals) != tables_.intervals) {
    row.recent_buckets.clear();
  }
  for (const Bucket& bucket : stats.buckets) {
    add_bucket(row.buckets, bucket);
    add_bucket(row.recent_buckets, bucket);
  }
  if (stats.interval_ns < question_.interval_ns / 2) return;
  const double seconds = static_cast<double>(stats.interval_ns) / kSecond;
  row.rates.front() += static_cast<float>(static_cast<double>(stats.count) / seconds);
  row.sum_rate += static_cast<double>(stats.sum) / seconds;
}

void Activity::begin_interval(std::uint64_t end_ns) {
  last_end_ns_ = end_ns;
  ++tables_.intervals;
  tables_.elapsed_ns = end_ns - ready_ns_;
  for (Rows& rows : tables_.rows) {
    for (auto& [id, row] : rows) {
      std::shift_right(row.rates.begin(), row.rates.end(), 1);
      row.rates.front() = 0;
      row.sum_rate = 0;
    }
  }
  std::erase_if(processes_,
                [&](const auto& entry) { return entry.second.forgotten_at == tables_.intervals; });
}

bool Activity::advance_to(std::uint64_t now) {
  if (ready_ns_ != 0 && now > last_end_ns_ + question_.interval_ns + kLateness) {
    const std::uint64_t since = now - kLateness - last_end_ns_;
    begin_interval(last_end_ns_ + since - since % question_.interval_ns);
  }
  for (Rows& rows : tables_.rows) drop_least_busy(rows);
  return std::exchange(intervals_told_, tables_.intervals) != tables_.intervals;
}

}  // namespace proctap::top
