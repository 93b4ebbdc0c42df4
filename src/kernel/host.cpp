#include "kernel/host.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/utsname.h>

#include <cstdlib>
#include <utility>

#include "base/capabilities.h"
#include "base/errors.h"
#include "base/files.h"
#include "base/linkage.h"
#include "kernel/programs.h"
#include "kernel/side_band.h"
#include "kernel/support.h"
#include "target/cgroups.h"
#include "target/namespaces.h"

namespace proctap::kernel {
namespace {

using Verdict = Check::Verdict;

template <typename T>
Check from_result(std::string name, const Result<T>& result, std::string detail,
                  Verdict otherwise = Verdict::failed) {
  if (result) return {std::move(name), Verdict::ok, std::move(detail)};
  return {std::move(name), otherwise, result.error().cause, result.error().hint};
}

// The number decides nothing, since distributions add later features to an old release.
Check describe_kernel() {
  utsname system{};
  ::uname(&system);
  return {"kernel", Verdict::ok,
          fmt::format("Linux {} on {}{}", system.release, system.machine,
                      linux_is_at_least(6, 1) ? "" : "; no test boots a release before 6.1")};
}

// Asks which file holds this very function, as is asked of the libraries of a container.
Check check_mappings(Programs& programs) {
  const auto address = reinterpret_cast<std::uintptr_t>(&check_mappings);
  if (programs.inode_mapped_at(::getpid(), address) != 0) {
    return {"mappings", Verdict::ok, "the file behind a mapping can be told"};
  }
  return {"mappings", Verdict::limited,
          "on overlayfs, a process that maps a file's earlier version may be missed",
          "use a kernel whose task iterators can be limited to one process, as from Linux 6.1"};
}

Check check_capabilities(const Result<>& privileges) {
  if (!privileges) return from_result("capabilities", privileges, "");
  if (restricted_user()) {
    return {"capabilities", Verdict::limited, "from the binary: only your own processes are seen",
            "run it with sudo to see all"};
  }
  std::string missing;
  for (const auto& [capability, text] :
       {std::pair{CAP_SYS_PTRACE, "CAP_SYS_PTRACE (other users' processes)"},
        {CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH (other users' files)"},
        {CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE (deleted libraries)"},
        {CAP_LEASE, "CAP_LEASE (disarming a file before it is overwritten)"}}) {
    if (!has_capability(capability)) missing += (missing.empty() ? "" : ", ") + std::string(text);
  }
  if (missing.empty()) return {"capabilities", Verdict::ok, "all that tracing uses"};
  return {"capabilities", Verdict::limited, "missing " + missing,
          "grant them, or run it with sudo"};
}

Check check_lockdown() {
  const auto modes = read_file("/sys/kernel/security/lockdown", 256);
  if (!modes) return {"lockdown", Verdict::ok, "none is reported"};
  if (modes->find("[confidentiality]") != std::string::npos) {
    return {"lockdown", Verdict::failed, "confidentiality: BPF may not read the kernel's memory",
            "boot with lockdown=integrity"};
  }
  const bool integrity = modes->find("[integrity]") != std::string::npos;
  return {"lockdown", Verdict::ok, integrity ? "integrity, which allows tracing" : "none"};
}

Check check_pid_namespace() {
  if (target::is_host_namespace(target::Namespace::pid)) {
    return {"pid_namespace", Verdict::ok, "the host's"};
  }
  return {"pid_namespace", Verdict::limited,
          "a private pid namespace: no process outside it is seen",
          "share the host's pid namespace: --pid=host, or hostPID in Kubernetes"};
}

Check check_cgroups() {
  const Result<> version = target::check_cgroup_version();
  if (!version || target::is_host_namespace(target::Namespace::cgroup)) {
    return from_result("cgroups", version, "cgroup v2", Verdict::limited);
  }
  return {"cgroups", Verdict::limited,
          "a private cgroup namespace: an empty cgroup outside it may look missing",
          "share the host's with --cgroupns=host, or give --cgroup with --wait"};
}

Check check_links() {
  const auto links = choose_links(LinkType::automatic);
  if (!links) return from_result("link_type", links, "");
  if (links->multi && links->pid_filter) return {"link_type", Verdict::ok, "uprobe_multi"};
  if (links->multi) {
    return {"link_type", Verdict::limited, "uprobe_multi, but -p arms a file for all processes",
            "Linux 6.10 limits a link to one process"};
  }
  if (!has_capability(CAP_SYS_ADMIN)) {
    return {"link_type", Verdict::failed, "perf-event links, which need CAP_SYS_ADMIN",
            "grant CAP_SYS_ADMIN, or use Linux 6.6 or later"};
  }
  return {"link_type", Verdict::limited, "perf-event links: each site is slow to remove",
          "choose few markers, or use Linux 6.6 or later"};
}

constexpr std::uint64_t bit(int capability) { return std::uint64_t{1} << capability; }

// Debian's kernels add a level at which every perf event needs CAP_SYS_ADMIN.
bool perf_events_need_admin() {
  const auto level = read_file("/proc/sys/kernel/perf_event_paranoid", 16);
  return level && std::strtol(level->c_str(), nullptr, 10) > 2;
}

bool needs_admin(const Options& options) {
  if (!has_capability(CAP_BPF) || !has_capability(CAP_PERFMON)) return true;  // it stands in
  if (!options.chooses_sites() && !options.collect) return false;
  const auto links = choose_links(options.link_type);
  return !links || !links->multi || perf_events_need_admin();
}

}  // namespace

std::vector<Check> check_host() {
  const Result<> privileges = check_privileges();
  std::vector<Check> checks{describe_kernel(),
                            from_result("btf", check_btf(), "present"),
                            check_capabilities(privileges),
                            check_lockdown(),
                            check_pid_namespace(),
                            check_cgroups()};
  if (is_linked_statically()) {
    checks.push_back(
        {"binary", Verdict::ok, "static: no debuginfod, and only the users in /etc/passwd"});
  }
  if (!privileges) {
    for (const char* name : {"link_type", "sleepable", "programs", "mappings", "libraries"}) {
      checks.push_back({name, Verdict::limited, "not tried", "this needs the capabilities"});
    }
    return checks;
  }
  checks.push_back(check_links());
  checks.push_back(from_result("sleepable", check_sleepable(), "untouched strings can be read"));
  Options everything;
  everything.collect = everything.threads = true;
  const auto programs = Programs::load(everything, true);
  checks.push_back(from_result("programs", programs, "the verifier accepts them"));
  if (programs) checks.push_back(check_mappings(**programs));
  checks.push_back(
      from_result("libraries", PerfSideBand().open(), "seen as they are loaded", Verdict::limited));
  return checks;
}

Result<> drop_capabilities(const Options& options) {
  const bool launches = !options.command.argv.empty();
  const bool restricted = restricted_user().has_value();
  if (restricted && ::geteuid() != ::getuid()) {
    return Error{"proctap does not run setuid",
                 "remove the setuid bit, and use setcap cap_bpf,cap_perfmon+ep instead"};
  }
  // Root's command would regain them at exec, and the kernel would then deny it core dumps.
  if (launches && ::getuid() == 0) return {};

  std::uint64_t kept = bit(CAP_BPF) | bit(CAP_PERFMON);
  if (needs_admin(options)) kept |= bit(CAP_SYS_ADMIN);
  if (!restricted) {
    kept |= bit(CAP_SYS_PTRACE) | bit(CAP_DAC_READ_SEARCH) | bit(CAP_CHECKPOINT_RESTORE) |
            bit(CAP_LEASE);
    if (::getuid() == 0) kept |= bit(CAP_DAC_OVERRIDE) | bit(CAP_FOWNER);  // for its output files
    if (launches) kept |= bit(CAP_SETUID) | bit(CAP_SETGID) | bit(CAP_KILL);
  }
  if (!keep_capabilities(kept)) return system_error("cannot drop capabilities");
  return {};
}

}  // namespace proctap::kernel
