#include "cli/collect.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "base/diagnostics.h"
#include "cli/notifier.h"
#include "cli/reload.h"
#include "cli/session.h"
#include "cli/status.h"

namespace proctap::cli {
namespace {

using namespace std::chrono_literals;

// Passes SIGHUP to the thread that reloads. Requests that come while it is busy count as one.
class ReloadRequests {
 public:
  void add(const siginfo_t& hangup) {
    const std::scoped_lock lock(mutex_);
    if (!askers_) askers_.emplace();
    if (const auto asker = asker_of(hangup)) askers_->push_back(*asker);
    changed_.notify_one();
  }

  // Those who wait for the verdict; none at all once a stop is requested.
  std::optional<std::vector<int>> wait(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [this] { return askers_.has_value(); });
    return stop.stop_requested() ? std::nullopt : std::exchange(askers_, std::nullopt);
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<std::vector<int>> askers_;  // none while there is no request
};

bool selects_nothing(const JobRequest& job) {
  const Selectors& selectors = job.options.selectors;
  return selectors.pids.empty() && selectors.exe.empty() && selectors.cgroup.empty() &&
         selectors.container.empty() && !selectors.all;
}

void warn_if_idle(const Request& request) {
  for (const JobRequest& job : request.jobs) {
    if (!selects_nothing(job)) continue;
    print_warning(
        job.about({request.config + " selects no process, so nothing is traced",
                   "set exe, container, cgroup, pid or all there, then reload with SIGHUP"}));
  }
}

std::string_view status_of(const Request& request) {
  return std::ranges::all_of(request.jobs, selects_nothing) ? "idle: no process is selected"
                                                            : "collecting";
}

// With perf-event links the kernel takes about a tenth of a second to remove each probe.
void extend_stop_timeout(const std::stop_token& stop, const Notifier& notifier) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  while (!never.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); })) {
    notifier.extend_timeout(30s);
  }
}

class Collector {
 public:
  Collector(const Invocation& invocation, const Request& request)
      : invocation_(invocation),
        first_(request),
        session_(request, [this](const siginfo_t& hangup) { reloads_.add(hangup); }) {}

  int run() {
    if (auto opened = session_.open(); !opened) return fail(opened.error());
    warn_if_idle(first_);
    collect();
    notifier_.stopping();
    const std::jthread extender(extend_stop_timeout, std::cref(notifier_));
    return session_.close();
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Reloads have a thread of their own, so that a slow one delays neither events nor SIGTERM.
  void collect() {
    std::jthread reloader;
    const auto on_ready = [&] {
      notifier_.ready(status_of(first_));
      reloader = std::jthread([this](const std::stop_token& stop) {
        while (const auto askers = reloads_.wait(stop)) {
          const Result<> verdict = reload();
          for (const int asker : *askers) answer_reload(asker, verdict);
        }
      });
    };
    session_.run({on_ready, [this] { do_chores(); }});
  }

  // The jobs' own threads call it, so that the watchdog fires if one of them hangs.
  void do_chores() {
    const Clock::time_point now = Clock::now();
    if (const auto limit = notifier_.watchdog(); limit && now >= next_feed_) {
      next_feed_ = now + std::min<std::chrono::microseconds>(*limit / 3, 5s);
      notifier_.feed_watchdog();
    }
    if (now < next_trim_) return;
    next_trim_ = now + 1s;
    ::malloc_trim(0);  // or glibc would keep the memory that a burst of processes once needed
  }

  Result<> reload() {
    notifier_.reloading();
    const auto next = load_tracing_request(invocation_);
    const Result<> switched = next ? session_.jobs().reload(next->jobs) : next.error();
    if (switched) {
      warn_if_idle(*next);
      notifier_.ready(status_of(*next));
      return {};
    }
    // Whatever is wrong with the new file, the signal may have come from a log rotation.
    session_.jobs().reopen_outputs();
    const Error error = switched.error().within("reload failed, the old configuration still holds");
    print_error(error);
    notifier_.ready(error.cause);
    return error;
  }

  const Invocation& invocation_;
  const Request& first_;
  ReloadRequests reloads_;
  Clock::time_point next_feed_, next_trim_;
  Session session_;
  Notifier notifier_;  // it may warn, which waits for standard error until there is a session
};

}  // namespace

int run_collect(const Invocation& invocation) {
  // malloc_trim() leaves the free end of any other arena, so a job's thread would keep its peak.
  ::mallopt(M_ARENA_MAX, 1);
  const auto request = load_tracing_request(invocation);
  if (!request) return fail(request.error());
  if (request->check) {
    warn_if_idle(*request);
    return report_valid(*request);
  }
  if (auto settled = settle_privileges(*request); !settled) return fail(settled.error());
  return Collector(invocation, *request).run();
}

}  // namespace proctap::cli
