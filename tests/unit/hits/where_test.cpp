#include "hits/where.h"

#include <doctest/doctest.h>

#include <array>
#include <random>

namespace proctap::hits {
namespace {

Result<std::vector<Condition>> parse(const std::string& text) {
  return parse_where(std::array{text});
}

Result<wire_condition> compiled(const std::string& text, ArgType type) {
  const auto conditions = parse(text);
  REQUIRE(conditions);
  return compile(conditions->front(), type, 16);
}

TEST_CASE("conditions are read with or without spaces and quotes") {
  const auto conditions =
      parse(R"( n>=-5&&name == "a && \"b\"\n" && port ^= '#Port' && p=<0.9.0> )");
  REQUIRE(conditions);
  REQUIRE(conditions->size() == 4);
  CHECK(conditions->at(0).op == Operator::at_least);
  CHECK(conditions->at(0).value == "-5");
  CHECK(conditions->at(1).value == "a && \"b\"\n");
  CHECK(conditions->at(2).op == Operator::prefix);
  CHECK(conditions->at(3).argument == "p");
  CHECK(conditions->at(3).value == "<0.9.0>");
}

TEST_CASE("a malformed expression is a usage error that quotes it") {
  std::string nine = "n > 0";
  for (int more = 0; more < WIRE_CONDITIONS; ++more) nine += " && n > 0";
  for (const std::string& text : std::vector<std::string>{
           "", "n", "n >", "> 1", "n > 1 &&", "n > 1 || n < 0", "n === 1", "s == 'a", "s == a b",
           "s == " + std::string(WIRE_TEXT + 1, 'x'), nine}) {
    CAPTURE(text);
    const auto conditions = parse(text);
    REQUIRE_FALSE(conditions);
    CHECK(conditions.error().kind == ErrorKind::usage);
    CHECK(conditions.error().cause.find(text) != std::string::npos);
    CHECK_FALSE(conditions.error().hint.empty());
  }
}

TEST_CASE("a number must fit its argument's sign") {
  CHECK(compiled("n == -9223372036854775808", ArgType::integer)->value == 1ULL << 63U);
  CHECK(compiled("n == 0xFFFFFFFFFFFFFFFF", ArgType::pointer)->value == ~0ULL);
  CHECK(compiled("n < 010", ArgType::unsigned_integer)->value == 10);
  CHECK_FALSE(compiled("n == 9223372036854775808", ArgType::integer));
  CHECK_FALSE(compiled("n == 18446744073709551616", ArgType::unsigned_integer));
  CHECK_FALSE(compiled("n > -1", ArgType::unsigned_integer));
  CHECK_FALSE(compiled("n > 1.5", ArgType::integer));
}

TEST_CASE("an operator must suit its argument's type") {
  CHECK_FALSE(compiled("s < a", ArgType::str));
  CHECK_FALSE(compiled("n ^= 1", ArgType::integer));
  CHECK_FALSE(compiled("x > 1", ArgType::real));
  CHECK_FALSE(compiled("b > 0", ArgType::boolean));
  CHECK_FALSE(compiled("s == 12345678901234567", ArgType::str));
  CHECK(compiled("b == true", ArgType::boolean)->outcomes == (WIRE_LESS | WIRE_GREATER));
  CHECK(compiled("b != true", ArgType::boolean)->outcomes == WIRE_EQUAL);
}

TEST_CASE("any text comes back from its quoted form, and no input is more than an error") {
  std::mt19937 random(11);
  for (int round = 0; round < 5000; ++round) {
    std::string value;
    std::string quoted;
    for (auto count = random() % 12; count > 0; --count) {
      value += "a1 &=<>^!'\"\\\xff"[random() % 13];
      if (value.back() == '"' || value.back() == '\\') quoted += '\\';
      quoted += value.back();
    }
    const auto conditions = parse("s == \"" + quoted + "\" && n > 1");
    REQUIRE(conditions);
    REQUIRE(conditions->size() == 2);
    REQUIRE(conditions->front().value == value);
    const auto raw = parse(value);
    REQUIRE((raw ? !raw->front().argument.empty() : raw.error().kind == ErrorKind::usage));
  }
}

}  // namespace
}  // namespace proctap::hits
