// How to get from a frame to its caller's at one address: a row of an unwind table.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stacks/snapshot.h"

struct Dwarf_CFI_s;

namespace proctap::stacks {

// A DWARF expression, as libdw decodes it.
struct Operation {
  std::uint8_t code = 0;
  std::uint64_t first = 0, second = 0;
};
using Expression = std::vector<Operation>;

struct Rule {
  struct Saved {
    std::size_t number;  // of the register
    Expression where;    // gives its address, unless it ends with DW_OP_stack_value
  };

  Expression frame_address;  // the CFA: the caller's stack pointer
  std::vector<Saved> saved;  // the caller has the same values in the other registers
  std::size_t return_address = kReturnAddress;  // the register that has it
  bool is_outermost = false;
  bool is_signal_frame = false;  // its "caller" was interrupted, and made no call

  // The rule before a function has saved any register, when its stack has grown by so many bytes.
  static Rule at_entry(std::uint64_t growth = 0);
  // None if the table does not cover this link-time address.
  static std::optional<Rule> look_up(Dwarf_CFI_s* table, std::uint64_t address);

  // Whether the function has nothing on the stack here, as at its entry.
  [[nodiscard]] bool has_no_frame() const;
};

// None if it needs what the snapshot lacks, or an operation that compilers do not use for frames.
std::optional<std::uint64_t> evaluate(const Expression& expression, const Registers& registers,
                                      const Snapshot& memory, std::uint64_t frame_address);

}  // namespace proctap::stacks
