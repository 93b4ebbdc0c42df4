// The part of a filter that does not concern time: which jobs, processes and hits are wanted.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "proctap/error.h"
#include "proctap/event.h"
#include "report/read/filter.h"

namespace proctap::report {

class Choice {
 public:
  struct Name {
    std::string_view provider, module, name;
    bool is_span = false;
  };

  explicit Choice(const Filter& filter);

  // Must be given every event first, to follow descendants and to learn which names occur.
  void observe(const Event& event);
  // Tells that one process is another's child. Returns whether that makes it wanted.
  bool adopt(const Process& child, const Parent& parent);

  // A line about the run as a whole is of every job.
  [[nodiscard]] bool wants_job_of(const Event& event) const;
  [[nodiscard]] bool wants(const Process& process) const {
    return wants(process.pid, process.start_ns);
  }
  [[nodiscard]] bool wants(const Name& name) const;
  // Judges a hit by its name and its arguments, and passes any other event but a row of statistics.
  // A row that is not split by what the filter asks about cannot be judged, and is left out.
  bool wants_content_of(const EventBody& body);

  // What the filter names and the recording lacks, and what could not be judged.
  [[nodiscard]] std::vector<Error> warnings() const;

 private:
  [[nodiscard]] bool wants(std::int32_t pid, std::uint64_t start_ns) const;
  bool wants_row(const event::Stats& row);
  bool learn_name(const Name& name);
  void learn_marker(const MarkerInfo& info, bool is_span);

  const Filter& filter_;
  std::set<std::pair<std::int32_t, std::uint64_t>> descendants_;
  std::vector<std::optional<bool>> wanted_;  // for each MarkerInfo, as a marker and as a span

  std::set<std::int32_t> unseen_pids_;
  std::set<std::string, std::less<>> jobs_;  // the first few
  std::set<std::string> unseen_jobs_, unseen_patterns_, unseen_arguments_;
  std::set<std::string> unfiltered_;       // the first few markers to which no condition applies
  std::map<std::string, Error> unsuited_;  // by the argument whose type a condition does not suit
  std::uint64_t rows_left_out_ = 0;
};

}  // namespace proctap::report
