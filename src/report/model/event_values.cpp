#include "report/model/event_values.h"

#include <fmt/compile.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/event_fields.h"
#include "base/short_text.h"
#include "base/value_text.h"

namespace proctap::report {
namespace {

bool is_there(ValueState state) {
  return state == ValueState::whole || state == ValueState::truncated;
}

std::string_view flaw_of_text(Text value) {
  switch (value.state) {
    case ValueState::whole: return is_utf8(value.text) ? "" : "invalid_utf8";
    case ValueState::truncated: return "truncated";
    case ValueState::unreadable: return "unreadable";
    case ValueState::unsupported: return "unsupported";
    default: return {};
  }
}

// JSON has no NaN and no infinity.
ValueState state_of(ArgType type, const Value& value) {
  const bool unwritable = type == ArgType::real && is_there(value.state) &&
                          !std::isfinite(std::bit_cast<double>(value.bits));
  return unwritable ? ValueState::unsupported : value.state;
}

std::string argument_text(ArgType type, const Value& value) {
  std::string text;
  const auto end_at = [&](const char* end) { text.resize(end - text.data()); };
  switch (type) {
    case ArgType::str: return text_of({value.text, value.state}).value_or("");
    case ArgType::integer: return std::to_string(static_cast<std::int64_t>(value.bits));
    case ArgType::unsigned_integer: return std::to_string(value.bits);
    case ArgType::boolean: return value.bits != 0 ? "true" : "false";
    case ArgType::pointer: return fmt::format("{:#x}", value.bits);
    case ArgType::real:
      text.resize(kRealRoom);
      end_at(put_real(text.data(), std::bit_cast<double>(value.bits)));
      break;
    case ArgType::bytes:
      text.resize(base64_room(value.text));
      end_at(put_base64(text.data(), value.text));
      break;
  }
  return text;
}

// The `line` of visit_fields() that lists imperfect values.
struct FlawFinder {
  void add(std::string_view name, std::string_view reason) {
    if (!reason.empty()) flaws.push_back({valid_utf8(name), reason});
  }

  void field(std::string_view name, Text value) { add(name, flaw_of_text(value)); }
  void field(std::string_view name, const Argv& argv) { add(name, flaw_of(argv)); }
  void field(std::string_view name, std::string_view text, FieldFlags /*flags*/ = 0) {
    field(name, Text{text});
  }
  static void field(std::string_view /*name*/, std::integral auto /*number*/,
                    FieldFlags /*flags*/ = 0) {}
  void field(std::string_view name, const Environment& environment) {
    add(name, environment.truncated ? "truncated" : "");
  }
  static bool has(std::string_view /*name*/, const auto& member) { return member.has_value(); }
  static void process_id(const auto&... /*id*/) {}
  void uid(std::uint32_t uid) { add("uid", uid == kUnknownUid ? "unreadable" : ""); }

  void hit(const event::Marker& marker) {
    visit_fields(*this, marker.process);
    const Value* value = marker.args.data();
    for (const Parameter& parameter : marker.info->parameters) {
      const std::string_view reason = flaw_of_text(Text{
          parameter.type == ArgType::str ? value->text : "", state_of(parameter.type, *value)});
      if (!reason.empty()) add("args." + parameter.name, reason);
      ++value;
    }
    for (std::size_t depth = 0; depth < marker.stack.size(); ++depth) {
      const Frame& frame = marker.stack[depth];
      if (!is_utf8(frame.file)) field(fmt::format("stack.{}.file", depth), frame.file);
      if (!is_utf8(frame.function)) field(fmt::format("stack.{}.function", depth), frame.function);
      if (!is_utf8(frame.source)) field(fmt::format("stack.{}.source", depth), frame.source);
    }
    if (marker.stack_truncated) add("stack", "truncated");
  }

  std::vector<Flaw> flaws;
};

// Any type with a `process` is about a target, unless it has an overload that says otherwise.
template <typename Body>
Subject subject(const Body& body) {
  Subject found;
  if constexpr (requires { body.process; }) found.process = &body.process;
  if constexpr (requires { body.tid; }) found.tid = body.tid;
  return found;
}
Subject subject(const event::Span& span) { return subject(span.marker); }
Subject subject(const event::Match& /*match*/) { return {}; }
Subject subject(const event::Gap& /*gap*/) { return {}; }  // its process may be long gone
Subject subject(const event::Dump& /*dump*/) { return {}; }

// The argument with this name, if it is there and has one of these types.
const Value* find_argument(const event::Marker& marker, std::string_view name, auto... types) {
  const Value* value = marker.args.data();
  for (const Parameter& parameter : marker.info->parameters) {
    if (same_text(parameter.name, name))
      return ((parameter.type == types) || ...) ? value : nullptr;
    ++value;
  }
  return nullptr;
}

}  // namespace

Subject subject_of(const EventBody& body) {
  return std::visit([](const auto& typed) { return subject(typed); }, body);
}

std::optional<std::string> bytes_of(Text value) {
  if (!is_there(value.state)) return std::nullopt;
  const bool cut = value.state == ValueState::truncated;
  return std::string(cut ? without_cut_character(value.text) : value.text);
}

std::optional<std::vector<std::string>> bytes_of(const Argv& argv) {
  if (!is_there(argv.state)) return std::nullopt;
  std::vector<std::string> words(argv.words.begin(), argv.words.end());
  if (argv.state == ValueState::truncated && !words.empty()) {
    words.back() = without_cut_character(argv.words.back());
  }
  return words;
}

std::optional<std::string> text_of(Text value) {
  std::optional<std::string> text = bytes_of(value);
  if (text && !is_utf8(*text)) text = valid_utf8(*text);
  return text;
}

std::optional<std::vector<std::string>> words_of(const Argv& argv) {
  std::optional<std::vector<std::string>> words = bytes_of(argv);
  if (!words) return words;
  for (std::string& word : *words) word = valid_utf8(word);
  return words;
}

std::string clipped(std::string_view text, std::size_t most) {
  if (text.size() <= most) return valid_utf8(text);
  return valid_utf8(without_cut_character(text.substr(0, most))) + "...";
}

std::string marker_name(std::string_view provider, std::string_view name) {
  std::string joined = std::string(provider).append(":").append(name);
  if (!is_utf8(joined)) joined = valid_utf8(joined);
  return joined;
}

std::optional<std::string> key_of(const event::Stats& stats) {
  if (!stats.key) return std::nullopt;
  return text_of(*stats.key).value_or("null");
}

std::string key_text(const event::Stats& stats) {
  if (stats.by.empty()) return {};
  const std::optional<std::string> key = key_of(stats);
  if (!key) return "(other)";
  if (stats.keys.empty()) return fmt::format("{}={}", valid_utf8(stats.by), *key);
  std::string text;
  for (const NamedText& part : stats.keys) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", valid_utf8(part.name),
                        text_of(part.value).value_or("null"));
  }
  return text;
}

void write_hit(std::string& text, const event::Marker& marker) {
  constexpr std::size_t kIntegerRoom = 20;
  std::array<char, kLongestHit + 1 + kIntegerRoom> room;
  char* at = room.data();
  char* const full = at + kLongestHit + 1;
  const auto add = [&](std::string_view part) __attribute__((always_inline)) {
    at = std::ssize(part) <= full - at ? put_text(at, part)
                                       : std::copy_n(part.data(), full - at, at);
  };
  const MarkerInfo& info = *marker.info;
  add(info.module.empty() ? info.provider : info.module);
  add(":");
  add(info.name);
  const Value* value = marker.args.data();
  for (const Parameter& parameter : info.parameters) {
    add(" ");
    add(parameter.name);
    add("=");
    if (!is_there(value->state)) {
      add("null");
    } else if (parameter.type == ArgType::str) {
      add(value->text);
    } else if (parameter.type == ArgType::integer) {
      at = std::min(full,
                    fmt::format_to(at, FMT_COMPILE("{}"), static_cast<std::int64_t>(value->bits)));
    } else {
      add(argument_text(parameter.type, *value));
    }
    ++value;
  }
  if (at < full) {
    text.clear();
    text.append(room.data(), at - room.data());
  } else {
    text.assign(without_cut_character({room.data(), kLongestHit})).append("...");
  }
}

std::vector<Argument> arguments_of(const event::Marker& marker) {
  std::vector<Argument> arguments;
  arguments.reserve(marker.args.size());
  const Value* value = marker.args.data();
  for (const Parameter& parameter : marker.info->parameters) {
    const ArgType type = parameter.type;
    const bool is_null = !is_there(state_of(type, *value));
    const bool quoted = type == ArgType::str || type == ArgType::pointer || type == ArgType::bytes;
    arguments.push_back({valid_utf8(parameter.name), is_null ? "null" : argument_text(type, *value),
                         quoted && !is_null});
    ++value;
  }
  return arguments;
}

std::vector<Flaw> flaws_of(const event::Exec& exec) {
  FlawFinder finder;
  visit_fields(finder, exec);
  return std::move(finder.flaws);
}

std::vector<Flaw> flaws_of(const event::Marker& marker) {
  FlawFinder finder;
  visit_fields(finder, marker);
  return std::move(finder.flaws);
}

std::string_view flaw_of(const Argv& argv) {
  if (argv.state != ValueState::whole) return flaw_of_text(Text{{}, argv.state});
  if (argv.redacted) return "redacted";
  return std::ranges::all_of(argv.words, is_utf8) ? "" : "invalid_utf8";
}

std::optional<std::string> text_argument(const event::Marker& marker, std::string_view name) {
  const Value* const value = find_argument(marker, name, ArgType::str);
  if (value == nullptr || value->text.empty()) return {};
  const auto is_ascii = [](unsigned char c) { return c < 0x80; };
  if (value->state == ValueState::whole && std::ranges::all_of(value->text, is_ascii)) {
    return std::optional<std::string>(std::in_place, value->text);
  }
  return text_of({value->text, value->state});
}

std::uint64_t size_argument(const event::Marker& marker, std::string_view name) {
  const Value* const value =
      find_argument(marker, name, ArgType::integer, ArgType::unsigned_integer);
  if (value == nullptr || value->state != ValueState::whole) return 0;
  return static_cast<std::int64_t>(value->bits) < 0 ? 0 : value->bits;
}

}  // namespace proctap::report
