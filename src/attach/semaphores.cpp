#include "attach/semaphores.h"

#include <algorithm>

namespace proctap::attach {

bool is_relocated(target::Pid pid, const CodeFile& file, std::uint64_t semaphore_offset) {
  const auto mappings = target::read_mappings(pid);
  if (!mappings) return false;
  const auto covers = [&](const target::Mapping& mapping) {
    return mapping.inode == file.stamp.inode && mapping.covers(semaphore_offset);
  };
  const auto counted = std::ranges::find_if(
      *mappings, [&](const auto& each) { return each.writable && covers(each); });
  if (counted == mappings->end() || counted == mappings->begin()) return false;
  return covers(*std::prev(counted)) && !std::prev(counted)->executable;
}

}  // namespace proctap::attach
