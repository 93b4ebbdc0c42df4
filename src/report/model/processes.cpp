#include "report/model/processes.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/joined.h"
#include "base/short_text.h"
#include "base/signal_name.h"
#include "base/text.h"
#include "base/value_text.h"
#include "report/words.h"

namespace proctap::report {
namespace {

constexpr std::size_t kLongestTitle = 1024;

// `body` is an `exec` or a `present`.
template <typename Body>
Image image_of(const Body& body) {
  Image image{.argv = bytes_of(body.argv), .exe = bytes_of(body.exe)};
  if constexpr (requires { body.cwd; }) {
    image.filename = bytes_of(body.filename);
    image.cwd = bytes_of(body.cwd);
    image.paths_cut =
        body.filename.state == ValueState::truncated || body.cwd.state == ValueState::truncated;
  }
  image.paths_cut = image.paths_cut || body.exe.state == ValueState::truncated;
  if (const std::optional<Container>& container = body.process.container) {
    const auto known = [](std::string_view text) {
      return text.empty() ? std::nullopt : std::optional(valid_utf8(text));
    };
    image.container_id = known(container->id);
    image.container_name = known(container->name);
    image.pod = known(container->pod);
    image.pod_namespace = known(container->pod_namespace);
  }
  if (body.uid != kUnknownUid) image.uid = body.uid;
  if (const std::string_view flaw = flaw_of(body.argv); !flaw.empty()) image.argv_partial = flaw;
  if (body.env) {
    image.env_cut = body.env->truncated;
    std::vector<Variable>& env = image.env.emplace();
    for (const NamedText& variable : body.env->variables) {
      env.push_back({std::string(variable.name), bytes_of(variable.value),
                     variable.value.state == ValueState::whole && !variable.redacted});
    }
  }
  return image;
}

void set_image(ProcessRecord& process, Image image, Moment time) {
  if (time < process.image_time) return;
  process.image = std::make_shared<const Image>(std::move(image));
  process.image_time = time;
  process.inherited = false;
  process.failed_exec.clear();
  if (time >= process.title_time) process.title.clear();
}

// Jobs may record more or less of one exec. `other` must be of the program that it runs now.
void complete_image(ProcessRecord& process, Image other) {
  Image image = *process.image;
  if (!image.argv) {
    image.argv = std::move(other.argv);
    image.argv_partial = std::move(other.argv_partial);
  }
  if (other.env) {
    std::vector<Variable>& env = image.env ? *image.env : image.env.emplace();
    const auto known = static_cast<std::ptrdiff_t>(env.size());
    for (Variable& variable : *other.env) {
      if (std::ranges::count(env.begin(), env.begin() + known, variable.name, &Variable::name) ==
          0) {
        env.push_back(std::move(variable));
      }
    }
  }
  process.image = std::make_shared<const Image>(std::move(image));
}

void add_exec(ProcessRecord& process, const event::Exec& exec, Moment time, bool is_repeat) {
  Image image = image_of(exec);
  if (!is_repeat) {
    set_image(process, std::move(image), time);
  } else if (image.filename == process.image->filename) {
    complete_image(process, std::move(image));
  }
}

void set_title(ProcessRecord& process, std::string_view title, Moment time) {
  if (time < std::max(process.title_time, process.image_time)) return;
  process.title = clipped(trim(title), kLongestTitle);
  process.title_time = time;
}

// `present` comes again in each rotated file and each run, and says less than an `exec`.
void add_present(ProcessRecord& process, event::Present present, Moment time,
                 std::int64_t unix_ns) {
  const std::size_t padded = present.argv.words.size();
  const std::span words = present.argv.words = without_padding(present.argv.words);
  Image image = image_of(present);
  const bool is_phrase = padded == 1 && words.front() != present.exe.text &&
                         words.front().find(' ') != std::string_view::npos;
  image.argv_is_title = words.size() < padded || is_phrase;
  const Image& known = *process.image;
  if ((!known.argv && image.argv) || known.exe != image.exe) {
    set_image(process, std::move(image), time);
    if (process.image->argv_is_title) set_title(process, joined(words, " "), time);
  } else if (image.env && !known.env) {
    complete_image(process, std::move(image));
  }
  if (unix_ns != 0 && present.started_unix_ns != 0 && process.ptid == 0 && !process.ending) {
    const std::int64_t age = unix_ns - present.started_unix_ns;
    process.start = time - std::clamp<std::int64_t>(age, 0, kMaxNanoseconds);
  }
}

void add_exit(ProcessRecord& process, const event::Exit& exit, Moment time) {
  if (process.ending) {
    if (process.ending->cause) process.ending->cause->learn_from(exit);
    return;
  }
  const auto known = [](std::uint64_t amount) {
    return amount != kUnknownAmount ? std::optional(amount) : std::nullopt;
  };
  Ending ending{.user_ns = known(exit.user_ns),
                .system_ns = known(exit.system_ns),
                .max_rss_kb = known(exit.max_rss_kb)};
  if (WIFEXITED(exit.wait_status)) ending.exit_code = WEXITSTATUS(exit.wait_status);
  if (WIFSIGNALED(exit.wait_status)) {
    ending.signal = signal_name(WTERMSIG(exit.wait_status));
    ending.core_dumped = WCOREDUMP(exit.wait_status) != 0;
    ending.cause = std::make_shared<Cause>();
    ending.cause->learn_from(exit);
  }
  process.ending = std::move(ending);
  if (exit.duration_ns != 0) process.start = time - static_cast<std::int64_t>(exit.duration_ns);
  process.last_seen = time;
  // An exec that was lost or left out shows here, as an executable that is not the parent's.
  const std::optional<std::string> exe = bytes_of(exit.exe);
  if (exe && exe != process.image->exe && (process.inherited || !process.image->argv)) {
    process.image = std::make_shared<const Image>(Image{.exe = exe});
    process.inherited = false;
  }
}

// Any event about a target shows that it was alive then, and under which name.
void add_sighting(ProcessRecord& process, Subject subject, Moment time) {
  if (process.ending) return;
  process.start = std::min(process.start, time);
  if (time < process.last_seen) return;
  process.last_seen = time;
  process.untracked = process.jobs.none();
  const bool names_leader = subject.tid == 0 || subject.tid == process.pid || process.comm.empty();
  if (names_leader && !same_text(process.comm, subject.process->comm)) {
    process.comm = valid_utf8(subject.process->comm);
  }
}

const Parent* parent_in(const EventBody& body) {
  const auto parent = [](const auto& typed) -> const Parent* {
    if constexpr (requires { typed.parent; }) return &typed.parent;
    return nullptr;
  };
  return std::visit(parent, body);
}

}  // namespace

std::string ProcessKey::proc_id() const { return fmt::format("{}-{}", pid, start_ns); }

std::string ProcessRecord::status() const {
  if (!ending) return untracked ? "untracked" : "running";
  if (ending->signal) return *ending->signal;
  return ending->exit_code ? fmt::format("exit {}", *ending->exit_code) : "ended";
}

const Cause& ProcessRecord::cause() const {
  static const Cause none;
  return ending && ending->cause ? *ending->cause : none;
}

std::string ProcessRecord::cause_text() const {
  return ending && ending->signal ? describe(cause(), *ending->signal, pid) : "";
}

bool ProcessRecord::killed_by_parent() const {
  const std::optional<SenderRecord>& sender = cause().killed_by;
  return sender && sender->pid != 0 && sender->pid == ppid;
}

bool ProcessRecord::ended_routinely() const {
  if (!ending || !ending->signal || cause().fault) return false;
  const std::string_view signal = *ending->signal;
  if (signal == "SIGPIPE" || (signal == "SIGUSR1" && comm == "inet_gethost")) return true;
  return killed_by_parent() && (signal == "SIGTERM" || signal == "SIGINT" || signal == "SIGHUP" ||
                                signal == "SIGUSR1" || signal == "SIGUSR2");
}

std::string ProcessRecord::program() const {
  return image->exe ? valid_utf8(base_name(*image->exe)) : comm;
}

std::string ProcessRecord::command() const {
  if (!title.empty()) return title;
  if (inherited && !failed_exec.empty())
    return fmt::format("({}) cannot run {}", comm, failed_exec);
  if (inherited) return fmt::format("({})", comm);
  std::string text = image->argv ? command_text(*image->argv) : "";
  return text.empty() ? fmt::format("[{}]", comm) : text;
}

ProcessRecord& Processes::find_or_add(const Process& process) {
  const ProcessKey key{runs_.boot(), process.pid, process.start_ns};
  if (last_ != nullptr && last_->key == key) return *last_;
  const auto [entry, is_new] = by_key_.try_emplace(key, all_.size());
  if (is_new) {
    static const auto unknown = std::make_shared<const Image>();
    all_.push_back({.index = entry->second,
                    .pid = process.pid,
                    .key = key,
                    .image = unknown,
                    .start = runs_.now(),
                    .last_seen = runs_.now()});
  }
  last_ = &all_[entry->second];
  return *last_;
}

const ProcessRecord* Processes::parent_of(const ProcessRecord& process) const {
  const auto found = process.parent ? by_key_.find(*process.parent) : by_key_.end();
  return found == by_key_.end() ? nullptr : &all_[found->second];
}

// The first parent is kept, since an orphan is later handed to another. A recorded `exit` has only
// its parent's pid, which is not enough to find that parent.
void Processes::set_parent(ProcessRecord& process, const EventBody& body) const {
  if (process.ppid != 0 && !std::holds_alternative<event::Fork>(body)) return;
  const Parent* const parent = parent_in(body);
  if (parent == nullptr) return;
  process.ppid = parent->pid;
  process.parent.reset();
  if (parent->pid != 0 && !std::holds_alternative<event::Exit>(body)) {
    process.parent = ProcessKey{runs_.boot(), parent->pid, parent->start_ns};
  }
}

void Processes::add_fork(ProcessRecord& process, const event::Fork& fork) const {
  process.ptid = fork.ptid;
  if (repeated_ || runs_.now() < process.image_time) return;
  process.inherited = true;
  if (const ProcessRecord* parent = parent_of(process)) process.image = parent->image;
}

bool Processes::write(const Event& event) {
  const EventBody& body = event.body;
  const Subject subject = subject_of(body);
  current_ = nullptr;
  repeated_ = repeats_.is_repeat(event, runs_);
  if (subject.process == nullptr) return true;
  ProcessRecord& process = find_or_add(*subject.process);
  current_ = &process;
  const Moment time = runs_.now();
  set_parent(process, body);
  if (std::holds_alternative<event::Untracked>(body)) {
    process.jobs.reset(runs_.job());
  } else if (time >= process.last_seen || !process.untracked) {
    process.jobs.set(runs_.job());
  }
  add_sighting(process, subject, time);
  if (kEventTypes.at(body.index()).family == EventFamily::hit) {
    ++process.hits;
  } else if (const auto* const present = std::get_if<event::Present>(&body)) {
    add_present(process, *present, time, event.unix_ns);
  } else if (const auto* const fork = std::get_if<event::Fork>(&body)) {
    add_fork(process, *fork);
  } else if (const auto* const exec = std::get_if<event::Exec>(&body)) {
    add_exec(process, *exec, time, repeated_);
  } else if (const auto* const title = std::get_if<event::Title>(&body)) {
    set_title(process, title->title.text, time);
  } else if (const auto* const failed = std::get_if<event::ExecFailed>(&body)) {
    if (time >= process.image_time) {
      process.failed_exec = fmt::format("{}: {}", clipped(failed->filename.text, kLongestTitle),
                                        clipped(failed->error, kLongestTitle));
    }
  } else if (const auto* const exit = std::get_if<event::Exit>(&body)) {
    add_exit(process, *exit, time);
  }
  return true;
}

std::vector<TreeNode> Processes::tree() const {
  std::vector<const ProcessRecord*> by_start;
  by_start.reserve(all_.size());
  for (const ProcessRecord& process : all_) by_start.push_back(&process);
  std::ranges::stable_sort(by_start, {}, &ProcessRecord::start);

  std::vector<const ProcessRecord*> roots;
  std::vector<std::vector<const ProcessRecord*>> children(all_.size());
  for (const ProcessRecord* process : by_start) {
    const ProcessRecord* parent = parent_of(*process);
    (parent == nullptr ? roots : children[parent->index]).push_back(process);
  }
  // Parents in a ring, as only an edited file has them, are reached from no root.
  roots.insert(roots.end(), by_start.begin(), by_start.end());

  std::vector<TreeNode> nodes;
  std::vector<bool> placed(all_.size());
  for (const ProcessRecord* root : roots) {
    for (std::vector<TreeNode> pending{{root, nullptr, 0}}; !pending.empty();) {
      const TreeNode node = pending.back();
      pending.pop_back();
      if (placed[node.process->index]) continue;
      placed[node.process->index] = true;
      nodes.push_back(node);
      const auto& below = children[node.process->index];
      for (auto child = below.rbegin(); child != below.rend(); ++child) {
        pending.push_back({*child, node.process, node.depth + 1});
      }
    }
  }
  return nodes;
}

}  // namespace proctap::report
