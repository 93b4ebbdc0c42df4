// Failed execs and signals, counted by kind in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "report/model/processes.h"

namespace proctap::report {

// The execs of one file that failed with one error. All but the count is of the latest.
struct FailedExecs {
  std::uint64_t count = 0;
  const ProcessRecord* process = nullptr;
  Moment time = 0;
  std::optional<std::vector<std::string>> argv;
  std::optional<std::string> cwd;
};

// One signal, from senders of one name to targets of one name. All but the count is of the latest.
struct SentSignals {
  std::uint64_t count = 0;
  const ProcessRecord* process = nullptr;
  Moment time = 0;
  std::optional<SenderRecord> sender;
};

class Incidents final : public Sink {
 public:
  // Past this many rows, the older half of a table is dropped.
  static constexpr std::size_t kMaxRows = 20'000;

  // `runs` and `processes` must be given each event first.
  Incidents(const Runs& runs, const Processes& processes) : runs_(runs), processes_(processes) {}

  bool write(const Event& event) override;

  using ExecKey = std::pair<std::optional<std::string>, std::string>;  // the file and the error
  // The signal, the target's name and the sender's.
  using SignalKey = std::tuple<std::string, std::string, std::optional<std::string>>;

  std::map<ExecKey, FailedExecs> failed_execs;
  std::map<SignalKey, SentSignals> signals;
  std::uint64_t rows_dropped = 0;

 private:
  // Counts the present event. Null if the row has had a later one.
  template <typename Rows>
  typename Rows::mapped_type* count_in(Rows& rows, typename Rows::key_type key);

  const Runs& runs_;
  const Processes& processes_;
};

// What an error such as "ENOENT" means when exec gives it; empty if it is not known.
std::string exec_error_text(std::string_view error);

}  // namespace proctap::report
