// Following a path as a process with another root directory would.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/handle.h"

namespace proctap {

// The descriptors are O_PATH, so the file itself is not opened.
struct Located {
  Fd file, directory;
  std::string path;  // from the root, without symbolic links
};

// Neither ".." nor a symbolic link can lead out of `root`, whatever is renamed meanwhile. This does
// without openat2, which systemd's RestrictSUIDSGID forbids. None if there is no such file.
std::optional<Located> locate_in_root(const std::string& root, std::string_view path);

// A root such as /proc/12/root leads nowhere once its process has ended.
bool is_reachable_root(const std::string& root);

}  // namespace proctap
