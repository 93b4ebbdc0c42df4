// Markers, their parameters and the values that a hit carries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace proctap {

inline constexpr std::size_t kMaxArguments = 12;

enum class ArgType : std::uint8_t { integer, unsigned_integer, boolean, real, pointer, str, bytes };

struct Parameter {
  std::string name;
  ArgType type = ArgType::integer;
  std::optional<std::size_t> length{};          // str[ARG] and bytes[ARG]: the position of ARG
  std::map<std::int64_t, std::string> names{};  // of an integer's values, for people to read

  bool operator==(const Parameter&) const = default;
};

// A marker or a span as events name it. The object keeps its address and its content until the
// tracer is destroyed, so a sink may cache what it derives from it under `id`.
struct MarkerInfo {
  std::uint32_t id = 0;  // small, dense and unique within a run
  std::string provider;
  std::string name;
  std::vector<Parameter> parameters{};
  std::string message{};  // text with {parameter} fields; empty: "provider:name arg=value ..."
  std::string module{};   // of a function: the base name of its file
};

enum class ValueState : std::uint8_t {
  whole,
  truncated,    // `text` is the start of a longer value
  null,         // a NULL pointer where text was expected
  unreadable,   // the target's memory could not be read
  unsupported,  // the operand cannot be evaluated
};

// One argument. Its parameter's type says which member holds it.
struct Value {
  ValueState state = ValueState::whole;
  std::uint64_t bits = 0;   // integers (two's complement), booleans, pointers; a real as a double
  std::string_view text{};  // str and bytes, as the target had them: not always UTF-8
};

}  // namespace proctap
