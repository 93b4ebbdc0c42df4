#include "kernel/support.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/capabilities.h"
#include "base/errors.h"
#include "base/fd_path.h"

namespace proctap::kernel {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kFiveByteNop = "\x0f\x1f\x44\0\0"sv;
constexpr std::string_view kTenByteNop = "\x66\x2e\x0f\x1f\x84\0\0\0\0\0"sv;

// The part of union bpf_attr that BPF_LINK_CREATE reads for a uprobe_multi link.
struct MultiLinkRequest {
  std::uint32_t program, target, attach_type, flags;
  const void *path, *offsets, *semaphores, *cookies;
  std::uint32_t count, multi_flags;
  std::int32_t pid;
  std::uint32_t padding;
};

// How the kernel answers a request to probe a directory, which can never succeed.
int answer_to_bad_link(int program, int pid) {
  const std::array<std::uint64_t, 1> zero{};
  return create_multi_link(program, "/", {zero, zero, zero}, pid) ? 0 : errno;
}

#ifdef __x86_64__
// Runs a short nop and then `nop` from a file of its own, and sees what a probe makes of the
// second.
bool becomes_call(std::string_view nop) {
  const std::string bytes = '\x90' + std::string(nop) + '\xc3';
  constexpr unsigned char kTrap = 0xcc;
  const Fd file(::memfd_create("proctap-probe", MFD_CLOEXEC));
  if (!file || ::write(file.get(), bytes.data(), bytes.size()) < 0) return false;
  const MemoryMap code = map_memory(file.get(), bytes.size(), PROT_READ | PROT_EXEC, MAP_PRIVATE);
  const Fd program = load_empty_uprobe(true, false);
  if (!code || !program) return false;

  const std::array<std::uint64_t, 1> offset{1};
  const std::array<std::uint64_t, 1> zero{};
  const std::string path = path_of(file.get());
  const Fd link = create_multi_link(program.get(), path.c_str(), {offset, zero, zero}, ::getpid());
  if (!link) return false;
  // The jump keeps the sanitizers' checks of indirect calls away from code that has no type.
  asm volatile("sub $128, %%rsp; call *%0; call *%0; add $128, %%rsp"
               :
               : "r"(code.get())
               : "memory");
  const auto first = static_cast<unsigned char>(code.get()[1]);
  return first != kTrap && std::memcmp(code.get(), bytes.data(), bytes.size()) != 0;
}
#else
bool becomes_call(std::string_view /*nop*/) { return false; }
#endif

}  // namespace

Fd load_empty_uprobe(bool multi, bool sleepable) {
  const std::array<bpf_insn, 2> code{
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options{};
  options.sz = sizeof(options);
  if (multi) std::memcpy(&options.expected_attach_type, &kUprobeMulti, sizeof(kUprobeMulti));
  if (sleepable) options.prog_flags = BPF_F_SLEEPABLE;
  return Fd(bpf_prog_load(BPF_PROG_TYPE_KPROBE, "proctap_probe", "Dual MIT/GPL", code.data(),
                          code.size(), &options));
}

Fd create_multi_link(int program, const char* path, const MultiSites& sites, int pid) {
  MultiLinkRequest request{.program = static_cast<std::uint32_t>(program),
                           .attach_type = kUprobeMulti,
                           .path = path,
                           .offsets = sites.offsets.data(),
                           .semaphores = sites.semaphores.data(),
                           .cookies = sites.cookies.data(),
                           .count = static_cast<std::uint32_t>(sites.offsets.size()),
                           .pid = pid};
  return Fd(static_cast<int>(::syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request))));
}

bool linux_is_at_least(long major, long minor) {
  utsname system{};
  ::uname(&system);
  char* rest = nullptr;
  const long first = std::strtol(system.release, &rest, 10);
  const long second = *rest == '.' ? std::strtol(rest + 1, nullptr, 10) : 0;
  return std::pair(first, second) >= std::pair(major, minor);
}

Result<> check_privileges() {
  if (!has_capability(CAP_SYS_ADMIN)) {
    const bool bpf = has_capability(CAP_BPF);
    const bool perfmon = has_capability(CAP_PERFMON);
    if (!bpf || !perfmon) {
      const char* missing = bpf ? "CAP_PERFMON" : perfmon ? "CAP_BPF" : "CAP_BPF and CAP_PERFMON";
      return Error{std::string("no permission to trace: this process lacks ") + missing,
                   "run it with sudo, or grant the capabilities: sudo setcap "
                   "cap_bpf,cap_perfmon+ep FILE"};
    }
  }
  if (load_empty_uprobe(false, false)) return {};
  return system_error("the kernel refuses BPF programs", errno,
                      "the capabilities must be those of the host, not of a user namespace; in a "
                      "container, seccomp must allow bpf; the kernel needs CONFIG_BPF_EVENTS");
}

Result<> check_btf() {
  if (::access("/sys/kernel/btf/vmlinux", R_OK) == 0) return {};
  return system_error(
      "the kernel's BTF is missing: /sys/kernel/btf/vmlinux", errno,
      "use a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount /sys");
}

Result<> check_sleepable() {
  if (load_empty_uprobe(false, true)) return {};
  return Error{"this kernel has no sleepable uprobe programs",
               "use Linux 6.1 or later, or a distribution's kernel that has its BPF features"};
}

Result<LinkSupport> choose_links(LinkType wanted) {
  if (wanted != LinkType::perf) {
    const Fd program = load_empty_uprobe(true, false);
    if (program && answer_to_bad_link(program.get(), 0) == EBADF) {
      // The change that mended the filter also began to refuse negative pids.
      return LinkSupport{true, answer_to_bad_link(program.get(), -1) == EINVAL};
    }
    if (wanted == LinkType::multi) {
      return Error{"this kernel has no uprobe_multi links",
                   "use Linux 6.6 or later, or leave --link-type at auto"};
    }
  }
  return LinkSupport{};
}

bool optimises_long_nops() {
  static const bool optimises = becomes_call(kTenByteNop);
  return optimises;
}

Result<> check_long_nop(std::string_view nop) {
  if (nop != kFiveByteNop) return {};
  static const bool overwrites_red_zone = becomes_call(kFiveByteNop);
  if (!overwrites_red_zone) return {};
  return Error{
      "this kernel turns a probe on a 5-byte nop into a call, which overwrites the data "
      "that a function keeps below its stack pointer",
      "build the marker with a one-byte nop, as <sys/sdt.h> does"};
}

}  // namespace proctap::kernel
