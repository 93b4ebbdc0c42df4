#include "trace/engine.h"

#include <fmt/core.h>
#include <sys/random.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "base/errors.h"
#include "base/files.h"
#include "base/text.h"
#include "beam/beam_file.h"
#include "catalog/beam_query.h"
#include "catalog/function_pattern.h"
#include "catalog/postgresql.h"
#include "functions/function_file.h"
#include "kernel/support.h"
#include "options/reload.h"
#include "proctap/tracer.h"
#include "target/launch.h"
#include "trace/preflight.h"
#include "usdt/marker_file.h"

namespace proctap::trace {
namespace {

std::uint64_t count_of(std::chrono::nanoseconds time) {
  return static_cast<std::uint64_t>(time.count());
}

std::string new_run_id() {
  std::array<std::uint64_t, 2> bits{boot_now(), static_cast<std::uint64_t>(::getpid())};
  [[maybe_unused]] const ssize_t got = ::getrandom(bits.data(), sizeof(bits), GRND_INSECURE);
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

void write_start(emit::Emitter& emitter, Sink& sink, const Selectors& selectors,
                 const Process& command) {
  utsname system{};
  ::uname(&system);
  const auto boot_id = read_file("/proc/sys/kernel/random/boot_id", 64);
  const std::string run_id = new_run_id();
  event::Start start{version(), run_id, system.nodename, boot_id ? trim(*boot_id) : "",
                     system.release};
  if (command.pid == 0) {
    start.targets = "selectors";
  } else if (command.start_ns != 0) {
    const bool selects = process::is_open_ended(selectors) || !selectors.pids.empty();
    start.targets = selects ? "both" : "command";
    start.command_pid = command.pid;
    start.command_start_ns = command.start_ns;
  }
  emitter.connect(sink, start);
}

}  // namespace

Engine::Engine(Options options, target::Pid command, std::string command_file,
               std::unique_ptr<kernel::Programs> programs, kernel::RecordQueue records,
               Poller& poller, const std::atomic<bool>& stopping, attach::Choice choice)
    : options_(std::move(options)),
      command_(command),
      command_file_(std::move(command_file)),
      stopping_(stopping),
      programs_(std::move(programs)),
      linker_(*programs_),
      side_band_(&poller),
      emitter_(clock_),
      selector_(*programs_, containers_, poller, emitter_),
      hits_(options_, *programs_, emitter_),
      arming_({options_, processes_, selector_, hits_.table(), linker_, *programs_, side_band_,
               poller, clock_, emitter_},
              std::move(choice),
              catalog::with_statements(beam::with_beam(
                  functions::with_functions(usdt::marker_source(kernel::check_long_nop)))),
              command_file_),
      lifecycle_(options_, command, processes_, containers_, arming_.address_spaces(),
                 hits_.spans(), stacks_, clock_, emitter_),
      reader_(options_, std::move(records), programs_->controls(), processes_, hits_,
              arming_.address_spaces(), stacks_, lifecycle_, emitter_),
      sink_wait_(stopping, arming_, emitter_),
      scanner_(options_, *programs_, selector_, processes_, reader_, lifecycle_, sink_wait_,
               emitter_),
      kernel_losses_(*programs_, emitter_.losses()) {
  hits_.statistics().name_containers_with(
      [this](std::string_view id) { return full_name(containers_.find(id)->view()); });
}

Result<std::unique_ptr<Engine>> Engine::create(Options options, target::Pid command, Poller& poller,
                                               const std::atomic<bool>& stopping) {
  auto command_file = command != 0 ? target::find_command(options.command.argv.front())
                                   : Result<std::string>(std::string());
  PROCTAP_TRY(command_file);
  PROCTAP_TRY(check_procfs());
  PROCTAP_TRY(kernel::check_privileges());
  PROCTAP_TRY(check_pids(options.selectors.pids));
  Options for_kernel = options;
  for_kernel.spans = catalog::gives_spans(options);
  auto programs = kernel::Programs::load(
      for_kernel, options.collect || catalog::beam_query(options.markers).any());
  PROCTAP_TRY(programs);
  auto records = (*programs)->open_records();
  PROCTAP_TRY(records);
  if (!poller.watch((*programs)->ring_fd())) return system_error("cannot watch the ring buffer");
  auto choice = attach::Choice::parse(options);
  PROCTAP_TRY(choice);

  std::unique_ptr<Engine> engine(new Engine(std::move(options), command, std::move(*command_file),
                                            std::move(*programs), std::move(*records), poller,
                                            stopping, std::move(*choice)));
  auto rules = engine->selector_.compile(engine->options_);
  PROCTAP_TRY(rules);
  engine->selector_.install(engine->options_.selectors, std::move(*rules));
  PROCTAP_TRY(engine->arming_.check_files());
  return engine;
}

void Engine::apply_options() {
  emitter_.configure(options_);
  lifecycle_.configure();
  arming_.address_spaces().configure();
  programs_->controls().configure(options_);
}

Result<> Engine::start(Sink& sink) {
  write_start(
      emitter_, sink, options_.selectors,
      {.pid = command_, .start_ns = command_ != 0 ? programs_->start_time_of(command_) : 0});
  apply_options();
  hits_.statistics().begin(clock_.now());
  if (command_ != 0) selector_.name_command(command_, !options_.command.no_follow);
  PROCTAP_TRY(programs_->attach_tracepoints());
  arming_.look_at_paths();
  PROCTAP_TRY(scanner_.scan());
  if (auto command = options_.command.no_hold ? selector_.identity_of(command_) : std::nullopt) {
    command->comm =
        std::filesystem::path(command_file_).filename().native().substr(0, WIRE_COMM - 1);
    arming_.arm_ahead_for(*command);
  }
  PROCTAP_TRY(arming_.finish_start());

  if (const target::Pid parent = programs_->controls().named_parent();
      parent != 0 && !options_.selectors.follow) {
    emitter_.warn({fmt::format("process {} has children, which are not traced", parent),
                   "add -f to follow them"});
  }
  emitter_.emit_ready();
  upkeep_.next_ns = cleanup_.next_ns = *emitter_.ready_ns() + upkeep_.interval_ns;
  if (options_.stats) {
    statistics_ = {count_of(*options_.stats), *emitter_.ready_ns() + count_of(*options_.stats)};
  }
  return {};
}

Result<> Engine::reload(Options options) {
  PROCTAP_TRY(options::check_reloadable(options_, options));
  std::vector<target::Pid> new_pids = options.selectors.pids;
  std::erase_if(new_pids, [&](target::Pid pid) {
    return std::ranges::count(options_.selectors.pids, pid) > 0;
  });
  PROCTAP_TRY(check_pids(new_pids));
  if (catalog::gives_spans(options) && programs_->settings().spans == 0) {
    return usage_error(
        "a reload cannot bring the first function with '->', beam:callback or postgresql:statement",
        "restart, or start with --spans");
  }
  auto rules = selector_.compile(options);
  PROCTAP_TRY(rules);
  auto replan = arming_.try_options(options);
  PROCTAP_TRY(replan);

  reader_.drain(Force::all);
  hold_programs_.forget_plain();
  options_ = std::move(options);
  apply_options();
  selector_.install(options_.selectors, std::move(*rules));
  arming_.address_spaces().begin_reload();
  // Processes that are no targets any more leave first, so that nothing is armed for them.
  const Result<> scanned = scanner_.scan();
  reader_.drain(Force::all);
  arming_.adopt(std::move(*replan));
  if (!scanned) emitter_.warn(scanned.error());
  return {};
}

void Engine::dump() {
  if (!emitter_.recorder().is_on()) return;
  reader_.drain(Force::all);
  emitter_.dump_on_request();
}

std::optional<RingReader::Sleep> Engine::turn(Turn turn) {
  arming_.address_spaces().set_held(turn.command_is_held);
  scanner_.follow_containers();
  // At the end a slow sink is waited for, so nothing is forced on it just before.
  const Force force = reader_.needed_force(clock_.now());
  if (force != Force::none && is_over(clock_.now(), turn.command_runs)) return {};
  const bool drained = reader_.drain(force);
  std::uint64_t deadline = arming_.follow_files();
  do_chores(clock_.now(), drained);
  if (!hits_.statistics().write_rows(false))
    deadline = std::min(deadline, clock_.now() + kCongestedWait);
  emitter_.gaps().report();
  emitter_.sink().flush();

  const std::uint64_t now = clock_.now();
  if (is_over(now, turn.command_runs)) return {};
  deadline = std::min({deadline, end_ns(), statistics_.next_ns});
  RingReader::Sleep sleep = reader_.prepare_sleep(now, drained, turn.command_is_held);
  sleep.longest_ns = std::min(sleep.longest_ns, std::max(deadline, now) - now);
  return sleep;
}

bool Engine::Chore::take_if_due(std::uint64_t now) {
  if (now < next_ns) return false;
  next_ns = (next_ns + interval_ns > now ? next_ns : now) + interval_ns;
  return true;
}

void Engine::do_chores(std::uint64_t now, bool drained) {
  if (upkeep_.take_if_due(now)) {
    programs_->compare_clocks();
    if (const auto since = kernel_losses_.read_skipped_runs()) scanner_.distrust_table(*since);
    scanner_.check();
    arming_.check_files_in_use(drained ? std::vector<target::Pid>() : catch_up_on_targets());
  }
  // These take the absence of a record to mean something.
  if (drained) lifecycle_.do_chores(now);
  if (drained && cleanup_.take_if_due(now)) {
    if (programs_->settings().spans != 0) hits_.spans().find_abandoned(now);
    hits_.table().drop_unused_specs();
    emitter_.recorder().discard_old(now);
    arming_.address_spaces().drop_stale_events();
  }
  if (accounting_.take_if_due(now)) {
    emitter_.check_wall_clock();
    account_for_losses();
    scanner_.repair(drained);
  }
  if (statistics_.take_if_due(now)) hits_.statistics().end_interval(now);
  if (status_.take_if_due(now)) report_status(hits_.table().totals());
}

// A congested sink leaves forks in the ring. That may not keep a child's own library unarmed.
// Returns the targets that are still unannounced.
std::vector<target::Pid> Engine::catch_up_on_targets() {
  if (reader_.drain(Force::to_last_urgent)) return {};
  std::vector<target::Pid> children = scanner_.unannounced();
  const auto has_mapped = [&](target::Pid pid) {
    return arming_.address_spaces().has_events_of(pid);
  };
  if (std::ranges::any_of(children, has_mapped) && reader_.drain(Force::all)) children.clear();
  return children;
}

void Engine::account_for_losses() {
  if (const auto since = kernel_losses_.read_counters()) scanner_.distrust_table(*since);
  emitter_.report_loss();
}

void Engine::report_status(std::span<const MarkerHits> hits) {
  emitter_.sink().status({emitter_.events(), hits, emitter_.losses().by_stage(), processes_.size(),
                          arming_.attachments().armed_sites(), reader_.size(), reader_.take_peak(),
                          emitter_.gaps().by_reason()});
}

std::uint64_t Engine::end_ns() const {
  return options_.duration ? *emitter_.ready_ns() + count_of(*options_.duration) : UINT64_MAX;
}

bool Engine::is_over(std::uint64_t now, bool command_runs) {
  if (stopping_ || emitter_.sink().closed() || emitter_.count_reached() || now >= end_ns() ||
      reader_.failure()) {
    return true;
  }
  return !command_runs && !options_.collect && selector_.targets_have_ended(command_ != 0);
}

void Engine::let_go(target::Pid pid, const std::optional<Error>& warning) {
  reader_.drain(Force::all);  // what it has mapped so far was held
  if (pid != 0) {
    arming_.address_spaces().let_go(pid);
  } else {
    arming_.address_spaces().set_held(false);
  }
  if (warning) emitter_.warn(*warning);
}

target::HoldAnswer Engine::arm_held_command(const target::HoldQuestion& question) {
  arming_.address_spaces().set_held(true);
  reader_.drain(Force::all);
  return arming_.arm_held_command(question);
}

void Engine::report_stopped() {
  const process::Target* command = processes_.find(command_);
  emitter_.emit(clock_.now(),
                event::Stopped{command != nullptr ? command->identity.view() : Process{command_}});
}

void Engine::abandon() {
  programs_->mute();
  arming_.disarm();
}

void Engine::mute() {
  programs_->mute();
  if (const auto since = kernel_losses_.read_skipped_runs()) scanner_.distrust_table(*since);
  scanner_.check();
  arming_.disarm();
}

std::uint64_t Engine::count_leaks() {
  std::uint64_t leaks = 0;
  programs_->targets().for_each([&](std::uint32_t tgid, const wire_target& entry) {
    // An entry is removed before its process is seen to have ended, so look again.
    if (!target::is_alive(entry.pid) && programs_->targets().find(tgid)) ++leaks;
  });
  for (const target::Pid pid : arming_.attachments().linked_pids()) {
    if (pid != command_ && processes_.find(pid) == nullptr) ++leaks;
  }
  return leaks;
}

void Engine::warn_of_idle_triggers() {
  const std::vector<MarkerHits> armed = hits_.table().totals();
  for (const catalog::Pattern& pattern : emitter_.triggers().patterns()) {
    const auto matches = [&](const auto& named) {
      return pattern.allows_provider(std::string(named.provider)) &&
             pattern.allows_name(std::string(named.name));
    };
    if (std::ranges::any_of(armed, matches) || std::ranges::any_of(hits_.table().series(), matches))
      continue;
    emitter_.warn({fmt::format("--dump-on marker:{} matched nothing that was armed", pattern.text),
                   "choose it with -m or -F too"});
  }
}

void Engine::write_all_rows() {
  for (bool patient = true; !hits_.statistics().write_rows(!patient);) patient = sink_wait_.pause();
}

// The wait for a stack has a limit of its own.
void Engine::write_all_held() {
  for (bool patient = true; !reader_.write_held(!patient);) {
    if (patient && emitter_.sink().congested()) {
      patient = sink_wait_.pause();
    } else {
      std::this_thread::sleep_for(std::chrono::nanoseconds(kCongestedWait));
    }
  }
}

Result<> Engine::finish(bool failed) {
  sink_wait_.lift_limit();
  for (Force force = Force::none; !reader_.drain(force);) {
    force = sink_wait_.pause() ? Force::none : Force::all;
  }
  const std::uint64_t now = clock_.now();
  lifecycle_.finish();
  if (programs_->settings().spans != 0) hits_.spans().finish(now);
  if (options_.stats) {
    write_all_rows();
    hits_.statistics().end_interval(now);
    write_all_rows();
  }
  write_all_held();
  emitter_.recorder().configure(0, 0, now);  // what it still keeps is filtered
  const std::uint64_t leaked = count_leaks();
  arming_.report_disarmed();

  const attach::Planner& planner = arming_.attachments().planner();
  std::vector<std::string_view> unmatched;
  for (const auto& [pattern, why] : planner.unmatched()) {
    unmatched.push_back(pattern);
    if (!failed) emitter_.warn(why);
  }
  const std::vector<process::UnmatchedSelector> idle = selector_.unmatched();
  std::vector<std::string_view> unmatched_selectors;
  for (const auto& [selector, why] : idle) {
    unmatched_selectors.push_back(selector);
    if (!failed) emitter_.warn(why);
  }
  if (const auto fit = planner.check_fit(true); !fit && !failed) emitter_.warn(fit.error());
  if (!failed) warn_of_idle_triggers();
  account_for_losses();
  emitter_.gaps().end_all();
  while (!(emitter_.gaps().report() && emitter_.report_loss()) && sink_wait_.pause()) continue;

  const std::vector<MarkerHits> hits = hits_.table().totals();
  report_status(hits);
  emitter_.emit(clock_.now(),
                event::Summary{emitter_.events(), emitter_.losses().total(), hits, unmatched,
                               leaked, emitter_.gaps().total(), unmatched_selectors});
  emitter_.sink().flush();
  if (reader_.failure()) return *reader_.failure();
  return {};
}

}  // namespace proctap::trace
