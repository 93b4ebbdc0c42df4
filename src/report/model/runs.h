// The runs in a recording, its clock, and everything that is missing from it.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "proctap/sink.h"
#include "report/model/moment.h"
#include "report/read/recording.h"

namespace proctap::report {

// One life of a tracer, from `start` to `summary`. Lines before any `start` make a run with no id.
struct Run {
  std::string id{}, host{}, kernel{}, version{};
  std::uint32_t boot = 0;
  bool has_summary = false;
  std::uint64_t lost = 0;    // by its `lost` lines, so without those in files that were not given
  std::uint64_t total = 0;   // lost, by its `summary`
  std::uint64_t leaked = 0;  // by its `summary`
  std::uint64_t gaps = 0;    // by its `summary`
  std::vector<std::string> unmatched{}, unmatched_selectors{};
};

// Jobs past this many share the last position, whose name is kOtherJobs.
inline constexpr std::size_t kMaxJobs = 64;
inline constexpr std::string_view kOtherJobs = "(other jobs)";
using JobSet = std::bitset<kMaxJobs>;  // by position in Runs::jobs()

struct Loss {
  std::uint64_t events = 0;  // that the tracer said it lost
  std::map<std::string, std::uint64_t, std::less<>> stages{};
  std::uint64_t missing_lines = 0;  // numbers that `seq` skips
  std::uint64_t torn_lines = 0;
  std::uint64_t bad_lines = 0;
  std::uint64_t damaged_files = 0;
  std::uint64_t unfinished_runs = 0;
};

class Runs final : public Sink {
 public:
  bool write(const Event& event) override;

  // Takes in what only the reader of a recording knows, once it has finished.
  void set_read_totals(const ReadTotals& totals) { read_ = totals; }

  // When the last event given to write() happened, and in which of the recording's boots. A
  // `proc_id` is unique only within one boot.
  [[nodiscard]] Moment now() const { return now_; }
  [[nodiscard]] std::size_t run() const { return current_; }  // its position in all()
  [[nodiscard]] std::uint32_t boot() const { return runs_[current_].boot; }
  [[nodiscard]] std::size_t job() const { return job_; }  // its position in jobs()

  // In order of first sight, after the name "" of the lines that have no job.
  [[nodiscard]] const std::vector<std::string>& jobs() const { return jobs_; }
  [[nodiscard]] const std::vector<Run>& all() const { return runs_; }
  [[nodiscard]] Loss loss() const;
  [[nodiscard]] std::uint64_t events() const { return events_ - read_.repeated_starts; }
  [[nodiscard]] std::uint64_t unknown_events() const { return read_.unknown_events; }

  // The first and last event's. A gap may have begun earlier.
  [[nodiscard]] Moment begin() const { return std::min(begin_, end_); }
  [[nodiscard]] Moment end() const { return end_; }
  [[nodiscard]] std::string time_of_day(Moment moment) const;

 private:
  void switch_to_run(const event::Start& start);
  void switch_to_job(std::string_view name);
  Moment moment_of(const Event& event);

  std::vector<Run> runs_;
  std::map<std::string, std::size_t, std::less<>> run_by_id_;
  std::size_t current_ = 0;
  std::vector<std::string> jobs_{""};
  std::size_t job_ = 0;

  std::map<std::string, std::uint32_t, std::less<>> boot_by_id_;
  std::map<std::uint32_t, std::int64_t> shifts_;  // from each boot's clock to the recording's
  std::int64_t unix_at_zero_ = 0;
  Moment now_ = 0;
  Moment begin_ = kMaxNanoseconds;
  Moment end_ = -kMaxNanoseconds;

  std::map<std::string, std::uint64_t, std::less<>> lost_by_stage_;
  ReadTotals read_;
  std::uint64_t events_ = 0;
};

// Each kind of loss as a sentence; empty if there was none.
std::vector<std::string> describe(const Loss& loss);

}  // namespace proctap::report
