#include "attach/code_copy.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace proctap::attach {
namespace {

#ifdef __x86_64__
constexpr std::string_view kNop = "\x90", kBreakpoint = "\xcc";
constexpr std::uint64_t kLongestPatch = 10;  // a long nop can be turned into a call
#else
constexpr std::string_view kNop = "\x1f\x20\x03\xd5", kBreakpoint("\xa0\x00\x20\xd4", 4);
constexpr std::uint64_t kLongestPatch = 4;
#endif
constexpr std::uint64_t kContext = 64;  // bytes compared on each side of a site

std::string read_at(const Fd& fd, std::uint64_t position, std::uint64_t size) {
  std::string bytes(size, '\0');
  const ssize_t got = ::pread(fd.get(), bytes.data(), size, static_cast<off_t>(position));
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

// How many bytes the kernel has changed at a site; 0 if it has changed none.
std::size_t size_of_patch([[maybe_unused]] const CodeFile& file,
                          [[maybe_unused]] std::uint64_t offset, std::string_view original,
                          std::string_view copy) {
  if (copy == original) return 0;
  const bool is_breakpoint = copy.starts_with(kBreakpoint);
#ifdef __x86_64__
  // A long nop becomes a call, by way of a breakpoint. In 10 bytes, a move of the stack comes
  // first.
  constexpr std::string_view kCall = "\xe8", kMoveAndCall = "\x48\x8d\x64\x24\x80\xe8";
  constexpr std::string_view kNop5("\x0f\x1f\x44\x00\x00", 5);
  if (is_breakpoint || copy.starts_with(kCall) || copy.starts_with(kMoveAndCall)) {
    if (original.starts_with(kNop5)) return kNop5.size();
    const auto precedes = [&](const Site& site) {
      return site.long_nop_follows && site.offset + 1 == offset;
    };
    if (std::ranges::any_of(file.content.sites, precedes)) return kLongestPatch;
  }
#endif
  return is_breakpoint ? kBreakpoint.size() : 0;
}

}  // namespace

CodeCopy::CodeCopy(target::Pid pid, const CodeFile& file)
    : file_(file),
      memory_(::open(fmt::format("/proc/{}/mem", target::live_thread(pid)).c_str(),
                     O_RDWR | O_CLOEXEC)) {
  for (const Site& site : file.content.sites) {
    offsets_.push_back(site.offset);
    if (site.long_nop_follows) offsets_.push_back(site.offset + 1);
  }
  std::ranges::sort(offsets_);
}

bool CodeCopy::may_be_patched(std::uint64_t offset) const {
  const auto after = std::ranges::upper_bound(offsets_, offset);
  return after != offsets_.begin() && offset - *std::prev(after) < kLongestPatch;
}

CodeCopy::Repair CodeCopy::repair(std::uint64_t address, std::uint64_t offset) {
  // The neighbouring pages need not have been copied.
  const auto page = static_cast<std::uint64_t>(::getpagesize());
  const std::uint64_t before = std::min(kContext, offset % page);
  const std::uint64_t after = std::clamp(page - offset % page, kLongestPatch, kContext);
  const std::string original = read_at(file_.fd, offset - before, before + after);
  const std::string copy = read_at(memory_, address - before, original.size());
  // A breakpoint that the file itself has is the program's own.
  if (copy.size() <= before || original.substr(before).starts_with(kBreakpoint)) {
    return Repair::not_a_copy;
  }
  for (std::size_t i = 0; i < copy.size(); ++i) {
    if (copy[i] != original[i] && !may_be_patched(offset - before + i)) return Repair::not_a_copy;
  }
  const std::string patched = copy.substr(before, kLongestPatch);
  std::string wanted = original.substr(before, patched.size());
  const std::size_t size = size_of_patch(file_, offset, wanted, patched);
  // Any other difference is the program's own, or belongs to the next site.
  if (size == 0) {
    return patched.starts_with(wanted.substr(0, kBreakpoint.size())) ? Repair::clean
                                                                     : Repair::not_a_copy;
  }
  wanted.resize(std::min(size, wanted.size()));
  return ::pwrite(memory_.get(), wanted.data(), wanted.size(), static_cast<off_t>(address)) > 0
             ? Repair::clean
             : Repair::unwritable;
}

std::optional<std::uint64_t> CodeCopy::size_if_nop(std::uint64_t offset) const {
  if (read_at(file_.fd, offset, kNop.size()) != kNop) return {};
  return kNop.size();
}

}  // namespace proctap::attach
