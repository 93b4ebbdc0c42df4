// The processes that a signal ended, and what each did last.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "report/model/processes.h"

namespace proctap::report {

struct LastEvent {
  Moment time = 0;        // of an unfinished span, its start
  std::string_view type;  // one of kEventNames
  std::int32_t tid = 0;
  std::size_t job = 0;  // in Runs::jobs()
  std::string text;     // may hold a target's own bytes
};

// The first of the deaths that have one program, one signal and one cause.
struct Death {
  const ProcessRecord* process;
  std::vector<const ProcessRecord*> alike{};  // the others
  std::vector<LastEvent> last_events{};       // the oldest first
};

// Events are kept by their time, not by their place in the recording: those of a dump come late.
class Deaths final : public Sink {
 public:
  static constexpr std::size_t kMostLastEvents = 100;
  static constexpr std::size_t kLongestEvent = kLongestHit;  // bytes of its text

  // `runs` and `processes` must be given each event first.
  Deaths(const Runs& runs, const Processes& processes, std::size_t last_events)
      : runs_(runs), processes_(processes), kept_(std::min(last_events, kMostLastEvents)) {}

  bool write(const Event& event) override;

  // Faults and OOM kills, then SIGKILL from others than the parent, then the rest; each kind by
  // time. Routine ends are left out.
  [[nodiscard]] std::vector<Death> gravest_first() const;
  [[nodiscard]] std::uint64_t routine_ends() const;

  std::uint64_t dumps = 0;
  std::uint64_t dumped_events = 0;

 private:
  // A ring, in order of time from `oldest` on.
  struct LastEvents {
    std::vector<LastEvent> events;
    std::size_t oldest = 0;

    LastEvent* slot_for(Moment time, std::size_t most);
  };

  // The emptied text of a new last event; null if the process has enough later ones.
  std::string* add(const Event& event, Moment time);

  const Runs& runs_;
  const Processes& processes_;
  std::size_t kept_;
  std::vector<LastEvents> last_events_;  // by ProcessRecord::index; of those that run or have died
};

}  // namespace proctap::report
