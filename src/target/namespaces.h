// Which namespaces proctap shares with the host, and the processes in its own.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "target/procfs.h"

namespace proctap::target {

// The values are the inode numbers that the kernel reserves for its initial namespaces.
enum class Namespace : std::uint32_t { cgroup = 0xEFFFFFFB, pid = 0xEFFFFFFC };

// True also if the kernel has no namespaces of that kind.
inline bool is_host_namespace(Namespace kind) {
  struct stat status {};
  const char* path = kind == Namespace::pid ? "/proc/self/ns/pid" : "/proc/self/ns/cgroup";
  return ::stat(path, &status) != 0 || status.st_ino == static_cast<std::uint32_t>(kind);
}

inline std::vector<Pid> all_processes() {
  std::vector<Pid> pids;
  std::error_code failed;
  for (std::filesystem::directory_iterator entry("/proc", failed), end; entry != end;
       entry.increment(failed)) {
    const long number = std::strtol(entry->path().filename().c_str(), nullptr, 10);
    if (number > 0) pids.push_back(static_cast<Pid>(number));
  }
  return pids;
}

}  // namespace proctap::target
