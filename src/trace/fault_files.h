// Finds the files that a fault's stack runs through, although its process may be gone.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "attach/code_file.h"
#include "base/clock.h"
#include "stacks/code_map.h"
#include "trace/sent_ahead.h"

namespace proctap::trace {

class FaultFiles {
 public:
  explicit FaultFiles(const Clock& clock) : clock_(clock) {}

  // A container's files can be reached only through a process in it, and a crash often ends them
  // all. So this keeps the root of a process in one open, once for all that share it. Call it when
  // the process is found and after each exec.
  void keep_root(process::Target& process);

  // Opens only the files that a register or a word of the stack points into, and that `known`
  // lacks. `known` may be null. One that is not found still gives its frames a path and an offset.
  std::shared_ptr<const stacks::CodeMap> code_of(const process::Target& process,
                                                 const wire_fault& fault, std::int64_t unix_ns,
                                                 const Enclosures& sent,
                                                 const stacks::CodeMap* known);

  // A file's symbols are kept for a while, so that a crash loop does not read them each time.
  void release_unused();

 private:
  struct Kept {
    std::shared_ptr<stacks::Module> module;
    std::uint64_t used_ns = 0;
  };

  std::shared_ptr<stacks::Module> module_of(const CodeMapping& mapping, const Fd* kept_root,
                                            const wire_fault& fault, std::int64_t unix_ns);

  const Clock& clock_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<const Fd>>
      roots_;                                                       // by device and inode
  std::map<std::pair<attach::FileStamp, std::string>, Kept> kept_;  // and the path
};

}  // namespace proctap::trace
