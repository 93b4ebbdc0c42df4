// What /proc tells about a process, and the files that it has mapped.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/handle.h"
#include "proctap/error.h"

namespace proctap::target {

using Pid = std::int32_t;

// One line of /proc/PID/maps that has a file behind it.
struct Mapping {
  std::uint64_t start = 0, end = 0, offset = 0;
  std::uint64_t device = 0, inode = 0;
  bool writable = false, executable = false;
  std::string path{};            // without " (deleted)"
  std::uint64_t generation = 0;  // of the inode; only perf's side band tells it
  bool borders_anonymous_code = false;
  bool shared = false;

  [[nodiscard]] bool covers(std::uint64_t file_offset) const {
    return file_offset >= offset && file_offset - offset < end - start;
  }
};

// Shared memory and devices show a path, but there is no file that could have markers.
inline bool is_mere_memory(const Mapping& mapping) {
  return mapping.path.starts_with("/SYSV") || mapping.path.starts_with("/anon_hugepage") ||
         (mapping.path.starts_with("/dev/") && !mapping.path.starts_with("/dev/shm/"));
}

// The value of one line of /proc/PID/status, such as "State:"; empty if there is none.
std::string status_field(Pid pid, std::string_view name);

// Fails unless `pid` is a live process: for a thread id, the error names its process.
Result<> check_process(Pid pid);

// Whether any of its threads has yet to end.
bool is_alive(Pid pid);
// Whether it is still there, and has made an exec since its fork.
bool has_executed(Pid pid);
// By a signal or by a debugger.
bool is_stopped(Pid pid);

bool has_thread(Pid pid, Pid tid);
std::vector<Pid> threads_of(Pid pid);

// The leader, unless that has ended and another thread has not.
Pid live_thread(Pid pid);

// These three work after the leader thread has ended, too. They are empty for a zombie.
Result<std::string> read_command_line(Pid pid, std::size_t limit);
Result<std::string> read_environment(Pid pid, std::size_t limit);
Result<std::vector<Mapping>> read_mappings(Pid pid);

// Cheap: whether some file is mapped at exactly this range.
bool still_mapped(Pid pid, const Mapping& mapping);

// Dearer: false only if the process has ended, or is seen to have nothing of that file there.
bool may_still_map(Pid pid, const Mapping& mapping);

bool is_on_overlay(int fd);

// Opens the very file that is mapped, even if it is deleted, a memfd or in a container.
Result<Fd> open_mapped(Pid pid, const Mapping& mapping);

// Where the process's root directory can be reached.
std::string root_of(Pid pid);

// Opens a regular file for reading, and refuses anything else without opening it.
Result<Fd> open_regular(const std::string& path);

std::string_view without_deleted_mark(std::string_view path);

}  // namespace proctap::target
