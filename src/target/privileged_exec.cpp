#include "target/privileged_exec.h"

#include <elf.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <bit>
#include <climits>
#include <cstdlib>
#include <filesystem>

#include "base/capabilities.h"
#include "target/tracee.h"
#include "target/users.h"

namespace proctap::target {
namespace {

constexpr std::uint64_t kWord = sizeof(std::uint64_t);

std::string read_path(Pid tid, std::uint64_t address) {
  std::string path;
  while (path.size() < PATH_MAX && path.find('\0') == std::string::npos) {
    const auto bytes =
        std::bit_cast<std::array<char, kWord>>(read_word(tid, address + path.size()).value_or(0));
    path.append(bytes.data(), bytes.size());
  }
  return path.substr(0, path.find('\0'));
}

bool leads_to_its_program(Pid tid, const std::string& path) {
  const std::filesystem::path process = fmt::format("/proc/{}", tid);
  std::error_code failed;
  return std::filesystem::equivalent(
      process / "exe",
      path.starts_with('/') ? root_of(tid) + path : (process / "cwd" / path).native(), failed);
}

}  // namespace

RealIds real_ids_for(const std::string& user) {
  if (!user.empty()) {
    if (const auto found = find_user(user)) return {found->uid, found->gid};
  }
  return {::getuid(), ::getgid()};
}

bool loses_privilege_if_held(const std::string& path, RealIds ids) {
  if (has_capability(CAP_SYS_PTRACE)) return false;
  struct stat file {};
  // The kernel hides a process whose program its user may not read, as some setuid ones are.
  if (::stat(path.c_str(), &file) != 0) return errno == EACCES;
  constexpr mode_t kSetGroup = S_ISGID | S_IXGRP;
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != ids.user) ||
         ((file.st_mode & kSetGroup) == kSetGroup && file.st_gid != ids.group) ||
         ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
}

bool loses_privilege_if_held(Pid tid) {
  if (has_capability(CAP_SYS_PTRACE)) return false;  // without reading the ids at every exec
  const auto first_in = [&](std::string_view field) {
    return static_cast<id_t>(std::strtoul(status_field(tid, field).c_str(), nullptr, 10));
  };
  return loses_privilege_if_held(fmt::format("/proc/{}/exe", tid),
                                 {first_in("Uid:"), first_in("Gid:")});
}

// The stack has the count of the arguments, their pointers, those of the environment, and then
// pairs of words from the kernel. Each list ends in a zero.
std::optional<ExecArguments> arguments_of_exec(Pid tid) {
  const auto registers = Registers::of(tid);
  const auto count = registers ? read_word(tid, registers->stack()) : std::nullopt;
  if (!count) return {};
  const std::uint64_t arguments = registers->stack() + kWord;
  const std::uint64_t environment = arguments + (*count + 1) * kWord;
  std::uint64_t pair = environment;
  while (read_word(tid, pair).value_or(0) != 0) pair += kWord;
  for (pair += kWord; const std::uint64_t type = read_word(tid, pair).value_or(AT_NULL);
       pair += 2 * kWord) {
    if (type != AT_EXECFN) continue;
    const std::uint64_t path = read_word(tid, pair + kWord).value_or(0);
    if (!leads_to_its_program(tid, read_path(tid, path))) break;
    return ExecArguments{path, arguments, environment};
  }
  return {};
}

}  // namespace proctap::target
