// The times in which hits may be missing and cannot be counted. None is ever dropped: one that the
// sink has no room for waits, and in a flood many are merged into one that covers them all.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/clock.h"
#include "proctap/error.h"
#include "proctap/event.h"

namespace proctap::emit {

struct Gap {
  GapReason reason = GapReason::late;
  std::string file{};  // empty: any
  Error why{};         // the cause is the event's detail; with a hint it is a warning too
  std::uint64_t since_ns = 0;
  std::optional<Process> process{};  // none: any target
};

class Emitter;
class Gaps;

// A gap that lasts for as long as this object has it.
class OpenGap {
 public:
  OpenGap() = default;
  OpenGap(Gaps& gaps, std::uint64_t id) : gaps_(&gaps), id_(id) {}
  OpenGap(OpenGap&& other) noexcept : gaps_(std::exchange(other.gaps_, nullptr)), id_(other.id_) {}
  OpenGap& operator=(OpenGap other) noexcept {
    std::swap(gaps_, other.gaps_);
    std::swap(id_, other.id_);
    return *this;
  }
  ~OpenGap();

  explicit operator bool() const { return gaps_ != nullptr; }
  // It has turned out that no hit could be missed. If it has been written, it merely ends.
  void withdraw();

 private:
  Gaps* gaps_ = nullptr;
  std::uint64_t id_ = 0;
};

class Gaps {
 public:
  using ByReason = std::array<std::uint64_t, kGapReasonNames.size()>;

  Gaps(const Clock& clock, Emitter& emitter) : clock_(clock), emitter_(emitter) {}

  // A gap that ended at that time, or ends now.
  void add(Gap gap, std::uint64_t until_ns = UINT64_MAX) { end(open(std::move(gap)), until_ns); }
  [[nodiscard]] OpenGap begin(Gap gap) { return {*this, open(std::move(gap))}; }

  // Writes what is due. False if the sink refused something.
  bool report();
  // The run is over: so are all gaps, and the next report() leaves none waiting.
  void end_all();

  // Those that have been written.
  [[nodiscard]] const ByReason& by_reason() const { return counts_; }
  // After end_all(): those, and any that the sink has had no room for.
  [[nodiscard]] std::uint64_t total() const;

 private:
  friend OpenGap;

  struct Entry {
    Gap gap;
    std::uint64_t id = 0;
    std::string comm{};  // what the process's name points to
    std::uint64_t opened_ns = 0, ended_ns = 0;
    std::uint64_t merged = 0;
    bool written = false;
  };

  std::uint64_t open(Gap gap);
  void end(std::uint64_t id, std::uint64_t until_ns = UINT64_MAX);
  void withdraw(std::uint64_t id);
  void merge(const Entry& entry);
  bool take_allowance();
  bool write(Entry& entry);

  const Clock& clock_;
  Emitter& emitter_;
  std::map<std::uint64_t, Entry> open_;  // by id
  std::set<std::uint64_t> unwritten_;    // those of `open_`
  std::deque<Entry> ended_;
  std::map<GapReason, Entry> merged_;
  ByReason counts_{};
  std::uint64_t last_id_ = 0;
  std::uint64_t paid_until_ns_ = 0;  // how far the lines so far have used up the allowance
  bool run_is_over_ = false;
};

}  // namespace proctap::emit
