#include "sites/expression.h"

#include <fmt/core.h>

#include <charconv>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/text.h"

namespace proctap {
namespace {

using Step = Expression::Step;

constexpr std::size_t kMostSteps = 16;
constexpr int kDeepest = 64;
constexpr std::size_t kMostNumbered = 32;

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(trim(text)) {}

  Result<Expression> parse() {
    PROCTAP_TRY(sum(0));
    if (!rest_.empty()) return expected("the end");
    if (result_.steps.size() > kMostSteps) return malformed("it has more than 16 steps");
    return std::move(result_);
  }

 private:
  static Error malformed(std::string cause) {
    return usage_error(std::move(cause),
                       "start from argN or a parameter's name, and go on with ->MEMBER, .MEMBER "
                       "or *(EXPR + BYTES)");
  }

  [[nodiscard]] Error expected(std::string_view what) const {
    return malformed(rest_.empty() ? fmt::format("{} is missing at the end", what)
                                   : fmt::format("{} should come at '{}'", what, rest_));
  }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_ = trim(rest_.substr(token.size()));
    return true;
  }

  [[nodiscard]] std::string_view word() const {
    return {rest_.begin(), std::ranges::find_if_not(rest_, is_word_letter)};
  }

  Result<> name(std::string& into) {
    if (!is_identifier(word())) return expected("a name");
    into = word();
    take(into);
    return {};
  }

  Result<> offset(bool negative) {
    const bool is_hex = word().starts_with("0x");
    const std::string_view digits = word().substr(is_hex ? 2 : 0);
    std::int32_t bytes = 0;
    const auto [end, failure] =
        std::from_chars(digits.data(), digits.data() + digits.size(), bytes, is_hex ? 16 : 10);
    if (failure != std::errc() || end != digits.data() + digits.size()) {
      return expected("a number of bytes below 2147483648");
    }
    take(word());
    result_.steps.push_back({.kind = Step::Kind::add, .bytes = negative ? -bytes : bytes});
    return {};
  }

  // NOLINTBEGIN(misc-no-recursion): `depth` bounds it
  Result<> sum(int depth) {
    PROCTAP_TRY(term(depth));
    while (rest_.starts_with('+') || rest_.starts_with('-')) {
      const bool negative = rest_.starts_with('-');
      take(rest_.substr(0, 1));
      PROCTAP_TRY(offset(negative));
    }
    return {};
  }

  Result<> term(int depth) {
    if (depth > kDeepest) return malformed("it is nested more than 64 deep");
    if (take("*")) {
      PROCTAP_TRY(term(depth + 1));
      result_.steps.push_back({Step::Kind::load});
      return {};
    }
    if (take("(")) {
      PROCTAP_TRY(sum(depth + 1));
      if (!take(")")) return expected("')'");
    } else {
      PROCTAP_TRY(name(result_.root));
    }
    while (take("->") || take(".")) {
      PROCTAP_TRY(name(result_.steps.emplace_back(Step{Step::Kind::member}).member));
    }
    return {};
  }
  // NOLINTEND(misc-no-recursion)

  std::string_view rest_;
  Expression result_;
};

}  // namespace

Result<Expression> parse_expression(std::string_view text) { return Parser(text).parse(); }

std::string format_expression(const Expression& expression) {
  std::string text = expression.root;
  for (const Step& step : expression.steps) {
    if (step.kind == Step::Kind::load) {
      text = fmt::format("*{}", text);
    } else if (step.kind == Step::Kind::add) {
      text = fmt::format("({} {} {})", text, step.bytes < 0 ? '-' : '+', std::abs(step.bytes));
    } else if (text.starts_with('*')) {
      text = fmt::format("({})->{}", text, step.member);
    } else {
      text += "->" + step.member;
    }
  }
  return text;
}

std::optional<std::size_t> numbered_argument(std::string_view name) {
  for (std::size_t position = 0; position < kMostNumbered; ++position) {
    if (name == "arg" + std::to_string(position + 1)) return position;
  }
  return {};
}

Operand unsupported_operand(std::string problem) {
  return {.text = "?", .problem = std::move(problem)};
}

Operand add_to(Operand pointer, std::int64_t bytes) {
  if (pointer.kind == Operand::Kind::unsupported) return pointer;
  if (pointer.spelling != Operand::Spelling::none) {
    return unsupported_operand(fmt::format("{} has no address in the target", pointer.text));
  }
  if (pointer.size != sizeof(std::uint64_t) || pointer.right_shift != 0) {
    return unsupported_operand(fmt::format("{} is too narrow to be an address", pointer.text));
  }
  if (std::exchange(pointer.kind, Operand::Kind::value) == Operand::Kind::memory) {
    pointer.hops.push_back(0);
  }
  std::int64_t& last = pointer.hops.empty() ? pointer.displacement : pointer.hops.back();
  last = static_cast<std::int64_t>(static_cast<std::uint64_t>(last) + bytes);
  if (pointer.hops.size() > kMostHops) {
    return unsupported_operand(fmt::format("it takes more than {} reads", kMostHops + 1));
  }
  if (!pointer.hops.empty() && last != static_cast<std::int32_t>(last)) {
    return unsupported_operand("an offset is 2 GiB or more");
  }
  if (bytes != 0) pointer.text += fmt::format("{:+}", bytes);
  return pointer;
}

Operand load_from(Operand pointer, std::uint8_t size) {
  Operand loaded = add_to(std::move(pointer), 0);
  if (loaded.kind == Operand::Kind::unsupported) return loaded;
  loaded.kind = Operand::Kind::memory;
  loaded.size = size;
  loaded.is_signed = loaded.is_float = false;
  loaded.text = fmt::format("*({})", loaded.text);
  return loaded;
}

Operand read_as(Operand operand, const Argument& argument, std::optional<std::uint8_t> usual_size) {
  const ArgType type = argument.parameter.type;
  if (operand.is_wide()) return operand;
  if (argument.size) {
    operand.size = *argument.size;
  } else if (usual_size && (type == ArgType::integer || type == ArgType::unsigned_integer)) {
    operand.size = *usual_size;
  } else if (usual_size && type == ArgType::boolean) {
    operand.size = 1;
  }
  if (argument.size || usual_size) operand.is_signed = type == ArgType::integer;
  return operand;
}

}  // namespace proctap
