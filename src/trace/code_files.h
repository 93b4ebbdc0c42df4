// The files that targets run code from. Each is read once, however many processes map it.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/handle.h"
#include "elf/origin.h"
#include "elf/symbolizer.h"
#include "kernel/programs.h"
#include "sites/site.h"
#include "target/procfs.h"
#include "trace/emitter.h"

namespace proctap::trace {

// Inode numbers are reused and files are overwritten, so a file is known by all of these.
struct FileStamp {
  std::uint64_t device = 0, inode = 0, size = 0, modified_ns = 0, changed_ns = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the implicit comparison with 0 for a pointer
  auto operator<=>(const FileStamp&) const = default;
};

struct CodeFile {
  elf::FileOrigin origin;
  FileStamp stamp;
  FileSites content{};
  std::shared_ptr<const Fd> fd{};  // only if it has markers, or stacks are wanted
  std::uint64_t probed_inode = 0;
  std::uint64_t used_ns = 0;
  bool explained = false;
  std::optional<Result<elf::Symbolizer>> symbols{};  // read when first needed

  // Whether its content is no longer what was read.
  [[nodiscard]] bool has_changed() const;
  // Whether its path leads to it in our own mount namespace.
  [[nodiscard]] bool is_reachable() const;
  // The descriptor, and with it the lease, ends when the last link to the file has.
  void close() { fd = std::make_shared<const Fd>(); }
};

using SharedFile = std::shared_ptr<CodeFile>;

class CodeFiles {
 public:
  CodeFiles(kernel::Programs& programs, Emitter& emitter)
      : programs_(programs), emitter_(emitter) {}

  // A mapped file that cannot be parsed gets a warning, and counts as one without markers.
  Result<SharedFile> mapped(target::Pid pid, const target::Mapping& mapping);
  // A file that is not ELF is an error only if `must_be_elf`.
  Result<SharedFile> named(const std::string& path, bool must_be_elf);

  // The next look reads it anew.
  void forget(const CodeFile& file);
  // Closes the files that nothing else refers to.
  void trim(std::uint64_t now);

 private:
  SharedFile cached(const std::optional<FileStamp>& stamp);
  Result<SharedFile> admit(Fd fd, elf::FileOrigin origin, bool strict);
  SharedFile same_inode(const CodeFile& fresh);

  kernel::Programs& programs_;
  Emitter& emitter_;
  std::map<FileStamp, SharedFile> by_stamp_;
  std::map<std::uint64_t, SharedFile> by_inode_;  // those with markers
};

}  // namespace proctap::trace
