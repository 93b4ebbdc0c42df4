#include "attach/arming.h"

#include "attach/held_code.h"
#include "base/errors.h"
#include "base/wake_signal.h"
#include "process/rules.h"

namespace proctap::attach {

Arming::Arming(const Dependencies& uses, Choice choice, SiteSource source, std::string command_file)
    : uses_(uses),
      files_(std::move(source), uses.options.stack, uses.inodes, uses.clock, uses.emitter),
      named_(uses.options, std::move(command_file), files_, uses.poller, uses.clock, uses.emitter),
      attachments_(Planner(std::move(choice), uses.links, uses.table, uses.emitter),
                   {uses.links, uses.inodes, uses.table, uses.clock, uses.emitter}),
      spaces_(uses.options, uses.processes, uses.side_band, files_, attachments_, uses.clock,
              uses.emitter) {
  choose_functions(attachments_.planner().functions());
}

void Arming::choose_functions(const FunctionQuery& query) {
  files_.choose_functions(query, [this](const CodeFile& file) { return spaces_.root_for(file); });
}

Result<> Arming::check_files() {
  const Options& options = uses_.options;
  if (!options.chooses_sites()) return {};
  PROCTAP_TRY(named_.check_binaries(options));
  for (const SharedFile& file : named_.open(uses_.selector.rules())) attachments_.plan(file);
  // Only when every target is running already can a pattern be known to match nothing.
  if (process::has_fixed_targets(options) && options.command.argv.empty()) {
    PROCTAP_TRY(check_mapped_files(options.selectors.pids));
    const auto unmatched = attachments_.planner().unmatched();
    if (!unmatched.empty() && !options.wait && !options.collect) {
      Error error = unmatched.front().second;
      error.hint += "; if a process given by -p loads it later, add --wait";
      return error;
    }
  }
  return attachments_.planner().check_fit(false);
}

// A file that cannot be read is an error if a pattern has matched nowhere else.
Result<> Arming::check_mapped_files(std::span<const Pid> pids) {
  std::optional<Error> unread;
  for (const Pid pid : pids) {
    const auto mappings = target::read_mappings(pid);
    PROCTAP_TRY(mappings);
    MappedFiles files(files_, pid);
    for (const target::Mapping& mapping : *mappings) {
      if (!mapping.executable && !mapping.borders_anonymous_code) continue;
      if (const auto& file = files.of(mapping)) {
        attachments_.plan(*file);
      } else if (mapping.executable && !target::is_mere_memory(mapping) && !unread) {
        unread = file.error();
      }
    }
  }
  if (unread && !attachments_.planner().all_matched()) return *unread;
  return {};
}

void Arming::look_at_paths() {
  const std::uint64_t began = uses_.clock.now();
  uses_.selector.resolve_paths();
  disarm_overwritten();
  attachments_.set_named(named_.open(uses_.selector.rules()));
  if (attachments_.planner().usual_scope() == Scope::process) {
    for (const auto& [pid, process] : uses_.processes) attachments_.use_named(process.identity);
  }
  named_.watch(uses_.selector.rules(), began);
}

Result<> Arming::finish_start() {
  attachments_.link_relocated();
  if (const auto& refusal = attachments_.early_refusal()) return *refusal;
  return attachments_.planner().check_fit(false);
}

bool Arming::disarm_overwritten() {
  const std::uint64_t now = uses_.clock.now();
  const std::vector<SharedFile> overwritten = attachments_.disarm_overwritten();
  for (const SharedFile& file : overwritten) {
    files_.mark_overwritten(*file);
    spaces_.on_overwritten(*file, now);
  }
  return !overwritten.empty();
}

std::uint64_t Arming::keep_armed() {
  // A file whose link has waited may be waiting for its writer, and have changed meanwhile.
  const bool may_be_written = take_wake_signal() || attachments_.is_retry_due();
  // The writer may have given up at once, as touch(1) does, and then no directory shows a change.
  if (may_be_written && disarm_overwritten()) named_.look_by(uses_.clock.now() + 20 * kMillisecond);
  const std::uint64_t next = spaces_.retry();
  return std::min(next, attachments_.retry());
}

std::uint64_t Arming::follow_files() {
  if (named_.next_look() <= uses_.clock.now()) look_at_paths();
  const std::uint64_t next = keep_armed();
  return std::min(next, named_.next_look());
}

void Arming::check_files_in_use(std::span<const Pid> unannounced) {
  disarm_overwritten();
  spaces_.poll(false);
  attachments_.release_all_but(spaces_.still_in_use(attachments_.releasable(), unannounced));
  files_.close_unused();
  if (const auto fit = attachments_.planner().check_fit(false); !fit) {
    uses_.emitter.warn(fit.error());
  }
}

target::HoldAnswer Arming::arm_held_command(const target::HoldQuestion& question) {
  spaces_.poll(true);
  target::HoldAnswer answer = HeldCode(spaces_, files_, attachments_).answer(question);
  answer.need = need_for_hold();
  return answer;
}

target::HoldNeed Arming::need_for_hold() {
  if (attachments_.link_relocated()) return target::HoldNeed::relocations;
  const Planner& planner = attachments_.planner();
  if (!planner.all_matched()) return target::HoldNeed::files;
  return planner.may_match_again() ? target::HoldNeed::plugins : target::HoldNeed::nothing;
}

Result<Attachments::Replan> Arming::try_options(const Options& options) {
  PROCTAP_TRY(named_.check_binaries(options));
  auto choice = Choice::parse(options);
  PROCTAP_TRY(choice);
  choose_functions(choice->functions);
  auto replan =
      attachments_.try_planner({std::move(*choice), uses_.links, uses_.table, uses_.emitter});
  if (!replan) choose_functions(attachments_.planner().functions());
  return replan;
}

void Arming::adopt(Attachments::Replan replan) {
  uses_.links.begin_handover();
  // The old plans' gaps last until the new plans have theirs.
  const std::vector<emit::OpenGap> old_gaps = attachments_.adopt(std::move(replan));
  look_at_paths();
  spaces_.end_reload();
  uses_.links.end_handover();
}

void Arming::disarm() {
  spaces_.queue_last_events();
  attachments_.unlink_all();
}

}  // namespace proctap::attach
