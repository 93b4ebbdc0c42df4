// What the static binary has in place of the functions of glibc that load libraries. Those would
// be the host's, made for another glibc than the one in this binary, and could crash it.
// The linker's --wrap sends each call of NAME to __wrap_NAME.

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <span>
#include <string_view>
#include <vector>

namespace {

// The first account in /etc/passwd that is wanted, with the results of getpwnam_r.
template <typename Predicate>
int find_account(Predicate is_wanted, passwd* account, std::span<char> strings, passwd** found) {
  *found = nullptr;
  std::FILE* file = std::fopen("/etc/passwd", "re");
  if (file == nullptr) return errno;
  int error = 0;
  do {
    error = ::fgetpwent_r(file, account, strings.data(), strings.size(), found);
  } while (error == 0 && !is_wanted(*account));
  static_cast<void>(std::fclose(file));
  return error == ENOENT ? 0 : error;
}

bool has_member(const group& entry, std::string_view user) {
  for (char** member = entry.gr_mem; *member != nullptr; ++member) {
    if (*member == user) return true;
  }
  return false;
}

std::vector<gid_t> groups_of(std::string_view user, gid_t primary) {
  std::vector<gid_t> groups{primary};
  std::FILE* file = std::fopen("/etc/group", "re");
  if (file == nullptr) return groups;
  // Unlike fgetgrent_r, this takes a group of any size. No other thread reads groups.
  while (const group* entry = ::fgetgrent(file)) {
    if (has_member(*entry, user) && std::ranges::count(groups, entry->gr_gid) == 0) {
      groups.push_back(entry->gr_gid);
    }
  }
  static_cast<void>(std::fclose(file));
  return groups;
}

}  // namespace

extern "C" {

// ncurses would load a library for the console's mouse.
void* __wrap_dlopen(const char* /*file*/, int /*mode*/) { return nullptr; }

// glibc would load a converter for a locale that is neither ASCII nor UTF-8, and now takes ASCII.
void* __wrap___libc_dlopen_mode(const char* /*file*/, int /*mode*/) { return nullptr; }

int __wrap_getpwnam_r(const char* name, passwd* account, char* strings, std::size_t size,
                      passwd** found) {
  return find_account([&](const passwd& each) { return each.pw_name == std::string_view(name); },
                      account, {strings, size}, found);
}

int __wrap_getpwuid_r(uid_t uid, passwd* account, char* strings, std::size_t size, passwd** found) {
  return find_account([&](const passwd& each) { return each.pw_uid == uid; }, account,
                      {strings, size}, found);
}

int __wrap_getgrouplist(const char* user, gid_t primary, gid_t* groups, int* count) {
  const std::vector<gid_t> all = groups_of(user, primary);
  const int room = *count;
  *count = static_cast<int>(all.size());
  std::copy_n(all.begin(), std::min(room, *count), groups);
  return *count <= room ? *count : -1;
}

}  // extern "C"
