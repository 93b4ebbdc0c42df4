#include "target/tracee.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "base/files.h"

namespace proctap::target {
namespace {

template <typename Number>
Number number_in(std::string_view text, int base) {
  Number number{};
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

std::uint64_t bit_of(int signal) { return 1ULL << static_cast<unsigned>(signal - 1); }

}  // namespace

bool ptrace_request(__ptrace_request what, Pid tid, std::uintptr_t data) {
  return ::ptrace(what, tid, 0UL, data) == 0;
}

bool is_tracee(Pid tid) {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(tid), &info,
                  WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) == 0;
}

Pid process_of(Pid tid) { return number_in<Pid>(status_field(tid, "Tgid:"), 10); }

bool has_handler(Pid tid, int signal) {
  return (number_in<std::uint64_t>(status_field(tid, "SigCgt:"), 16) & bit_of(signal)) != 0;
}

bool is_busy(Pid tid) { return status_field(tid, "State:").find_first_of("RDt") == 0; }

bool is_known_as(Pid tid, Pid viewer, Pid number) {
  const std::string numbers = status_field(tid, "NSpid:");
  if (number_in<Pid>(numbers.substr(numbers.rfind('\t') + 1), 10) != number) return false;
  std::error_code failed;
  return std::filesystem::equivalent(fmt::format("/proc/{}/ns/pid", tid),
                                     fmt::format("/proc/{}/ns/pid", viewer), failed);
}

std::optional<Mapping> loader_of(Pid tid) {
  std::array<Elf64_auxv_t, 64> pairs{};
  const auto bytes = read_file(fmt::format("/proc/{}/auxv", tid), sizeof(pairs));
  const auto mappings = read_mappings(tid);
  if (!bytes || !mappings) return {};
  std::memcpy(pairs.data(), bytes->data(), bytes->size());
  const auto* base = std::ranges::find(pairs, std::uint64_t{AT_BASE}, &Elf64_auxv_t::a_type);
  if (base == pairs.end() || base->a_un.a_val == 0) return {};
  for (const Mapping& mapping : *mappings) {
    if (mapping.executable && mapping.start >= base->a_un.a_val) return mapping;
  }
  return {};
}

void consume_stop(Pid tid) {
  siginfo_t info{};
  ::waitid(P_PID, static_cast<id_t>(tid), &info, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
}

Pid event_message(Pid tid) {
  unsigned long message = 0;
  ::ptrace(PTRACE_GETEVENTMSG, tid, 0UL, &message);
  return static_cast<Pid>(message);
}

bool signal_is_from_kernel(Pid tid) {
  siginfo_t info{};
  return ::ptrace(PTRACE_GETSIGINFO, tid, 0UL, &info) == 0 &&
         (info.si_code == SI_KERNEL || (info.si_signo == SIGTRAP && info.si_code == TRAP_BRKPT));
}

bool set_blocked(Pid tid, int signal, bool blocked) {
  std::uint64_t before = 0;
  if (::ptrace(PTRACE_GETSIGMASK, tid, sizeof(before), &before) != 0) return false;
  std::uint64_t after = blocked ? before | bit_of(signal) : before & ~bit_of(signal);
  ::ptrace(PTRACE_SETSIGMASK, tid, sizeof(after), &after);
  return (before & bit_of(signal)) != 0;
}

std::optional<std::uint64_t> read_word(Pid tid, std::uint64_t address) {
  errno = 0;
  const long word = ::ptrace(PTRACE_PEEKDATA, tid, address, 0UL);
  if (errno != 0) return {};
  return word;
}

bool is_entering_call(Pid tid) {
  __ptrace_syscall_info info{};
  ::ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info);
  return info.op == PTRACE_SYSCALL_INFO_ENTRY;
}

std::optional<Registers> Registers::of(Pid tid) {
  Registers registers(tid);
  iovec place{&registers.values_, sizeof(registers.values_)};
  if (::ptrace(PTRACE_GETREGSET, tid, std::uintptr_t{NT_PRSTATUS}, &place) != 0) return {};
  if (place.iov_len != sizeof(registers.values_)) return {};
  return registers;
}

void Registers::store() {
  iovec place{&values_, sizeof(values_)};
  ::ptrace(PTRACE_SETREGSET, tid_, std::uintptr_t{NT_PRSTATUS}, &place);
}

#ifdef __x86_64__

std::uint64_t Registers::stack() const { return values_.rsp; }
std::uint64_t Registers::next_instruction() const { return values_.rip; }
std::int64_t Registers::call() const { return static_cast<std::int64_t>(values_.orig_rax); }
std::int64_t Registers::result() const { return static_cast<std::int64_t>(values_.rax); }
std::uint64_t Registers::breakpoint() const { return values_.rip - 1; }

void Registers::set_result(std::int64_t result) {
  values_.rax = result;
  store();
}

void Registers::replace_call(std::int64_t call, const std::array<std::uint64_t, 3>& arguments) {
  values_.orig_rax = call;
  values_.rdi = arguments[0];
  values_.rsi = arguments[1];
  values_.rdx = arguments[2];
  store();
}

// The kernel acts on this result after the stop, and makes it EINTR if a handler runs first.
void Registers::repeat_call(std::uint64_t /*first_argument*/) {
  constexpr int kRestartUnlessHandled = 514;  // ERESTARTNOHAND
  set_result(-kRestartUnlessHandled);
}

// The kernel does so itself, unless it has rewound the thread already. The handler then runs before
// the call, whose number must stay in rax.
void Registers::undo_repeat(std::int64_t /*result*/) {}

bool Registers::has_arguments(const CallArguments& arguments) const {
  return arguments == CallArguments{values_.rdi, values_.rsi, values_.rdx, values_.r10, values_.r8};
}

void Registers::jump(std::uint64_t address) {
  values_.rip = address;
  store();
}

#else

constexpr std::uint64_t kInstructionSize = 4;

std::uint64_t Registers::stack() const { return values_.sp; }
std::uint64_t Registers::next_instruction() const { return values_.pc; }
std::int64_t Registers::call() const { return static_cast<std::int64_t>(values_.regs[8]); }
std::int64_t Registers::result() const { return static_cast<std::int64_t>(values_.regs[0]); }
std::uint64_t Registers::breakpoint() const { return values_.pc; }

void Registers::set_result(std::int64_t result) {
  values_.regs[0] = result;
  store();
}

void Registers::replace_call(std::int64_t call, const std::array<std::uint64_t, 3>& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) values_.regs[i] = arguments[i];
  store();
  auto number = static_cast<int>(call);
  iovec place{&number, sizeof(number)};
  ::ptrace(PTRACE_SETREGSET, tid_, std::uintptr_t{NT_ARM_SYSTEM_CALL}, &place);
}

// The kernel has decided against a restart before the stop.
void Registers::repeat_call(std::uint64_t first_argument) {
  values_.pc -= kInstructionSize;
  set_result(static_cast<std::int64_t>(first_argument));
}

void Registers::undo_repeat(std::int64_t result) {
  values_.pc += kInstructionSize;
  set_result(result);
}

// The result has taken the place of the first.
bool Registers::has_arguments(const CallArguments& arguments) const {
  return std::equal(arguments.begin() + 1, arguments.end(), &values_.regs[1]);
}

void Registers::jump(std::uint64_t address) {
  values_.pc = address;
  store();
}

#endif

}  // namespace proctap::target
