#include "trace/sink_wait.h"

#include <thread>

#include "trace/ring_reader.h"

namespace proctap::trace {
namespace {

constexpr std::uint64_t kPatience = 2 * kSecond;
// Pauses that are further apart belong to different waits.
constexpr std::uint64_t kSameWait = 100 * kMillisecond;

}  // namespace

bool SinkWait::pause() {
  const std::uint64_t now = boot_now();
  if (now - paused_ns_ > kSameWait || emitter_.events_total() != written_) progress_ns_ = now;
  paused_ns_ = now;
  written_ = emitter_.events_total();
  const bool endless = unlimited_ && !stopping_;
  if (emitter_.sink().closed() || (!endless && now - progress_ns_ > kPatience)) return false;
  if (!unlimited_) arming_.keep_armed();  // at the end nothing is armed
  emitter_.sink().flush();
  std::this_thread::sleep_for(std::chrono::nanoseconds(kCongestedWait));
  return true;
}

}  // namespace proctap::trace
