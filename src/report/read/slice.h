// A part of a recording that is itself a recording.
//
// Each run that has a part in it becomes a run of its own, with a new `run_id` and `seq`, so that
// neither the lines that were left out count as missing nor those of two slices as copies. It opens
// with its `start`, a `present` for each process that ran then, the gaps that were open, and
// `ready`. It ends with a `summary` of the slice, if the recording shows that the run got that far.
//
// What may be missing from the window stays in sight: `lost` lines, gaps, and as many skipped
// numbers in `seq` as the recording skips there. Lines come in no strict order of time, since a
// dump's are old and files may be piped in any order, so a run is closed only by its `summary` or
// by the end of the input.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proctap/error.h"
#include "report/read/choice.h"
#include "report/read/lines.h"
#include "report/read/window.h"

namespace proctap::report {

class Slice final : public LineSink {
 public:
  // A tracer writes of a loss at most this long after it, once it is able to write at all.
  static constexpr std::int64_t kLossDelayNs = 2'000'000'000;

  Slice(const Filter& filter, Window window, LineSink& out);
  ~Slice() override;

  void preview(const RecordedLine& line) override { out_.preview(line); }
  void take(const RecordedLine& line) override;
  void flush() override { out_.flush(); }
  [[nodiscard]] bool closed() const override { return out_.closed(); }
  [[nodiscard]] bool minds_next() const override { return minds_next_; }

  // Closes the runs that are still open. Fails if none reaches into the window.
  Result<> finish();

  [[nodiscard]] std::uint64_t missing_lines() const;
  [[nodiscard]] std::vector<Error> warnings() const { return choice_.warnings(); }

 private:
  class Run;

  const Filter& filter_;
  Window window_;
  LineSink& out_;
  Choice choice_;
  std::vector<std::unique_ptr<Run>> runs_;
  std::map<std::string, Run*, std::less<>> run_by_id_;
  Run* reading_ = nullptr;
  const Run* writing_ = nullptr;  // the one whose `start` was written last
  bool minds_next_ = true;
};

}  // namespace proctap::report
