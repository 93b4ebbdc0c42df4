#include "output/io/writer.h"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include "base/quiet_thread.h"

namespace proctap::output {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// A buffer has twice a chunk's size, so that a long last line needs no reallocation. The spare half
// costs no memory until it is touched.
constexpr std::size_t kChunkCapacity = 2 * kChunkSize;
constexpr milliseconds kBriefWait{100};
constexpr milliseconds kProgressCheck{20};
constexpr milliseconds kStopPatience{250};
constexpr milliseconds kUnfinishedPatience{1000};

}  // namespace

Writer::Writer(std::shared_ptr<Destination> destination, Fd wake)
    : backlog_(std::make_shared<Backlog>()),
      route_{std::move(destination)},
      open_{Buffer(kChunkCapacity), {}} {
  backlog_->wake = std::move(wake);
  backlog_->newest = route_;
  thread_ = quiet_thread("proctap-output", [backlog = backlog_, route = route_]() mutable {
    write_backlog(*backlog, std::move(route));
  });
}

Writer::~Writer() {
  if (!thread_.joinable()) return;
  static_cast<void>(finish(kUnfinishedPatience));
  stop();
}

void Writer::hand_over(std::size_t enough) {
  std::unique_lock lock(backlog_->mutex);
  if (!open_.lines.empty() || !open_.cuts.empty()) queue_open_chunk();
  if (backlog_->chunks.empty() || weight() < enough) return;
  const bool asleep = std::exchange(backlog_->asleep, false);
  lock.unlock();
  if (asleep) wake();
}

void Writer::queue_open_chunk() {
  backlog_->unwritten += open_.lines.size();
  if (join_last_chunk()) return;
  backlog_->weight += open_.weight();
  backlog_->chunks.push_back(std::exchange(open_, {}));
  if (backlog_->spare.empty()) backlog_->spare.emplace_back(kChunkCapacity);
  open_.lines = std::move(backlog_->spare.back());
  backlog_->spare.pop_back();
}

// While the writer is held up, small batches share a chunk: each chunk counts in full against
// the buffer's limit.
bool Writer::join_last_chunk() {
  if (backlog_->chunks.empty()) return false;
  Chunk& last = backlog_->chunks.back();
  if (last.lines.size() + open_.lines.size() > kChunkSize) return false;
  for (Cut& cut : open_.cuts) {
    cut.offset += last.lines.size();
    last.cuts.push_back(std::move(cut));
  }
  last.lines << open_.lines.view();
  open_.cuts.clear();
  open_.lines.shrink_to(0);
  return true;
}

void Writer::rotate(Retention retention) {
  open_.cuts.push_back({open_.lines.size(), route_, retention});
}

void Writer::redirect(std::shared_ptr<Destination> destination) {
  route_ = {std::move(destination), route_.number + 1};
  open_.cuts.push_back({open_.lines.size(), route_, std::nullopt});
  Route previous = route_;  // if this closes a file, then not under the mutex
  const std::lock_guard guard(backlog_->mutex);
  std::swap(backlog_->newest, previous);
}

void Writer::wait_briefly() {
  flush();
  std::unique_lock lock(backlog_->mutex);
  backlog_->changed.wait_for(lock, kBriefWait, [&] { return backlog_->weight == 0; });
}

Result<> Writer::finish(std::optional<std::chrono::nanoseconds> patience) {
  flush();
  Backlog& backlog = *backlog_;
  std::unique_lock lock(backlog.mutex);
  const auto done = [&] { return backlog.weight == 0; };
  std::uint64_t unwritten = backlog.unwritten;
  Clock::time_point progress = Clock::now();
  while (!backlog.changed.wait_for(lock, kProgressCheck, done)) {
    if (backlog.unwritten < unwritten) progress = Clock::now();
    unwritten = backlog.unwritten;
    const auto idle = Clock::now() - progress;
    if ((patience && idle >= *patience) || (backlog.hurried && idle >= *backlog.hurried)) break;
  }
  unwritten = backlog.unwritten;
  if (backlog.closed || unwritten == 0) return {};
  const std::string cause =
      backlog.trouble ? backlog.trouble->cause : route_.destination->name() + " takes no more";
  lock.unlock();
  stop();
  return Error{fmt::format("{}; the last {} bytes of events are not written", cause, unwritten),
               "make room on the disk, or let the reader catch up, before proctap ends"};
}

void Writer::hurry(std::chrono::nanoseconds patience) {
  const std::lock_guard guard(backlog_->mutex);
  backlog_->hurried = std::min(patience, backlog_->hurried.value_or(patience));
}

void Writer::wake() { ::eventfd_write(backlog_->wake.get(), 1); }

// A thread that is stuck in the kernel, on a paused terminal or a dead mount, is left behind.
void Writer::stop() {
  if (!thread_.joinable()) return;
  backlog_->stop = true;
  wake();
  std::unique_lock lock(backlog_->mutex);
  const bool ended =
      backlog_->changed.wait_for(lock, kStopPatience, [&] { return backlog_->ended; });
  lock.unlock();
  if (ended) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

}  // namespace proctap::output
