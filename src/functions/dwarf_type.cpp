#include "functions/dwarf_type.h"

#include <dwarf.h>

#include <algorithm>
#include <bit>

namespace proctap::functions {
namespace {

// Damaged DWARF can have cycles, so each look at a type visits at most so many others.
constexpr int kMostTypes = 1024;
constexpr std::uint64_t kLargestInRegisters = 256;

bool has_flag(Dwarf_Die die, unsigned attribute) { return dwarf_hasattr(&die, attribute) != 0; }

// A data member or a base class, which is not static.
bool takes_room(Dwarf_Die child) {
  const int tag = dwarf_tag(&child);
  return tag == DW_TAG_inheritance || (tag == DW_TAG_member && !has_flag(child, DW_AT_declaration));
}

// None for a virtual base class.
std::optional<std::uint64_t> offset_of(Dwarf_Die member) {
  if (const auto bits = number_of(member, DW_AT_data_bit_offset)) return *bits / 8;
  if (!has_flag(member, DW_AT_data_member_location)) return 0;
  return number_of(member, DW_AT_data_member_location);
}

// A destructor, or a constructor that copies or moves, which the class's author has written.
bool is_own_special_member(Dwarf_Die function, std::string_view owner) {
  if (dwarf_tag(&function) != DW_TAG_subprogram || has_flag(function, DW_AT_artificial) ||
      has_flag(function, DW_AT_deleted) ||
      number_of(function, DW_AT_defaulted) == std::uint64_t{DW_DEFAULTED_in_class}) {
    return false;
  }
  const std::string_view name = text_of(function, DW_AT_name);
  if (name.starts_with('~')) return true;
  if (name != owner.substr(0, owner.find('<'))) return false;
  const std::vector<Dwarf_Die> parameters = children_of(function);
  return parameters.size() == 2 && Type::of(parameters[1]).target().name() == owner;
}

}  // namespace

std::string_view text_of(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute found;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, attribute, &found));
  return text != nullptr ? text : "";
}

std::optional<std::uint64_t> number_of(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Word number = 0;
  bool flag = false;
  if (dwarf_attr_integrate(&die, attribute, &found) == nullptr) return {};
  if (dwarf_formudata(&found, &number) == 0) return number;
  if (dwarf_formflag(&found, &flag) == 0) return flag ? 1 : 0;
  return {};
}

std::vector<Dwarf_Die> children_of(Dwarf_Die die) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  for (int end = dwarf_child(&die, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    children.push_back(child);
  }
  return children;
}

Type Type::of(Dwarf_Die owner) {
  Dwarf_Attribute attribute;
  Dwarf_Die die;
  if (dwarf_formref_die(dwarf_attr_integrate(&owner, DW_AT_type, &attribute), &die) == nullptr ||
      dwarf_peel_type(&die, &die) != 0) {
    return {};
  }
  dwarf_formref_die(dwarf_attr(&die, DW_AT_signature, &attribute), &die);
  return Type(die);
}

std::string_view Type::name() const { return die_ ? text_of(*die_, DW_AT_name) : ""; }

Type::Kind Type::kind() const {
  if (!die_) return Kind::none;
  Dwarf_Die die = *die_;
  switch (dwarf_tag(&die)) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
    case DW_TAG_subroutine_type:   // Go's func
    case DW_TAG_unspecified_type:  // nullptr_t
      return Kind::pointer;
    case DW_TAG_array_type: return has_flag(die, DW_AT_GNU_vector) ? Kind::other : Kind::array;
    case DW_TAG_structure_type: {
      constexpr unsigned kGoKind = 0x2900;
      constexpr std::uint64_t kGoString = 24;
      return name() == "&str" || number_of(die, kGoKind) == kGoString ? Kind::text : Kind::record;
    }
    case DW_TAG_class_type:
    case DW_TAG_union_type: return Kind::record;
    case DW_TAG_enumeration_type:
      if (const Type underlying = target(); underlying.die_) die = *underlying.die_;
      break;
    default: break;
  }
  switch (number_of(die, DW_AT_encoding).value_or(0)) {
    case DW_ATE_signed:
    case DW_ATE_signed_char: return Kind::signed_integer;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF: return Kind::unsigned_integer;
    case DW_ATE_boolean: return Kind::boolean;
    case DW_ATE_float: return Kind::real;
    default: return dwarf_tag(&die) == DW_TAG_enumeration_type ? Kind::signed_integer : Kind::other;
  }
}

std::uint64_t Type::size() const {
  if (kind() == Kind::pointer) return sizeof(std::uint64_t);
  Dwarf_Word size = 0;
  std::optional<Dwarf_Die> die = die_;
  return die && dwarf_aggregate_size(&*die, &size) == 0 ? size : 0;
}

Type Type::defined() const {
  if (!die_ || !has_flag(*die_, DW_AT_declaration) || name().empty()) return *this;
  Dwarf* dwarf = dwarf_cu_getdwarf(die_->cu);
  Dwarf_Die unit;
  std::optional<Type> found;
  for (Dwarf_CU* each = nullptr;
       dwarf_get_units(dwarf, each, &each, nullptr, nullptr, &unit, nullptr) == 0;) {
    for (const Dwarf_Die& child : children_of(unit)) {
      const Type other(child);
      if (other.name() != name() || other.kind() != Kind::record || other.size() == 0) continue;
      if (found && found->size() != other.size()) return *this;  // two types share the name
      found = other;
    }
  }
  return found.value_or(*this);
}

// NOLINTBEGIN(misc-no-recursion): a budget bounds these
void Type::add_members(std::vector<Member>& all, std::uint64_t offset, int& budget) const {
  if (!die_ || --budget < 0) return;
  std::vector<Member> nameless;
  for (const Dwarf_Die& child : children_of(*die_)) {
    const auto within = takes_room(child) ? offset_of(child) : std::nullopt;
    if (!within) continue;
    const Member member{text_of(child, DW_AT_name), offset + *within, of(child),
                        has_flag(child, DW_AT_bit_size)};
    (member.name.empty() ? nameless : all).push_back(member);
  }
  for (const Member& each : nameless) each.type.defined().add_members(all, each.offset, budget);
}

// Makes the Shape of a type.
class Type::Flattener {
 public:
  explicit Flattener(const Type& type) : shape_{.size = type.size()} {
    if (type.kind() == Kind::record) shape_.kind = Shape::Kind::aggregate;
    add(type, 0);
    if (shape_.size > kLargestInRegisters) shape_.fields.clear();
  }

  Shape take() { return std::move(shape_); }

 private:
  // The later kinds override the earlier.
  void raise(Shape::Kind kind) { shape_.kind = std::max(shape_.kind, kind); }

  void align(std::uint64_t bytes) {
    if (std::has_single_bit(bytes)) shape_.alignment = std::max(shape_.alignment, bytes);
  }

  void add(const Type& type, std::uint64_t offset) {
    const Kind kind = type.kind();
    if (!type.die_) return;
    if (--budget_ < 0 || kind == Kind::other) return raise(Shape::Kind::unknown);
    align(number_of(*type.die_, DW_AT_alignment).value_or(1));
    if (kind == Kind::record || kind == Kind::text) return add_record(type, offset);
    const std::uint64_t size = type.size();
    if (kind == Kind::array) {
      const Type element = type.target();
      const std::uint64_t step = std::max<std::uint64_t>(element.size(), 1);
      raise(size > step ? Shape::Kind::with_array : Shape::Kind::aggregate);
      const std::uint64_t end = shape_.size > kLargestInRegisters ? std::min(size, step) : size;
      for (std::uint64_t at = 0; at < end && budget_ >= 0; at += step) add(element, offset + at);
    } else if (size != 0) {
      align(size);
      shape_.fields.push_back({offset, size, kind == Kind::real});
    }
  }

  // clang says how a class is passed. For gcc it follows from the class's functions.
  void add_record(const Type& type, std::uint64_t offset) {
    const Dwarf_Die die = *type.die_;
    if (has_flag(die, DW_AT_declaration)) return raise(Shape::Kind::unknown);
    const auto passing = number_of(die, DW_AT_calling_convention);
    bool by_reference = has_flag(die, DW_AT_containing_type);
    for (Dwarf_Die child : children_of(die)) {
      by_reference |= is_own_special_member(child, type.name());
      if (dwarf_tag(&child) == DW_TAG_variant_part) raise(Shape::Kind::aggregate);
      if (!takes_room(child)) continue;
      align(number_of(child, DW_AT_alignment).value_or(1));
      const auto within = offset_of(child);
      if (!within) {
        by_reference = true;
      } else if (has_flag(child, DW_AT_bit_size)) {
        align(of(child).size());
        shape_.fields.push_back({offset + *within, 1});
      } else {
        add(of(child), offset + *within);
      }
    }
    if (passing ? *passing == DW_CC_pass_by_reference : by_reference) {
      raise(Shape::Kind::by_reference);
    }
  }

  Shape shape_;
  int budget_ = kMostTypes;
};
// NOLINTEND(misc-no-recursion)

std::vector<Member> Type::members() const {
  std::vector<Member> all;
  int budget = kMostTypes;
  if (kind() == Kind::record || kind() == Kind::text) defined().add_members(all, 0, budget);
  return all;
}

Shape Type::shape() const {
  const bool is_rust_slice = name().starts_with("&[") || name().starts_with("&mut [");
  if (kind() == Kind::text || (kind() == Kind::record && is_rust_slice)) return Shape::of_pair();
  return Flattener(*this).take();
}

}  // namespace proctap::functions
