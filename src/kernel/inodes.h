// What the kernel knows about a file, and stat(2) does not tell.
#pragma once

#include <cstdint>

namespace proctap::kernel {

class Inodes {
 public:
  virtual ~Inodes() = default;

  // An inode's identity, which holds for as long as the descriptor is open. The second is that of
  // the inode that uprobes are keyed on, which differs under overlayfs. Both are 0 on failure.
  virtual std::uint64_t inode_of(int fd) = 0;
  virtual std::uint64_t probed_inode_of(int fd) = 0;
  // The probed inode of what a process has mapped at that address; 0 if that cannot be told.
  virtual std::uint64_t inode_mapped_at(std::int32_t pid, std::uint64_t address) = 0;

  // Whether any process has the file open for writing.
  virtual bool has_writer(int fd) = 0;
};

}  // namespace proctap::kernel
