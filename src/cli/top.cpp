#include "cli/top.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include "base/clock.h"
#include "base/diagnostics.h"
#include "base/errors.h"
#include "base/handle.h"
#include "base/priority.h"
#include "cli/signals.h"
#include "cli/status.h"
#include "hits/row_keys.h"
#include "kernel/host.h"
#include "proctap/tracer.h"
#include "top/terminal.h"
#include "top/top_sink.h"

namespace proctap::cli {
namespace {

constexpr const char* kPorts = "beam:io";

// Adds what `top` asks by default. The table of processes needs `pid` among the keys, and the
// kernel counts 8,192 keys anyway.
top::Question complete_question(Options& options) {
  top::Question question{.advice = "Nothing is armed yet."};
  if (!options.chooses_sites()) {
    options.markers = {kPorts};
    if (options.by.empty()) options.by = "port,peer,process";
    if (options.sum.empty()) options.sum = "bytes";
    question.advice = "No Erlang VM is among the targets. Choose markers with -m.";
  }
  options.stats = options.stats.value_or(std::chrono::seconds(1));
  options.max_keys = std::max<std::uint32_t>(options.max_keys, top::Activity::kMostRows);
  question.interval_ns = static_cast<std::uint64_t>(options.stats->count());
  question.by = options.by;
  question.sum = options.sum;
  const std::vector<std::string> names = hits::key_names(options.by);
  question.adds_pid = names.size() < WIRE_KEYS && std::ranges::count(names, "pid") == 0;
  if (question.adds_pid) options.by += options.by.empty() ? "pid" : ",pid";
  return question;
}

// While it exists, the standard descriptors that are terminals lead to /dev/null. A command that
// is prepared meanwhile can then neither take keys nor write over the screen.
class HiddenTerminal {
 public:
  HiddenTerminal() {
    const Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      if (::isatty(fd) == 1) saved_.at(fd).reset(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
      if (saved_.at(fd)) ::dup2(null.get(), fd);
    }
  }
  HiddenTerminal(const HiddenTerminal&) = delete;
  HiddenTerminal& operator=(const HiddenTerminal&) = delete;
  ~HiddenTerminal() {
    for (int fd = 0; const Fd& saved : saved_) {
      if (saved) ::dup2(saved.get(), fd);
      ++fd;
    }
  }

 private:
  std::array<Fd, 3> saved_;
};

Result<Tracer> create_tracer(const Options& options, bool hides_terminal) {
  std::optional<HiddenTerminal> hidden;
  if (hides_terminal) hidden.emplace();
  return Tracer::create(options);
}

// Ends the run at the user's wish. Before and after the run, a signal ends the process, and so
// does one that comes long after the first.
class Stopper {
 public:
  Stopper()
      : signals_(
            [this](const std::optional<siginfo_t>& info) {
              if (info && info->si_signo != SIGUSR1 && !stop()) die_of(info->si_signo);
              return SignalThread::Timeout();
            },
            !is_ignored(SIGHUP)) {}

  void watch(Tracer* tracer) {
    const std::scoped_lock lock(mutex_);
    tracer_ = tracer;
  }

  // False if there is no run, or it does not stop.
  bool stop() {
    const std::scoped_lock lock(mutex_);
    if (tracer_ != nullptr) tracer_->stop();
    if (!has_stopped_.exchange(true)) stopped_ns_ = boot_now();
    return tracer_ != nullptr && boot_now() - stopped_ns_ < kGraceNs;
  }

  [[nodiscard]] bool has_stopped() const { return has_stopped_; }

 private:
  static constexpr std::uint64_t kGraceNs = 5 * kSecond;

  std::mutex mutex_;
  std::uint64_t stopped_ns_ = 0;
  Tracer* tracer_ = nullptr;
  std::atomic<bool> has_stopped_ = false;
  SignalThread signals_;  // last, so that it ends first
};

// The exit status.
Result<int> show(Options options) {
  top::Question question = complete_question(options);
  PROCTAP_TRY(validate(options));
  raise_priority();
  PROCTAP_TRY(kernel::drop_capabilities(options));
  const auto screen =
      top::has_terminal() ? std::optional(top::prepare_for_terminal()) : std::nullopt;
  Stopper stopper;
  queue_diagnostics();
  auto tracer = create_tracer(options, screen && !options.command.argv.empty());
  PROCTAP_TRY(tracer);

  top::TopSink sink(std::move(question), screen, [&] { stopper.stop(); });
  stopper.watch(&*tracer);
  const Result<Outcome> outcome = tracer->run(sink);
  stopper.watch(nullptr);
  if (stopper.has_stopped()) tracer->signal_command(SIGTERM);

  const std::optional<std::string> tables = sink.final_tables();
  PROCTAP_TRY(outcome);
  PROCTAP_TRY(sink.outcome());
  flush_diagnostics();
  if (tables && !sink.has_lost_reader()) PROCTAP_TRY(print(*tables));
  const std::optional<int> status = outcome->command_status;
  return status && !stopper.has_stopped() ? shell_status(*status) : 0;
}

}  // namespace

int run_top(const Options& options) {
  const Result<int> status = show(options);
  if (status) return *status;
  Error error = status.error();
  if (!options.chooses_sites() && error.cause.find(kPorts) != std::string::npos) {
    error.hint +=
        "; without -m or -F, top shows the ports of an Erlang VM, and proctap list -p PID shows "
        "the markers of another program";
  }
  return fail(error, !options.command.argv.empty());
}

}  // namespace proctap::cli
