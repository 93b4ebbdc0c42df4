#include "output/otlp/traces.h"

#include <algorithm>
#include <limits>

#include "base/clock.h"
#include "base/value_text.h"

namespace proctap::output::otlp {
namespace {

constexpr std::uint64_t kTraceIsOpenNs = 3600 * kSecond;
// For a recording whose `start` does not say: a command is forked before that line, and waits while
// the tracer loads.
constexpr std::uint64_t kLongestLaunchNs = 60 * kSecond;

SpanContext root_span(const Id& id, std::uint64_t start_ns) {
  return {id, id, std::nullopt, start_ns + kTraceIsOpenNs};
}

SpanContext command_span(const Id& id) {
  return {id, id, std::nullopt, std::numeric_limits<std::uint64_t>::max()};
}

SpanContext child_span(const SpanContext& parent, const Id& id, std::uint64_t start_ns) {
  SpanContext child = start_ns <= parent.open_until_ns ? parent : root_span(id, start_ns);
  child.span = id;
  child.parent = {parent.trace, parent.span};
  return child;
}

}  // namespace

Id Traces::id_of(std::string_view job, std::int32_t pid, std::uint64_t start_ns) const {
  return boot_.with(job).with(static_cast<std::uint64_t>(pid)).with(start_ns);
}

Traces::Arrival Traces::arrival_of(const Event& event, const auto& body) const {
  return {id_of(event.job, body.process.pid, body.process.start_ns),
          id_of(event.job, body.parent.pid, body.parent.start_ns), body.process.start_ns};
}

void Traces::learn(const Event& event, bool repeat) {
  if (const auto* const start = std::get_if<event::Start>(&event.body)) {
    begin_run(event, *start, repeat);
    return;
  }
  if (const auto* const present = std::get_if<event::Present>(&event.body)) {
    began_ns_.reset();
    present_.push_back(arrival_of(event, *present));
    if (present_.size() == kMostRunning) enter_present();
    return;
  }
  // The lines of files that are armed come between those of `present` processes.
  if (std::holds_alternative<event::Attach>(event.body)) return;
  enter_present();
  if (const auto* const fork = std::get_if<event::Fork>(&event.body)) {
    enter(arrival_of(event, *fork));
  } else if (const auto* const exec = std::get_if<event::Exec>(&event.body)) {
    const Arrival arrival = arrival_of(event, *exec);
    if (began_ns_ && event.job.empty() && arrival.start_ns <= *began_ns_ &&
        *began_ns_ - arrival.start_ns < kLongestLaunchNs) {
      launched_ = command_span(arrival.id);
    }
    enter(arrival);
  } else if (const auto* const exit = std::get_if<event::Exit>(&event.body)) {
    processes_.end(id_of(event.job, exit->process.pid, exit->process.start_ns));
  } else if (const auto* const untracked = std::get_if<event::Untracked>(&event.body)) {
    processes_.end(id_of(event.job, untracked->process.pid, untracked->process.start_ns));
  }
}

void Traces::begin_run(const Event& event, const event::Start& start, bool repeat) {
  if (!run_id_.empty() && start.run_id == run_id_) return;
  *this = {};
  run_id_ = start.run_id;
  boot_ = Id().with(start.boot_id);
  if (start.targets.empty() && !repeat) began_ns_ = event.boot_ns;
  if (start.command_pid != 0) {
    launched_ = command_span(id_of(event.job, start.command_pid, start.command_start_ns));
    has_other_targets_ = start.targets != "command";
  }
}

void Traces::enter(const Arrival& arrival) {
  began_ns_.reset();
  if (const auto* const known = processes_.find(arrival.id)) {
    if (known->has_ended) processes_.add(arrival.id, known->value);
    return;
  }
  const auto* const parent = processes_.find(arrival.parent);
  processes_.add(arrival.id, parent != nullptr
                                 ? child_span(parent->value, arrival.id, arrival.start_ns)
                                 : without_parent(arrival.id, arrival.start_ns));
}

void Traces::enter_present() {
  if (present_.empty()) return;
  std::ranges::stable_sort(present_, {}, &Arrival::start_ns);
  for (const Arrival& arrival : std::exchange(present_, {})) enter(arrival);
}

SpanContext Traces::without_parent(const Id& id, std::uint64_t start_ns) const {
  if (launched_ && id == launched_->span) return *launched_;
  if (!launched_ || has_other_targets_) return root_span(id, start_ns);
  return child_span(*launched_, id, start_ns);
}

SpanContext Traces::of_process(std::string_view job, std::int32_t pid, std::uint64_t start_ns) {
  const Id id = id_of(job, pid, start_ns);
  if (!present_.empty() && processes_.find(id) == nullptr) enter_present();
  const auto* const known = processes_.find(id);
  return known != nullptr ? known->value : without_parent(id, start_ns);
}

SpanContext Traces::of_span(const Event& event, const event::Span& span) {
  const event::Marker& hit = span.marker;
  const SpanContext process = of_process(event.job, hit.process.pid, hit.process.start_ns);
  const Id id = process.span.with(static_cast<std::uint64_t>(hit.tid))
                    .with(event.boot_ns)
                    .with(span.duration_ns)
                    .with(valid_utf8(hit.info->provider))
                    .with(valid_utf8(hit.info->name));
  return child_span(process, id, event.boot_ns - std::min(event.boot_ns, span.duration_ns));
}

}  // namespace proctap::output::otlp
