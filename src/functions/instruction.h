// As much of a machine instruction as it takes to choose where probes go.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "functions/registers.h"

namespace proctap::functions {

enum class Flow : std::uint8_t {
  next,
  call,
  jump,
  branch,         // to `target`, or on to the next
  table_jump,     // through a switch statement's table
  indirect_jump,  // to `destination`, which may be another function
  ret,
  trap,
};

// What the kernel does with a probe on the instruction.
enum class Probing : std::uint8_t {
  refused,  // or would run it wrongly
  stepped,  // which costs about four times as much as emulating it
  emulated,
};

// What is different after the instruction, for a probe that would rather come after it.
enum class Effect : std::uint8_t {
  unknown,    // it may fault, or change what an argument points at
  flags,      // at most the flags
  registers,  // `writes`, `stack_growth`, and memory at `stack_store`
};

struct Instruction {
  std::uint64_t address = 0;
  std::uint8_t size = 0;
  Flow flow = Flow::next;
  Probing probing = Probing::stepped;
  Effect effect = Effect::unknown;
  bool is_push = false;
  bool loads_reference = false;  // rather than only computing it
  std::int32_t stack_growth = 0;
  std::optional<std::int64_t> stack_store{};  // where a store ends, from the stack pointer
  RegisterSet writes = 0;
  std::uint64_t target = 0;     // of a direct call, jump or branch
  std::uint64_t reference = 0;  // an address, or what may be one, among its operands
  // What it adds to a register other than the stack pointer, as it would for a struct's member.
  std::optional<Register> base{};
  std::uint64_t offset = 0;
  std::optional<Operand> destination{};

  [[nodiscard]] std::uint64_t end() const { return address + size; }
};

// One instruction after the other from `address`, until `code` ends or cannot be decoded.
std::vector<Instruction> decode_x86(std::string_view code, std::uint64_t address);
std::vector<Instruction> decode_arm64(std::string_view code, std::uint64_t address);

}  // namespace proctap::functions
