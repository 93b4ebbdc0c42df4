// Setting up, changing and ending a run.
#include "trace/engine.h"

#include <fmt/core.h>
#include <sys/random.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>

#include "base/clock.h"
#include "base/errors.h"
#include "base/files.h"
#include "base/text.h"
#include "options/reload.h"
#include "proctap/tracer.h"
#include "trace/preflight.h"
#include "trace/validate.h"

namespace proctap::trace {
namespace {

// Each link costs a descriptor, and the kernel a walk over all the processes that map the file.
constexpr std::size_t kMostPidsWithOwnLinks = 32;

bool has_fixed_targets(const Options& options) {
  return !is_open_ended(options.selectors) && !options.selectors.follow &&
         (options.command.argv.empty() || options.command.no_follow);
}

bool wants_own_links(const Options& options) {
  return has_fixed_targets(options) && options.selectors.pids.size() <= kMostPidsWithOwnLinks;
}

std::string new_run_id() {
  std::array<std::uint64_t, 2> bits{boot_now(), static_cast<std::uint64_t>(::getpid())};
  [[maybe_unused]] const ssize_t got = ::getrandom(bits.data(), sizeof(bits), GRND_INSECURE);
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

void write_start(Emitter& emitter) {
  utsname system{};
  ::uname(&system);
  const auto boot_id = read_file("/proc/sys/kernel/random/boot_id", 64);
  emitter.emit(boot_now(), event::Start{version(), new_run_id(), system.nodename,
                                        boot_id ? trim(*boot_id) : "", system.release});
}

}  // namespace

Engine::Engine(Options options, Poller& poller, std::unique_ptr<kernel::Programs> programs,
               kernel::Ring ring)
    : options_(std::move(options)),
      poller_(poller),
      programs_(std::move(programs)),
      ring_(std::move(ring)),
      selector_(*programs_),
      paths_(poller),
      files_(*programs_, emitter_),
      table_(*programs_),
      armory_(*programs_, table_, files_, emitter_),
      statistics_(options_, *programs_, table_, emitter_),
      spans_(*programs_, table_, statistics_, emitter_),
      spaces_(options_, processes_, files_, armory_, emitter_),
      lifecycle_(options_, processes_, spaces_, spans_, emitter_) {}

Result<std::unique_ptr<Engine>> Engine::create(Options options, Poller& poller) {
  std::string command_file;
  if (!options.command.argv.empty()) {
    auto found = target::find_command(options.command.argv.front());
    PROCTAP_TRY(found);
    command_file = std::move(*found);
  }
  PROCTAP_TRY(check_procfs());
  PROCTAP_TRY(kernel::check_privileges());
  PROCTAP_TRY(check_pids(options.selectors.pids));
  auto programs = kernel::Programs::load(options);
  PROCTAP_TRY(programs);
  const int ring_fd = (*programs)->ring_fd();
  auto ring =
      kernel::Ring::map(ring_fd, (*programs)->settings().ring_size, (*programs)->largest_record());
  PROCTAP_TRY(ring);
  if (!poller.watch(ring_fd)) return system_error("cannot watch the ring buffer");

  std::unique_ptr<Engine> engine(
      new Engine(std::move(options), poller, std::move(*programs), std::move(*ring)));
  engine->command_file_ = std::move(command_file);
  PROCTAP_TRY(engine->prepare());
  return engine;
}

Result<> Engine::prepare() {
  auto planner = Planner::create(options_, table_, emitter_);
  PROCTAP_TRY(planner);
  armory_.replan(std::move(*planner), wants_own_links(options_), [] {});
  auto rules = compile_rules(options_);
  PROCTAP_TRY(rules);
  selector_.install(options_.selectors, std::move(*rules));
  if (options_.markers.empty()) return {};

  const auto binaries = open_binaries(options_, files_, emitter_);
  PROCTAP_TRY(binaries);
  for (const SharedFile& file : named_files()) armory_.survey(file);
  if (!has_fixed_targets(options_) || !options_.command.argv.empty())
    return armory_.planner().check_fit(false);

  PROCTAP_TRY(survey_pids(options_.selectors.pids, files_, armory_));
  const auto unmatched = armory_.planner().unmatched();
  if (!unmatched.empty() && !options_.wait && !options_.collect) return unmatched.front().second;
  return armory_.planner().check_fit(false);
}

Result<target::Rules> Engine::compile_rules(const Options& options) {
  auto rules = selector_.compile(options.selectors);
  PROCTAP_TRY(rules);
  for (const Error& missing : rules->missing_cgroups) {
    if (options.wait) continue;
    if (!options.collect) return missing;
    emitter_.warn({missing.cause, "it is matched if it appears"});
  }
  for (const Error& warning : rules->warnings) emitter_.warn(warning);
  return rules;
}

void Engine::apply_options() {
  emitter_.configure(options_);
  lifecycle_.configure();
  spaces_.configure(poller_);
  wire_shared& state = shared();
  kernel::live(state.slower_than) =
      static_cast<__u64>(options_.slower_than.value_or(std::chrono::nanoseconds{0}).count());
  kernel::live(state.rate_limit) = options_.rate_limit;
  kernel::live(state.with_argv) = !options_.no_argv && options_.events.exec;
  kernel::live(state.wake_on_exec) = !options_.markers.empty();
}

std::vector<SharedFile> Engine::named_files() {
  std::vector<SharedFile> files;
  if (options_.markers.empty()) return files;
  std::vector<std::string> paths = selector_.rules().files;
  paths.insert(paths.end(), options_.binaries.begin(), options_.binaries.end());
  if (!command_file_.empty()) paths.push_back(command_file_);
  for (const std::string& path : paths) {
    if (auto file = files_.named(path, false)) files.push_back(std::move(*file));
  }
  return files;
}

void Engine::look_at_paths() {
  const std::uint64_t began = boot_now();
  needs_scan_ |= selector_.refresh();
  spaces_.drop_overwritten();
  armory_.set_named(named_files());
  if (armory_.per_process()) {
    for (const auto& [pid, process] : processes_) armory_.use_named(process.identity);
  }
  std::vector<std::string> directories = selector_.rules().directories;
  for (const std::string& path : options_.binaries) {
    std::error_code failed;
    const std::filesystem::path absolute = std::filesystem::absolute(path, failed);
    directories.push_back(absolute.parent_path());
    directories.push_back(std::filesystem::weakly_canonical(absolute, failed).parent_path());
  }
  paths_.looked(began, directories);
}

Result<> Engine::start(Sink& sink, Pid command, std::function<bool()> pause) {
  command_ = command;
  pause_ = std::move(pause);
  emitter_.connect(sink);
  write_start(emitter_);
  apply_options();
  statistics_.begin(boot_now());
  if (command != 0) selector_.name_command(command, !options_.command.no_follow);
  PROCTAP_TRY(programs_->attach_tracepoints());
  look_at_paths();
  PROCTAP_TRY(scan());
  if (command != 0 && options_.command.no_hold && armory_.per_process()) {
    programs_->targets().for_each([&](std::uint32_t, const wire_target& entry) {
      const auto name =
          std::filesystem::path(command_file_).filename().native().substr(0, WIRE_COMM - 1);
      if (entry.pid == command) armory_.use_named({entry.pid, entry.ns_pid, entry.start_ns, name});
    });
  }
  armory_.arm_relocated();
  if (armory_.refusal()) return *armory_.refusal();
  PROCTAP_TRY(armory_.planner().check_fit(false));
  armory_.warn_of_refusals();

  if (const Pid parent = shared().named_parent; parent != 0 && !options_.selectors.follow) {
    emitter_.warn({fmt::format("process {} has children, which are not traced", parent),
                   "add -f to follow them"});
  }
  const std::uint64_t now = boot_now();
  spaces_.set_ready(now);
  lifecycle_.set_released(now);
  emitter_.emit(now, event::Ready{});
  return {};
}

Result<> Engine::reload(Options options) {
  PROCTAP_TRY(options::check_reloadable(options_, options));
  std::vector<Pid> new_pids = options.selectors.pids;
  std::erase_if(new_pids,
                [&](Pid pid) { return std::ranges::count(options_.selectors.pids, pid) > 0; });
  PROCTAP_TRY(check_pids(new_pids));
  PROCTAP_TRY(open_binaries(options, files_, emitter_));
  auto planner = Planner::create(options, table_, emitter_);
  PROCTAP_TRY(planner);
  PROCTAP_TRY(armory_.try_out(*planner));
  auto rules = compile_rules(options);
  PROCTAP_TRY(rules);

  drain(true);
  options_ = std::move(options);
  apply_options();
  selector_.install(options_.selectors, std::move(*rules));
  spaces_.set_ready({});
  // Processes that are no targets any more leave first, so that nothing is armed for them.
  const Result<> scanned = scan();
  armory_.replan(std::move(*planner), wants_own_links(options_), [this] {
    look_at_paths();
    spaces_.read_all({});
  });
  spaces_.set_ready(boot_now());
  if (!scanned) emitter_.warn(scanned.error());
  return {};
}

void Engine::mute() {
  programs_->mute();
  count_recursion();
  spaces_.collect();
  armory_.disarm();
}

std::uint64_t Engine::count_leaks() const {
  std::uint64_t leaks = 0;
  programs_->targets().for_each([&](std::uint32_t tgid, const wire_target& entry) {
    // An entry is removed before its process is seen to have ended, so look again.
    if (!target::is_alive(entry.pid) && programs_->targets().find(tgid)) ++leaks;
  });
  for (const Pid pid : armory_.linked_pids())
    leaks += pid != command_ && !processes_.contains(pid) ? 1 : 0;
  return leaks;
}

void Engine::finish(bool failed) {
  const std::uint64_t now = boot_now();
  if (options_.spans) spans_.finish(now);
  if (options_.stats) statistics_.report(now);
  const std::uint64_t leaked = count_leaks();
  armory_.report_disarmed();

  std::vector<std::string_view> unmatched;
  for (const auto& [pattern, why] : armory_.planner().unmatched()) {
    unmatched.push_back(pattern);
    if (!failed) emitter_.warn(why);
  }
  if (const auto fit = armory_.planner().check_fit(true); !fit && !failed)
    emitter_.warn(fit.error());
  account();
  while (!emitter_.report_loss() && pause_()) continue;
  report_status();

  const std::vector<MarkerHits> hits = table_.totals();
  std::uint64_t lost = 0;
  for (const std::uint64_t count : emitter_.lost()) lost += count;
  emitter_.emit(boot_now(), event::Summary{emitter_.events(), lost, hits, unmatched, leaked});
  emitter_.sink().flush();
}

}  // namespace proctap::trace
