#include "emit/emitter.h"

#include <cstdlib>
#include <utility>

namespace proctap::emit {
namespace {

constexpr std::size_t kWarningsRemembered = 1024;

}  // namespace

void Emitter::configure(const Options& options) {
  const EventFamily counted = options.chooses_sites() ? EventFamily::hit : EventFamily::lifecycle;
  for (std::size_t i = 0; i < kEventTypes.size(); ++i) {
    const EventType& type = kEventTypes[i];
    hidden_[i] = type.filter != nullptr && !(options.events.*type.filter);
    counts_[i] = type.family == counted;
  }
  limit_ = options.count;
}

void Emitter::connect(Sink& sink, const event::Start& start) {
  sink_ = &sink;
  check_wall_clock();
  emit(clock_.now(), start);
  for (const auto& [warning, as_event] : std::exchange(early_warnings_, {})) {
    pass_on(warning, as_event);
  }
}

Fate Emitter::deliver(const Event& event) {
  const std::size_t type = event.body.index();
  if (hidden_[type] || (counts_[type] && count_reached())) return Fate::filtered;
  if (!sink_->write(event)) {
    const bool is_sent_again = type == kEventIndex<event::Lost> || type == kEventIndex<event::Gap>;
    if (!is_sent_again) losses_.add(LossStage::output, 1);
    return Fate::lost;
  }
  ++events_[type];
  counted_ += counts_[type] ? 1 : 0;
  return Fate::written;
}

void Emitter::emit_ready() {
  ready_ns_ = clock_.now();
  emit(*ready_ns_, event::Ready{});
}

void Emitter::warn(const Error& warning, bool as_event) {
  if (warned_.size() >= kWarningsRemembered) warned_.clear();
  if (!warned_.insert(warning.cause).second) return;
  if (sink_ != nullptr) {
    pass_on(warning, as_event);
  } else {
    early_warnings_.emplace_back(warning, as_event);
  }
}

void Emitter::pass_on(const Error& warning, bool as_event) {
  sink_->warn(warning);
  if (as_event) emit(clock_.now(), event::Warning{warning.cause, warning.hint});
}

bool Emitter::report_loss() {
  for (const event::Lost& news : losses_.unreported()) {
    if (emit(clock_.now(), news) == Fate::written) losses_.mark_reported(news);
  }
  return losses_.unreported().empty();
}

void Emitter::check_wall_clock() {
  const std::uint64_t before = clock_.now();
  const std::uint64_t wall = clock_ns(CLOCK_REALTIME);
  const bool was_interrupted = clock_.now() - before > kMillisecond / 10;
  const auto boot_time = static_cast<std::int64_t>(wall - before);
  // Smaller differences are the reading's own, and would put times out of order.
  const bool stepped = std::abs(boot_time - boot_time_) > static_cast<std::int64_t>(kMillisecond);
  if (boot_time_ == 0 || (stepped && !was_interrupted)) boot_time_ = boot_time;
}

}  // namespace proctap::emit
