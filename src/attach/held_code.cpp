#include "attach/held_code.h"

#include <algorithm>

#include "attach/code_copy.h"

namespace proctap::attach {
namespace {

using Kind = target::HoldQuestion::Kind;
using Repair = CodeCopy::Repair;

bool overlaps(const target::HoldQuestion& question, std::uint64_t start, std::uint64_t end) {
  return question.start < end && start < question.end;
}

bool is_the_file(std::span<const target::Mapping> mappings, const CodeFile& file,
                 std::uint64_t address) {
  const auto mapping = std::ranges::upper_bound(mappings, address, {}, &target::Mapping::end);
  return mapping != mappings.end() && mapping->start <= address &&
         (mapping->inode == file.stamp.inode || mapping->path == file.origin.path);
}

}  // namespace

target::HoldAnswer HeldCode::answer(const target::HoldQuestion& question) {
  target::HoldAnswer answer;
  for (const Region& region : spaces_.armed_regions_ever(question.pid)) {
    const Plan* plan = attachments_.plan(region.file);
    answer.has_armed_code = true;
    answer.arms_each_child |= plan != nullptr && plan->scope == Scope::process;
    if (question.kind == Kind::trap) {
      if (!answer.resume_at) repair_trap(question, region, answer);
    } else if (overlaps(question, region.start, region.end)) {
      repair_range(question, region, answer);
    }
  }
  if (question.kind == Kind::exec || question.kind == Kind::mapping) {
    answer.is_plain = is_plain(question);
  }
  return answer;
}

bool HeldCode::is_plain(const target::HoldQuestion& question) {
  const auto mappings = target::read_mappings(question.pid);
  if (!mappings) return false;
  bool found = false;
  for (const target::Mapping& mapping : *mappings) {
    if (!mapping.executable) continue;
    if (question.kind != Kind::exec && !overlaps(question, mapping.start, mapping.end)) continue;
    const auto file = files_.mapped(question.pid, mapping);
    if (!file || (*file)->unreadable || attachments_.plan(*file) != nullptr) return false;
    found = true;
  }
  return found;
}

// Something has been put where armed code was. If that is a copy, it is cleaned before it runs, so
// that it outlives the hold.
void HeldCode::repair_range(const target::HoldQuestion& question, const Region& region,
                            target::HoldAnswer& answer) {
  const auto mappings = target::read_mappings(question.pid);
  if (!mappings) return;
  const CodeFile& file = *region.file;
  CodeCopy copy(question.pid, file);
  for (const std::uint64_t offset : copy.offsets()) {
    const std::uint64_t address = region.start + (offset - region.offset);
    if (address < region.start || address >= region.end ||
        !overlaps(question, address, address + 1) || is_the_file(*mappings, file, address)) {
      continue;
    }
    const Repair repair = copy.repair(address, offset);
    if (repair != Repair::not_a_copy) spaces_.on_copied_code(question.pid, file.origin.path);
    answer.keeps_breakpoints |= repair == Repair::unwritable;
  }
}

// The copy may be anywhere, as long as it has kept its place within a page.
void HeldCode::repair_trap(const target::HoldQuestion& question, const Region& region,
                           target::HoldAnswer& answer) {
  const auto page = static_cast<std::uint64_t>(::getpagesize());
  CodeCopy copy(question.pid, *region.file);
  for (const std::uint64_t offset : copy.offsets()) {
    if (offset % page != question.start % page) continue;
    const Repair repair = copy.repair(question.start, offset);
    if (repair == Repair::not_a_copy) continue;
    spaces_.on_copied_code(question.pid, region.file->origin.path);
    if (repair == Repair::unwritable) {
      answer.keeps_breakpoints = true;
      if (const auto size = copy.size_if_nop(offset)) answer.resume_at = question.start + *size;
      return;
    }
    answer.resume_at = question.start;
    // Any other site in the same copy may be reached only after the hold.
    if (const auto mappings = target::read_mappings(question.pid)) {
      for (const std::uint64_t other : copy.offsets()) {
        const std::uint64_t address = question.start + (other - offset);
        if (!is_the_file(*mappings, *region.file, address)) copy.repair(address, other);
      }
    }
    return;
  }
}

}  // namespace proctap::attach
