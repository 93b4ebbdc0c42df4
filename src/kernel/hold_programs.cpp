#include "kernel/hold_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <string_view>

#include "base/clock.h"
#include "base/errors.h"
#include "kernel/support.h"

namespace proctap::kernel {
namespace {

constexpr std::uint32_t kMostNotes = 4096;  // one for each thread that is about to stop
constexpr std::uint32_t kMostPlain = 8192;  // code beyond these is asked about each time
constexpr const char* kFailureProgram = "hold_failure";

std::vector<bpf_program*> programs_in(const bpf_object& object) {
  std::vector<bpf_program*> found;
  for (bpf_program* each = bpf_object__next_program(&object, nullptr); each != nullptr;
       each = bpf_object__next_program(&object, each)) {
    if (std::string_view(bpf_program__name(each)).starts_with("hold_")) found.push_back(each);
  }
  return found;
}

Fd attach(const bpf_program* program) {
  return Fd(bpf_raw_tracepoint_open(nullptr, bpf_program__fd(program)));
}

}  // namespace

bool HoldPrograms::are_needed(const Options& options) {
  const Command& command = options.command;
  return !command.argv.empty() &&
         (command.stopped || (options.chooses_sites() && !command.no_hold));
}

void HoldPrograms::configure(bpf_object& object, const Options& options) {
  const bool needed = are_needed(options);
  for (bpf_program* program : programs_in(object)) bpf_program__set_autoload(program, needed);
  if (!needed) return;
  bpf_program__set_autoload(bpf_object__find_program_by_name(&object, "hold_spare"),
                            linux_is_at_least(7, 0));
  bpf_map__set_max_entries(bpf_object__find_map_by_name(&object, "hold_notes"), kMostNotes);
  bpf_map__set_max_entries(bpf_object__find_map_by_name(&object, "hold_plain"), kMostPlain);
}

HoldPrograms::HoldPrograms(const bpf_object& object)
    : object_(object),
      state_map_(bpf_object__find_map_fd_by_name(&object, "hold_state")),
      notes_(bpf_object__find_map_fd_by_name(&object, "hold_notes")),
      plain_(bpf_object__find_map_fd_by_name(&object, "hold_plain")) {}

template <typename Change>
void HoldPrograms::change_state(const Change& change) {
  const std::scoped_lock lock(mutex_);
  change(state_);
  const std::uint32_t only = 0;
  bpf_map_update_elem(state_map_, &only, &state_, BPF_ANY);
}

Result<> HoldPrograms::begin() {
  timespec jiffy{};
  ::clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
  change_state([&](hold_state& state) {
    state.holder = ::gettid();
    state.ns_in_a_jiffy = static_cast<std::uint32_t>(nanoseconds_in(jiffy));
  });
  for (const bpf_program* program : programs_in(object_)) {
    const std::string_view name = bpf_program__name(program);
    if (name == kFailureProgram || !bpf_program__autoload(program)) continue;
    if (links_.emplace_back(attach(program))) continue;
    const int code = errno;
    return system_error(std::string("cannot attach to ") + bpf_program__section_name(program), code,
                        "name the command's files with --binary, and add --no-hold");
  }
  return {};
}

void HoldPrograms::end() {
  change_state([](hold_state& state) { state.holder = 0; });
  links_.clear();
  failure_link_.reset();
}

hold_note HoldPrograms::take_note(target::Pid tid) {
  hold_note note{};
  bpf_map_lookup_and_delete_elem(notes_, &tid, &note);
  return note;
}

void HoldPrograms::mark_plain(const hold_code& code) {
  const std::uint8_t present = 1;
  bpf_map_update_elem(plain_, &code, &present, BPF_ANY);
}

void HoldPrograms::forget_plain() {
  change_state([](hold_state& state) { ++state.generation; });
}

void HoldPrograms::stop_at_relocation(bool wanted) {
  change_state([&](hold_state& state) { state.at_relocation = wanted; });
}

void HoldPrograms::stop_at_failed_calls(bool wanted) {
  if (!wanted) {
    failure_link_.reset();
  } else if (!failure_link_) {
    failure_link_ = attach(bpf_object__find_program_by_name(&object_, kFailureProgram));
  }
}

}  // namespace proctap::kernel
