#include "trace/deaths.h"

#include <sys/wait.h>

#include <csignal>

#include "base/signal_name.h"
#include "base/text.h"
#include "kernel/record.h"

namespace proctap::trace {
namespace {

// Of threads that fault within this time, the first is the cause. An older fault did not kill: a
// debugger has kept it from the process.
constexpr std::uint64_t kSameCrash = kSecond;

// In the order of their numbers, from 1 on.
std::string_view code_names_of(int signal) {
  switch (signal) {
    case SIGILL:
      return "ILL_ILLOPC ILL_ILLOPN ILL_ILLADR ILL_ILLTRP ILL_PRVOPC ILL_PRVREG ILL_COPROC "
             "ILL_BADSTK ILL_BADIADDR";
    case SIGFPE:
      return "FPE_INTDIV FPE_INTOVF FPE_FLTDIV FPE_FLTOVF FPE_FLTUND FPE_FLTRES FPE_FLTINV "
             "FPE_FLTSUB 9 10 11 12 13 FPE_FLTUNK FPE_CONDTRAP";
    case SIGSEGV:
      return "SEGV_MAPERR SEGV_ACCERR SEGV_BNDERR SEGV_PKUERR SEGV_ACCADI SEGV_ADIDERR "
             "SEGV_ADIPERR SEGV_MTEAERR SEGV_MTESERR SEGV_CPERR";
    case SIGBUS: return "BUS_ADRALN BUS_ADRERR BUS_OBJERR BUS_MCEERR_AR BUS_MCEERR_AO";
    case SIGTRAP: return "TRAP_BRKPT TRAP_TRACE TRAP_BRANCH TRAP_HWBKPT TRAP_UNK TRAP_PERF";
    case SIGSYS: return "SYS_SECCOMP SYS_USER_DISPATCH";
    default: return "1";
  }
}

// As a stack of the kind WIRE_STACK_MEMORY.
std::string stack_bytes(const wire_fault& fault, const Enclosures& sent) {
  std::string bytes(reinterpret_cast<const char*>(fault.registers), sizeof(fault.registers));
  for (const MemoryPiece& piece : sent.memory) {
    const wire_piece head{piece.address, piece.bytes.size()};
    bytes.append(reinterpret_cast<const char*>(&head), sizeof(head)).append(piece.bytes);
  }
  return bytes;
}

}  // namespace

std::string fault_code_name(int signal, int code) {
  switch (code) {
    case SI_USER: return "SI_USER";
    case SI_KERNEL: return "SI_KERNEL";
    case SI_QUEUE: return "SI_QUEUE";
    case SI_TKILL: return "SI_TKILL";
    default: break;
  }
  const std::vector<std::string_view> names = split(code_names_of(signal), ' ');
  const auto position = static_cast<std::size_t>(code) - 1;
  return position < names.size() ? std::string(names[position]) : std::to_string(code);
}

void Deaths::on_signal(std::string_view record) {
  const auto& wire = kernel::record_as<wire_signal>(record);
  kernel::RecordReader tail(record.substr(sizeof(wire)));
  const Text exe = tail.take_text(wire.sender_exe);
  const Text cgroup = tail.take_text(wire.oom_cgroup);
  const int number = static_cast<int>(wire.number);
  std::optional<Sender> sender;
  if ((wire.flags & WIRE_SIGNAL_HAS_SENDER) != 0) {
    sender = {wire.sender_pid, wire.sender_start_ns, kernel::comm_text(wire.sender_comm), exe,
              wire.sender_uid};
  }
  if ((wire.flags & WIRE_SIGNAL_IS_EVENT) != 0) {
    emitter_.emit(wire.header.time,
                  event::Signal{kernel::process_in(wire.header), signal_name(number), sender});
  }
  if ((wire.flags & WIRE_SIGNAL_MAY_KILL) == 0) return;

  std::map<int, Origin>& origins = by_pid_[wire.header.pid].origins;
  // The process has caught the signal, and raises it again.
  if (sender && sender->pid == wire.header.pid && origins.contains(number)) return;
  Origin& origin = origins[number] = {(wire.flags & WIRE_SIGNAL_FROM_KERNEL) != 0, sender};
  if (sender) {
    origin.comm = std::exchange(origin.sender->comm, {});
    origin.exe = std::exchange(origin.sender->exe.text, {});
  }
  if (cgroup.state != ValueState::null) origin.oom_cgroup = cgroup.text;
}

void Deaths::on_fault(const process::Target& process, const wire_fault& fault,
                      const Enclosures& sent, const stacks::CodeMap* known) {
  const wire_header& header = fault.header;
  FaultState& state = by_pid_[header.pid].faults[static_cast<int>(fault.number)];
  if (state.tid != 0 && state.tid != header.tid && header.time < state.capture.time + kSameCrash) {
    return;
  }
  state = {header.tid,
           fault.code,
           fault.address,
           {stack_bytes(fault, sent),
            true,
            header.time,
            {header.pid, header.ns_pid, header.start_ns, fault.uid},
            files_.code_of(process, fault, emitter_.unix_ns(header.time), sent, known)}};
}

void Deaths::write_exit(const wire_exit& exit, event::Exit event) {
  const int number = WIFSIGNALED(event.wait_status) ? WTERMSIG(event.wait_status) : 0;
  auto known = by_pid_.extract(exit.header.pid);
  Causes causes = known ? std::move(known.mapped()) : Causes();

  // The kernel also takes a process for a victim that something else has just killed.
  event.oom_killed = exit.is_oom_victim != 0;
  if (const auto found = causes.origins.find(number); found != causes.origins.end()) {
    const Origin& origin = found->second;
    event.oom_killed = origin.oom_cgroup || (event.oom_killed && origin.is_kernel);
    if (origin.oom_cgroup) event.oom_cgroup = *origin.oom_cgroup;
    if ((event.killed_by = origin.sender)) {
      event.killed_by->comm = origin.comm;
      event.killed_by->exe.text = origin.exe;
    }
  }
  const auto found = causes.faults.find(number);
  if (found == causes.faults.end()) {
    emitter_.emit(exit.header.time, event);
    return;
  }
  FaultState& fault = found->second;
  const std::string code = fault_code_name(number, fault.code);
  event.fault = {fault.tid, code};
  if (fault.code > SI_USER) event.killed_by.reset();
  if (fault.code > SI_USER && fault.code != SI_KERNEL) event.fault->address = fault.address;
  emitter_.emit_with_stack(exit.header.time, event, stacks_.unwind_later(std::move(fault.capture)));
}

}  // namespace proctap::trace
