#include "base/where.h"

#include <doctest/doctest.h>

#include <array>
#include <random>

namespace proctap::where {
namespace {

Result<Expression> parsed(const std::string& text) { return parse(std::array{text}); }

// The tree with each condition as its position: "all(0,either(1,2))".
std::string shape_of(const Node& node) {
  if (node.kind == Node::Kind::condition) return std::to_string(node.condition);
  std::string shape = node.kind == Node::Kind::all ? "all(" : "either(";
  for (const Node& part : node.parts) shape.append(shape_of(part)).append(",");
  shape.back() = ')';
  return shape;
}

bool suits(const std::string& text, ArgType type) {
  return static_cast<bool>(check(parsed(text)->conditions.front(), type));
}

// A hit with n = -5, from = "<0.9.0>", to = "shop cart" (cut), nothing = NULL, at = "0x10", ok.
bool hit_passes(const std::string& text) {
  const std::vector<Parameter> parameters{{"n"},
                                          {"from", ArgType::str},
                                          {"to", ArgType::str},
                                          {"nothing", ArgType::str},
                                          {"at", ArgType::str},
                                          {"ok", ArgType::boolean}};
  const std::array values{Value{.bits = 0 - std::uint64_t{5}},
                          Value{.text = "<0.9.0>"},
                          Value{ValueState::truncated, 0, "shop cart"},
                          Value{ValueState::null},
                          Value{.text = "0x10"},
                          Value{.bits = 1}};
  return passes(*parsed(text), parameters, values);
}

TEST_CASE("conditions are read with or without spaces and quotes") {
  const auto expression =
      parsed(R"( n>=-5&&name == "a && \"b\"\n" && port*='#Port' && p=<0.9.0> && f == g(1)) )");
  REQUIRE(expression);
  const std::vector<Condition>& conditions = expression->conditions;
  REQUIRE(conditions.size() == 5);
  CHECK(conditions[0].op == Operator::at_least);
  CHECK(conditions[0].number == Number{true, 0 - std::uint64_t{5}});
  CHECK(conditions[1].value == "a && \"b\"\n");
  CHECK(conditions[2].op == Operator::contains);
  CHECK(conditions[3].value == "<0.9.0>");
  CHECK(conditions[4].value == "g(1))");
  CHECK(parsed("(f == g(1))")->conditions[0].value == "g(1)");
}

TEST_CASE("&& binds more tightly than ||, and parentheses more than both") {
  CHECK(shape_of(parsed("a=1 || b=2 && c=3")->root) == "all(either(0,all(1,2)))");
  CHECK(shape_of(parsed("(a=1||b=2)&&((c=3 && d=4))")->root) == "all(either(0,1),2,3)");
  CHECK(shape_of(parse(std::array<std::string, 2>{"a=1 || b=2", "c=3"})->root) ==
        "all(either(0,1),2)");
  CHECK(parsed(" ( a=1 || b=2 ) && c=3")->root.parts[0].text == "a=1 || b=2");
}

TEST_CASE("a malformed expression is a usage error that quotes it") {
  std::string too_many = "n > 0";
  for (std::size_t more = 0; more < kMostConditions; ++more) too_many += " || n > 0";
  for (const std::string& text : std::vector<std::string>{
           "", "n", "n >", "> 1", "n > 1 &&", "n > 1 | n < 0", "n === 1", "s == 'a", "s == a b",
           "()", "(n > 1", "n > 1 )", "(n > )", std::string(kLongestValue + 1, 'x').insert(0, "s="),
           too_many, std::string(100000, '(')}) {
    CAPTURE(text.substr(0, 80));
    const auto expression = parsed(text);
    REQUIRE_FALSE(expression);
    CHECK(expression.error().kind == ErrorKind::usage);
    CHECK(expression.error().cause.find(text) != std::string::npos);
    CHECK_FALSE(expression.error().hint.empty());
  }
}

TEST_CASE("an operator and a value must suit their argument's type") {
  CHECK(suits("n == -9223372036854775808", ArgType::integer));
  CHECK(suits("n == 0xFFFFFFFFFFFFFFFF", ArgType::pointer));
  CHECK(suits("n == -0", ArgType::unsigned_integer));
  CHECK_FALSE(suits("n == 9223372036854775808", ArgType::integer));
  CHECK_FALSE(suits("n == -9223372036854775809", ArgType::integer));
  CHECK_FALSE(suits("n == 18446744073709551616", ArgType::unsigned_integer));
  CHECK_FALSE(suits("n > -1", ArgType::unsigned_integer));
  CHECK_FALSE(suits("n > 1.5", ArgType::integer));
  CHECK_FALSE(suits("s < a", ArgType::str));
  CHECK_FALSE(suits("n *= 1", ArgType::integer));
  CHECK_FALSE(suits("x > 1", ArgType::real));
  CHECK_FALSE(suits("b > 0", ArgType::boolean));
}

TEST_CASE("what passes") {
  for (const char* text :
       {"n < 0", "n < 18446744073709551615", "to *= 'p c'", "to != 'shop cart'", "ok == true",
        "any == <0.9.0>", "any *= cart", "any != x", "at == 16", "at > 0xf", "absent == 1",
        "absent == 1 || n == -5", "absent == 1 && n == -5", "n == 1 || (ok != 0 && to ^= shop)"}) {
    CAPTURE(text);
    CHECK(hit_passes(text));
  }
  for (const char* text : {"n > 0", "n == 18446744073709551611", "to == 'shop cart'",
                           "nothing != x", "nothing *= ''", "any != <0.9.0>", "any == -5",
                           "at == '16'", "ok == 2", "n ^= -", "absent == 1 || n == 1"}) {
    CAPTURE(text);
    CHECK_FALSE(hit_passes(text));
  }
}

TEST_CASE("an argument that is named any is only itself") {
  const std::vector<Parameter> parameters{{"text", ArgType::str}, {"any"}};
  CHECK(positions_of({"any"}, parameters) == std::vector<std::size_t>{1});
}

TEST_CASE("any text comes back from its quoted form, and no input is more than an error") {
  std::mt19937 random(11);
  for (int round = 0; round < 5000; ++round) {
    std::string value;
    std::string quoted = "(s == \"";
    for (auto count = random() % 12; count > 0; --count) {
      value += "a1 &|()*=<>^!'\"\\\xff"[random() % 17];
      if (value.back() == '"' || value.back() == '\\') quoted += '\\';
      quoted += value.back();
    }
    const auto expression = parsed(quoted + "\") || n > 1");
    REQUIRE(expression);
    REQUIRE(expression->conditions.size() == 2);
    REQUIRE(expression->conditions.front().value == value);
    const auto raw = parsed(value);
    REQUIRE((raw ? !raw->root.parts.empty() : raw.error().kind == ErrorKind::usage));
  }
}

}  // namespace
}  // namespace proctap::where
