// Clocks, in nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>

namespace proctap {

inline constexpr std::uint64_t kMillisecond = 1'000'000;
inline constexpr std::uint64_t kSecond = 1'000'000'000;

inline std::uint64_t nanoseconds_in(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * kSecond +
         static_cast<std::uint64_t>(time.tv_nsec);
}

inline std::uint64_t clock_ns(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return nanoseconds_in(now);
}

// CLOCK_BOOTTIME as the kernel's records have it: without the offset of a time namespace.
std::uint64_t boot_now();

// The time of boot_now(), for a part whose tests set the time themselves.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual std::uint64_t now() const { return boot_now(); }
};

}  // namespace proctap
