// The only way to the sink. It stamps, filters and counts events.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/clock.h"
#include "emit/flight_recorder.h"
#include "emit/gaps.h"
#include "emit/held_events.h"
#include "emit/losses.h"
#include "emit/process_containers.h"
#include "proctap/options.h"
#include "proctap/sink.h"

namespace proctap::emit {

class Emitter {
 public:
  explicit Emitter(const Clock& clock) : clock_(clock), gaps_(clock, *this) {}

  void configure(const Options& options);

  // Writes `start`, and the warnings that have waited for it.
  void connect(Sink& sink, const event::Start& start = {});
  [[nodiscard]] Sink& sink() const { return *sink_; }

  // What the sink refuses counts as lost at stage `output`. An event that is held is said to be
  // written, and counted when it is.
  template <typename Body>
  Fate emit(std::uint64_t boot_ns, const Body& body) {
    const Event event = stamped(boot_ns, body);
    return held_.empty() ? deliver(event) : hold(event, nullptr, {});
  }

  // For an exit that has a fault. It is held until the `stack` is ready, as are the events after
  // it.
  void emit_with_stack(std::uint64_t boot_ns, const event::Exit& exit, SharedStack stack) {
    hold(stamped(boot_ns, exit), std::move(stack), {});
  }

  // For a marker or a span. With a `stack` it is held until that is ready, and so are the events
  // after it. `count` is called with its fate, now or then, or when it leaves the flight recorder.
  template <typename Body, typename Count>
  void emit_hit(std::uint64_t boot_ns, const Body& body, const SharedStack& stack, Count count) {
    // `body` is not used again, so the compiler can build it here and need not copy it.
    const Event event = stamped(boot_ns, body);
    if (recorder_.is_on()) return keep(boot_ns, std::get<Body>(event.body), stack, Tally(count));
    if (!stack && held_.empty()) return count(deliver(event));
    if (const Fate fate = hold(event, stack, Tally(count)); fate != Fate::written) count(fate);
  }

  // The flight recorder's dumps are held too. Call dump_for_end() just before an `exit`.
  void dump_on_request() { dump(Trigger::signal, nullptr, clock_.now()); }
  void dump_for_end(const Process& process, int wait_status, std::uint64_t boot_ns);
  FlightRecorder& recorder() { return recorder_; }
  [[nodiscard]] const Triggers& triggers() const { return triggers_; }

  // Writes the held events that are ready. Unless `forced`, it stops when the sink is congested.
  // A long dump takes several calls. Returns whether none is left.
  bool write_held(bool forced);
  [[nodiscard]] bool holds_events() const { return !held_.empty(); }
  // Whether events had better wait in the ring.
  [[nodiscard]] bool congested() const { return held_.is_crowded() || sink_->congested(); }

  void emit_ready();
  // The time of `ready`; none before it.
  [[nodiscard]] std::optional<std::uint64_t> ready_ns() const { return ready_ns_; }

  // Each text is passed on once: to Sink::warn, and as a `warning` event.
  void warn(const Error& warning) { warn(warning, true); }
  // For what the stream has in another way.
  void warn_without_event(const Error& warning) { warn(warning, false); }

  ProcessContainers& containers() { return containers_; }
  Gaps& gaps() { return gaps_; }
  Losses& losses() { return losses_; }
  // Writes a `lost` event for each stage that has news. False if one was refused.
  bool report_loss();

  // Follows a step of the wall clock.
  void check_wall_clock();
  [[nodiscard]] std::int64_t unix_ns(std::uint64_t boot_ns) const {
    return static_cast<std::int64_t>(boot_ns) + boot_time_;
  }

  [[nodiscard]] bool count_reached() const { return limit_ && counted_ >= *limit_; }
  [[nodiscard]] std::span<const std::uint64_t> events() const { return events_; }
  [[nodiscard]] std::uint64_t events_total() const {
    return std::reduce(events_.begin(), events_.end());
  }

 private:
  template <typename Body>
  Event stamped(std::uint64_t boot_ns, const Body& body) {
    Event event{boot_ns, unix_ns(boot_ns), body};
    containers_.stamp(std::get<Body>(event.body));
    return event;
  }
  [[nodiscard]] bool is_filtered(const Event& event) const;
  Fate deliver(const Event& event);
  Fate lose(const Event& event);
  Fate hold(const Event& event, SharedStack stack, const Tally& count);
  void keep(std::uint64_t boot_ns, const event::Marker& marker, const SharedStack& stack,
            const Tally& count, const event::Span* span = nullptr);
  void keep(std::uint64_t boot_ns, const event::Span& span, const SharedStack& stack,
            const Tally& count) {
    keep(boot_ns, span.marker, stack, count, &span);
  }
  void dump(Trigger trigger, const Process* process, std::uint64_t boot_ns);
  void warn(const Error& warning, bool as_event);
  void pass_on(const Error& warning, bool as_event);

  const Clock& clock_;
  Sink* sink_ = nullptr;
  std::array<bool, kEventNames.size()> hidden_{}, counts_{};
  std::array<std::uint64_t, kEventNames.size()> events_{};
  std::optional<std::uint64_t> limit_, ready_ns_;
  std::uint64_t counted_ = 0;
  ProcessContainers containers_;
  Losses losses_;
  Gaps gaps_;
  Triggers triggers_;
  FlightRecorder recorder_;  // it outlives the dumps in `held_`
  bool has_cut_dumps_ = false;
  HeldEvents held_;
  std::deque<OwnedEvent> refused_;  // held `lost` and `gap` events, which are never dropped
  std::int64_t boot_time_ = 0;
  std::vector<std::pair<Error, bool>> early_warnings_;
  std::unordered_set<std::string> warned_;
};

}  // namespace proctap::emit
