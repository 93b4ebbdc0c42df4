#include "stacks/perf_map.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <charconv>

#include "base/clock.h"
#include "base/fd_path.h"
#include "base/in_root.h"
#include "base/text.h"
#include "target/procfs.h"

namespace proctap::stacks {
namespace {

constexpr std::size_t kLongestLine = 1024;  // a longer one's name is cut
constexpr std::size_t kEntrySize = 96;
constexpr std::uint64_t kMostAtOnce = std::uint64_t{256} << 20U;  // of more, the last are read

std::optional<std::uint64_t> take_number(std::string_view& text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t number = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number, 16);
  if (error != std::errc() || end == last || (*end != ' ' && *end != '\t')) return {};
  text = trim({end, last});
  return number;
}

std::string read_at(int fd, std::uint64_t position, std::size_t size) {
  std::string bytes(size, '\0');
  const ssize_t got = ::pread(fd, bytes.data(), size, static_cast<off_t>(position));
  bytes.resize(got > 0 ? static_cast<std::size_t>(got) : 0);
  return bytes;
}

}  // namespace

Fd open_perf_map(const Owner& owner) {
  std::string root = target::root_of(target::live_thread(owner.pid));
  if (::faccessat(AT_FDCWD, root.c_str(), F_OK, AT_EACCESS) != 0 && owner.ns_pid == 0)
    root.assign(1, '/');  // it has ended
  const auto folder = locate_in_root(root, "/tmp");
  if (!folder) return {};
  const std::string name = fmt::format("perf-{}.map", owner.ns_pid != 0 ? owner.ns_pid : owner.pid);
  // O_PATH, since merely opening a FIFO or a device can block or have effects.
  const Fd place(::openat(folder->file.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!place || ::fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};

  // Anyone can write to /tmp, and an earlier process with this pid may have. Times of files can be
  // a second coarse.
  const std::uint64_t began = clock_ns(CLOCK_REALTIME) - (boot_now() - owner.start_ns);
  if ((status.st_uid != owner.uid && status.st_uid != 0) || status.st_nlink > 1 ||
      nanoseconds_in(status.st_mtim) + kSecond < began) {
    return {};
  }
  return Fd(::open(path_of(place.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

void PerfMap::update(int fd) {
  struct stat status {};
  if (::fstat(fd, &status) != 0) return;
  if (read_at(fd, position_ - last_read_.size(), last_read_.size()) != last_read_) *this = {};
  const auto end = static_cast<std::uint64_t>(status.st_size);
  if (end > position_ + kMostAtOnce) {
    position_ = end - kMostAtOnce;
    last_read_.clear();
    line_.assign(1, '?');  // which makes the rest of this line count for nothing
  }
  while (position_ < end) {
    const std::string bytes =
        read_at(fd, position_, std::min<std::uint64_t>(end - position_, 65536));
    if (bytes.empty()) break;
    position_ += bytes.size();
    last_read_ = bytes.substr(bytes.size() - std::min(bytes.size(), kLongestLine));
    for (std::string_view rest = bytes;;) {
      const std::size_t length = rest.find('\n');
      line_ += rest.substr(0, std::min(length, kLongestLine - line_.size()));
      if (length == std::string_view::npos) break;
      add(line_);
      line_.clear();
      rest.remove_prefix(length + 1);
    }
  }
}

void PerfMap::add(std::string_view line) {
  line = trim(line);
  const auto start = take_number(line);
  const auto size = take_number(line);
  if (!start || !size || *start + *size <= *start || line.empty()) return;
  if (size_ > kMostBytes) {
    by_end_.clear();
    size_ = 0;
  }
  auto old = by_end_.upper_bound(*start);
  while (old != by_end_.end() && old->second.start < *start + *size) {
    size_ -= kEntrySize + old->second.name.size();
    old = by_end_.erase(old);
  }
  by_end_.emplace_hint(old, *start + *size, Entry{*start, std::string(line)});
  size_ += kEntrySize + line.size();
}

SharedPlace PerfMap::find(std::uint64_t address, bool is_return_address) const {
  const std::uint64_t inside = address - (is_return_address ? 1 : 0);
  const auto found = by_end_.upper_bound(inside);
  if (found == by_end_.end() || found->second.start > inside) return nullptr;
  return std::make_shared<const Place>(
      Place{.offset = address - found->second.start, .calls = {{found->second.name}}});
}

}  // namespace proctap::stacks
