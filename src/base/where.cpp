// From text to a tree. where_values.cpp has what the tree means.
#include "base/where.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/text.h"

namespace proctap::where {
namespace {

constexpr const char* kSyntax =
    "write ARG OP VALUE with == != < <= > >= ^= (starts with) or *= (contains), and join those "
    "with && || and parentheses, as in 'bytes > 100 && (name == tcp_inet || name *= udp)'";

struct Spelling {
  std::string_view text;
  Operator op;
};

// The longer ones first.
constexpr std::array kSpellings{
    Spelling{"==", Operator::equal},   Spelling{"!=", Operator::unequal},
    Spelling{"<=", Operator::at_most}, Spelling{">=", Operator::at_least},
    Spelling{"^=", Operator::prefix},  Spelling{"*=", Operator::contains},
    Spelling{"<", Operator::less},     Spelling{">", Operator::greater},
    Spelling{"=", Operator::equal}};

// A part of the same kind gives its own parts.
void add_part(Node& node, Node part) {
  if (part.kind != node.kind) return node.parts.push_back(std::move(part));
  std::ranges::move(part.parts, std::back_inserter(node.parts));
}

class Parser {
 public:
  Parser(std::string_view text, std::vector<Condition>& conditions)
      : rest_(trim(text)), conditions_(conditions) {}

  Result<Node> take_whole() {
    auto node = take_list(Node::Kind::either);
    return !node || rest_.empty() ? node : expected("&& or ||");
  }

 private:
  [[nodiscard]] Error expected(std::string_view what) const {
    return usage_error(
        fmt::format("expected {} {}", what,
                    rest_.empty() ? "at the end" : fmt::format("before '{}'", rest_)),
        kSyntax);
  }

  void skip(std::size_t size) { rest_ = trim(rest_.substr(size)); }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    skip(word.size());
    return true;
  }

  [[nodiscard]] std::string taken_since(std::string_view before) const {
    return std::string(trim(before.substr(0, before.size() - rest_.size())));
  }

  // && binds more tightly than ||.
  Result<Node> take_list(Node::Kind kind) {
    const bool is_either = kind == Node::Kind::either;
    const std::string_view before = rest_;
    Node list{kind};
    do {
      auto part = is_either ? take_list(Node::Kind::all) : take_term();
      PROCTAP_TRY(part);
      add_part(list, std::move(*part));
    } while (take(is_either ? "||" : "&&"));
    if (list.parts.size() == 1) return std::move(list.parts.front());
    list.text = taken_since(before);
    return list;
  }

  Result<Node> take_term() {
    if (!take("(")) return take_condition();
    if (++depth_ > kDeepestNesting) {
      return usage_error(fmt::format("parentheses are nested more than {} deep", kDeepestNesting),
                         "leave some out: && binds more tightly than ||");
    }
    auto inner = take_list(Node::Kind::either);
    --depth_;
    return !inner || take(")") ? inner : expected("&&, || or )");
  }

  Result<Node> take_condition() {
    if (conditions_.size() == kMostConditions) {
      return usage_error(fmt::format("there are more than {} conditions", kMostConditions),
                         "leave the rest to a tool such as jq");
    }
    const std::string_view before = rest_;
    Condition condition{{rest_.begin(), std::ranges::find_if_not(rest_, is_word_letter)}};
    if (condition.argument.empty()) return expected("an argument's name");
    skip(condition.argument.size());

    const auto* spelling = std::ranges::find_if(
        kSpellings, [&](const Spelling& each) { return rest_.starts_with(each.text); });
    if (spelling == kSpellings.end()) return expected("an operator");
    condition.op = spelling->op;
    skip(spelling->text.size());

    condition.quoted = rest_.starts_with('"') || rest_.starts_with('\'');
    auto value = condition.quoted ? take_quoted() : take_bare();
    PROCTAP_TRY(value);
    if (value->size() > kLongestValue) {
      return usage_error(fmt::format("a value has more than {} bytes", kLongestValue),
                         "compare its start with ^=");
    }
    if (!condition.quoted) condition.number = parse_number(*value);
    condition.value = std::move(*value);
    conditions_.push_back(std::move(condition));
    return Node{Node::Kind::condition, conditions_.size() - 1, {}, taken_since(before)};
  }

  Result<std::string> take_quoted() {
    std::string text;
    for (std::size_t at = 1; at < rest_.size(); ++at) {
      if (rest_[at] == rest_.front()) {
        skip(at + 1);
        return text;
      }
      if (rest_[at] == '\\' && at + 1 < rest_.size()) {
        ++at;
        text += rest_[at] == 'n' ? '\n' : rest_[at] == 't' ? '\t' : rest_[at];
      } else {
        text += rest_[at];
      }
    }
    return usage_error("a quote is never closed", "write a quote inside a text as \\\" or \\'");
  }

  // Within parentheses a word also ends at a `)` that it has not opened itself.
  Result<std::string> take_bare() {
    std::string_view word = rest_.substr(0, rest_.find_first_of(" \t\r\n&|="));
    for (std::size_t at = 0, open = 0; depth_ > 0 && at < word.size(); ++at) {
      if (word[at] == '(') ++open;
      if (word[at] == ')' && open-- == 0) word = word.substr(0, at);
    }
    if (word.empty()) return expected("a value");
    skip(word.size());
    return std::string(word);
  }

  std::string_view rest_;
  std::vector<Condition>& conditions_;
  std::size_t depth_ = 0;
};

}  // namespace

std::optional<Number> parse_number(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal) text.remove_prefix(2);
  std::uint64_t magnitude = 0;
  const auto [end, failed] =
      std::from_chars(text.begin(), text.end(), magnitude, hexadecimal ? 16 : 10);
  constexpr std::uint64_t kLargestSigned = std::numeric_limits<std::int64_t>::max();
  if (failed != std::errc{} || end != text.end() || (negative && magnitude > kLargestSigned + 1))
    return {};
  return Number{negative && magnitude != 0, negative ? 0 - magnitude : magnitude};
}

Result<Expression> parse(std::span<const std::string> texts) {
  Expression expression;
  for (const std::string& text : texts) {
    auto node = Parser(text, expression.conditions).take_whole();
    if (!node) return node.error().within(fmt::format("--where '{}'", text));
    add_part(expression.root, std::move(*node));
  }
  return expression;
}

}  // namespace proctap::where
