#include "attach/regions.h"

namespace proctap::attach {

void Regions::map(const target::Mapping& mapping, const SharedFile& file) {
  auto old = by_end_.upper_bound(mapping.start);
  while (old != by_end_.end() && old->second.start < mapping.end) {
    const Region was = std::move(old->second);
    old = by_end_.erase(old);
    // Another file there means that all of this one was unmapped first.
    if (was.file != file) continue;
    if (was.start < mapping.start) {
      by_end_[mapping.start] = {was.start, mapping.start, was.offset, file};
    }
    if (was.end > mapping.end) {
      by_end_[was.end] = {mapping.end, was.end, was.offset + (mapping.end - was.start), file};
    }
  }
  if (file->state == CodeFile::State::open) {
    by_end_[mapping.end] = {mapping.start, mapping.end, mapping.offset, file};
  }
}

const Region* Regions::find(const CodeFile& file) const {
  for (const auto& [end, region] : by_end_) {
    if (region.file.get() == &file) return &region;
  }
  return nullptr;
}

Frame Regions::resolve(std::uint64_t address, bool is_return_address) const {
  const std::uint64_t back = is_return_address ? 1 : 0;
  const auto found = by_end_.upper_bound(address - back);
  if (found == by_end_.end() || found->second.start > address - back) return {address};
  const Region& region = found->second;
  const CodeFile& file = *region.file;
  Frame frame{address, file.origin.path, {}, address - region.start + region.offset};
  if (!file.symbols) file.symbols = elf::Symbolizer::read(file.fd.get(), file.origin);
  if (const auto symbol =
          *file.symbols ? (*file.symbols)->find(frame.offset - back) : std::nullopt) {
    frame.function = symbol->function;
    frame.offset = symbol->offset + back;
  }
  return frame;
}

}  // namespace proctap::attach
