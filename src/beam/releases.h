// What differs between the releases of OTP. A VM of any other release is refused.
// tests/e2e/test_erlang_releases.py says how to add one.
#pragma once

#include <array>
#include <cstdint>

namespace proctap::beam {

// In a Port, from its owner, `connected`. What comes before that has a mutex, and so depends on the
// machine and the build.
struct PortOffsets {
  std::uint16_t caller, name, driver, data, state;
};

struct Release {
  unsigned otp;
  PortOffsets port;
  std::uint16_t entry_in_driver;  // erts_driver_t.entry
  std::uint8_t id_bits;           // _PID_DATA_SIZE
  std::uint8_t pid_number_bits;   // _PID_NUM_SIZE
  std::uint8_t mask_in_table;     // ErtsPTabReadOnlyData.pix_mask; 0 if ids are not rotated
};

inline constexpr PortOffsets kPortSince25{0x8, 0xf0, 0xf8, 0x100, 0x120};

inline constexpr std::array kReleases{
    Release{25, kPortSince25, 0x40, 28, 15, 0},   //
    Release{26, kPortSince25, 0x40, 60, 28, 24},  //
    Release{27, kPortSince25, 0x40, 60, 28, 24},  //
    Release{28, kPortSince25, 0x40, 60, 28, 24},  //
    Release{29, kPortSince25, 0x40, 60, 28, 24},
};

}  // namespace proctap::beam
