#include "report/read/slice.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/event_fields.h"
#include "base/joined.h"
#include "base/rfc3339.h"
#include "report/model/event_values.h"
#include "report/read/holes.h"
#include "report/read/kept_lines.h"
#include "report/read/running.h"
#include "report/words.h"

namespace proctap::report {
namespace {

// The same for the same filter on the same lines.
std::size_t fingerprint_of(const Filter& filter, Window window, std::uint64_t first_seq) {
  std::string text = fmt::format("{} {} {} {} {}", first_seq, window.since, window.until,
                                 filter.follow, joined(filter.jobs, "\n"));
  for (const std::int32_t pid : filter.pids) text += fmt::format(" p{}", pid);
  for (const NamePattern& pattern : filter.markers) text.append(" m").append(pattern.text);
  for (const where::Node& part : filter.where.root.parts) text.append(" w").append(part.text);
  return std::hash<std::string>()(text);
}

// The process that a line names, also where that does not show it to be a target.
const Process* process_in(const EventBody& body) {
  const auto maybe = [](const std::optional<Process>& it) { return it ? &*it : nullptr; };
  if (const auto* const match = std::get_if<event::Match>(&body)) return &match->process;
  if (const auto* const gap = std::get_if<event::Gap>(&body)) return maybe(gap->process);
  if (const auto* const it = std::get_if<event::Attach>(&body)) return maybe(it->armed.process);
  if (const auto* const it = std::get_if<event::Detach>(&body)) return maybe(it->armed.process);
  return subject_of(body).process;
}

}  // namespace

class Slice::Run {
 public:
  // `first` is its `start`, unless the recording has lines before any.
  Run(Slice& slice, const RecordedLine& first)
      : slice_(slice), window_(slice.window_), holes_(window_) {
    const auto* const start = first.event ? std::get_if<event::Start>(&first.event->body) : nullptr;
    if (start == nullptr) return;
    start_ = first.text;
    id_ = fmt::format("{}/{:016x}", start->run_id,
                      fingerprint_of(slice.filter_, window_, first.seq.value_or(0)));
  }

  void take(const RecordedLine& line) {
    if (line.event != nullptr) set_clock(*line.event);
    if (line.seq && !line.seen) holes_.add(*line.seq, now_);
    if (line.event == nullptr) return;
    const Event& event = *line.event;
    const EventBody& body = event.body;
    if (!std::holds_alternative<event::Present>(body)) flush();
    if (const auto* const gap = std::get_if<event::Gap>(&body)) {
      take_gap(line, *gap);
    } else if (const auto* const lost = std::get_if<event::Lost>(&body)) {
      take_lost(event, *lost);
    } else if (std::holds_alternative<event::Summary>(body)) {
      summary_ = line.text;
      if (holes_.missing() == 0) close();
    } else if (std::holds_alternative<event::Ready>(body) && now_ < window_.since) {
      is_ready_ = true;
    } else if (!std::holds_alternative<event::Start>(body) && slice_.choice_.wants_job_of(event)) {
      take_other(line);
    }
  }

  // Writes the processes whose `present` lines have come.
  void flush() {
    if (const std::optional<std::int64_t> time = std::exchange(presents_at_, std::nullopt)) {
      running_.introduce_all(slice_.choice_, writer_at(*time));
    }
  }

  void close() {
    flush();
    if (is_closed_ || (!is_open_ && !window_.overlaps(recorded_.since, recorded_.until))) return;
    open();
    is_closed_ = true;
    for (auto& [key, gap] : gaps_) write_waiting(gap);
    resume();
    next_seq_ += holes_.missing();
    const std::int64_t end = std::clamp(recorded_.until, window_.since, window_.until);
    const bool went_on = recorded_.until > end && recorded_.until - kLossDelayNs > end;
    if (!summary_.empty() || went_on) {
      write_summary(end);
    } else if (holes_.missing() > 0) {
      // Only a line can show that numbers are skipped.
      const std::string cause = fmt::format("the recording that this is a slice of lacks {}",
                                            counted(holes_.missing(), "line"));
      write_at(end, event::Warning{cause, ""});
    }
  }

  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] bool is_in_window() const { return window_.holds(now_); }
  [[nodiscard]] Window recorded() const { return recorded_; }
  [[nodiscard]] std::uint64_t missing_lines() const { return is_open_ ? holes_.missing() : 0; }

 private:
  using GapKey = std::pair<std::string, std::uint64_t>;  // its job and its id
  struct OpenGap {
    std::string waiting;  // its first line, until that is written
    bool is_written = false;
  };

  // A line that has been stripped of its `time` gets one from the lines before it.
  void set_clock(const Event& event) {
    const auto boot_ns = static_cast<std::int64_t>(event.boot_ns);
    if (event.unix_ns != 0) booted_ = event.unix_ns - boot_ns;
    now_ = booted_ + boot_ns;
    if (std::holds_alternative<event::Gap>(event.body)) return;
    recorded_ = {std::min(recorded_.since, now_), std::max(recorded_.until, now_)};
    if (now_ <= window_.until) return;
    first_after_ = std::min(first_after_, now_);
    if (kEventTypes.at(event.body.index()).family == EventFamily::hit) {
      first_hit_after_ = std::min(first_hit_after_, now_);
    }
  }

  void take_other(const RecordedLine& line) {
    const Event& event = *line.event;
    const EventBody& body = event.body;
    if (now_ > window_.until) return;
    const bool is_hit = kEventTypes.at(body.index()).family == EventFamily::hit;
    const bool is_about_target = subject_of(body).process != nullptr;
    if (now_ < window_.since) {
      if (is_hit || !is_about_target) return;
      // Lines of another job or CPU can come late, and the process would then never end.
      const bool ends_introduced =
          std::holds_alternative<event::Exit>(body) && running_.is_introduced(event);
      if (ends_introduced) write(event);
      running_.learn(line);
      return;
    }
    open();
    if (std::holds_alternative<event::Present>(body)) {
      running_.learn(line);
      presents_at_ = now_;
      return;
    }
    const Process* const process = process_in(body);
    if (process != nullptr && !slice_.choice_.wants(*process)) {
      if (std::holds_alternative<event::Exit>(body)) running_.learn(line);
      return;
    }
    if (!slice_.choice_.wants_content_of(body)) return;
    if (is_about_target) {
      running_.introduce(event, writer_at(now_));
      running_.note_written(event);
    }
    write(event);
  }

  // A `lost` line after the window may tell of a loss in it: the first of its stage does, unless
  // the tracer had long been writing again. A full output lets all but hits and `lost` lines pass.
  void take_lost(const Event& event, const event::Lost& lost) {
    lost_read_ += lost.count;
    if (now_ < window_.since || !slice_.choice_.wants_job_of(event)) return;
    if (now_ > window_.until) {
      const std::int64_t writing_since =
          lost.stage == LossStage::output ? first_hit_after_ : first_after_;
      if (recorded_.since > window_.until || now_ - kLossDelayNs > writing_since ||
          !stages_after_.emplace(event.job, stage_name(lost)).second) {
        return;
      }
    }
    open();
    lost_written_ += lost.count;
    write_at(std::min(now_, window_.until), lost, event.job);
  }

  void take_gap(const RecordedLine& line, event::Gap gap) {
    const Event& event = *line.event;
    const auto [entry, is_new] = gaps_.try_emplace({std::string(event.job), gap.id});
    if (is_new) gaps_read_ += std::max<std::uint64_t>(gap.merged, 1);
    const bool is_wanted =
        slice_.choice_.wants_job_of(event) && (!gap.process || slice_.choice_.wants(*gap.process));
    if (!gap.duration_ns) {
      if (!is_new || !is_wanted || now_ > window_.until) return;
      entry->second.waiting = line.text;
      // One from before the window may yet end before it.
      if (now_ < window_.since) return;
      open();
      write_waiting(entry->second);
      return;
    }
    const bool is_written = entry->second.is_written;
    gaps_.erase(entry);
    const std::int64_t begin = now_ - static_cast<std::int64_t>(*gap.duration_ns);
    const bool overlaps = window_.overlaps(begin, now_) && recorded_.since <= window_.until;
    if (!is_written && !(is_wanted && overlaps)) return;
    open();
    if (!is_written) gaps_written_ += std::max<std::uint64_t>(gap.merged, 1);
    const std::int64_t end = std::min(now_, window_.until);
    gap.duration_ns = static_cast<std::uint64_t>(std::max<std::int64_t>(end - begin, 0));
    write_at(end, gap, event.job);
  }

  void write_waiting(OpenGap& gap) {
    if (gap.waiting.empty()) return;
    const Event event = kept_.event_of(std::exchange(gap.waiting, {}));
    gaps_written_ += std::max<std::uint64_t>(std::get<event::Gap>(event.body).merged, 1);
    gap.is_written = true;
    write(event);
  }

  void open() {
    if (std::exchange(is_open_, true)) return;
    begin_ = std::clamp(recorded_.since, window_.since, window_.until);
    resume();
    running_.introduce_all(slice_.choice_, writer_at(begin_));
    for (auto& [key, gap] : gaps_) write_waiting(gap);
    if (is_ready_) write_at(begin_, event::Ready{});
  }

  // Makes the lines from here on this run's.
  void resume() {
    if (std::exchange(slice_.writing_, this) == this || start_.empty()) return;
    KeptLines kept;
    auto start = std::get<event::Start>(kept.event_of(start_).body);
    start.run_id = id_;
    send(stamped(begin_, start, {}), next_seq_ > 0);
  }

  void write_summary(std::int64_t time) {
    resume();
    event::Summary summary;
    if (!summary_.empty()) summary = std::get<event::Summary>(kept_.event_of(summary_).body);
    // What only the summary tells of was in lines that are missing. If no number is skipped, such
    // a loss may be of any time.
    const bool lacks_lines = holes_.missing() > 0;
    const std::uint64_t untold_lost = summary.lost - std::min(summary.lost, lost_read_);
    const std::uint64_t untold_gaps = summary.gaps - std::min(summary.gaps, gaps_read_);
    summary.lost = lost_written_ + (lacks_lines || holes_.is_unbroken() ? untold_lost : 0);
    summary.gaps = gaps_written_ + (lacks_lines ? untold_gaps : 0);
    const auto counts = counts_;
    summary.events = counts;
    std::vector<MarkerHits> hits;
    std::ranges::copy_if(summary.hits, std::back_inserter(hits), [&](const MarkerHits& row) {
      return !slice_.filter_.splits_markers() &&
             slice_.choice_.wants(Choice::Name{row.provider, {}, row.name});
    });
    summary.hits = hits;
    write_at(time, summary);
  }

  [[nodiscard]] Event stamped(std::int64_t time, const EventBody& body,
                              std::string_view job) const {
    return {static_cast<std::uint64_t>(std::max<std::int64_t>(time - booted_, 0)), time, body, job};
  }
  Running::Write writer_at(std::int64_t time) {
    return [this, time](const EventBody& body, std::string_view job) { write_at(time, body, job); };
  }
  void write_at(std::int64_t time, const EventBody& body, std::string_view job = {}) {
    write(stamped(time, body, job));
  }
  void write(const Event& event) {
    resume();
    send(event, false);
  }
  void send(const Event& event, bool repeat) {
    if (!repeat) ++counts_.at(event.body.index());
    slice_.out_.take({&event, next_seq_++, repeat});
  }

  Slice& slice_;
  Window window_;
  Holes holes_;
  Running running_;
  KeptLines kept_;
  std::string start_, summary_;  // its lines of these types; empty if there was none
  std::string id_;

  // Times of day.
  std::int64_t booted_ = 0;
  std::int64_t now_ = 0;  // of the latest line that was read
  Window recorded_{Window().until, Window().since};
  std::int64_t begin_ = 0;  // of its part of the slice
  std::int64_t first_after_ = Window().until, first_hit_after_ = Window().until;  // the window
  std::optional<std::int64_t> presents_at_;

  bool is_ready_ = false, is_open_ = false, is_closed_ = false;
  std::map<GapKey, OpenGap> gaps_;
  std::set<std::pair<std::string, std::string>> stages_after_;  // with their jobs
  std::uint64_t lost_read_ = 0, lost_written_ = 0, gaps_read_ = 0, gaps_written_ = 0;
  std::uint64_t next_seq_ = 0;
  std::array<std::uint64_t, kEventNames.size()> counts_{};
};

Slice::Slice(const Filter& filter, Window window, LineSink& out)
    : filter_(filter), window_(window), out_(out), choice_(filter) {}

Slice::~Slice() = default;

void Slice::take(const RecordedLine& line) {
  const auto* const start = line.event ? std::get_if<event::Start>(&line.event->body) : nullptr;
  if (start != nullptr || reading_ == nullptr) {
    if (reading_ != nullptr) reading_->flush();
    const std::string_view id = start != nullptr ? start->run_id : "";
    Run*& run = run_by_id_[std::string(id)];
    if (run == nullptr || id.empty()) {
      run = runs_.emplace_back(std::make_unique<Run>(*this, line)).get();
    }
    reading_ = run;
  }
  if (line.event != nullptr) choice_.observe(*line.event);
  reading_->take(line);
  minds_next_ = reading_->is_in_window();
}

Result<> Slice::finish() {
  Window recorded{Window().until, Window().since};
  for (const auto& run : runs_) {
    run->close();
    recorded = {std::min(recorded.since, run->recorded().since),
                std::max(recorded.until, run->recorded().until)};
  }
  if (std::ranges::any_of(runs_, &Run::is_open)) return {};
  return Error{"nothing was recorded in that time",
               recorded.since > recorded.until
                   ? ""
                   : fmt::format("the recording is from {} to {}", rfc3339(recorded.since),
                                 rfc3339(recorded.until))};
}

std::uint64_t Slice::missing_lines() const {
  std::uint64_t missing = 0;
  for (const auto& run : runs_) missing += run->missing_lines();
  return missing;
}

}  // namespace proctap::report
