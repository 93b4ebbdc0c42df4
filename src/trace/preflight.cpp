#include "trace/preflight.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/capabilities.h"
#include "base/errors.h"

namespace proctap::trace {

Result<> check_procfs() {
  std::error_code failed;
  if (std::filesystem::read_symlink("/proc/self", failed) == std::to_string(::getpid())) return {};
  return Error{"/proc is missing, or belongs to another pid namespace",
               "mount this namespace's own, as unshare --mount-proc does"};
}

Result<> check_pids(std::span<const target::Pid> pids) {
  for (const target::Pid pid : pids) {
    PROCTAP_TRY(target::check_process(pid));
    if (pid == ::getpid())
      return Error{fmt::format("process {} is proctap itself", pid), "choose another process"};
    struct stat folder {};
    if (const auto user = restricted_user();
        user && ::stat(fmt::format("/proc/{}", pid).c_str(), &folder) == 0 &&
        folder.st_uid != *user) {
      return Error{fmt::format("process {} belongs to another user", pid),
                   "with file capabilities you see only your own processes; use sudo"};
    }
    if (::access(fmt::format("/proc/{}/exe", pid).c_str(), F_OK) == 0) continue;
    if (const auto mappings = target::read_mappings(pid);
        mappings && mappings->empty() && target::is_alive(pid)) {
      return Error{fmt::format("{} is a kernel thread", pid),
                   "choose a process that runs a program"};
    }
  }
  return {};
}

}  // namespace proctap::trace
