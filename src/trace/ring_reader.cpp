#include "trace/ring_reader.h"

namespace proctap::trace {
namespace {

// An event waits at most this long in a batch, or in a ring that is too empty to wake us.
constexpr std::uint64_t kDrainInterval = 40 * kMillisecond;
// After that long a silence any record wakes us, and only chores are left to wake for.
constexpr std::uint64_t kIdleWait = 250 * kMillisecond;
// While other processes map code, the side band wakes us no more often than this.
constexpr std::uint64_t kHush = 3 * kMillisecond;
// How long a congested sink may keep a new file from being armed.
constexpr std::uint64_t kUrgentPatience = 5 * kMillisecond;

}  // namespace

bool RingReader::drain(Force force) {
  const std::uint64_t urgent = controls_.urgent_records();
  records_.look();
  peak_ = std::max(peak_, records_.waiting());
  spaces_.queue_events();
  write_held(false);
  const bool drained = records_.drain([&](std::string_view record) {
    if (force != Force::all && emitter_.congested() &&
        (force == Force::none || urgent_handled_ >= urgent)) {
      return false;
    }
    handle(record);
    return true;
  });
  spaces_.apply_events();
  write_held(false);
  if (urgent_handled_ >= urgent) urgent_seen_ns_ = 0;
  return drained;
}

bool RingReader::write_held(bool forced) {
  if (!stacks_.has_begun()) return emitter_.write_held(forced);
  emitter_.write_held(forced);
  for (const Error& warning : stacks_.take_warnings()) emitter_.warn(warning);
  return emitter_.write_held(forced);
}

void RingReader::handle(std::string_view record) {
  const auto& header = kernel::record_as<wire_header>(record);
  emit::SharedStack stack = with_stacks_ ? take_stack(record) : nullptr;
  switch (header.type) {
    case WIRE_MARKER: return hits_.write_marker(record, stack);
    case WIRE_SPAN_START:
    case WIRE_SPAN_END:
    case WIRE_SPAN_CANCEL:
    case WIRE_SPAN_DISPLACED: return hits_.spans().handle(record, std::move(stack));
    default:
      urgent_handled_ += header.is_action;
      if (const Result<> handled = lifecycle_.handle(record); !handled) failure_ = handled.error();
  }
}

emit::SharedStack RingReader::take_stack(std::string_view& record) {
  const auto& header = kernel::record_as<wire_header>(record);
  if (header.type != WIRE_MARKER && header.type != WIRE_SPAN_START) return nullptr;
  const process::Target* process = processes_.find(header.pid, header.start_ns);
  return stacks_.take_from(record,
                           process != nullptr ? spaces_.code_at(*process, header.time) : nullptr);
}

Force RingReader::needed_force(std::uint64_t now) {
  if (records_.waiting() >= size() / 16 * 11) return Force::all;
  // A record is counted just after it is sent, so the count can be behind.
  if (controls_.urgent_records() <= urgent_handled_) return Force::none;
  if (urgent_seen_ns_ == 0) urgent_seen_ns_ = now;
  return now - urgent_seen_ns_ > kUrgentPatience ? Force::to_last_urgent : Force::none;
}

RingReader::Sleep RingReader::prepare_sleep(std::uint64_t now, bool drained, bool command_is_held) {
  Sleep sleep{choose_wakeups(now, drained, command_is_held), spaces_.heard_only_strangers()};
  if (sleep.hushed) sleep.longest_ns = std::min(sleep.longest_ns, kHush);
  if (emitter_.holds_events()) sleep.longest_ns = std::min(sleep.longest_ns, kCongestedWait);
  // The ring filled before the programs were told to wake us for that.
  if (drained && records_.waiting() >= size() / 16) sleep.longest_ns = 0;
  return sleep;
}

std::uint64_t RingReader::choose_wakeups(std::uint64_t now, bool drained, bool command_is_held) {
  const std::uint64_t progress = records_.progress();
  if (std::exchange(seen_progress_, progress) != progress || !drained) moved_ns_ = now;
  if (now - moved_ns_ < kDrainInterval || command_is_held) {
    controls_.set_sleep(drained ? WIRE_DOZING : WIRE_AWAKE);
    return drained ? kDrainInterval : kCongestedWait;
  }
  // A program that is running now may have seen the old state, so the first wait is still short.
  return controls_.set_sleep(WIRE_IDLE) == WIRE_IDLE ? kIdleWait : kDrainInterval;
}

}  // namespace proctap::trace
