// The code that one process has mapped from files that are open.
//
// Files are armed as soon as they are mapped, while earlier hits may still be in the ring. So for
// the stacks of those, each region has its time, and one that is replaced is kept for a while.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "attach/code_file.h"
#include "stacks/code_map.h"
#include "target/procfs.h"

namespace proctap::attach {

struct Region {
  std::uint64_t start = 0, end = 0, offset = 0;
  SharedFile file;
  stacks::Lifetime lifetime{};
};

// No two regions overlap.
class Regions {
 public:
  // A mapping takes the place of what was at its addresses, which is kept if `time` is given.
  void map(const target::Mapping& mapping, const SharedFile& file,
           std::optional<std::uint64_t> time = {});
  // For a mapping of no known file: the regions at its addresses name no frames from then on.
  void cover(const target::Mapping& mapping, std::uint64_t time);
  // For regions that were read at `time`: takes over what the earlier ones know of the past.
  void succeed(const Regions& earlier, std::uint64_t time);
  void forget_before(std::uint64_t time);

  // What was mapped at that time.
  [[nodiscard]] Regions as_of(std::uint64_t time) const;
  [[nodiscard]] bool has_changed_since(std::uint64_t time) const { return changed_ns_ > time; }
  [[nodiscard]] bool has_former() const { return !former_.empty(); }
  // One that still names frames at the mapping's addresses; or null.
  [[nodiscard]] const Region* under(const target::Mapping& mapping) const;

  // One of the file's regions; null if it has none.
  [[nodiscard]] const Region* find(const CodeFile& file) const;

  // The same, for the thread that unwinds stacks.
  [[nodiscard]] std::shared_ptr<const stacks::CodeMap> code_map() const;

  // By their ends.
  [[nodiscard]] const std::map<std::uint64_t, Region>& all() const { return by_end_; }

 private:
  void keep_former(Region region, std::uint64_t until);
  void end_former(const target::Mapping& mapping, std::uint64_t time);

  std::map<std::uint64_t, Region> by_end_;
  std::vector<Region> former_;  // the oldest first
  std::uint64_t changed_ns_ = 0;
  mutable std::shared_ptr<const stacks::CodeMap> code_map_;  // null until it is asked for
};

}  // namespace proctap::attach
