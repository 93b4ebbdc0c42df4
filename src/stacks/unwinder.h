// Turns what was captured of a stack into named frames. It reads files, so it can be slow, and it
// is for one thread.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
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
  Unwound unwind(const Capture& capture);

  // While all that it has read takes over 512 MiB, forgets what it has not used for longest.
  void limit_memory();
  std::vector<Error> take_warnings() { return std::exchange(warnings_, {}); }

 private:
  struct UsedModule {
    std::weak_ptr<Module> module;
    std::uint64_t used_ns = 0;
  };
  struct UsedPerfMap {
    PerfMap names;
    std::uint64_t read_ns = 0;
  };

  SharedPlace place_of(const Capture& capture, std::uint64_t address, bool is_return_address);
  const PerfMap& perf_map_of(const Capture& capture);

  std::map<const Module*, UsedModule> modules_;
  std::map<std::pair<std::int32_t, std::uint64_t>, UsedPerfMap> perf_maps_;  // by pid and start
  std::vector<Error> warnings_;
};

}  // namespace proctap::stacks
