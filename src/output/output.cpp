// The tracer's thread formats each event (format/) into a chunk of memory, and a writer thread
// (io/) takes full chunks to the destination. A slow reader or disk therefore never blocks the
// tracer: the chunks pile up, and past a limit events are refused and counted as lost. Rotation is
// decided here, as lines are accepted, and reaches the writer thread as a cut within a chunk.
// metrics/ has a thread and a file of its own.
#include "output/output.h"

#include <sys/eventfd.h>

#include <atomic>
#include <limits>
#include <map>
#include <mutex>

#include "base/clock.h"
#include "base/diagnostics.h"
#include "base/errors.h"
#include "base/owned_event.h"
#include "output/format/missing.h"
#include "output/io/writer.h"
#include "output/live_processes.h"
#include "output/metrics/metrics.h"
#include "output/rotation.h"
#include "output/setup.h"
#include "output/warnings.h"

namespace proctap::output {
namespace {

// A line is accepted, however long, while the unwritten lines take less than its type's limit.
// Congestion begins below every limit, so a tracer that pauses for it has nothing refused.
constexpr std::size_t kCongested = 7 * kChunkSize;
constexpr std::size_t kMarkerLimit = 8 * kChunkSize;
constexpr std::size_t kPeriodicLimit = 9 * kChunkSize;  // a long stall makes many of these
constexpr std::size_t kLifecycleLimit = 12 * kChunkSize;
constexpr std::size_t kNoticeLimit = 13 * kChunkSize;  // of gaps and warnings
constexpr std::size_t kAlways = std::numeric_limits<std::size_t>::max();

constexpr std::size_t kCheckedEachSecond = 512;
constexpr std::chrono::seconds kCompressionPatience{10};  // at the end of a run

template <typename... Bodies>
bool is_any(const Event& event) {
  return (std::holds_alternative<Bodies>(event.body) || ...);
}

std::size_t buffer_limit_for(const Event& event) {
  if (is_any<event::Marker, event::Span>(event)) return kMarkerLimit;
  if (is_any<event::Stats, event::Lost>(event)) return kPeriodicLimit;
  if (is_any<event::Gap>(event)) return kNoticeLimit;
  if (is_any<event::Start, event::Ready>(event)) return kAlways;
  return kLifecycleLimit;
}

struct Time {
  static Time now() { return {boot_now(), static_cast<std::int64_t>(clock_ns(CLOCK_REALTIME))}; }

  std::uint64_t boot_ns = 0;
  std::int64_t unix_ns = 0;
};

class BufferedOutput final : public Output {
 public:
  BufferedOutput(const Setup& setup, Fd wake)
      : setup_(setup),
        formatter_(setup.formatter()),
        writer_(setup.destination, std::move(wake)),
        newest_(setup) {
    rotation_.configure(setup.settings);
    rotation_.begin_file(setup.extent.size, 0, boot_now());
  }

  bool write(const Event& event) override {
    if (reopened_.load(std::memory_order_relaxed)) [[unlikely]] {
      adopt_newest();
    }
    if (is_any<event::Marker>(event)) [[likely]] {
      return put(event, kMarkerLimit);
    }
    if (const auto* const warning = std::get_if<event::Warning>(&event.body)) {
      if (summary_) return true;  // warn() has taken it
      warnings_.add({event.boot_ns,
                     {std::string(warning->cause), std::string(warning->hint)},
                     std::string(event.job)});
      put_warnings(kNoticeLimit);
      return true;
    }
    if (is_any<event::Summary>(event)) {
      summary_.emplace(event);
      return true;
    }
    if (is_any<event::Ready>(event)) put_warnings(kNoticeLimit);
    return is_any<event::Start>(event) ? write_start(event) : write_other(event);
  }

  void flush() override {
    if (reopened_.load(std::memory_order_relaxed)) adopt_newest();
    put_warnings(kNoticeLimit);
    if (rotation_.is_timed() && !summary_ && !ended_ && !congested() &&
        rotation_.is_due(boot_now())) {
      rotate(Time::now());
    }
    writer_.flush();
  }

  // After its summary, the tracer can no longer send the event.
  void warn(const Error& warning) override {
    print_warning_unheard(warning);
    if (summary_) add_warning(warning);
  }

  void add_warning(const Error& warning) override { warnings_.add({boot_now(), warning}); }

  void end_run() override {
    if (!summary_) return;
    if (setup_.metrics_file) setup_.metrics_file->wait_until_written();
    writer_.wait_briefly();
    put_warnings(kAlways);
    Event last = summary_->get();
    if (last_warning_.boot_ns > last.boot_ns) {
      last.boot_ns = last_warning_.boot_ns;
      last.unix_ns = last_warning_.unix_ns;
    }
    auto& summary = std::get<event::Summary>(last.body);
    const std::vector<std::uint64_t> counts = with_all_warnings(summary.events);
    summary.events = counts;
    if (setup_.settings.format != Format::bare) put(last, kAlways);
    writer_.flush();
    summary_.reset();
    ended_ = true;
  }

  void job_status(const std::string& name, const Status& status) override {
    Job& job = job_named(name);
    job.live.check_existence(kCheckedEachSecond);
    put_warnings(kNoticeLimit);
    if (!setup_.metrics_file) return;
    const std::vector<std::uint64_t> counts = with_all_warnings(status.events);
    Status whole = status;
    if (name.empty()) whole.events = counts;
    job.metrics.limit_keys(setup_.settings.metrics_keys);
    setup_.metrics_file->publish(
        name, {job.metrics.render(whole, writer_.unwritten()), setup_.settings.labels});
  }

  void end_job(const std::string& name) override { jobs_.erase(name); }

  void forget_job(const std::string& name) override {
    jobs_.erase(name);
    if (setup_.metrics_file) setup_.metrics_file->publish(name, {});
  }

  [[nodiscard]] bool congested() const override { return writer_.weight() >= kCongested; }
  [[nodiscard]] bool closed() const override { return writer_.closed(); }

  // The tracer's thread takes the new files over at its next event or flush.
  Result<> reopen_if(const Settings& settings, const std::function<Result<>()>& agree) override {
    const std::lock_guard one_at_a_time(reopening_);
    auto setup = Setup::open(settings, &newest_);
    PROCTAP_TRY(setup);
    PROCTAP_TRY(agree());
    setup->begin();
    const std::lock_guard guard(newest_mutex_);
    if (reopened_ && newest_.extent.shrunk) setup->extent.shrunk = true;
    std::swap(newest_, *setup);
    reopened_ = true;
    return {};
  }

  void forget_command_lines() override { forgetting_ = true; }

  Result<> finish(std::optional<std::chrono::nanoseconds> patience) override {
    end_run();
    if (!ended_ && setup_.metrics_file) setup_.metrics_file->wait_until_written();
    PROCTAP_TRY(writer_.finish(patience));
    if (!setup_.destination->wait_for_compression(kCompressionPatience)) {
      print_warning_unheard({"some rotated files are not compressed yet",
                             "they are whole, and the next run compresses them"});
    }
    return {};
  }

  void hurry(std::chrono::nanoseconds patience) override { writer_.hurry(patience); }

 private:
  struct Job {
    LiveProcesses live;
    Metrics metrics;
  };

  Job& job_named(std::string_view name) {
    const auto found = jobs_.find(name);
    return found != jobs_.end() ? found->second : jobs_[std::string(name)];
  }

  bool write_start(Event event) {
    auto& start = std::get<event::Start>(event.body);
    const std::vector<NamedText> labels = views_of(setup_.settings.labels);
    if (!labels.empty()) start.labels = labels;
    if (!setup_.settings.host.empty()) start.host = setup_.settings.host;
    return write_other(event);
  }

  bool write_other(const Event& event) {
    bool accepted = true;
    if (setup_.settings.format == Format::bare && !is_message(event.body)) {
      print_if_missing(event);
    } else {
      accepted = put(event, buffer_limit_for(event));
    }
    observe(event, accepted);
    return accepted;
  }

  bool put(const Event& event, std::size_t limit) {
    if (writer_.weight() >= limit || writer_.closed()) [[unlikely]] {
      return limit == kAlways;
    }
    std::size_t size = format(event, /*repeat=*/false);
    if (rotation_.is_full_before(size)) [[unlikely]] {
      // The line belongs in the next file, where it has another `seq`.
      writer_.lines().shrink_to(writer_.lines().size() - size);
      --seq_;
      rotate({event.boot_ns, event.unix_ns});
      size = format(event, /*repeat=*/false);
    }
    rotation_.add(size);
    writer_.lines_added();
    return true;
  }

  // Those that have no room yet wait for the next call.
  void put_warnings(std::size_t limit) {
    if (!start_ || ended_) return;
    while (writer_.weight() < limit) {
      const std::optional<Warnings::Entry> next = warnings_.take();
      if (!next) return;
      const Time now = Time::now();
      const std::uint64_t boot_ns = std::max(next->boot_ns, start_->get().boot_ns);
      last_warning_ = {boot_ns, now.unix_ns - static_cast<std::int64_t>(now.boot_ns - boot_ns)};
      ++warnings_written_;
      if (!shows_warnings()) continue;
      put({boot_ns, last_warning_.unix_ns, event::Warning{next->warning.cause, next->warning.hint},
           next->job},
          kAlways);
    }
  }

  [[nodiscard]] bool shows_warnings() const {
    const Format format = setup_.settings.format;
    return format == Format::json || format == Format::otlp ||
           (format == Format::text && !setup_.destination->shows_standard_error());
  }

  // The tracer has counted only its own.
  [[nodiscard]] std::vector<std::uint64_t> with_all_warnings(
      std::span<const std::uint64_t> by_type) const {
    constexpr std::size_t kWarning = kEventIndex<event::Warning>;
    std::vector<std::uint64_t> counts(by_type.begin(), by_type.end());
    if (counts.size() > kWarning) counts[kWarning] = warnings_written_;
    return counts;
  }

  // Of the events that `bare` leaves out, loss and gaps go to standard error.
  static void print_if_missing(const Event& event) {
    if (const auto* const lost = std::get_if<event::Lost>(&event.body)) {
      print_warning_unheard({"lost " + describe(*lost)});
    } else if (const auto* const gap = std::get_if<event::Gap>(&event.body)) {
      const std::string whose = gap->process ? " of pid " + std::to_string(gap->process->pid) : "";
      print_warning_unheard({"gap" + whose + ": " + describe(*gap)});
    }
  }

  // Returns how many bytes it appended.
  std::size_t format(const Event& event, bool repeat) {
    Buffer& lines = writer_.lines();
    const std::size_t before = lines.size();
    formatter_->append(lines, event, {seq_++, repeat});
    return lines.size() - before;
  }

  void observe(const Event& event, bool accepted) {
    if (const auto* const span = std::get_if<event::Span>(&event.body)) {
      if (setup_.metrics_file) job_named(event.job).metrics.add(*span);
    } else if (const auto* const stats = std::get_if<event::Stats>(&event.body)) {
      if (setup_.metrics_file) job_named(event.job).metrics.add(*stats);
      if (const std::size_t most = setup_.settings.metrics_keys; most != 0)
        job_named(event.job).metrics.add_key(*stats, event.boot_ns, most);
    } else if (const auto* const gap = std::get_if<event::Gap>(&event.body)) {
      if (!accepted) return;  // it will come again
      if (gap->duration_ns) {
        open_gaps_.erase(gap->id);
      } else {
        open_gaps_.try_emplace(gap->id, event);
      }
    } else if (is_any<event::Ready, event::Stopped>(event)) {
      writer_.flush();  // someone is waiting for these
    } else if (is_any<event::Start>(event)) {
      start_.emplace(event);
    } else {
      job_named(event.job).live.observe(event);
    }
  }

  void rotate(Time time) {
    writer_.rotate({setup_.settings.rotate_keep, setup_.settings.rotate_compress});
    begin_file(0, time);
  }

  void begin_file(std::uint64_t existing, Time time) {
    std::uint64_t opening = 0;
    const auto repeat = [&](const Event& event) {
      opening += format(event, /*repeat=*/true);
      writer_.lines_added();
    };
    if (start_) repeat({time.boot_ns, time.unix_ns, start_->get().body});
    for (auto& job : jobs_) {
      job.second.live.replay(time.boot_ns, [&](const EventBody& body) {
        repeat({time.boot_ns, time.unix_ns, body, job.first});
      });
    }
    for (const auto& [id, gap] : open_gaps_) repeat(gap.get());
    rotation_.begin_file(existing + opening, opening, boot_now());
  }

  void adopt_newest() {
    if (ended_) return;  // `summary` stays the last line
    std::unique_lock lock(newest_mutex_);
    const Setup old = std::exchange(setup_, newest_);
    reopened_ = false;
    lock.unlock();
    const bool forgets = forgetting_.exchange(false);
    for (auto& [name, job] : jobs_) {
      if (forgets) job.live.forget_command_lines();
      if (old.metrics_file && old.metrics_file != setup_.metrics_file) {
        old.metrics_file->publish(name, {});
      }
    }
    // The formatter of OTLP knows the processes' traces and command lines.
    if (old.settings.format != Format::otlp || setup_.settings.format != Format::otlp) {
      formatter_ = setup_.formatter();
    }
    if (forgets) formatter_->forget_command_lines();
    rotation_.configure(setup_.settings);
    const bool moved = setup_.destination != old.destination;
    if (moved) writer_.redirect(setup_.destination);
    if (moved || setup_.extent.shrunk || setup_.settings.format != old.settings.format) {
      begin_file(setup_.extent.size, Time::now());
    }
  }

  Setup setup_;
  std::unique_ptr<Formatter> formatter_;
  Writer writer_;
  Rotation rotation_;
  std::uint64_t seq_ = 0;
  std::optional<OwnedEvent> start_;
  std::optional<OwnedEvent> summary_;  // from when the tracer sends it until it is written
  bool ended_ = false;
  Warnings warnings_;
  Time last_warning_;
  std::uint64_t warnings_written_ = 0;
  std::map<std::uint64_t, OwnedEvent> open_gaps_;  // by id
  std::map<std::string, Job, std::less<>> jobs_;

  std::mutex reopening_;     // held while files are opened, so never taken by the tracer's thread
  std::mutex newest_mutex_;  // changing `newest_` takes both, reading it either
  Setup newest_;
  std::atomic<bool> reopened_{false};
  std::atomic<bool> forgetting_{false};
};

}  // namespace

Result<std::unique_ptr<Output>> Output::open(const Settings& settings) {
  auto setup = Setup::open(settings, nullptr);
  PROCTAP_TRY(setup);
  setup->begin();
  Fd wake(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wake) return system_error("cannot start the output's thread");
  return {std::make_unique<BufferedOutput>(*setup, std::move(wake))};
}

}  // namespace proctap::output
