// A file that targets run code from, as it was when it was read.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/handle.h"
#include "elf/origin.h"
#include "kernel/inodes.h"
#include "sites/site.h"
#include "stacks/code_map.h"

namespace proctap::attach {

// Inode numbers are reused and files are overwritten, so a file is known by all of these.
struct FileStamp {
  std::uint64_t device = 0, inode = 0, size = 0, modified_ns = 0, changed_ns = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the implicit comparison with 0 for a pointer
  auto operator<=>(const FileStamp&) const = default;
};

std::optional<FileStamp> stamp_of(const std::string& path);
FileStamp stamp_of(int fd);

// Only CodeFiles makes one, or changes what is not `mutable`.
struct CodeFile {
  enum class State : std::uint8_t {
    passed_over,  // it has no sites and no stack needs it, so it is closed
    open,
    overwritten,  // closed for good; what is there now is read as another CodeFile
  };

  elf::FileOrigin origin;
  FileStamp stamp;
  State state = State::passed_over;
  FileSites content{};
  std::optional<Error> unreadable{};  // why its sites are not known
  Fd fd{};
  bool on_overlay = false;
  std::uint64_t generation = 0;    // of its inode, if a mapping has shown that
  std::uint64_t probed_inode = 0;  // if it has sites
  std::uint64_t used_ns = 0;
  mutable std::shared_ptr<stacks::Module> module{};  // made when a stack first needs it
  mutable bool explained = false;                    // --explain has told of it

  [[nodiscard]] bool has_sites() const {
    return state == State::open && (!content.sites.empty() || !content.skipped.empty());
  }
  // Whether its content is no longer what was read.
  [[nodiscard]] bool has_changed() const;
  // Whether its path leads to it in our own mount namespace.
  [[nodiscard]] bool is_reachable() const;
};

using SharedFile = std::shared_ptr<const CodeFile>;

// overlayfs copies a file to its upper layer at the first change, a chmod too. Processes keep the
// old inode, but every path and descriptor then leads to the new one, and so would a new link.
bool is_copied_up(const CodeFile& file, kernel::Inodes& inodes);
Error copied_up_error();

}  // namespace proctap::attach
