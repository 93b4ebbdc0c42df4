// Where a tracer delivers its events.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "proctap/error.h"
#include "proctap/event.h"

namespace proctap {

// Totals since the run began, and the tracer's present state.
struct Status {
  std::span<const std::uint64_t> events;  // indexed as kEventNames
  std::span<const MarkerHits> hits;
  std::array<std::uint64_t, kLossStageNames.size()> lost{};
  std::uint64_t targets = 0;
  std::uint64_t armed_sites = 0;
  std::uint64_t ring_size = 0;
  std::uint64_t ring_peak = 0;  // the most bytes waiting since the previous status
  std::array<std::uint64_t, kGapReasonNames.size()> gaps{};
};

// Every call comes from the thread in Tracer::run. While a call blocks, the ring fills and new
// files stay unarmed.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  // Returns false if the event was dropped; the tracer counts that as loss at stage `output`.
  virtual bool write(const Event& event) = 0;
  // Ends each batch of events. Also called, with nothing new, about four times a second.
  virtual void flush() {}
  // Something is amiss, but the run goes on. The same news also comes as a `warning` or a `gap`.
  virtual void warn(const Error& /*warning*/) {}
  // Called once a second, and once more before the summary.
  virtual void status(const Status& /*status*/) {}
  // True asks the tracer to leave events in the ring for as long as it has room for them.
  [[nodiscard]] virtual bool congested() const { return false; }
  // True ends the run: nobody is listening any more.
  [[nodiscard]] virtual bool closed() const { return false; }
};

}  // namespace proctap
