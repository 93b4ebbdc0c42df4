// The code that one process has mapped from files that are open.
#pragma once

#include <cstdint>
#include <map>

#include "attach/code_file.h"
#include "hits/code_map.h"
#include "target/procfs.h"

namespace proctap::attach {

struct Region {
  std::uint64_t start = 0, end = 0, offset = 0;
  SharedFile file;
};

// No two regions overlap.
class Regions final : public hits::CodeMap {
 public:
  // A mapping takes the place of what was at its addresses.
  void map(const target::Mapping& mapping, const SharedFile& file);

  // One of the file's regions; null if it has none.
  [[nodiscard]] const Region* find(const CodeFile& file) const;

  [[nodiscard]] Frame resolve(std::uint64_t address, bool is_return_address) const override;

  // By their ends.
  [[nodiscard]] const std::map<std::uint64_t, Region>& all() const { return by_end_; }

 private:
  std::map<std::uint64_t, Region> by_end_;
};

}  // namespace proctap::attach
