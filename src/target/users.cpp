#include "target/users.h"

#include <grp.h>
#include <pwd.h>

#include <charconv>

#include "base/errors.h"
#include "base/linkage.h"

namespace proctap::target {

Result<User> find_user(const std::string& name_or_number) {
  uid_t number = 0;
  const char* end = name_or_number.data() + name_or_number.size();
  const auto parsed = std::from_chars(name_or_number.data(), end, number);
  const bool numeric =
      parsed.ec == std::errc() && parsed.ptr == end && number != static_cast<uid_t>(-1);

  passwd account{};
  passwd* found = nullptr;
  std::vector<char> strings(65536);
  if (numeric) {
    ::getpwuid_r(number, &account, strings.data(), strings.size(), &found);
  } else {
    ::getpwnam_r(name_or_number.c_str(), &account, strings.data(), strings.size(), &found);
  }
  if (found == nullptr) {
    if (numeric) return User{number, number};
    return usage_error("there is no user '" + name_or_number + "'",
                       is_linked_statically()
                           ? "the static binary knows only the users in /etc/passwd; give a uid"
                           : "give a user's name or a uid");
  }

  User user{account.pw_uid, account.pw_gid, {}, account.pw_name, account.pw_dir};
  int count = 0;
  while (::getgrouplist(account.pw_name, user.gid, user.groups.data(), &count) < 0) {
    user.groups.resize(static_cast<std::size_t>(count));
  }
  return user;
}

}  // namespace proctap::target
