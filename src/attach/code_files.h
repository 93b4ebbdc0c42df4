// Opens, reads and closes the files that targets run code from. Each is read once, however many
// processes map it, and is closed a second after the last SharedFile outside this class has gone.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "attach/code_file.h"
#include "base/clock.h"
#include "emit/emitter.h"
#include "kernel/inodes.h"
#include "sites/source.h"
#include "target/procfs.h"

namespace proctap::attach {

class CodeFiles {
 public:
  // `for_stacks` keeps the files without sites open too.
  CodeFiles(SiteSource source, bool for_stacks, kernel::Inodes& inodes, const Clock& clock,
            emit::Emitter& emitter)
      : source_(std::move(source)),
        for_stacks_(for_stacks),
        inodes_(inodes),
        clock_(clock),
        emitter_(emitter) {}

  // If `query` differs from the last, reads the open files anew and forgets the closed ones.
  // The process that first had a file may have ended, so `root_for` may give another root for it.
  using RootFinder = std::function<std::optional<std::string>(const CodeFile&)>;
  void choose_functions(const FunctionQuery& query, const RootFinder& root_for);

  // A file that cannot be parsed counts as one without sites, and is marked `unreadable`.
  Result<SharedFile> mapped(target::Pid pid, const target::Mapping& mapping);
  // For a mapping that cannot be opened: a known file on overlayfs with its path and inode number,
  // which it keeps in every mount of its layer; or null. It names frames, but rules out no gap.
  [[nodiscard]] SharedFile likely(const target::Mapping& mapping) const;
  // Given what mapped() has found: that file, or the one from before overlayfs copied it up, which
  // is null if it is not known.
  Result<SharedFile> version_mapped(target::Pid pid, const target::Mapping& mapping,
                                    const SharedFile& found);
  // A file that is not ELF is an error only if `must_be_elf`.
  Result<SharedFile> named(const std::string& path, bool must_be_elf);

  // Closes the file, so that the next look at it reads it anew.
  void mark_overwritten(const CodeFile& file);
  void close_unused();

 private:
  using OwnFile = std::shared_ptr<CodeFile>;

  OwnFile cached(const std::optional<FileStamp>& stamp);
  Result<OwnFile> read(Fd fd, elf::FileOrigin origin, bool must_be_elf);
  void read_content(CodeFile& file, int fd);
  OwnFile with_same_inode(const CodeFile& fresh);

  const SiteSource source_;
  FunctionQuery query_;
  const bool for_stacks_;
  kernel::Inodes& inodes_;
  const Clock& clock_;
  emit::Emitter& emitter_;
  std::map<FileStamp, OwnFile> by_stamp_;      // a file has one stamp for each overlay mount
  std::map<std::uint64_t, OwnFile> by_inode_;  // those with sites, by their probed inode
};

// As CodeFiles::mapped(), for one look at a process. A JIT can map one file many thousand times, so
// each is looked up once.
class MappedFiles {
 public:
  MappedFiles(CodeFiles& files, target::Pid pid) : files_(files), pid_(pid) {}

  // `mapping` must outlive this object.
  const Result<SharedFile>& of(const target::Mapping& mapping);

 private:
  using Key = std::tuple<std::uint64_t, std::uint64_t, std::string_view>;

  CodeFiles& files_;
  const target::Pid pid_;
  std::map<Key, Result<SharedFile>> known_;
};

}  // namespace proctap::attach
