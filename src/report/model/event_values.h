// The parts of an event as reports show them. All text here is valid UTF-8 and reads as it does in
// the event's JSON line, whether the event came from a tracer or from a recording.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proctap/event.h"

namespace proctap::report {

// The target whose existence an event shows, and its thread if the event names one.
struct Subject {
  const Process* process = nullptr;
  std::int32_t tid = 0;
};
Subject subject_of(const EventBody& body);

// None if the value is null or could not be read.
std::optional<std::string> text_of(Text value);
std::optional<std::vector<std::string>> words_of(const Argv& argv);

// The same, as the target's own bytes.
std::optional<std::string> bytes_of(Text value);
std::optional<std::vector<std::string>> bytes_of(const Argv& argv);

// Valid UTF-8 that ends in "..." if `text` has more than `most` bytes.
std::string clipped(std::string_view text, std::size_t most);

// "provider:name"
std::string marker_name(std::string_view provider, std::string_view name);
inline std::string marker_name(const event::Marker& marker) {
  return marker_name(marker.info->provider, marker.info->name);
}

// The key of a row that is split by one; none in the row for all other values.
std::optional<std::string> key_of(const event::Stats& stats);

// "a=1 b=2", or "(other)". Empty if the row is not split.
std::string key_text(const event::Stats& stats);

struct Argument {
  std::string name;
  std::string value;  // a string's text, or else JSON
  bool is_string = false;
};
std::vector<Argument> arguments_of(const event::Marker& marker);

// Makes `text` "provider:name arg=value ...", cut at about kLongestHit bytes. It has the target's
// own bytes.
inline constexpr std::size_t kLongestHit = 400;
void write_hit(std::string& text, const event::Marker& marker);

// None if the hit has no text of that name, or it is empty.
std::optional<std::string> text_argument(const event::Marker& marker, std::string_view name);
// 0 if the hit has no integer of that name, or it is negative.
std::uint64_t size_argument(const event::Marker& marker, std::string_view name);

inline bool has_stack(const event::Marker& marker) {
  return !marker.stack.empty() || marker.stack_truncated;
}

// An entry of a line's `partial`.
struct Flaw {
  std::string field;
  std::string_view reason;
};
std::vector<Flaw> flaws_of(const event::Exec& exec);
std::vector<Flaw> flaws_of(const event::Marker& marker);

// The reason that `partial` gives for it; empty if there is none.
std::string_view flaw_of(const Argv& argv);

}  // namespace proctap::report
