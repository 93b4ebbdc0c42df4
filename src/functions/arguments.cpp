#include "functions/arguments.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/identifier.h"
#include "base/text.h"

namespace proctap::functions {
namespace {

using Step = Expression::Step;

constexpr std::size_t kMostPlaced = 32;  // as many as argN can name

// A value on the way through an expression: the bytes of `place` from `offset` on.
struct Value {
  Place place;
  std::optional<Type> type{};  // none: a word of unknown type
  std::uint64_t offset = 0;
  bool is_text = false;  // without a type: a pointer and a length

  [[nodiscard]] bool is(Type::Kind kind) const { return type && type->kind() == kind; }
  [[nodiscard]] Operand read(std::uint64_t size) const { return place.read(offset, size); }
  [[nodiscard]] Operand address() const {
    if (!place.address) return unsupported_operand("it is an array that is not in memory");
    return add_to(*place.address, static_cast<std::int64_t>(offset));
  }
  // As in C, an array stands for its address.
  [[nodiscard]] Operand pointer() const {
    return is(Type::Kind::array) ? address() : read(type ? std::min(type->size(), kWord) : kWord);
  }
};

Value failed(std::string problem) { return {Place::nowhere(std::move(problem))}; }

Value pointee_of(const Value& value) {
  const Type target =
      value.is(Type::Kind::pointer) || value.is(Type::Kind::array) ? value.type->target() : Type();
  return {{.address = value.pointer()},
          target.kind() == Type::Kind::none ? std::nullopt : std::optional(target)};
}

Value member_of(Value value, const std::string& name) {
  if (value.is(Type::Kind::pointer)) value = pointee_of(value);
  if (!value.type) {
    if (!value.place.is_known()) return value;
    return failed(fmt::format(
        "no debug information gives the type that has the member {}; use *(EXPR + BYTES)", name));
  }
  std::vector<std::string> names;
  for (const Member& member : value.type->members()) {
    names.emplace_back(member.name);
    if (member.name != name) continue;
    if (member.is_bit_field) return failed(name + " is a bit-field");
    return {std::move(value.place), member.type, value.offset + member.offset};
  }
  const std::string_view owner = value.type->name().empty() ? "its type" : value.type->name();
  const std::vector<std::string> near = nearest(name, names, 1);
  return failed(fmt::format("{} has no member {}{}", owner, name,
                            near.empty() ? "" : ", but has " + near[0]));
}

Value evaluate(Value value, std::span<const Step> steps) {
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::member) {
      value = member_of(std::move(value), step.member);
    } else if (step.kind == Step::Kind::load) {
      value = pointee_of(value);
    } else {
      value = {Place::of(add_to(value.pointer(), step.bytes))};
    }
  }
  return value;
}

ArgType natural_type(const Type& type) {
  switch (type.kind()) {
    case Type::Kind::signed_integer: return ArgType::integer;
    case Type::Kind::unsigned_integer: return ArgType::unsigned_integer;
    case Type::Kind::boolean: return ArgType::boolean;
    case Type::Kind::real: return ArgType::real;
    case Type::Kind::text: return ArgType::str;
    default:
      return type.kind() == Type::Kind::pointer && type.target().is_char() ? ArgType::str
                                                                           : ArgType::pointer;
  }
}

bool is_text(ArgType type) { return type == ArgType::str || type == ArgType::bytes; }

// Gathers the operands of a site.
class Collector {
 public:
  explicit Collector(Language language) : usual_size_(language == Language::go ? 8 : 4) {}

  [[nodiscard]] bool has_room_for(std::size_t operands) const {
    return values_.operands.size() + lengths_.size() + operands <= kMaxArguments;
  }

  void add(const Argument& argument, const Value& value) {
    Operand operand = operand_for(argument, value);
    if (argument.parameter.type == ArgType::str && !argument.parameter.length &&
        (value.is(Type::Kind::text) || value.is_text)) {
      operand.length = lengths_.size();
      lengths_.push_back(value.place.read(value.offset + kWord, kWord));
    }
    values_.parameters.push_back(argument.parameter);
    values_.operands.push_back(std::move(operand));
  }

  Values take() {
    std::vector<Operand>& operands = values_.operands;
    for (std::size_t i = 0; i < values_.parameters.size(); ++i) {
      if (!operands[i].length) continue;
      const Operand& length = lengths_[*operands[i].length];
      if (length.kind == Operand::Kind::unsupported) {
        operands[i] = length;
      } else if (operands.size() == kMaxArguments) {
        operands[i] = unsupported_operand("its length would be a thirteenth argument");
      } else {
        operands[i].length = operands.size();
        operands.push_back(length);
      }
    }
    return std::move(values_);
  }

 private:
  [[nodiscard]] Operand operand_for(const Argument& argument, const Value& value) const {
    const ArgType wanted = argument.parameter.type;
    if (!value.type) {
      const Operand sized = read_as({}, argument, usual_size_);
      return read_as(value.read(sized.size), argument, usual_size_);
    }
    // A slice, like a text, begins with its pointer.
    if (value.is(Type::Kind::array) || value.is(Type::Kind::text) || is_text(wanted))
      return value.pointer();
    if (value.is(Type::Kind::record) || value.is(Type::Kind::other)) {
      return unsupported_operand("it is not a number or a pointer; name a member with = EXPR");
    }
    Operand operand = value.read(value.type->size());
    operand.is_signed = value.is(Type::Kind::signed_integer);
    if (argument.size > operand.size || wanted == ArgType::real) return operand;
    return read_as(std::move(operand), argument, std::nullopt);
  }

  std::uint8_t usual_size_;  // that of the language's int
  Values values_;
  std::vector<Operand> lengths_;
};

// The values of a function's parameters, and the names that they go by.
class Call {
 public:
  Call(Arch arch, const Symbol& symbol, const FunctionPattern& pattern, const Declaration* declared)
      : arch_(arch), symbol_(symbol), pattern_(pattern), declared_(declared) {
    if (pattern.arguments) {
      for (const Argument& each : *pattern.arguments) {
        if (!each.expression) plain_.push_back(&each);
      }
    }
    place_all();
  }

  [[nodiscard]] Values arguments() const {
    Collector collector(symbol_.language);
    if (pattern_.arguments) {
      for (const Argument& each : *pattern_.arguments) {
        const Expression expression = each.expression.value_or(Expression{each.parameter.name});
        collector.add(each, evaluate(named(expression.root), expression.steps));
      }
      return collector.take();
    }
    std::vector<std::string> taken{"result"};
    for (std::size_t i = 0; i < known().size(); ++i) {
      const DeclaredParameter& each = known()[i];
      if (!collector.has_room_for(each.type.kind() == Type::Kind::text ? 2 : 1)) break;
      std::string name =
          is_identifier(each.name) ? std::string(each.name) : fmt::format("arg{}", i + 1);
      while (std::ranges::count(taken, name) != 0) name += '_';
      taken.push_back(name);
      collector.add({{std::move(name), natural_type(each.type)}}, values_[i]);
    }
    return collector.take();
  }

  [[nodiscard]] Values result() const {
    const Type type = declared_ != nullptr ? declared_->result : Type();
    const bool is_typed = type.kind() != Type::Kind::none;
    if (pattern_.has_arrow ? !pattern_.result : !is_typed) return {};
    const Argument argument = pattern_.result.value_or(Argument{{"result", natural_type(type)}});
    const Shape shape = is_typed ? type.shape() : shape_of(argument);
    Value value{place_result(arch_, symbol_.language, shape),
                is_typed ? std::optional(type) : std::nullopt, 0, shape.kind == Shape::Kind::pair};
    if (is_altered()) value = failed("the compiler made a copy that need not return it");
    Collector collector(symbol_.language);
    collector.add(argument, value);
    return collector.take();
  }

 private:
  [[nodiscard]] std::span<const DeclaredParameter> known() const {
    return declared_ != nullptr ? declared_->parameters : std::span<const DeclaredParameter>();
  }

  [[nodiscard]] bool is_altered() const {
    return symbol_.name.variant != Variant::whole ||
           (declared_ != nullptr && declared_->has_own_convention);
  }

  // Go packs the arguments on its stack, so their sizes matter.
  [[nodiscard]] Shape shape_of(const Argument& argument) const {
    const Parameter& parameter = argument.parameter;
    if (parameter.type == ArgType::str && !parameter.length && symbol_.language != Language::c) {
      return Shape::of_pair();
    }
    return Shape::of_scalar(
        symbol_.language == Language::go ? read_as({}, argument, kWord).size : kWord,
        parameter.type == ArgType::real);
  }

  void place_all() {
    std::vector<Shape> shapes;
    for (const DeclaredParameter& each : known()) shapes.push_back(each.type.shape());
    while (shapes.size() < kMostPlaced) {
      shapes.push_back(shapes.size() < plain_.size() ? shape_of(*plain_[shapes.size()])
                                                     : Shape::of_scalar(kWord));
    }
    std::vector<Place> places =
        place_arguments(arch_, symbol_.language, shapes,
                        declared_ != nullptr ? declared_->result.shape() : Shape());
    const Agreement agreement = is_altered() ? Agreement{true} : compare_with(places);
    const bool may_be_altered = declared_ != nullptr && declared_->is_from_llvm &&
                                declared_->is_optimised && symbol_.is_local;
    const bool follows_abi = !agreement.is_contradicted && !may_be_altered;
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (i >= known().size()) {
        values_.push_back(
            follows_abi ? Value{places[i], {}, 0, shapes[i].kind == Shape::Kind::pair}
                        : failed("the compiler changed the parameters, and no debug information "
                                 "says where this one is"));
        continue;
      }
      // LLVM's callers pass anything for a parameter that is not used.
      const DeclaredParameter& each = known()[i];
      const bool by_abi = follows_abi && (each.has_location || !declared_->is_from_llvm) &&
                          (places[i].is_known() || !each.place.is_known());
      const bool is_confirmed =
          i < agreement.confirmed && !each.place.is_known() && !places[i].pieces.empty();
      values_.push_back({by_abi || is_confirmed ? places[i] : each.place, each.type});
    }
  }

  struct Agreement {
    bool is_contradicted = false;
    // A parameter that is still in its register shows that none before it has lost its own.
    std::size_t confirmed = 0;  // so many of the first
  };

  // Compares the registers that DWARF names with the `places` that the ABI gives.
  [[nodiscard]] Agreement compare_with(std::span<const Place> places) const {
    Agreement agreement;
    bool all_are_kept = true;
    for (std::size_t i = 0; i < known().size(); ++i) {
      const DeclaredParameter& each = known()[i];
      all_are_kept = all_are_kept && each.has_location;
      const Operand told = each.place.read(0, 1);
      const Operand expected = places[i].read(0, 1);
      if (told.kind != Operand::Kind::value || !told.base || each.type.size() > kWord ||
          each.type.kind() == Type::Kind::record || expected.kind == Operand::Kind::unsupported) {
        continue;
      }
      if (expected.base != told.base) return {true};
      if (all_are_kept) agreement.confirmed = i;
    }
    return agreement;
  }

  // The debug information's names come first, then the signature's, which go by position.
  [[nodiscard]] Value named(const std::string& name) const {
    for (std::size_t i = 0; i < known().size(); ++i) {
      if (known()[i].name == name) return values_[i];
    }
    if (const auto position = numbered_argument(name)) return values_[*position];
    for (std::size_t i = 0; i < plain_.size(); ++i) {
      if (plain_[i]->parameter.name == name) return values_[i];
    }
    return failed(declared_ != nullptr
                      ? "the function has no parameter " + name
                      : fmt::format("no debug information names a parameter {}; use argN", name));
  }

  Arch arch_;
  const Symbol& symbol_;
  const FunctionPattern& pattern_;
  const Declaration* declared_;
  std::vector<const Argument*> plain_;  // those of the signature that have no expression
  std::vector<Value> values_;           // by position
};

}  // namespace

CallValues values_of(Arch arch, const Symbol& symbol, const FunctionPattern& pattern,
                     const Declaration* declared) {
  const Call call(arch, symbol, pattern, declared);
  return {call.arguments(), call.result()};
}

}  // namespace proctap::functions
