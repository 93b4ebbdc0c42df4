// A file's name within a directory that is held open.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/handle.h"
#include "proctap/error.h"

namespace proctap::output {

using FileStatus = struct stat;

inline bool same_file(const FileStatus& one, const FileStatus& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

// Whoever swaps the directory for a link later cannot steer writes and renames elsewhere.
struct Location {
  static Result<Location> of(const std::string& path);

  // What has this name now. A symbolic link is not followed.
  [[nodiscard]] std::optional<FileStatus> status(const std::string& suffix = {}) const;

  // Renames the file whose name ends in `from`. False, with errno set, on failure.
  [[nodiscard]] bool rename(const std::string& from, const std::string& to) const;

  std::string path;  // as it was given, for messages
  Fd directory;
  std::string name;
};

}  // namespace proctap::output
