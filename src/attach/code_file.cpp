#include "attach/code_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd_path.h"

namespace proctap::attach {
namespace {

FileStamp stamp_from(const struct stat& status) {
  return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
          nanoseconds_in(status.st_mtim), nanoseconds_in(status.st_ctim)};
}

}  // namespace

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {};
  return stamp_from(status);
}

FileStamp stamp_of(int fd) {
  struct stat status {};
  ::fstat(fd, &status);
  return stamp_from(status);
}

bool CodeFile::has_changed() const {
  const FileStamp now = stamp_of(fd.get());
  return now.size != stamp.size || now.modified_ns != stamp.modified_ns;
}

bool CodeFile::is_reachable() const {
  const auto there = stamp_of(origin.path);
  return there && there->device == stamp.device && there->inode == stamp.inode;
}

bool is_copied_up(const CodeFile& file, kernel::Inodes& inodes) {
  if (!file.on_overlay || file.probed_inode == 0) return false;
  const Fd now(::open(path_of(file.fd.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const std::uint64_t inode = now ? inodes.probed_inode_of(now.get()) : 0;
  return inode != 0 && inode != file.probed_inode;
}

Error copied_up_error() {
  return {"overlayfs has copied the file up since the process mapped it", "restart the process"};
}

}  // namespace proctap::attach
