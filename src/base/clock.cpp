#include "base/clock.h"

#include <filesystem>
#include <fstream>
#include <string>

namespace proctap {
namespace {

// The file tells of the namespace for our children, which is nearly always our own.
std::int64_t namespace_offset_ns() {
  std::error_code failed;
  if (std::filesystem::read_symlink("/proc/self/ns/time", failed) !=
      std::filesystem::read_symlink("/proc/self/ns/time_for_children", failed)) {
    return 0;
  }
  std::ifstream offsets("/proc/self/timens_offsets");
  std::string clock;
  for (std::int64_t seconds = 0, nanoseconds = 0; offsets >> clock >> seconds >> nanoseconds;) {
    if (clock == "boottime") return seconds * std::int64_t{kSecond} + nanoseconds;
  }
  return 0;
}

}  // namespace

std::uint64_t boot_now() {
  static const std::int64_t offset = namespace_offset_ns();
  return clock_ns(CLOCK_BOOTTIME) - static_cast<std::uint64_t>(offset);
}

}  // namespace proctap
