// Makes one run, in one Output, of the runs of several tracers.
//
// Each tracer writes to a JobSink, from a thread of its own. The first `start` and the last `ready`
// of those that begin together stand for all, and their summaries are added up into one. Every
// other event is marked with its job. Tracers number their markers and gaps alike, so those are
// given new numbers.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "output/format/hits.h"
#include "output/output.h"

namespace proctap::output {

class SharedOutput {
 public:
  // `ready` is written once that many jobs are.
  SharedOutput(std::unique_ptr<Output> output, std::size_t first_jobs)
      : output_(std::move(output)), unready_(first_jobs) {}

  // While jobs run, only for the calls that are safe in any thread.
  Output& output() { return *output_; }

  // Writes the summary, once all its tracers have returned.
  void end_run();

 private:
  friend class JobSink;

  // The summaries so far.
  struct Totals {
    void add(const Event& event, const event::Summary& summary);

    std::uint64_t boot_ns = 0;
    std::int64_t unix_ns = 0;
    std::array<std::uint64_t, kEventNames.size()> events{};
    std::uint64_t lost = 0, leaked = 0, gaps = 0;
    std::map<MarkerName, MarkerHits> hits;
    std::vector<std::string> unmatched, unmatched_selectors;
  };

  const MarkerInfo* renumbered(const MarkerInfo& info);

  const std::unique_ptr<Output> output_;
  std::mutex mutex_;  // guards what follows, and the output
  bool started_ = false;
  std::size_t unready_;
  std::optional<Totals> totals_;
  std::multimap<std::string, MarkerInfo> infos_;  // by name
  std::uint64_t gap_ids_ = 0;
};

class JobSink final : public Sink {
 public:
  // The job may have no name. `on_flush` is told whether `ready` has come.
  JobSink(std::shared_ptr<SharedOutput> shared, std::string job,
          std::function<void(bool is_ready)> on_flush)
      : shared_(std::move(shared)), job_(std::move(job)), on_flush_(std::move(on_flush)) {}

  // Call it before the run: this tracer takes over from one that ended at `boot_ns`. The time until
  // its `ready` is written as a gap.
  void follow_on(std::uint64_t boot_ns) { unwatched_since_ = boot_ns; }
  // Call it after the run of a job that is removed, while others go on.
  void retire();

  bool write(const Event& event) override;
  void flush() override;
  void warn(const Error& warning) override;
  void status(const Status& status) override;
  [[nodiscard]] bool congested() const override { return shared_->output_->congested(); }
  [[nodiscard]] bool closed() const override { return shared_->output_->closed(); }

 private:
  const MarkerInfo* renumbered(const MarkerInfo& info);
  bool write_gap(Event& event, event::Gap& gap);
  void write_restart_gap();

  const std::shared_ptr<SharedOutput> shared_;
  const std::string job_;
  const std::function<void(bool)> on_flush_;
  std::vector<const MarkerInfo*> infos_;              // by the tracer's own ids
  std::map<std::uint64_t, std::uint64_t> open_gaps_;  // the tracer's ids, and the new ones
  std::optional<Event> ready_;
  std::optional<std::uint64_t> unwatched_since_;
  std::uint64_t own_gaps_ = 0;
};

}  // namespace proctap::output
