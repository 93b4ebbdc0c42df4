#include "attach/regions.h"

#include "stacks/module.h"

namespace proctap::attach {
namespace {

// Past this the oldest is forgotten, and its hits get no names.
constexpr std::size_t kMostFormer = 1024;

stacks::CodeMap::Range range_of(const Region& region) {
  const CodeFile& file = *region.file;
  if (!file.module) {
    file.module =
        std::make_shared<stacks::Module>(file.fd.get(), file.origin, file.content.build_id);
  }
  return {region.start, region.end, region.offset, file.module, region.lifetime};
}

}  // namespace

void Regions::map(const target::Mapping& mapping, const SharedFile& file,
                  std::optional<std::uint64_t> time) {
  code_map_.reset();
  if (time) end_former(mapping, *time);
  auto old = by_end_.upper_bound(mapping.start);
  while (old != by_end_.end() && old->second.start < mapping.end) {
    const Region was = std::move(old->second);
    old = by_end_.erase(old);
    if (time) keep_former(was, *time);
    // Another file there means that all of this one was unmapped first.
    if (was.file != file) continue;
    if (was.start < mapping.start) {
      by_end_[mapping.start] = {was.start, mapping.start, was.offset, file, was.lifetime};
    }
    if (was.end > mapping.end) {
      by_end_[was.end] = {mapping.end, was.end, was.offset + (mapping.end - was.start), file,
                          was.lifetime};
    }
  }
  if (file->state == CodeFile::State::open) {
    by_end_[mapping.end] = {mapping.start, mapping.end, mapping.offset, file, {time.value_or(0)}};
  }
}

void Regions::cover(const target::Mapping& mapping, std::uint64_t time) {
  code_map_.reset();
  end_former(mapping, time);
  for (auto old = by_end_.upper_bound(mapping.start);
       old != by_end_.end() && old->second.start < mapping.end; ++old) {
    stacks::Lifetime& lifetime = old->second.lifetime;
    if (lifetime.since_ns < time && old->second.file->stamp.inode != mapping.inode) {
      lifetime.until_ns = std::min(lifetime.until_ns, time);
    }
  }
}

// /proc may have shown that a region was gone before the side band told of its successor.
void Regions::end_former(const target::Mapping& mapping, std::uint64_t time) {
  changed_ns_ = std::max(changed_ns_, time);
  for (Region& old : former_) {
    if (old.start < mapping.end && mapping.start < old.end) {
      old.lifetime.until_ns = std::min(old.lifetime.until_ns, time);
    }
  }
}

void Regions::keep_former(Region region, std::uint64_t until) {
  region.lifetime.until_ns = std::min(region.lifetime.until_ns, until);
  changed_ns_ = std::max(changed_ns_, until);
  if (former_.size() == kMostFormer) former_.erase(former_.begin());
  former_.push_back(std::move(region));
}

void Regions::succeed(const Regions& earlier, std::uint64_t time) {
  code_map_.reset();
  former_ = earlier.former_;
  changed_ns_ = earlier.changed_ns_;
  for (const auto& [end, old] : earlier.by_end_) {
    const auto now = by_end_.find(end);
    if (now != by_end_.end() && now->second.file == old.file && now->second.start == old.start &&
        now->second.offset == old.offset) {
      now->second.lifetime.since_ns = old.lifetime.since_ns;
    } else {
      keep_former(old, time);
    }
  }
}

void Regions::forget_before(std::uint64_t time) {
  code_map_.reset();
  std::erase_if(former_, [&](const Region& old) { return old.lifetime.until_ns < time; });
}

Regions Regions::as_of(std::uint64_t time) const {
  Regions then;
  const auto take = [&](const Region& region) {
    then.map({region.start, region.end, region.offset}, region.file);
  };
  for (const auto& [end, region] : by_end_) {
    if (region.lifetime.since_ns > time) continue;
    take(region);
    if (region.lifetime.until_ns <= time) then.cover({region.start, region.end}, time);
  }
  // As in CodeMap::find(), the oldest wins.
  for (auto old = former_.rbegin(); old != former_.rend(); ++old) {
    if (old->lifetime.covers(time)) take(*old);
  }
  return then;
}

const Region* Regions::under(const target::Mapping& mapping) const {
  for (auto old = by_end_.upper_bound(mapping.start);
       old != by_end_.end() && old->second.start < mapping.end; ++old) {
    if (old->second.lifetime.until_ns == UINT64_MAX) return &old->second;
  }
  return nullptr;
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
  for (const auto& [end, region] : by_end_) code.ranges.push_back(range_of(region));
  for (const Region& old : former_) {
    code.former.push_back(range_of(old));
    code.former_until_ns = std::max(code.former_until_ns, old.lifetime.until_ns);
  }
  return code_map_ = std::make_shared<const stacks::CodeMap>(std::move(code));
}

}  // namespace proctap::attach
