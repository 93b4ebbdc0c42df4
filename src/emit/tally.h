// What became of an event, and how the hits that it stands for are counted once that is known.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace proctap::emit {

enum class Fate : std::uint8_t { written, filtered, lost };

// A small lambda that takes a Fate. Unlike a std::function it can be copied as plain bytes, which
// is how the flight recorder keeps it.
class Tally {
 public:
  Tally() = default;

  template <std::invocable<Fate> Count>
  explicit Tally(const Count& count)
      : call_([](const Captures& captures, Fate fate) {
          std::array<char, sizeof(Count)> bytes;
          std::memcpy(bytes.data(), captures.data(), sizeof(Count));
          std::bit_cast<Count>(bytes)(fate);
        }) {
    static_assert(std::is_trivially_copyable_v<Count> && sizeof(Count) <= sizeof(Captures));
    std::memcpy(captures_.data(), &count, sizeof(Count));
  }

  explicit operator bool() const { return call_ != nullptr; }
  void operator()(Fate fate) const { call_(captures_, fate); }

 private:
  using Captures = std::array<char, 24>;

  void (*call_)(const Captures& captures, Fate fate) = nullptr;
  Captures captures_{};
};

}  // namespace proctap::emit
