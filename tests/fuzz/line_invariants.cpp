// A line of a recording must be read as nlohmann/json reads it, and refused at the same column.
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "invariants.h"
#include "report/model/event_values.h"
#include "report/read/decoder.h"
#include "report/read/members.h"

namespace proctap::invariants {
namespace {

using report::Json;
using Tokens = std::vector<std::string>;

// Receives the library's SAX events.
struct Reference {
  bool add(std::string token) {
    tokens.push_back(std::move(token));
    return true;
  }
  bool null() { return add("null"); }
  bool boolean(bool value) { return add(value ? "true" : "false"); }
  bool number_unsigned(std::uint64_t value) { return add(std::to_string(value)); }
  bool number_integer(std::int64_t value) { return add(std::to_string(value)); }
  bool number_float(double value, const std::string& written) {
    if (value >= 0 && value < 0x1p63 && std::floor(value) == value) {
      return number_unsigned(static_cast<std::uint64_t>(value));
    }
    return add(fmt::format("{} is {}", written, value));
  }
  bool string(const std::string& text) { return add('"' + text); }
  bool key(const std::string& text) { return string(text); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open("{...}"); }
  bool start_array(std::size_t /*size*/) { return open("[...]"); }
  bool end_object() { return end_array(); }
  bool end_array() {
    --depth;
    return add("end");
  }
  bool open(const char* token) {
    if (++depth <= report::kMaxNesting) return add(token);
    cause = fmt::format("it is nested more than {} deep", report::kMaxNesting);
    return false;
  }
  bool parse_error(std::size_t column, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) {
    cause = column > size ? "its JSON stops short"
                          : fmt::format("it is not valid JSON at column {}", column);
    return false;
  }

  std::size_t size;
  std::size_t depth = 0;
  Tokens tokens{};
  std::string cause{};
};

void add_tokens(const Json& value, Tokens& tokens) {
  using enum Json::Kind;
  std::string token = value.display();
  if (value.kind() == string) token.insert(0, 1, '"');
  if (value.kind() == real) token += fmt::format(" is {}", std::bit_cast<double>(value.bits()));
  tokens.push_back(std::move(token));
  for (const Json& member : value) {
    if (value.kind() == object) tokens.push_back(fmt::format("\"{}", member.key()));
    add_tokens(member, tokens);
  }
  if (value.kind() == object || value.kind() == array) tokens.emplace_back("end");
}

// The cause of its refusal, or its times and what it says of a hit.
std::string outcome_of(report::Decoder& decoder, const Json& json) {
  const Result<const report::Line*> line = decoder.decode(json);
  if (!line) return line.error().cause;
  const std::optional<Event>& event = (*line)->event;
  if (!event) return "unknown";
  std::string text;
  if (const auto* const hit = std::get_if<event::Marker>(&event->body)) {
    report::write_hit(text, *hit);
    text += fmt::format(" {} {}", hit->info->provider, hit->process.start_ns);
  }
  return fmt::format("{} {} {} {} {}", event->body.index(), event->boot_ns, event->unix_ns,
                     event->job, text);
}

}  // namespace

std::string_view of_recorded_line(std::string_view input) {
  // These last, since nothing that they keep of one line may show in the next.
  static report::JsonParser parser;
  static report::Decoder decoder;

  const std::optional<report::JsonFault> fault = parser.parse(input);
  if (input.find('\0') != std::string_view::npos) {
    RULE(fault && fault->cause.starts_with("it has a NUL"));
    return {};
  }
  Reference reference{input.size()};
  nlohmann::json::sax_parse(input.begin(), input.end(), &reference);
  RULE((fault ? fault->cause : "") == reference.cause);
  if (fault) return {};
  const Json& root = parser.root();
  Tokens tokens;
  add_tokens(root, tokens);
  RULE(tokens == reference.tokens);

  report::Members members;
  members.index(root);
  for (const Json& member : root) RULE(&members[member.key()] == &root[member.key()]);
  RULE(&members["type"] == &root["type"]);
  report::Decoder fresh;
  RULE(outcome_of(decoder, root) == outcome_of(fresh, root));
  return {};
}

}  // namespace proctap::invariants
