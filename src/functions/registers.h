// The registers that calls and frames are described with, numbered as operands number them.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sites/operand.h"

namespace proctap::functions {

namespace x86 {
enum : Register { r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi };
inline constexpr Register rsp = 19;
}  // namespace x86

constexpr Register stack_pointer(Arch arch) { return arch == Arch::x86_64 ? x86::rsp : 31; }

// The bytes that a call instruction puts on the stack.
constexpr std::int32_t pushed_by_call(Arch arch) { return arch == Arch::x86_64 ? 8 : 0; }

// A bit for each register.
using RegisterSet = std::uint64_t;
constexpr RegisterSet bit_of(Register one) { return RegisterSet{1} << one; }

// None unless it is a general register.
constexpr std::optional<Register> from_dwarf_number(Arch arch, std::uint64_t number) {
  using namespace x86;
  constexpr std::array<Register, 16> kX86{rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp,
                                          r8,  r9,  r10, r11, r12, r13, r14, r15};
  if (number >= (arch == Arch::x86_64 ? kX86.size() : 32)) return {};
  return arch == Arch::x86_64 ? kX86[number] : static_cast<Register>(number);
}

inline Operand in_register(Arch arch, Register one) {
  constexpr std::array<std::string_view, 20> kX86{
      "%r15", "%r14", "%r13", "%r12", "%rbp", "%rbx", "%r11", "%r10", "%r9", "%r8",
      "%rax", "%rcx", "%rdx", "%rsi", "%rdi", "",     "%rip", "",     "",    "%rsp"};
  Operand operand{.kind = Operand::Kind::value, .base = one};
  if (arch == Arch::x86_64) {
    operand.text = kX86.at(one);
  } else {
    operand.text = one == stack_pointer(arch) ? std::string("sp") : fmt::format("x{}", +one);
  }
  return operand;
}

inline Operand constant(std::uint64_t value) {
  const auto number = static_cast<std::int64_t>(value);
  return {.kind = Operand::Kind::value, .displacement = number, .text = fmt::format("${}", number)};
}

}  // namespace proctap::functions
