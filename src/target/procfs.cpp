#include "target/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/errors.h"
#include "base/fd_path.h"
#include "base/files.h"
#include "base/text.h"

namespace proctap::target {
namespace {

constexpr std::size_t kLongestMaps = std::size_t{256} << 20U;
constexpr std::size_t kLongestStatus = 65536;

std::string proc_path(Pid pid, std::string_view entry) {
  return fmt::format("/proc/{}/{}", pid, entry);
}

// Takes a number and the separator after it from the front of `text`.
std::uint64_t take_number(std::string_view& text, int base) {
  std::uint64_t number = 0;
  const char* end = std::from_chars(text.begin(), text.end(), number, base).ptr;
  text.remove_prefix(std::min<std::size_t>(end - text.begin() + 1, text.size()));
  return number;
}

std::vector<Pid> numbered_entries(const std::string& directory) {
  std::vector<Pid> numbers;
  const Owned<DIR, closedir> listing(::opendir(directory.c_str()));
  if (!listing) return numbers;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing
  while (const dirent* entry = ::readdir(listing.get())) {
    std::string_view name = entry->d_name;
    if (name[0] != '.') numbers.push_back(static_cast<Pid>(take_number(name, 10)));
  }
  return numbers;
}

// The entries about memory are empty under a leader that has ended, but not under other threads.
Result<std::string> read_memory_entry(Pid pid, std::string_view entry, std::size_t limit) {
  auto content = read_file(proc_path(pid, entry), limit);
  if (content && !content->empty()) return content;
  const Pid thread = live_thread(pid);
  return thread == pid ? content : read_file(proc_path(thread, entry), limit);
}

std::optional<Mapping> parse_mapping(std::string_view line) {
  constexpr std::size_t kPermissions = 5;  // "r-xp "
  Mapping mapping;
  mapping.start = take_number(line, 16);
  mapping.end = take_number(line, 16);
  if (line.size() < kPermissions) return {};
  mapping.writable = line[1] == 'w';
  mapping.executable = line[2] == 'x';
  mapping.shared = line[3] == 's';
  line.remove_prefix(kPermissions);
  mapping.offset = take_number(line, 16);
  const auto major = static_cast<unsigned>(take_number(line, 16));
  const auto minor = static_cast<unsigned>(take_number(line, 16));
  mapping.device = makedev(major, minor);
  mapping.inode = take_number(line, 10);
  mapping.path = without_deleted_mark(line.substr(std::min(line.find('/'), line.size())));
  return mapping;
}

long file_system_of(int fd) {
  struct statfs system {};
  return ::fstatfs(fd, &system) == 0 ? system.f_type : 0;
}

// Each tmpfs counts its inodes from 1, so the device matters, where stat and maps agree on it.
bool is_file_of(int fd, const struct stat& status, const Mapping& mapping) {
  if (status.st_ino != mapping.inode) return false;
  return status.st_dev == mapping.device || is_on_overlay(fd) ||
         file_system_of(fd) == BTRFS_SUPER_MAGIC;
}

bool is_out_of_descriptors() { return errno == EMFILE || errno == ENFILE; }

// Opens `path` only if it is a regular file: opening a device or a FIFO has effects of its own.
Fd open_if_regular(const std::string& path, const Mapping* mapping) {
  const Fd handle(::open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  if (!handle || ::fstat(handle.get(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode) ||
      (mapping != nullptr && !is_file_of(handle.get(), status, *mapping))) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
    return {};
  }
  return Fd(::open(path_of(handle.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::string map_files_entry(Pid pid, const Mapping& mapping) {
  return proc_path(pid, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end));
}

}  // namespace

std::string status_field(Pid pid, std::string_view name) {
  const auto status = read_file(proc_path(pid, "status"), kLongestStatus);
  if (!status) return {};
  for (const std::string_view line : split(*status, '\n')) {
    if (line.starts_with(name)) return std::string(trim(line.substr(name.size())));
  }
  return {};
}

Result<> check_process(Pid pid) {
  const std::string leader = status_field(pid, "Tgid:");
  if (leader.empty()) {
    return Error{fmt::format("no process has pid {}", pid),
                 "look the pid up with pgrep, or select by --exe; pids are those of proctap's own "
                 "pid namespace"};
  }
  if (leader != std::to_string(pid)) {
    return Error{fmt::format("{} is a thread of process {}", pid, leader),
                 fmt::format("use -p {}, which covers all its threads", leader)};
  }
  if (!is_alive(pid)) {
    return Error{fmt::format("process {} has ended and is a zombie", pid),
                 "choose a running process"};
  }
  return {};
}

bool is_alive(Pid pid) {
  const std::string state = status_field(pid, "State:");
  if (state.empty()) return is_out_of_descriptors() && has_thread(pid, pid);
  return (state[0] != 'Z' && state[0] != 'X') || threads_of(pid).size() > 1;
}

bool has_executed(Pid pid) {
  constexpr std::uint64_t kForkedWithoutExec = 0x40;
  constexpr std::size_t kFlagsAfterName = 7;
  const auto stat = read_file(proc_path(pid, "stat"), kLongestStatus);
  if (!stat) return false;
  auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 1), ' ');
  return fields.size() > kFlagsAfterName &&
         (take_number(fields[kFlagsAfterName], 10) & kForkedWithoutExec) == 0;
}

bool is_stopped(Pid pid) {
  const std::string state = status_field(pid, "State:");
  return state.starts_with('T') || state.starts_with('t');
}

bool has_thread(Pid pid, Pid tid) {
  return ::access(proc_path(pid, fmt::format("task/{}", tid)).c_str(), F_OK) == 0;
}

std::vector<Pid> threads_of(Pid pid) { return numbered_entries(proc_path(pid, "task")); }

Pid live_thread(Pid pid) {
  if (!status_field(pid, "VmSize:").empty()) return pid;
  for (const Pid thread : threads_of(pid)) {
    if (!status_field(thread, "VmSize:").empty()) return thread;
  }
  return pid;
}

Result<std::string> read_command_line(Pid pid, std::size_t limit) {
  return read_memory_entry(pid, "cmdline", limit);
}

Result<std::string> read_environment(Pid pid, std::size_t limit) {
  return read_memory_entry(pid, "environ", limit);
}

Result<std::vector<Mapping>> read_mappings(Pid pid) {
  const auto maps = read_memory_entry(pid, "maps", kLongestMaps);
  if (!maps) {
    return Error{maps.error().cause, is_out_of_descriptors()
                                         ? "raise the limit on open files"
                                         : "another user's process needs root or CAP_SYS_PTRACE"};
  }
  std::vector<Mapping> mappings;
  mappings.reserve(static_cast<std::size_t>(std::ranges::count(*maps, '\n')));
  std::uint64_t anonymous_code_end = 0;
  for (const std::string_view line : split(*maps, '\n')) {
    auto mapping = parse_mapping(line);
    if (!mapping) continue;
    const bool has_file = mapping->inode != 0 && !mapping->path.empty();
    mapping->borders_anonymous_code = mapping->start == anonymous_code_end;
    if (mapping->executable &&
        (!has_file || is_mere_memory(*mapping) || mapping->path.starts_with("/memfd:"))) {
      anonymous_code_end = mapping->end;
      if (!mappings.empty() && mappings.back().end == mapping->start) {
        mappings.back().borders_anonymous_code = true;
      }
    }
    if (has_file) mappings.push_back(std::move(*mapping));
  }
  return mappings;
}

bool still_mapped(Pid pid, const Mapping& mapping) {
  char first = 0;
  return ::readlink(map_files_entry(pid, mapping).c_str(), &first, 1) > 0;
}

bool may_still_map(Pid pid, const Mapping& mapping) {
  const auto mappings = read_mappings(pid);
  if (!mappings) return is_alive(pid);
  return std::ranges::any_of(*mappings, [&](const Mapping& now) {
    return now.inode == mapping.inode && now.start < mapping.end && mapping.start < now.end;
  });
}

bool is_on_overlay(int fd) { return file_system_of(fd) == OVERLAYFS_SUPER_MAGIC; }

Result<Fd> open_mapped(Pid pid, const Mapping& mapping) {
  const auto open = [&](const std::string& path) { return open_if_regular(path, &mapping); };
  const std::string cause =
      fmt::format("cannot open {}, which process {} has mapped", mapping.path, pid);
  if (Fd file = open(map_files_entry(pid, mapping))) return file;
  if (is_out_of_descriptors()) return system_error(cause, errno, "raise the limit on open files");

  // That needs a capability, a live leader and a range that is still as it was.
  const Pid thread = live_thread(pid);
  for (const std::string& path :
       {proc_path(thread, "exe"), root_of(thread) + mapping.path, mapping.path}) {
    if (Fd file = open(path)) return file;
  }
  if (const auto mappings = read_mappings(thread)) {
    for (const Mapping& now : *mappings) {
      if (now.inode != mapping.inode || now.device != mapping.device) continue;
      // No check of the number: some file systems show another in stat than in maps.
      if (Fd file = open_if_regular(map_files_entry(thread, now), {})) return file;
    }
  }
  for (const int fd : numbered_entries(proc_path(thread, "fd"))) {
    if (Fd file = open(proc_path(thread, fmt::format("fd/{}", fd)))) return file;
  }
  return Error{cause,
               "another user's file needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, and a deleted "
               "one CAP_CHECKPOINT_RESTORE"};
}

Result<Fd> open_regular(const std::string& path) {
  if (Fd file = open_if_regular(path, {})) return file;
  const int code = errno;
  return system_error("cannot open " + path, code, "name an executable or a shared library");
}

std::string root_of(Pid pid) { return proc_path(pid, "root"); }

std::string_view without_deleted_mark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) path.remove_suffix(kMark.size());
  return path;
}

}  // namespace proctap::target
