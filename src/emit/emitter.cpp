#include "emit/emitter.h"

#include <cstdlib>
#include <utility>

namespace proctap::emit {
namespace {

constexpr std::size_t kWarningsRemembered = 1024;
// The ring is drained between so many, which take a few milliseconds.
constexpr std::size_t kHeldWrittenAtOnce = 8192;

bool is_sent_again(const Event& event) {
  return std::holds_alternative<event::Lost>(event.body) ||
         std::holds_alternative<event::Gap>(event.body);
}

}  // namespace

void Emitter::configure(const Options& options) {
  const EventFamily counted = options.chooses_sites() ? EventFamily::hit : EventFamily::lifecycle;
  for (std::size_t i = 0; i < kEventTypes.size(); ++i) {
    const EventType& type = kEventTypes[i];
    hidden_[i] = type.filter != nullptr && !(options.events.*type.filter);
    counts_[i] = type.family == counted;
  }
  limit_ = options.count;
  triggers_ = *Triggers::parse(options.dump_on);  // the options have been validated
  const auto flight = options.flight.value_or(std::chrono::nanoseconds(0));
  recorder_.configure(static_cast<std::uint64_t>(flight.count()), options.flight_size,
                      clock_.now());
}

void Emitter::connect(Sink& sink, const event::Start& start) {
  sink_ = &sink;
  check_wall_clock();
  emit(clock_.now(), start);
  for (const auto& [warning, as_event] : std::exchange(early_warnings_, {})) {
    pass_on(warning, as_event);
  }
}

bool Emitter::is_filtered(const Event& event) const {
  const std::size_t type = event.body.index();
  return hidden_[type] || (counts_[type] && count_reached());
}

Fate Emitter::deliver(const Event& event) {
  if (is_filtered(event)) return Fate::filtered;
  if (!sink_->write(event)) return lose(event);
  const std::size_t type = event.body.index();
  ++events_[type];
  counted_ += counts_[type] ? 1 : 0;
  return Fate::written;
}

Fate Emitter::lose(const Event& event) {
  if (!is_sent_again(event)) losses_.add(LossStage::output, 1);
  return Fate::lost;
}

Fate Emitter::hold(const Event& event, SharedStack stack, const Tally& count) {
  if (is_filtered(event)) return Fate::filtered;
  if (!held_.has_room(static_cast<bool>(count)) || (is_sent_again(event) && !refused_.empty())) {
    return lose(event);
  }
  held_.push({OwnedEvent(event), std::move(stack), count});
  return Fate::written;
}

void Emitter::keep(std::uint64_t boot_ns, const event::Marker& marker, const SharedStack& stack,
                   const Tally& count, const event::Span* span) {
  if (span == nullptr && hidden_[kEventIndex<event::Marker>]) {
    count(Fate::filtered);
  } else {
    recorder_.keep(boot_ns, marker, span, stack, count, containers_.of(marker.process));
  }
  if (const auto trigger = triggers_.for_hit(*marker.info, span)) {
    dump(*trigger, &marker.process, boot_ns);
  }
}

void Emitter::dump_for_end(const Process& process, int wait_status, std::uint64_t boot_ns) {
  if (const auto trigger = triggers_.for_end(wait_status)) dump(*trigger, &process, boot_ns);
}

void Emitter::dump(Trigger trigger, const Process* process, std::uint64_t boot_ns) {
  if (!recorder_.is_on() || !held_.has_room(false)) return;
  auto [hits, is_whole] = recorder_.take(trigger, process, boot_ns);
  if (!is_whole && !std::exchange(has_cut_dumps_, true)) {
    warn({"dumps have used up their allowance, so some are cut short or left out",
          "it grows back by --flight-size an hour; raise that, or choose rarer triggers"});
  }
  if (hits->count() == 0 && trigger != Trigger::signal) return;
  const event::Dump line{kTriggerNames.at(static_cast<std::size_t>(trigger)), hits->count(),
                         unix_ns(hits->count() > 0 ? hits->oldest_ns() : boot_ns),
                         process != nullptr ? std::optional(*process) : std::nullopt};
  held_.push({OwnedEvent(stamped(boot_ns, line)), nullptr, {}, std::move(hits)});
}

bool Emitter::write_held(bool forced) {
  for (std::size_t written = 0; !held_.empty(); ++written) {
    if (written == kHeldWrittenAtOnce) return false;
    const bool is_useless = is_filtered(held_.oldest()) || sink_->closed();
    if (!is_useless && (!held_.is_ready() || (!forced && sink_->congested()))) return false;
    HeldEvents::Held held = held_.pop();
    const Fate fate = deliver(held.event.get());
    if (held.count) held.count(fate);
    if (fate == Fate::lost && is_sent_again(held.event.get())) {
      refused_.push_back(std::move(held.event));
    }
  }
  return true;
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
  while (!refused_.empty() && deliver(refused_.front().get()) != Fate::lost) refused_.pop_front();
  for (const event::Lost& news : losses_.unreported()) {
    if (emit(clock_.now(), news) == Fate::written) losses_.mark_reported(news);
  }
  return losses_.unreported().empty() && refused_.empty();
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
