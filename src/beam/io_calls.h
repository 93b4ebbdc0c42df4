// A VM's calls of the functions of the C library that move bytes through a descriptor.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "beam/image.h"
#include "beam/uses.h"
#include "proctap/error.h"
#include "sites/beam.h"

namespace proctap::beam {

// The first argument is the descriptor, and the result says how much was moved.
struct IoFunction {
  std::string_view name;
  bool is_input = false;
  IoForm form = IoForm::plain;
  std::optional<std::uint8_t> flags{};  // the position of an argument that can have MSG_PEEK
  std::uint8_t address = 4;             // and that of the sockaddr

  // Whether the VM also calls it for its own ends.
  [[nodiscard]] bool is_general() const { return name == "read" || name == "write"; }
};

constexpr Register result_register(Arch arch) {
  return arch == Arch::x86_64 ? Register{functions::x86::rax} : Register{0};
}

struct IoCall {
  IoFunction function;
  std::uint64_t within = 0;  // the start of the calling function
  std::uint64_t address = 0;
  Result<std::uint64_t> result;  // where the result can be read, or why the call cannot be probed
};

// By their slots in the global offset table.
using IoImports = std::map<std::uint64_t, IoFunction>;
IoImports find_io_imports(const Image& vm);

// `uses` must have been searched for the slots of `imports`.
std::vector<IoCall> find_io_calls(const Image& vm, const IoImports& imports,
                                  const PossibleUses& uses);

}  // namespace proctap::beam
