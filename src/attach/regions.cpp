#include "attach/regions.h"

#include "stacks/module.h"

namespace proctap::attach {

void Regions::map(const target::Mapping& mapping, const SharedFile& file) {
  code_map_.reset();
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

std::shared_ptr<const stacks::CodeMap> Regions::code_map() const {
  if (code_map_) return code_map_;
  stacks::CodeMap code;
  for (const auto& [end, region] : by_end_) {
    const CodeFile& file = *region.file;
    if (!file.module) {
      file.module =
          std::make_shared<stacks::Module>(file.fd.get(), file.origin, file.content.build_id);
    }
    code.ranges.push_back({region.start, end, region.offset, file.module});
  }
  return code_map_ = std::make_shared<const stacks::CodeMap>(std::move(code));
}

}  // namespace proctap::attach
