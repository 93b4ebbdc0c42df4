#include "hits/filter.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>

namespace proctap::hits {
namespace {

// A marker with its filter, and the values of a hit.
struct Filtered {
  Filtered(const std::string& name, std::vector<Parameter> parameters)
      : info{0, "t", name, std::move(parameters)}, values(info.parameters.size()) {
    spec.info = &info;
  }

  [[nodiscard]] bool holds(const wire_condition& condition, const Value& value) const {
    if (value.state != ValueState::whole) return false;
    unsigned outcome = value.bits < condition.value    ? WIRE_LESS
                       : value.bits == condition.value ? WIRE_EQUAL
                                                       : WIRE_GREATER;
    if (condition.comparison >= WIRE_WHOLE_TEXT) {
      const std::string_view text(reinterpret_cast<const char*>(condition.words), condition.value);
      const bool found = condition.comparison == WIRE_WHOLE_TEXT ? value.text == text
                         : condition.comparison == WIRE_TEXT_PREFIX
                             ? value.text.starts_with(text)
                             : value.text.find(text) != text.npos;
      outcome = found ? WIRE_EQUAL : WIRE_LESS;
    }
    return (outcome & condition.outcomes) != 0;
  }

  // Takes the steps as the marker program does.
  bool passes(unsigned& held) const {
    unsigned next = spec.filter.first;
    for (unsigned last = WIRE_STEPS; next < WIRE_STEPS;) {
      REQUIRE(next < std::exchange(last, next));
      const wire_step& step = spec.filter.steps.at(next);
      if (step.arg == WIRE_REMEMBERS) held |= 1U << step.condition;
      const bool is_true = step.arg < WIRE_ARGS
                               ? holds(spec.filter.conditions[step.condition], values.at(step.arg))
                               : (held >> step.condition & 1U) != 0;
      next = is_true ? step.if_true : step.if_false;
    }
    return next == WIRE_PASSES;
  }

  MarkerInfo info;
  std::vector<Value> values;
  Spec spec;
};

std::string random_expression(std::mt19937& random, int depth) {
  constexpr std::array kConditions{"m == 1",   "n > 0",    "o != 2",  "s == a",
                                   "t ^= a",   "u *= b",   "t != b",  "any == a",
                                   "any != b", "any *= b", "zz == 1", "any != ab"};
  if (depth == 0 || random() % 4 == 0) return kConditions[random() % kConditions.size()];
  const std::string left = random_expression(random, depth - 1);
  const std::string right = random_expression(random, depth - 1);
  return fmt::format("({} {} {})", left, random() % 2 == 0 ? "&&" : "||", right);
}

where::Expression expression_of(const std::string& text) { return *where::parse(std::array{text}); }

TEST_CASE("the kernel's steps judge a marker, and a span at its two ends, as a recording does") {
  const std::vector<Parameter> all{
      {"m"}, {"n"}, {"o"}, {"s", ArgType::str}, {"t", ArgType::str}, {"u", ArgType::str}};
  std::mt19937 random(5);
  std::array<int, 2> verdicts{};
  for (int round = 0; round < 4000; ++round) {
    const std::string text = random_expression(random, 4);
    CAPTURE(text);
    Filtered whole("whole", {});
    Filtered start("q__start", {});
    Filtered end("q__done", {});
    for (const Parameter& parameter : all) {
      const Value value{random() % 8 == 0 ? ValueState::unreadable : ValueState::whole,
                        random() % 3, std::array{"a", "b", "ab", ""}[random() % 4]};
      const auto ends = random() % 4;  // a bit for each end that has it
      for (auto [marker, has] : {std::pair(&whole, ends), {&start, ends & 1U}, {&end, ends & 2U}}) {
        if (has == 0) continue;
        marker->info.parameters.push_back(parameter);
        marker->values.push_back(value);
      }
    }
    Filters filters(expression_of(text), 16, [](const Error&) {});
    filters.note_end({"t:q", true}, start.info.parameters);
    filters.note_end({"t:q", false}, end.info.parameters);
    REQUIRE(filters.add_to(whole.spec, std::nullopt));
    REQUIRE(filters.add_to(start.spec, SpanEnd{"t:q", true}));
    REQUIRE(filters.add_to(end.spec, SpanEnd{"t:q", false}));

    const bool expected = where::passes(expression_of(text), whole.info.parameters, whole.values);
    unsigned held = 0;
    REQUIRE(whole.passes(held) == expected);
    REQUIRE((start.passes(held) && end.passes(held)) == expected);
    ++verdicts.at(expected ? 1 : 0);
  }
  CHECK(std::min(verdicts[0], verdicts[1]) > 1000);
}

TEST_CASE("a filter's gate is a condition that every hit must meet, and a number if it can be") {
  const auto gate_of = [](const std::string& text, std::uint8_t flags = 0) {
    Filtered marker("m", {{"n"}, {"s", ArgType::str}, {"far"}});
    marker.spec.wire.flags = flags;
    marker.spec.wire.args[1].flags = WIRE_ARG_TEXT | WIRE_ARG_TERMINATED;
    marker.spec.wire.args[2].flags = WIRE_ARG_MEMORY | WIRE_ARG_INDIRECT;
    Filters filters(expression_of(text), 64, [](const Error&) {});
    REQUIRE(filters.add_to(marker.spec, std::nullopt));
    encode_shortcuts(marker.spec);
    const wire_gate& gate = marker.spec.wire.gate;
    return std::tuple<int, int, int>(gate.kind, gate.length, gate.rejects & 7);
  };
  constexpr std::tuple<int, int, int> kNone;
  CHECK(gate_of("s == a && far > 1 && n > 1") ==
        std::tuple(WIRE_SIGNED_GATE, 0, WIRE_LESS | WIRE_EQUAL));
  CHECK(gate_of("s == abc") == std::tuple(WIRE_TEXT_GATE, 4, WIRE_LESS | WIRE_GREATER));
  CHECK(gate_of("any != abc") == std::tuple(WIRE_TEXT_GATE, 4, WIRE_EQUAL));
  CHECK(gate_of("s ^= abcdefghijklmnopq") == std::tuple(WIRE_TEXT_GATE, 16, WIRE_LESS));
  for (const char* text : {"s != abcdefghijklmnop", "s *= a", "n > 1 || s == a", "far > 1"}) {
    CHECK_MESSAGE(gate_of(text) == kNone, text);
  }
  CHECK(gate_of("n > 1", WIRE_STARTS_SPAN) == kNone);
}

TEST_CASE("the largest expression on the largest span fits the kernel's steps") {
  std::string text = "any == a";
  for (std::size_t i = 1; i < where::kMostConditions; ++i) text += " || any != a";
  Filtered start("q__start", {});
  Filtered end("q__done", {});
  for (std::size_t i = 0; i < kMaxArguments; ++i) {
    start.info.parameters.push_back({fmt::format("s{}", i), ArgType::str});
    end.info.parameters.push_back({fmt::format("e{}", i), ArgType::str});
  }
  Filters filters(expression_of(text), 16, [](const Error&) {});
  filters.note_end({"t:q", true}, start.info.parameters);
  filters.note_end({"t:q", false}, end.info.parameters);
  REQUIRE(filters.add_to(start.spec, SpanEnd{"t:q", true}));
  REQUIRE(filters.add_to(end.spec, SpanEnd{"t:q", false}));
  CHECK(std::max(start.spec.filter.steps.size(), end.spec.filter.steps.size()) <= WIRE_STEPS);
}

TEST_CASE("a part of the expression that misses some markers is warned of, by its text") {
  std::vector<std::string> warnings;
  Filters filters(expression_of("(from == a || to == a) && n > 1"), 16,
                  [&](const Error& warning) { warnings.push_back(warning.cause); });
  Filtered send("send", {{"from", ArgType::str}, {"n"}});
  Filtered take("take", {{"to", ArgType::str}});
  REQUIRE(filters.add_to(send.spec, std::nullopt));
  CHECK_FALSE(filters.check_names({}));
  REQUIRE(filters.add_to(take.spec, std::nullopt));
  CHECK(filters.check_names({}));
  filters.warn_of_unfiltered();
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].starts_with("--where 'n > 1' does not filter t:take,"));
}

}  // namespace
}  // namespace proctap::hits
