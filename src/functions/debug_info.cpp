#include "functions/debug_info.h"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>

#include "functions/registers.h"
#include "sites/expression.h"

namespace proctap::functions {
namespace {

// Beyond this much DWARF, only a function's own unit is searched for inlined copies of it.
constexpr std::uint64_t kLargestSearchedWhole = 16U << 20U;
constexpr int kMostOrigins = 8;
// Finding the sibling of an entry can pass over all that is nested in it.
constexpr std::size_t kDeepestSearched = 256;

template <typename Visit>
void for_each_range_start(Dwarf_Die die, const Visit& visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
    if (start != end) visit(start);
  }
}

// The entry that a copy of a function, or of a parameter, was made from.
Dwarf_Die origin_of(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  for (int i = 0; i < kMostOrigins; ++i) {
    if (dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &die) == nullptr) {
      break;
    }
  }
  return die;
}

std::string_view symbol_of(Dwarf_Die function) {
  const std::string_view mangled = text_of(function, DW_AT_linkage_name);
  return mangled.empty() ? text_of(function, DW_AT_name) : mangled;
}

std::vector<Dwarf_Die> parameters_of(Dwarf_Die function) {
  std::vector<Dwarf_Die> parameters;
  for (Dwarf_Die child : children_of(function)) {
    if (dwarf_tag(&child) == DW_TAG_formal_parameter) parameters.push_back(child);
    if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack) {
      std::ranges::copy(children_of(child), std::back_inserter(parameters));
    }
  }
  return parameters;
}

// A copy of a function may list its parameters in another order, or leave some out.
std::vector<Dwarf_Die> parameters_in_source_order(Dwarf_Die function) {
  std::vector<Dwarf_Die> own = parameters_of(function);
  std::vector<Dwarf_Die> ordered;
  std::size_t found = 0;
  for (const Dwarf_Die& declared : parameters_of(origin_of(function))) {
    const auto copy = std::ranges::find(own, declared.addr,
                                        [](const Dwarf_Die& each) { return origin_of(each).addr; });
    const std::string_view name = text_of(declared, DW_AT_name);
    if (copy != own.end()) {
      ordered.push_back(*copy);
      ++found;
    } else if (name != "__in_chrg" && name != "__vtt_parm") {  // only some constructors have these
      ordered.push_back(declared);
    }
  }
  return found == own.size() ? ordered : own;
}

// A value in a register, or a constant. Anything else is not the same before the prologue.
std::optional<Operand> operand_for(std::span<const Dwarf_Op> steps, Arch arch) {
  if (steps.empty()) return {};
  const unsigned atom = steps[0].atom;
  if (steps.size() == 1 && ((atom >= DW_OP_reg0 && atom <= DW_OP_reg31) || atom == DW_OP_regx)) {
    const auto one =
        from_dwarf_number(arch, atom == DW_OP_regx ? steps[0].number : atom - DW_OP_reg0);
    return one ? std::optional(in_register(arch, *one)) : std::nullopt;
  }
  if (steps.size() != 2 || steps[1].atom != DW_OP_stack_value) return {};
  if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return constant(atom - DW_OP_lit0);
  if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return constant(steps[0].number);
  return {};
}

// A location without a range holds only once the prologue is over. It holds at the entry too if its
// register is one that arguments come in.
bool holds_at_entry(const Operand& operand, Arch arch) {
  using namespace x86;
  constexpr RegisterSet kX86 =
      bit_of(rdi) | bit_of(rsi) | bit_of(rdx) | bit_of(rcx) | bit_of(r8) | bit_of(r9);
  return !operand.base || (bit_of(*operand.base) & (arch == Arch::x86_64 ? kX86 : 0xff)) != 0;
}

// Empty unless the attribute is one expression for the whole function.
std::span<const Dwarf_Op> sole_location(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&die, name, &attribute), &steps, &count) != 0) return {};
  return {steps, count};
}

bool has_frame_base_at_call(Dwarf_Die function) {
  const auto steps = sole_location(function, DW_AT_frame_base);
  return steps.size() == 1 && steps[0].atom == DW_OP_call_frame_cfa;
}

// Code that is not optimised keeps every parameter in its frame, throughout.
bool stays_in_frame(Dwarf_Die parameter) {
  const auto steps = sole_location(parameter, DW_AT_location);
  return !steps.empty() && (steps[0].atom == DW_OP_fbreg ||
                            (steps[0].atom >= DW_OP_breg0 && steps[0].atom <= DW_OP_breg31));
}

}  // namespace

// Not from .debug_aranges, which clang and Go leave out.
DebugInfo::DebugInfo(const elf::DwarfFile& file, Arch arch) : arch_(arch) {
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(file.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    for_each_range_start(die, [&](std::uint64_t start) { unit_at_.emplace(start, units_.size()); });
    units_.push_back({die});
  }
  if (units_.empty() || dwarf_dieoffset(&units_.back().die) > kLargestSearchedWhole) return;
  for (Unit& unit : units_) index(unit);
}

void DebugInfo::index(Unit& unit) {
  if (std::exchange(unit.is_indexed, true)) return;
  std::vector<std::pair<Dwarf_Die, std::size_t>> pending{{unit.die, 0}};  // with their depths
  const void* last = nullptr;
  while (!pending.empty()) {
    auto [die, depth] = pending.back();
    pending.pop_back();
    // Entries come in rising order, unless a damaged DW_AT_sibling leads to one a second time.
    if (std::less_equal<const void*>()(die.addr, last)) continue;
    last = die.addr;
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_inlined_subroutine) inlined_.insert(symbol_of(die));
    if (tag == DW_TAG_subprogram) {
      if (dwarf_hasattr(&die, DW_AT_declaration) == 0 && dwarf_hasattr(&die, DW_AT_low_pc) == 0 &&
          dwarf_hasattr(&die, DW_AT_ranges) == 0) {
        unit.unplaced.emplace(symbol_of(die), die);
      }
      for_each_range_start(die, [this, function = die](std::uint64_t start) {
        function_at_.emplace(start, function);
      });
    }
    if (Dwarf_Die next; die.addr != unit.die.addr && dwarf_siblingof(&die, &next) == 0) {
      pending.emplace_back(next, depth);
    }
    if (Dwarf_Die child; depth < kDeepestSearched && dwarf_child(&die, &child) == 0) {
      pending.emplace_back(child, depth + 1);
    }
  }
}

Place DebugInfo::place_of(Dwarf_Die parameter, Dwarf_Die function, std::uint64_t entry) const {
  Dwarf_Attribute attribute;
  if (Dwarf_Sword value = 0; dwarf_attr(&parameter, DW_AT_const_value, &attribute) != nullptr &&
                             dwarf_formsdata(&attribute, &value) == 0) {
    // Only the forms that say so are signed.
    const bool is_signed =
        attribute.form == DW_FORM_sdata || attribute.form == DW_FORM_implicit_const;
    return Place::of(constant(is_signed ? value : *number_of(parameter, DW_AT_const_value)));
  }
  if (dwarf_attr(&parameter, DW_AT_location, &attribute) == nullptr) {
    return Place::nowhere("it was optimised away");
  }
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  Place place = Place::nowhere("the debug information does not say where it is at the entry");
  // The first range counts even if it is empty: the next can have a value that was assigned since.
  ptrdiff_t at = 0;
  do {
    at = dwarf_getlocations(&attribute, at, &base, &start, &end, &first, &count);
    if (at <= 0) return place;
  } while (start != entry && (entry < start || entry >= end));

  std::span<const Dwarf_Op> steps(first, count);
  if (count == 1 && first->atom == DW_OP_fbreg && static_cast<std::int64_t>(first->number) >= 0 &&
      has_frame_base_at_call(function)) {
    return {.address = add_to(in_register(arch_, stack_pointer(arch_)),
                              static_cast<std::int64_t>(first->number + pushed_by_call(arch_)))};
  }
  for (std::uint64_t offset = 0; !steps.empty();) {
    const auto piece = std::ranges::find(steps, DW_OP_piece, &Dwarf_Op::atom);
    const std::uint64_t size = piece != steps.end() ? piece->number : sizeof(std::uint64_t);
    if (auto operand = operand_for({steps.begin(), piece}, arch_);
        operand && size <= sizeof(std::uint64_t) &&
        (start != 0 || holds_at_entry(*operand, arch_))) {
      place.pieces.push_back({offset, size, std::move(*operand)});
    }
    offset += size;
    steps = {piece == steps.end() ? piece : piece + 1, steps.end()};
  }
  return place;
}

std::optional<Declaration> DebugInfo::declaration_at(std::uint64_t address,
                                                     std::string_view symbol) {
  auto after = unit_at_.upper_bound(address);
  if (after == unit_at_.begin()) return {};
  Unit& unit = units_[(--after)->second];
  index(unit);
  const auto found = function_at_.find(address);
  const auto named = unit.unplaced.find(symbol);
  const int language = dwarf_srclang(&unit.die);
  if (language == DW_LANG_Mips_Assembler) return {};
  // Code without DWARF can follow a unit that has another function of its name.
  if (found == function_at_.end() &&
      (named == unit.unplaced.end() || dwarf_haspc(&unit.die, address) != 1)) {
    return {};
  }
  const Dwarf_Die function = found != function_at_.end() ? found->second : named->second;

  const bool is_go = language == DW_LANG_Go;
  Declaration declared{
      .result = Type::of(function),
      .is_from_llvm = text_of(unit.die, DW_AT_producer).find("clang") != std::string_view::npos,
      .has_own_convention =
          number_of(function, DW_AT_calling_convention).value_or(DW_CC_normal) != DW_CC_normal,
      .is_optimised = number_of(function, DW_AT_call_all_calls) ||
                      number_of(function, DW_AT_GNU_all_call_sites) ||
                      !std::ranges::all_of(parameters_in_source_order(function), stays_in_frame),
      .is_also_inlined = inlined_.contains(symbol_of(function))};
  for (Dwarf_Die each : is_go ? parameters_of(function) : parameters_in_source_order(function)) {
    if (!is_go || number_of(each, DW_AT_variable_parameter) != 1U) {
      declared.parameters.push_back({text_of(each, DW_AT_name), Type::of(each),
                                     place_of(each, function, address),
                                     dwarf_hasattr(&each, DW_AT_location) != 0});
    } else if (declared.result.kind() == Type::Kind::none) {  // Go lists results as parameters
      declared.result = Type::of(each);
    }
  }
  return declared;
}

}  // namespace proctap::functions
