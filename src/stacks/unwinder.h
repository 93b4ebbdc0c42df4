// Turns what was captured of a stack into named frames. It reads files, so it can be slow, and it
// is for one thread.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proctap/error.h"
#include "proctap/event.h"
#include "stacks/code_map.h"
#include "stacks/perf_map.h"
#include "stacks/place.h"

namespace proctap::stacks {

struct Capture {
  std::string bytes;        // as stack_wire.h describes them, without the wire_stack
  bool has_memory = false;  // WIRE_STACK_MEMORY, or else WIRE_STACK_ADDRESSES
  std::uint64_t time = 0;
  Owner owner{};
  std::shared_ptr<const CodeMap> code{};  // may be null
  // At the entry of a function that has yet to make a frame record: how far its stack has grown.
  std::optional<std::uint32_t> entry_growth{};
};

struct Unwound {
  struct Step {
    std::uint64_t address = 0;
    SharedPlace place{};  // null if nothing is known of the address
  };
  std::vector<Step> steps;  // innermost first
  bool truncated = false;

  // With one more for each inlined function. Their texts are valid for as long as this.
  void append_frames(std::vector<Frame>& frames) const;
};

// The addresses that can be had without reading any file.
Unwound addresses_in(const Capture& capture);

class Unwinder {
 public:
  // It keeps at most so many bytes of what it has read of ELF files, and forgets first what it has
  // not used for longest.
  explicit Unwinder(std::size_t most_in_modules = std::size_t{384} << 20U)
      : most_in_modules_(most_in_modules) {}

  Unwound unwind(const Capture& capture);

  std::vector<Error> take_warnings() { return std::exchange(warnings_, {}); }

 private:
  struct UsedModule {
    std::weak_ptr<Module> module;
    std::uint64_t last_stack = 0;
  };
  struct UsedPerfMap {
    PerfMap names;
    std::uint64_t read_ns = 0;
  };

  SharedPlace place_of(const Capture& capture, std::uint64_t address, bool is_return_address);
  const PerfMap& perf_map_of(const Capture& capture);
  void limit_modules();
  void limit_perf_maps(const UsedPerfMap& kept);

  const std::size_t most_in_modules_;
  std::uint64_t stacks_ = 0;  // the number of the one at hand
  std::map<const Module*, UsedModule> modules_;
  std::map<std::pair<std::int32_t, std::uint64_t>, UsedPerfMap> perf_maps_;  // by pid and start
  std::vector<Error> warnings_;
};

}  // namespace proctap::stacks
