#include "stacks/stacks.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/clock.h"
#include "base/quiet_thread.h"
#include "kernel/record.h"
#include "stack_wire.h"
#include "stacks/unwinder.h"

namespace proctap::stacks {
namespace {

constexpr std::uint64_t kPatience = 10 * kSecond;
// The thread is woken for so many stacks, or when one is waited for.
constexpr std::size_t kBatch = 64;
// Open spans keep their copies of stacks. Past the first size in all they are unwound at once,
// which frees the copy. Past the second, all but the top of each is dropped.
constexpr std::size_t kManyBytes = std::size_t{16} << 20U;
constexpr std::size_t kMostBytes = std::size_t{96} << 20U;
constexpr std::size_t kShortCopy = 1024;

}  // namespace

// What the two threads share. It outlives Stacks if the unwinding thread is stuck in a file.
class Stacks::Queue {
 public:
  // For the event loop's thread. No job is added while the other is stuck.
  bool add(std::weak_ptr<Job> job);
  void flush();
  bool is_stuck();
  std::vector<Error> take_warnings();
  // Returns whether the thread has ended.
  bool close();

  // The unwinding thread.
  void serve();

  std::atomic<std::size_t> captured_bytes = 0;

 private:
  using Jobs = std::vector<std::weak_ptr<Job>>;

  Jobs wait_for_jobs();
  void warn(std::vector<Error> warnings);

  std::mutex mutex_;
  std::condition_variable changed_;
  Jobs jobs_;
  std::vector<Error> warnings_;
  bool ended_ = false;
  std::atomic<bool> closing_ = false;
  std::atomic<std::uint64_t> done_ = 0;  // jobs

  // The event loop's own.
  Jobs batch_;
  std::uint64_t seen_done_ = 0, asked_ns_ = 0, waited_ns_ = 0;
};

class Stacks::Job final : public emit::PendingStack, public std::enable_shared_from_this<Job> {
 public:
  Job(std::shared_ptr<Queue> queue, Capture capture)
      : queue_(std::move(queue)),
        size_(capture.bytes.size()),
        bare_(addresses_in(capture)),
        capture_(std::move(capture)) {
    queue_->captured_bytes += size_;
  }
  ~Job() override { queue_->captured_bytes -= is_done_ ? 0 : size_; }

  // With an allowance for itself and its frames.
  [[nodiscard]] std::size_t size() const override { return size_ + 512; }

  void request() override {
    if (!is_requested_) is_requested_ = queue_->add(weak_from_this());
  }

  bool is_ready() override {
    if (is_done_) return true;
    request();
    queue_->flush();
    return queue_->is_stuck();
  }

  bool append_frames(std::vector<Frame>& frames) const override {
    const Unwound& best = is_done_ ? unwound_ : bare_;
    best.append_frames(frames);
    return !best.truncated;
  }

  // On the unwinding thread.
  void run(Unwinder& unwinder) {
    const Capture capture = std::move(capture_);
    unwound_ = unwinder.unwind(capture);
    queue_->captured_bytes -= size_;
    is_done_ = true;
  }

 private:
  const std::shared_ptr<Queue> queue_;
  const std::size_t size_;
  const Unwound bare_;
  bool is_requested_ = false;
  Capture capture_;  // these two are the unwinding thread's until `is_done_`
  Unwound unwound_;
  std::atomic<bool> is_done_ = false;
};

bool Stacks::Queue::add(std::weak_ptr<Job> job) {
  if (waited_ns_ > kPatience && is_stuck()) return false;
  batch_.push_back(std::move(job));
  if (batch_.size() >= kBatch) flush();
  return true;
}

void Stacks::Queue::flush() {
  if (batch_.empty()) return;
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::move(batch_, std::back_inserter(jobs_));
  }
  batch_.clear();
  changed_.notify_all();
}

// Only time in which this is asked again and again counts: the whole tracer may have been stopped.
bool Stacks::Queue::is_stuck() {
  const std::uint64_t now = boot_now();
  const std::uint64_t before = waited_ns_;
  waited_ns_ += std::min(now - std::exchange(asked_ns_, now), 100 * kMillisecond);
  if (const std::uint64_t done = done_; std::exchange(seen_done_, done) != done) waited_ns_ = 0;
  if (waited_ns_ > kPatience && before <= kPatience) {
    warn({{"a file of symbols has taken over 10 s to read, so stacks are bare until it is done",
           "check the file systems of the targets' files, and the servers in DEBUGINFOD_URLS"}});
  }
  return waited_ns_ > kPatience;
}

void Stacks::Queue::warn(std::vector<Error> warnings) {
  if (warnings.empty()) return;
  const std::scoped_lock lock(mutex_);
  std::ranges::move(warnings, std::back_inserter(warnings_));
}

std::vector<Error> Stacks::Queue::take_warnings() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(warnings_, {});
}

bool Stacks::Queue::close() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
  return changed_.wait_for(lock, std::chrono::seconds(1), [this] { return ended_; });
}

Stacks::Queue::Jobs Stacks::Queue::wait_for_jobs() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
  return std::exchange(jobs_, {});
}

void Stacks::Queue::serve() {
  Unwinder unwinder;
  while (!closing_) {
    for (const std::weak_ptr<Job>& each : wait_for_jobs()) {
      if (const auto job = closing_ ? nullptr : each.lock()) job->run(unwinder);
      warn(unwinder.take_warnings());
      ++done_;
    }
  }
  const std::scoped_lock lock(mutex_);
  ended_ = true;
  changed_.notify_all();
}

Stacks::Stacks(bool frame_pointers)
    : frame_pointers_(frame_pointers), queue_(std::make_shared<Queue>()) {}

Stacks::~Stacks() {
  if (!thread_.joinable()) return;
  if (queue_->close()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

emit::SharedStack Stacks::unwind_later(Capture capture) {
  if (!thread_.joinable())
    thread_ = quiet_thread("proctap-stacks", [queue = queue_] { queue->serve(); });
  return std::make_shared<Job>(queue_, std::move(capture));
}

emit::SharedStack Stacks::take_from(std::string_view& record, std::shared_ptr<const CodeMap> code) {
  const auto& header = kernel::record_as<wire_header>(record);
  const std::size_t end = record.size() - sizeof(wire_stack);
  const auto stack = kernel::RecordReader(record.substr(end)).take<wire_stack>();
  const std::size_t held = queue_->captured_bytes;
  const std::string_view bytes = record.substr(end - stack.size, stack.size);
  record.remove_suffix(stack.size + sizeof(stack));

  auto job = unwind_later({std::string(held > kMostBytes ? bytes.substr(0, kShortCopy) : bytes),
                           !frame_pointers_,
                           header.time,
                           {header.pid, header.ns_pid, header.start_ns, stack.uid},
                           std::move(code),
                           stack.is_bare_entry != 0 ? std::optional(stack.growth) : std::nullopt});
  if (held > kManyBytes) job->request();
  return job;
}

std::vector<Error> Stacks::take_warnings() { return queue_->take_warnings(); }

}  // namespace proctap::stacks
