#include "base/diagnostics.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "base/quiet_thread.h"
#include "base/utf8.h"

namespace proctap {
namespace {

bool controls_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string lines_of(std::string_view prefix, const Error& error) {
  std::string lines = fmt::format("proctap: {}{}\n", prefix, printable(error.cause));
  if (!error.hint.empty()) lines += fmt::format("hint: {}\n", printable(error.hint));
  return lines;
}

// This avoids stdio, whose lock a thread that is stuck here would hold against exit(). What
// standard error refuses is dropped: there is nowhere to say so.
void write_whole(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
    if (written > 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (written < 0 && errno == EAGAIN) {
      pollfd room{STDERR_FILENO, POLLOUT, 0};
      ::poll(&room, 1, -1);
    } else if (written == 0 || errno != EINTR) {
      return;
    }
  }
}

class StandardError {
 public:
  // It is never destroyed, because its thread may be stuck in a write when the program ends.
  static StandardError& get() {
    static auto* const only = new StandardError;
    return *only;
  }

  void print(std::string text, const Error* heard) {
    std::unique_lock lock(mutex_);
    if (heard != nullptr && listener_) listener_(*heard);
    if (!queued_) {
      lock.unlock();
      write_whole(text);
    } else if (bytes_ >= kMostBytes) {
      ++dropped_;
    } else {
      push(std::move(text));
    }
  }

  void start_queue() {
    const std::lock_guard guard(mutex_);
    if (queued_) return;
    quiet_thread("proctap-stderr", [this] { write_queue(); }).detach();
    queued_ = true;
  }

  void flush() {
    std::unique_lock lock(mutex_);
    while (!waiting_.empty()) {
      const std::uint64_t before = written_;
      if (!changed_.wait_for(lock, kPatience, [&] { return written_ != before; })) return;
    }
  }

  void listen(std::function<void(const Error&)> listener) {
    const std::lock_guard guard(mutex_);
    listener_ = std::move(listener);
  }

 private:
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20U;
  static constexpr std::chrono::seconds kPatience{1};

  void push(std::string text) {
    bytes_ += text.size();
    waiting_.push_back(std::move(text));
    changed_.notify_all();
  }

  [[noreturn]] void write_queue() {
    for (std::unique_lock lock(mutex_);;) {
      changed_.wait(lock, [this] { return !waiting_.empty(); });
      const std::string_view text = waiting_.front();  // a deque's elements stay in place
      lock.unlock();
      write_whole(text);
      lock.lock();
      bytes_ -= text.size();
      waiting_.pop_front();
      ++written_;
      if (dropped_ > 0) {
        push(lines_of("warning: ",
                      {fmt::format("messages left out while standard error was stalled: {}",
                                   std::exchange(dropped_, 0)),
                       "the events have them, except with --format bare"}));
      }
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void(const Error&)> listener_;
  std::deque<std::string> waiting_;  // the first may be being written
  std::size_t bytes_ = 0;
  std::uint64_t dropped_ = 0, written_ = 0;
  bool queued_ = false;
};

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Utf8Step step = next_utf8(text);
    const std::string_view bytes = text.substr(0, step.size);
    if (step.valid && !controls_terminal(step.code)) {
      shown += bytes;
    } else if (bytes == "\n" || bytes == "\t") {
      shown += bytes == "\n" ? "\\n" : "\\t";
    } else {
      for (const char byte : bytes) {
        shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
      }
    }
    text.remove_prefix(step.size);
  }
  return shown;
}

void print_error(const Error& error) { StandardError::get().print(lines_of("", error), &error); }

void print_warning(const Error& warning) {
  StandardError::get().print(lines_of("warning: ", warning), &warning);
}

void print_warning_unheard(const Error& warning) {
  StandardError::get().print(lines_of("warning: ", warning), nullptr);
}

void print_debug_text(std::string text) { StandardError::get().print(std::move(text), nullptr); }

void queue_diagnostics() { StandardError::get().start_queue(); }

void flush_diagnostics() { StandardError::get().flush(); }

DiagnosticsListener::DiagnosticsListener(std::function<void(const Error&)> hear) {
  StandardError::get().listen(std::move(hear));
}

DiagnosticsListener::~DiagnosticsListener() { StandardError::get().listen({}); }

}  // namespace proctap
