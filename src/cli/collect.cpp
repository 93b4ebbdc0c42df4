#include "cli/collect.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "base/priority.h"
#include "cli/notifier.h"
#include "cli/rows/rows.h"
#include "cli/service_sink.h"
#include "cli/session.h"
#include "cli/status.h"
#include "kernel/host.h"

namespace proctap::cli {
namespace {

using namespace std::chrono_literals;

// Passes SIGHUP to the thread that reloads. Requests that come while it is busy count as one.
class ReloadRequests {
 public:
  void add() {
    const std::scoped_lock lock(mutex_);
    pending_ = true;
    changed_.notify_one();
  }

  // False once a stop is requested.
  bool wait(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [this] { return pending_; });
    pending_ = false;
    return !stop.stop_requested();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool pending_ = false;
};

bool selects_nothing(const Request& request) {
  const Selectors& selectors = request.options.selectors;
  return selectors.pids.empty() && selectors.exe.empty() && selectors.cgroup.empty() &&
         !selectors.all;
}

void warn_if_idle(const Request& request) {
  if (!selects_nothing(request)) return;
  print_warning({request.config + " selects no process, so nothing is traced",
                 "set exe, cgroup, pid or all there, then reload with SIGHUP"});
}

bool hides_more(const Options& next, const Options& running) {
  const auto is_new = [&](const std::string& flag) {
    return std::ranges::count(running.redact_args, flag) == 0;
  };
  return (next.no_argv && !running.no_argv) || (running.no_redact && !next.no_redact) ||
         std::ranges::any_of(next.redact_args, is_new);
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
      : invocation_(invocation), current_(request), session_(request, [this] { reloads_.add(); }) {}

  int run() {
    if (auto opened = session_.open(); !opened) return fail(opened.error());
    warn_if_idle(current_);
    collect();
    notifier_.stopping();
    const std::jthread extender(extend_stop_timeout, std::cref(notifier_));
    return session_.close();
  }

 private:
  // Reloads have a thread of their own, so that a slow one delays neither events nor SIGTERM.
  void collect() {
    std::jthread reloader;
    ServiceSink sink(session_.output(), notifier_, [&] {
      announce_ready();
      reloader = std::jthread([this](const std::stop_token& stop) {
        while (reloads_.wait(stop)) reload();
      });
    });
    session_.run(sink);
  }

  void announce_ready() const {
    notifier_.ready(selects_nothing(current_) ? "idle: no process is selected" : "collecting");
  }

  void reload() {
    notifier_.reloading();
    const Result<> switched = switch_configuration();
    if (switched) {
      warn_if_idle(current_);
      announce_ready();
      return;
    }
    // Whatever is wrong with the new file, the signal may have come from a log rotation.
    if (auto reopened = session_.output().reopen(current_.output); !reopened) {
      print_warning(reopened.error());
    }
    const Error error = switched.error().within("reload failed, the old configuration still holds");
    print_error(error);
    notifier_.ready(error.cause);
  }

  // The new files are opened before the tracer switches and used after, so either can refuse.
  Result<> switch_configuration() {
    auto next = load_tracing_request(invocation_);
    PROCTAP_TRY(next);
    PROCTAP_TRY(options::check_fixed(output_rows(), current_.output, next->output));
    PROCTAP_TRY(session_.output().reopen_if(next->output, [&] { return retrace(next->options); }));
    current_ = std::move(*next);
    return {};
  }

  Result<> retrace(const Options& next) {
    PROCTAP_TRY(session_.tracer().reload(next));
    if (hides_more(next, current_.options)) session_.output().forget_command_lines();
    return {};
  }

  const Invocation& invocation_;
  Request current_;
  ReloadRequests reloads_;
  Session session_;
  Notifier notifier_;  // it may warn, which waits for standard error until there is a session
};

}  // namespace

int run_collect(const Invocation& invocation) {
  const auto request = load_tracing_request(invocation);
  if (!request) return fail(request.error());
  if (request->check) {
    warn_if_idle(*request);
    return report_valid(*request);
  }
  raise_priority();
  if (auto dropped = kernel::drop_capabilities(request->options); !dropped) {
    return fail(dropped.error());
  }
  return Collector(invocation, *request).run();
}

}  // namespace proctap::cli
