#include "report/read/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <utility>

#include "base/clock.h"
#include "report/words.h"

namespace proctap::report {
namespace {

constexpr std::uint64_t kStepBytes = std::uint64_t{1} << 20U;
constexpr std::uint64_t kRedrawNs = 100 * kMillisecond;
constexpr std::uint64_t kBarWidth = 30;

// A line that wrapped could not be redrawn in place.
void replace_line(std::string_view text) {
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    text = text.substr(0, size.ws_col - 1U);
  }
  static_cast<void>(std::fputs(fmt::format("\r{}\x1b[K", text).c_str(), stderr));
}

}  // namespace

Progress::Progress(std::optional<std::uint64_t> total_bytes)
    : total_bytes_(total_bytes),
      next_bytes_(::isatty(STDERR_FILENO) != 0 ? kStepBytes
                                               : std::numeric_limits<std::uint64_t>::max()) {}

void Progress::clear() {
  if (std::exchange(drawn_, false)) replace_line("");
}

void Progress::draw(std::uint64_t bytes, std::uint64_t events) {
  next_bytes_ = bytes + kStepBytes;
  const std::uint64_t now = boot_now();
  if (now < next_ns_) return;
  next_ns_ = now + kRedrawNs;
  std::string bar;
  if (total_bytes_) {
    const std::uint64_t percent = 100 * bytes / std::max(bytes, *total_bytes_);
    bar = fmt::format("[{:{}}] {:3}%  ", std::string(percent * kBarWidth / 100, '#'), kBarWidth,
                      percent);
  }
  replace_line(fmt::format("{}{}, {}", bar, size_text(bytes), counted(events, "event")));
  drawn_ = true;
}

}  // namespace proctap::report
