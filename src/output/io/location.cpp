#include "output/io/location.h"

#include <fcntl.h>

#include <cstdio>

#include "base/errors.h"

namespace proctap::output {

Result<Location> Location::of(const std::string& path) {
  const std::size_t name_start = path.rfind('/') + 1;  // 0 if there is no slash
  const std::string parent = name_start == 0 ? "." : path.substr(0, name_start);
  Fd directory(::open(parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory) {
    const int code = errno;
    return system_error("cannot write " + path, code,
                        code == ENOENT ? "create the directory " + parent + " first" : "");
  }
  return Location{path, std::move(directory),
                  name_start == path.size() ? "." : path.substr(name_start)};
}

std::optional<FileStatus> Location::status(const std::string& suffix) const {
  FileStatus found{};
  if (::fstatat(directory.get(), (name + suffix).c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) {
    return std::nullopt;
  }
  return found;
}

bool Location::rename(const std::string& from, const std::string& to) const {
  return ::renameat(directory.get(), (name + from).c_str(), directory.get(), (name + to).c_str()) ==
         0;
}

}  // namespace proctap::output
