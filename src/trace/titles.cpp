#include "trace/titles.h"

#include <algorithm>

#include "base/text.h"
#include "kernel/controls.h"
#include "process_wire.h"

namespace proctap::trace {
namespace {

constexpr std::uint64_t kFirstLook = 20 * kMillisecond;
constexpr std::uint64_t kLongestBetweenLooks = 60 * kSecond;
// So that thousands of forks do not keep the ring waiting.
constexpr std::size_t kMostLooksInTurn = 64;

std::string_view first_word_of(std::string_view arguments) {
  return arguments.substr(0, arguments.find('\0'));
}

std::string read_arguments(target::Pid pid) {
  auto bytes = target::read_command_line(pid, WIRE_TITLE + 1);
  return bytes ? std::move(*bytes) : std::string();
}

}  // namespace

std::size_t Titles::digest_of(std::string_view command_line) const {
  const std::size_t size = std::min<std::size_t>(WIRE_TITLE, options_.max_argv);
  return std::hash<std::string_view>()(first_word_of(command_line.substr(0, size)));
}

void Titles::on_program(process::Target& process, std::string_view command_line) const {
  process.first_word_digest = digest_of(command_line);
  process.forked_by.reset();
}

void Titles::on_fork(process::Target& child, const process::Target* parent,
                     target::Pid parent_pid) {
  if (!kernel::shows_titles(options_)) return;
  if (parent != nullptr) child.first_word_digest = parent->first_word_digest;
  child.forked_by = parent_pid;
  looks_.push({child.announced_ns + kFirstLook, child.identity.start_ns, child.identity.pid});
}

// The parent may have set a title of its own before the fork.
bool Titles::is_inherited(process::Target& process, std::string_view arguments) const {
  const std::size_t digest = digest_of(arguments);
  if (digest == process.first_word_digest || trim(first_word_of(arguments)).empty()) return true;
  if (digest != digest_of(read_arguments(*process.forked_by))) return false;
  process.first_word_digest = digest;
  return true;
}

void Titles::write(process::Target& process, std::string_view arguments, std::uint64_t time) {
  on_program(process, arguments);
  const std::size_t most = std::min<std::size_t>(WIRE_TITLE, options_.max_argv);
  const std::string_view whole = trim(first_word_of(arguments));
  const Argv shown = argv_.read({whole.substr(0, most)});
  emitter_.emit(time, event::Title{process.identity.view(),
                                   {shown.words.front(), whole.size() > most ? ValueState::truncated
                                                                             : ValueState::whole}});
}

void Titles::on_exit(process::Target& process, std::string_view arguments, std::uint64_t time) {
  if (process.forked_by && !is_inherited(process, arguments)) write(process, arguments, time);
}

void Titles::look_at_due(std::uint64_t now) {
  for (std::size_t looked = 0;
       looked < kMostLooksInTurn && !looks_.empty() && looks_.top().due_ns <= now;) {
    Look look = looks_.top();
    looks_.pop();
    process::Target* process = processes_.find(look.pid, look.start_ns);
    if (process == nullptr || !process->forked_by || !kernel::shows_titles(options_)) continue;
    ++looked;
    const std::string arguments = read_arguments(look.pid);
    // The record of an exec may have come after the drain.
    if (!is_inherited(*process, arguments) && !target::has_executed(look.pid) &&
        target::is_alive(look.pid)) {
      write(*process, arguments, now);
      continue;
    }
    look.due_ns = now + std::clamp(now - process->announced_ns, kFirstLook, kLongestBetweenLooks);
    looks_.push(look);
  }
}

}  // namespace proctap::trace
