#include "trace/lifecycle.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "target/cgroups.h"

namespace proctap::trace {
namespace {

using kernel::process_in;
using process::OwnedText;
using process::Target;
using target::Pid;

constexpr Text kUnreadable{{}, ValueState::unreadable};

Parent parent_in(const wire_parent& parent) { return {parent.pid, parent.start_ns}; }

std::string reason_of(const wire_process& record) {
  switch (record.reason) {
    case WIRE_BY_PID: return "pid matches";
    case WIRE_BY_COMMAND: return "launched command";
    case WIRE_BY_EXE: return "path matches";
    case WIRE_BY_SCRIPT: return "script matches";
    case WIRE_BY_CGROUP: return "cgroup matches";
    case WIRE_BY_ALL: return "all processes are selected";
    case WIRE_BY_PARENT: return fmt::format("child of {}", record.parent.pid);
    case WIRE_BY_FOLLOWING: return "still followed";
    case WIRE_PID_DIFFERS: return "pid differs";
    case WIRE_PATH_DIFFERS: return "path differs";
    case WIRE_CGROUP_DIFFERS: return "cgroup differs";
    case WIRE_UID_DIFFERS: return "uid differs";
    case WIRE_EXCLUDED: return "executable is excluded";
    case WIRE_UNFOLLOWED_CHILD:
      return fmt::format("child of {}, which is not followed", record.parent.pid);
    default: return "belongs to another user";
  }
}

std::string thread_name(Pid pid, Pid tid) {
  const auto line = read_file(fmt::format("/proc/{}/task/{}/comm", pid, tid), WIRE_COMM);
  return line ? line->substr(0, line->size() - 1) : "";
}

// `read` was asked for one byte more than `most`.
OwnedText cut_to(Result<std::string> read, std::size_t most) {
  if (!read) return {{}, ValueState::unreadable};
  const ValueState state = read->size() > most ? ValueState::truncated : ValueState::whole;
  read->resize(std::min(read->size(), most));
  return {std::move(*read), state};
}

}  // namespace

void Lifecycle::configure() {
  argv_ = process::ArgvReader(options_);
  environment_ = process::EnvironmentReader(options_);
}

void Lifecycle::do_chores(std::uint64_t now) {
  titles_.look_at_due(now);
  failed_execs_.write_due(now);
  deaths_.files().release_unused();
}

Result<> Lifecycle::handle(std::string_view record) {
  const auto& header = kernel::record_as<wire_header>(record);
  switch (header.type) {
    case WIRE_PRESENT: on_present(read_decision(record)); break;
    case WIRE_FORK: on_fork(read_decision(record)); break;
    case WIRE_EXEC: on_exec(read_decision(record)); break;
    case WIRE_UNTRACKED: on_untracked(read_decision(record)); break;
    case WIRE_REJECTED:
    case WIRE_MOVED: read_decision(record); break;
    case WIRE_EXIT: on_exit(kernel::record_as<wire_exit>(record)); break;
    case WIRE_MEMORY:
    case WIRE_CODE: sent_ahead_.add(record); break;
    case WIRE_FAULT: on_fault(kernel::record_as<wire_fault>(record)); break;
    case WIRE_SIGNAL:
      // A signal can be overtaken by the exit that it comes too late for.
      if (find(header) != nullptr) deaths_.on_signal(record);
      break;
    case WIRE_EXEC_FAILED: failed_execs_.on_failure(record); break;
    case WIRE_RENAME: on_rename(kernel::record_as<wire_rename>(record)); break;
    case WIRE_THREAD_START: on_thread_start(header); break;
    case WIRE_THREAD_EXIT: on_thread_exit(header); break;
    case WIRE_STRAY_CHILD:
      spaces_.on_stray_child(header.pid, static_cast<Pid>(header.detail));
      break;
    default:
      return Error{fmt::format("the BPF programs wrote a record of unknown type {}", header.type),
                   "this is a fault in proctap; please report it"};
  }
  command_was_seen_ |= header.pid == command_;
  return {};
}

// Takes note of the process's container. Under --explain, it also writes the decision as a `match`.
Lifecycle::Decision Lifecycle::read_decision(std::string_view record) {
  Decision decision{kernel::record_as<wire_process>(record), {}};
  const wire_header& header = decision.wire.header;
  kernel::RecordReader tail(record.substr(sizeof(wire_process)));
  for (std::size_t part = 0; part < WIRE_PARTS; ++part) {
    decision.parts[part] = tail.take_text(decision.wire.parts[part]);
  }
  if (header.type == WIRE_MOVED) {
    if (find(header) != nullptr) find_container(decision);
    return decision;
  }
  if (header.type != WIRE_UNTRACKED) find_container(decision);
  if (options_.explain) {
    emitter_.emit(header.time,
                  event::Match{process_in(header), (decision.wire.flags & WIRE_VISIBLE) != 0,
                               decision.parts[WIRE_EXE], reason_of(decision.wire)});
  }
  if (header.type == WIRE_REJECTED) emitter_.containers().release(process_in(header));
  return decision;
}

// A fork's record leaves the cgroup out if it is the parent's.
void Lifecycle::find_container(const Decision& decision) {
  emit::ProcessContainers& known = emitter_.containers();
  const wire_parent& parent = decision.wire.parent;
  const Text& cgroup = decision.parts[WIRE_CGROUP];
  known.set(process_in(decision.wire.header),
            cgroup.state == ValueState::null
                ? known.of({.pid = parent.pid, .start_ns = parent.start_ns})
                : containers_.find(target::container_id_in(cgroup.text)));
}

Target& Lifecycle::enter(const Decision& decision) {
  const wire_header& header = decision.wire.header;
  if (processes_.find(header.pid) != nullptr && find(header) == nullptr) forget(header.pid);
  Target& process = processes_.enter(
      {header.pid, header.ns_pid, header.start_ns, std::string(kernel::comm_text(header.comm))});
  process.tgid = header.tgid;
  process.launched = (decision.wire.flags & WIRE_LAUNCHED) != 0;
  process.runs_by_name = (decision.wire.flags & WIRE_RUNS_EXE) != 0;
  process.announced_ns = header.time;
  if (const Text& exe = decision.parts[WIRE_EXE]; exe.state != ValueState::null) {
    process.exe = std::make_shared<const OwnedText>(OwnedText{std::string(exe.text), exe.state});
  }
  return process;
}

void Lifecycle::on_present(const Decision& decision) {
  const wire_header& header = decision.wire.header;
  OwnedText command_line{{}, ValueState::null};
  if (!options_.no_argv && options_.events.present) {
    command_line =
        cut_to(target::read_command_line(header.pid, options_.max_argv + 1), options_.max_argv);
    if (command_line.text.empty()) command_line.state = ValueState::unreadable;
  }
  OwnedText environment;
  if (!options_.env.empty() && options_.events.present) {
    environment =
        cut_to(target::read_environment(header.pid, WIRE_ENVIRONMENT + 1), WIRE_ENVIRONMENT);
  }
  Target& process = enter(decision);
  titles_.on_program(process, command_line.text);
  deaths_.files().keep_root(process);
  process.identity.leaderless = decision.wire.leader_replaced != 0;
  for (const Pid tid : options_.threads ? target::threads_of(header.pid) : std::vector<Pid>()) {
    if (tid != header.pid) process.threads[tid] = thread_name(header.pid, tid);
  }
  emitter_.emit(header.time,
                event::Present{process_in(header), parent_in(decision.wire.parent),
                               decision.wire.uid, decision.parts[WIRE_EXE],
                               argv_.read({process::without_title_padding(command_line.text),
                                           command_line.state}),
                               emitter_.unix_ns(header.start_ns),
                               target::container_id_in(decision.parts[WIRE_CGROUP].text),
                               environment_.read(environment.view()), decision.parts[WIRE_CGROUP]});
  spaces_.on_present(process, header.time,
                     scanned_before_ns_
                         ? std::max<std::uint64_t>(*scanned_before_ns_, header.start_ns)
                         : header.time);
}

void Lifecycle::on_fork(const Decision& decision) {
  const wire_process& wire = decision.wire;
  Target& child = enter(decision);
  Target* parent = processes_.find(wire.parent.pid, wire.parent.start_ns);
  if (parent != nullptr && !child.exe) child.exe = parent->exe;
  if (parent != nullptr) child.root = parent->root;
  emitter_.emit(wire.header.time,
                event::Fork{process_in(wire.header), parent_in(wire.parent), wire.parent.tid});
  titles_.on_fork(child, parent, wire.parent.pid);
  spaces_.on_fork(child, parent, wire.header.time);
}

void Lifecycle::on_exec(const Decision& decision) {
  const auto& [wire, parts] = decision;
  const wire_header& header = wire.header;
  failed_execs_.on_exec(header.pid, parts[WIRE_FILENAME].text);
  const OwnedText environment = sent_ahead_.take(header).text();
  Target* before = find(header);
  if (before != nullptr) {
    spans_.abandon(header.tgid, 0, header.time);
    end_threads(*before, header.time);
  }
  Target& process = enter(decision);
  titles_.on_program(process, parts[WIRE_ARGV].text);
  deaths_.files().keep_root(process);
  // The command's wait for the tracer is not part of its duration.
  if (before == nullptr && wire.reason == WIRE_BY_COMMAND) {
    process.released_ns = emitter_.ready_ns().value_or(0);
  }
  emitter_.emit(header.time,
                event::Exec{process_in(header), parent_in(wire.parent), wire.uid, parts[WIRE_EXE],
                            parts[WIRE_FILENAME], argv_.read(parts[WIRE_ARGV]), parts[WIRE_CWD],
                            parts[WIRE_CGROUP], target::container_id_in(parts[WIRE_CGROUP].text),
                            environment_.read(environment.view())});
  spaces_.on_exec(process, header.time, wire.leader_replaced != 0);
}

void Lifecycle::on_untracked(const Decision& decision) {
  const wire_header& header = decision.wire.header;
  const Target* process = find(header);
  if (process == nullptr) return;
  failed_execs_.on_exec(header.pid, {});
  spans_.abandon(header.tgid, 0, header.time);
  emitter_.emit(header.time, event::Untracked{process_in(header), reason_of(decision.wire)});
  leave(*process, header.time);
}

void Lifecycle::on_exit(const wire_exit& exit) {
  const wire_header& header = exit.header;
  Target* process = find(header);
  failed_execs_.write(header.pid);
  const Enclosures sent = sent_ahead_.take(header);
  if (process != nullptr && !sent.memory.empty() && sent.memory.front().left > WIRE_TITLE) {
    titles_.on_exit(*process, sent.text().text, header.time);
  }
  spans_.abandon(header.tgid, 0, header.time, WIFSIGNALED(exit.status));
  if (process != nullptr) end_threads(*process, header.time);

  // As the kernel does: the exact run time, split as the timer's samples were.
  const std::uint64_t samples = exit.user_ns + exit.system_ns;
  const auto system_ns = static_cast<std::uint64_t>(
      samples == 0 ? 0 : static_cast<__uint128_t>(exit.run_ns) * exit.system_ns / samples);
  const std::uint64_t began =
      std::max<std::uint64_t>(header.start_ns, process != nullptr ? process->released_ns : 0);
  const bool has_exe = process != nullptr && process->exe;
  emitter_.dump_for_end(process_in(header), static_cast<int>(exit.status), header.time);
  deaths_.write_exit(
      exit,
      {process_in(header), parent_in(exit.parent), has_exe ? process->exe->view() : kUnreadable,
       static_cast<int>(exit.status), header.time - began, exit.run_ns - system_ns, system_ns,
       exit.max_rss_pages * static_cast<std::uint64_t>(::getpagesize()) / 1024});
  if (process != nullptr) leave(*process, header.time);
}

void Lifecycle::on_fault(const wire_fault& fault) {
  const Enclosures sent = sent_ahead_.take(fault.header);
  if (const Target* process = find(fault.header)) {
    deaths_.on_fault(*process, fault, sent, spaces_.code_at(*process, fault.header.time).get());
  }
}

void Lifecycle::on_rename(const wire_rename& rename) {
  const wire_header& header = rename.header;
  if (Target* process = find(header)) {
    (header.tid == header.pid ? process->identity.comm : process->threads[header.tid]) =
        kernel::comm_text(header.comm);
  }
  emitter_.emit(header.time,
                event::Comm{process_in(header), header.tid, kernel::comm_text(rename.old_comm)});
}

void Lifecycle::on_thread_start(const wire_header& header) {
  if (Target* process = find(header)) process->threads[header.tid] = kernel::comm_text(header.comm);
  emitter_.emit(header.time, event::ThreadStart{process_in(header), header.tid,
                                                static_cast<Pid>(header.detail)});
}

void Lifecycle::on_thread_exit(const wire_header& header) {
  Target* process = find(header);
  if (process == nullptr) return;  // overtaken by the end of its process, which has told of it
  spans_.abandon(header.tgid, header.tid, header.time, WIFSIGNALED(header.detail));
  process->threads.erase(header.tid);
  if (options_.threads)
    emitter_.emit(header.time, event::ThreadExit{process_in(header), header.tid});
  if (header.tid != header.pid) return;
  process->identity.leaderless = true;
  spaces_.on_leader_exit(*process, header.time);
}

// Of threads that end together, some find the process gone already, and write no record.
void Lifecycle::end_threads(Target& process, std::uint64_t time) {
  for (const auto& [tid, comm] : std::exchange(process.threads, {})) {
    Process thread = process.identity.view();
    thread.comm = comm;
    emitter_.emit(time, event::ThreadExit{thread, tid});
  }
}

void Lifecycle::forget(Pid pid) {
  const Target& process = *processes_.find(pid);
  const std::uint64_t now = clock_.now();
  failed_execs_.on_exec(pid, {});
  spans_.abandon(process.tgid, 0, now);
  emitter_.emit(now, event::Untracked{process.identity.view(), "its last events were lost"});
  leave(process, now);
}

void Lifecycle::leave(const Target& process, std::uint64_t time) {
  spaces_.on_exit(process, time);
  sent_ahead_.forget(process.identity.pid);
  deaths_.forget(process.identity.pid);
  emitter_.recorder().release(process.identity.view());
  emitter_.containers().release(process.identity.view());
  processes_.erase(process.identity.pid);
}

}  // namespace proctap::trace
