// The writer thread.
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "output/io/backlog.h"

namespace proctap::output {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kRetryMs = 100;
constexpr int kForever = -1;
// A disk that is nearly full fails again and again. Failures this close together get one warning.
constexpr std::chrono::seconds kRecovered{60};
// A chunk this full is part of a burst. Spares that no burst has needed for a time are freed.
constexpr std::size_t kBurst = kChunkSize / 8;
constexpr std::chrono::seconds kLull{1};
constexpr std::size_t kMostSpares = 8;

// How many bytes of an unfinished line `written` ends with.
std::size_t torn_size(std::string_view written) {
  return written.size() - (written.rfind('\n') + 1);
}

class Drain {
 public:
  Drain(Backlog& backlog, Route route) : backlog_(backlog), route_(std::move(route)) {}

  void run() {
    while (!backlog_.stop) {
      if (std::optional<Chunk> chunk = take()) {
        write_chunk(*chunk);
        release(std::move(*chunk));
      } else if (wait(0, trim_spares())) {
        backlog_.closed = true;
      }
    }
  }

 private:
  std::optional<Chunk> take() {
    const std::lock_guard guard(backlog_.mutex);
    backlog_.asleep = backlog_.chunks.empty();
    if (backlog_.asleep) return std::nullopt;
    Chunk chunk = std::move(backlog_.chunks.front());
    backlog_.chunks.pop_front();
    return chunk;
  }

  void release(Chunk chunk) {
    std::unique_lock lock(backlog_.mutex);
    if (chunk.lines.size() >= kBurst) {
      if (!trim_at_) trim_at_ = Clock::now() + kLull;
      unneeded_ = std::min(unneeded_, backlog_.spare.size());
    }
    backlog_.weight -= chunk.weight();
    backlog_.changed.notify_all();
    // A buffer that a long line has enlarged is freed, and so are those that only a burst needed.
    if (chunk.lines.size() <= kChunkSize + kChunkSize / 4 && backlog_.spare.size() < kMostSpares) {
      chunk.lines.shrink_to(0);
      backlog_.spare.push_back(std::move(chunk.lines));
      return;
    }
    lock.unlock();
    chunk.lines.discard();
  }

  // Returns in how many milliseconds to call it again.
  int trim_spares() {
    if (!trim_at_) return kForever;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*trim_at_ - Clock::now());
    if (left.count() > 0) return static_cast<int>(left.count());
    const std::size_t count = std::exchange(unneeded_, kMostSpares);
    trim_at_ = count < kMostSpares ? std::optional(Clock::now() + kLull) : std::nullopt;
    const std::lock_guard guard(backlog_.mutex);
    for (std::size_t i = 0; i < std::min(count, backlog_.spare.size()); ++i) {
      backlog_.spare[i].discard();
    }
    return trim_at_ ? static_cast<int>(std::chrono::milliseconds(kLull).count()) : kForever;
  }

  // Sleeps until woken or the destination has `events`. True if its reader has gone for good.
  bool wait(short events, int timeout_ms) {
    const bool lasting = route_.destination->outlives_readers();
    const bool unwatched = backlog_.closed || (lasting && events == 0);
    const int watched = unwatched ? -1 : route_.destination->descriptor();
    std::array<pollfd, 2> fds{{{backlog_.wake.get(), POLLIN, 0}, {watched, events, 0}}};
    if (::poll(fds.data(), fds.size(), timeout_ms) <= 0) return false;
    eventfd_t ignored = 0;
    if (fds[0].revents != 0) ::eventfd_read(backlog_.wake.get(), &ignored);
    return !lasting && (fds[1].revents & (POLLERR | POLLHUP)) != 0;
  }

  void write_chunk(const Chunk& chunk) {
    const std::string_view lines = chunk.lines.view();
    std::size_t start = 0;
    for (const Cut& cut : chunk.cuts) {
      write_lines(lines.substr(start, cut.offset - start));
      start = cut.offset;
      if (backlog_.stop || cut.route.number < route_.number) continue;
      route_ = cut.route;
      if (cut.rotation) rotate(*cut.rotation);
    }
    write_lines(lines.substr(start));
  }

  void rotate(Retention retention) {
    const Result<> rotated = route_.destination->rotate(retention);
    if (!rotated && !rotation_fails_) {
      print_warning({rotated.error().cause, "events go on in the old file until this is mended"});
    }
    rotation_fails_ = !rotated;
  }

  void write_lines(std::string_view lines) {
    std::size_t done = 0;
    while (done < lines.size() && !backlog_.closed) {
      if (backlog_.stop) {
        route_.destination->abandon(torn_size(lines.substr(0, done)));
        return;
      }
      const Written written = route_.destination->write(lines.substr(done));
      done += written.size;
      backlog_.unwritten -= written.size;
      if (written.error == EPIPE) {
        backlog_.closed = true;
      } else if (written.size > 0) {
        if (failing_) set_trouble(std::nullopt);
      } else if (std::optional<Route> next = way_around(written.error)) {
        const std::size_t torn = torn_size(lines.substr(0, done));
        route_.destination->abandon(torn);
        route_ = std::move(*next);
        done -= torn;
        backlog_.unwritten += torn;
      } else {
        wait_out(written.error);
      }
    }
  }

  // A file that fails must not hold up the one that was opened to replace it.
  std::optional<Route> way_around(int error) {
    const std::lock_guard guard(backlog_.mutex);
    if (error == EAGAIN || backlog_.newest.number == route_.number) return std::nullopt;
    return backlog_.newest;
  }

  void wait_out(int error) {
    if (error != EAGAIN) report(error);
    if (error == EAGAIN ? wait(POLLOUT, kForever) : wait(0, kRetryMs)) backlog_.closed = true;
  }

  void report(int error) {
    const std::string& name = route_.destination->name();
    Error trouble = error == ENXIO ? Error{"nothing reads " + name}
                                   : system_error("cannot write " + name, error);
    trouble.hint = "writing resumes by itself; events that cannot wait are counted as lost";
    const Clock::time_point now = Clock::now();
    if (!last_failure_ || now - *last_failure_ > kRecovered || error != last_error_) {
      print_warning(trouble);
    }
    last_failure_ = now;
    last_error_ = error;
    set_trouble(std::move(trouble));
  }

  void set_trouble(std::optional<Error> trouble) {
    failing_ = trouble.has_value();
    const std::lock_guard guard(backlog_.mutex);
    backlog_.trouble = std::move(trouble);
  }

  Backlog& backlog_;
  Route route_;
  bool failing_ = false;
  bool rotation_fails_ = false;
  std::optional<Clock::time_point> last_failure_;
  int last_error_ = 0;
  std::optional<Clock::time_point> trim_at_;
  std::size_t unneeded_ = kMostSpares;  // the fewest spares in a burst since the last trim
};

}  // namespace

void write_backlog(Backlog& backlog, Route route) {
  Drain(backlog, std::move(route)).run();
  const std::lock_guard guard(backlog.mutex);
  backlog.ended = true;
  backlog.changed.notify_all();
}

}  // namespace proctap::output
