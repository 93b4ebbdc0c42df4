// What a site in a function has besides that which a marker's has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proctap/marker.h"

namespace proctap {

inline constexpr const char* kFunctionProvider = "function";

// A site's part in a call. A call is known by its frame: the stack pointer at its first
// instruction.
struct CallStep {
  enum class Kind : std::uint8_t {
    entry,
    exit,
    // The call is about to pass an entry that is no new call: that of a part of the function which
    // was split off, or its own at the head of a loop.
    pass,
    no_pass,  // a branch that would have done so was not taken
  };

  Kind kind = Kind::entry;
  bool in_span = false;
  bool in_goroutine = false;      // whose stack can move
  bool can_be_passed = false;     // an entry: some `pass` leads to it
  bool can_be_repeated = false;   // an entry: tail calls can lead back to it
  std::uint8_t variant = 0;       // tells apart the functions that share a name
  std::int32_t frame_offset = 0;  // from the stack pointer
  // A pass: from this site to the entry's. An exit by a jump, whose last operand is its
  // destination: from this site to the `extent` bytes in which a destination ends no call.
  std::int32_t distance = 0;
  std::uint32_t extent = 0;
};

struct FunctionSite {
  std::string module;                   // the base name of the file
  std::vector<std::string> patterns{};  // the texts of those that chose the function
  std::vector<Parameter> parameters{};  // of the site's first operands
  CallStep step{};
};

// What a file has in place of the function that a pattern asks for.
struct FunctionMiss {
  std::string pattern;
  std::vector<std::string> near_names{};
};

}  // namespace proctap
