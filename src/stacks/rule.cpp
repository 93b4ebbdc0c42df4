#include "stacks/rule.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <span>

#include "base/handle.h"

namespace proctap::stacks {
namespace {

constexpr std::size_t kLongestExpression = 16;
// What a call pushes.
constexpr std::uint64_t kCallSize = kOnArm64 ? 0 : 8;

// One that is too long comes out empty, and so has no value.
Expression expression_of(const Dwarf_Op* operations, std::size_t count) {
  Expression expression;
  for (const Dwarf_Op& each : std::span(operations, count <= kLongestExpression ? count : 0)) {
    if (each.atom >= DW_OP_breg0 && each.atom <= DW_OP_breg31) {
      expression.push_back({DW_OP_bregx, std::uint64_t{each.atom} - DW_OP_breg0, each.number});
    } else if (each.atom >= DW_OP_lit0 && each.atom <= DW_OP_lit31) {
      expression.push_back({DW_OP_constu, std::uint64_t{each.atom} - DW_OP_lit0});
    } else if (each.atom >= DW_OP_const1u && each.atom <= DW_OP_consts) {
      expression.push_back({DW_OP_constu, each.number});
    } else if (each.atom == DW_OP_regx) {
      expression.insert(expression.end(), {{DW_OP_bregx, each.number}, {DW_OP_stack_value}});
    } else {
      expression.push_back({each.atom, each.number, each.number2});
    }
  }
  return expression;
}

std::optional<std::uint64_t> combine(std::uint8_t code, std::uint64_t left, std::uint64_t right) {
  switch (code) {
    case DW_OP_plus: return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul: return left * right;
    case DW_OP_and: return left & right;
    case DW_OP_or: return left | right;
    case DW_OP_shl: return right < 64 ? left << right : 0;
    case DW_OP_ge: return static_cast<std::int64_t>(left) >= static_cast<std::int64_t>(right);
    default: return {};
  }
}

}  // namespace

Rule Rule::at_entry(std::uint64_t growth) {
  Rule rule{.frame_address = {{DW_OP_bregx, kStackPointer, growth + kCallSize}}};
  if (!kOnArm64) rule.saved.push_back({kReturnAddress, {{DW_OP_bregx, kStackPointer, growth}}});
  return rule;
}

bool Rule::has_no_frame() const {
  return frame_address.size() == 1 && frame_address[0].code == DW_OP_bregx &&
         frame_address[0].first == kStackPointer && frame_address[0].second == kCallSize;
}

std::optional<Rule> Rule::look_up(Dwarf_CFI* table, std::uint64_t address) {
  Dwarf_Frame* found = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address, &found) != 0) return {};
  const Owned<Dwarf_Frame, std::free> row(found);
  Rule rule;
  rule.return_address =
      static_cast<std::size_t>(dwarf_frame_info(found, nullptr, nullptr, &rule.is_signal_frame));
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (rule.return_address > kProgramCounter || dwarf_frame_cfa(found, &operations, &count) != 0) {
    return {};
  }
  rule.frame_address = expression_of(operations, count);
  for (std::size_t number = 0; number <= kProgramCounter; ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(found, static_cast<int>(number), room.data(), &operations, &count) !=
        0) {
      return {};
    }
    if (count > 0) {
      rule.saved.push_back({number, expression_of(operations, count)});
    } else if (number == rule.return_address && operations != nullptr) {
      rule.is_outermost = true;  // the return address is "undefined"
    }
  }
  return rule;
}

std::optional<std::uint64_t> evaluate(const Expression& expression, const Registers& registers,
                                      const Snapshot& memory, std::uint64_t frame_address) {
  std::array<std::uint64_t, kLongestExpression> values;  // NOLINT(*-member-init): up to `count`
  std::size_t count = 0;
  for (const auto& [code, first, second] : expression) {
    std::optional<std::uint64_t> value;
    if (code == DW_OP_stack_value) continue;
    if (code == DW_OP_call_frame_cfa) {
      value = frame_address;
    } else if (code == DW_OP_constu) {
      value = first;
    } else if (code == DW_OP_bregx) {
      if (first < registers.size() && registers[first]) value = *registers[first] + second;
    } else if (code == DW_OP_plus_uconst && count > 0) {
      value = values[--count] + first;
    } else if (code == DW_OP_deref && count > 0) {
      value = memory.word_at(values[--count]);
    } else if (count > 1) {
      count -= 2;
      value = combine(code, values[count], values[count + 1]);
    }
    if (!value || count == values.size()) return {};
    values[count++] = *value;
  }
  if (count == 0) return {};
  return values[count - 1];
}

}  // namespace proctap::stacks
