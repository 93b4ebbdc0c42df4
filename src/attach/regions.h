// The code that one process has mapped from files that are open.
#pragma once

#include <cstdint>
#include <map>

#include "attach/code_file.h"
#include "stacks/code_map.h"
#include "target/procfs.h"

namespace proctap::attach {

struct Region {
  std::uint64_t start = 0, end = 0, offset = 0;
  SharedFile file;
};

// No two regions overlap.
class Regions {
 public:
  // A mapping takes the place of what was at its addresses.
  void map(const target::Mapping& mapping, const SharedFile& file);

  // One of the file's regions; null if it has none.
  [[nodiscard]] const Region* find(const CodeFile& file) const;

  // The same, for the thread that unwinds stacks.
  [[nodiscard]] std::shared_ptr<const stacks::CodeMap> code_map() const;

  // By their ends.
  [[nodiscard]] const std::map<std::uint64_t, Region>& all() const { return by_end_; }

 private:
  std::map<std::uint64_t, Region> by_end_;
  mutable std::shared_ptr<const stacks::CodeMap> code_map_;  // null until it is asked for
};

}  // namespace proctap::attach
