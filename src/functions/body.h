// Where a function can be probed: at its entry, and wherever a call of it ends.
//
// A breakpoint inside an instruction, or in data, would harm the target. So an address counts only
// if decoding from the start of its extent arrives there, and if control can get there: by direct
// jumps, or else through a jump table or a landing pad, in an extent that shows no sign of data.
//
// A jump to another function of the file is followed, since that function's `ret` then ends the
// call. The return address is never replaced: that would break exceptions and Go's stacks.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "functions/code.h"
#include "proctap/error.h"

namespace proctap::functions {

struct Entry {
  std::uint64_t address = 0;
  std::int32_t stack_growth = 0;  // since the function's first instruction
};

struct Exit {
  Instruction instruction;  // a `ret`, or a jump to code that cannot be followed
  Extent within;
};

class Body {
 public:
  // `cold_parts` are addresses in the function's other extents, if their symbols are known.
  Body(const Code& code, const Extent& extent, std::span<const std::uint64_t> cold_parts,
       bool is_go);

  // The cheapest instruction that each call passes once, with the `needed` registers unchanged.
  [[nodiscard]] Result<Entry> entry(RegisterSet needed) const;

  // All of them, or else why they are not known.
  [[nodiscard]] Result<std::vector<Exit>> exits() const;

  // The direct calls, jumps and branches of the function itself that lead to `address`, and can be
  // probed, as can the instruction after each branch. Go's retry of its stack check is left out.
  // Those to another function can lead through its stub.
  [[nodiscard]] std::vector<Instruction> transfers_to(std::uint64_t address) const;

  // Whether a function that it ends by jumping to can jump back to its start.
  [[nodiscard]] bool is_in_tail_cycle() const;

 private:
  struct Part {
    Extent extent;
    std::vector<Instruction> instructions;
    std::vector<bool> reached;
    bool is_own = false;
    bool has_hidden_entries = false;
  };

  Part& add_part(const Extent& extent);
  Part* part_for(std::uint64_t address);
  void walk();
  void walk_from(Part& part, std::size_t position);
  void follow(const Part& part, const Instruction& jump);
  void reach_the_rest(Part& part);
  void fail(std::string_view what, std::uint64_t address);
  [[nodiscard]] std::size_t after_stack_check() const;

  const Code& code_;
  const std::uint64_t start_;
  const bool is_go_;
  std::map<std::uint64_t, Part> parts_;  // by their starts
  std::vector<std::uint64_t> pending_;
  std::set<std::uint64_t> targets_;  // of the jumps and branches that can be reached
  std::map<std::uint64_t, Exit> exits_;
  bool jumps_indirectly_ = false;
  std::string failure_;
};

}  // namespace proctap::functions
