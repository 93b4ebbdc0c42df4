// The fields of events as OTLP attributes.
//
// base/event_fields.h says which fields each type has. A field for which the semantic conventions
// have a name gets that name, and any other is `proctap.FIELD`. Objects are flattened, with dots,
// and a null is left out. Values have the types that a recording gives them.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/event_fields.h"
#include "base/rfc3339.h"
#include "output/format/buffer.h"

namespace proctap::output::otlp {

// Collects the members of a list of attributes.
class Attributes {
 public:
  void clear() { text_.shrink_to(0); }

  // What has been collected, as merge() takes it.
  [[nodiscard]] std::string_view text() const { return text_.view(); }

  // Appends `"attributes":[...]`.
  void append_to(Buffer& out) const;

  // Adds those of `others` whose keys it does not have.
  void merge(std::string_view others);

  // Under exactly this key.
  void add(std::string_view key, std::string_view value);
  void remove(std::string_view key);

  // The rest of the public part is what visit_fields() calls.

  template <std::integral Number>
  void field(std::string_view name, Number value, FieldFlags flags = 0) {
    if (value == 0 && (flags & kOmitIfEmpty) != 0) return;
    if constexpr (std::same_as<Number, bool>) {
      boolean(name, value);
    } else if constexpr (std::same_as<Number, std::int64_t>) {
      field(name, rfc3339(value));
    } else if constexpr (std::signed_integral<Number>) {
      signed_count(name, value);
    } else if ((flags & kMeasured) == 0 || value != kUnknownAmount) {
      unsigned_count(name, value);
    }
  }

  void field(std::string_view name, std::string_view value, FieldFlags flags = 0);
  void field(std::string_view name, Text value);
  void field(std::string_view name, const std::optional<Text>& value);
  void field(std::string_view name, const Argv& argv);
  void field(std::string_view name, std::span<const NamedText> members, FieldFlags flags = 0);
  void field(std::string_view name, const Environment& environment);
  void field(std::string_view name, std::span<const std::string_view> words);
  void field(std::string_view name, std::span<const MarkerHits> rows);
  void field(std::string_view name, std::span<const std::uint64_t> counts_by_type);

  void object(std::string_view name, const auto& member) {
    within(name, [&] { visit_fields(*this, member); });
  }
  void choice(std::string_view name, std::span<const std::string_view> names, auto value,
              std::string_view later) {
    field(name, name_in(names, value, later));
  }
  static bool has(std::string_view /*name*/, const auto& member) {
    return static_cast<bool>(member);
  }
  void derived(std::string_view name, const auto& value) { field(name, value); }

  void signed_count(std::string_view name, std::int64_t value);
  void address(std::string_view name, std::optional<std::uint64_t> value);
  void process_id(std::string_view name, std::int32_t pid, std::uint64_t start_ns,
                  FieldFlags flags);
  void thread(const Process& owner, std::int32_t tid);
  void uid(std::uint32_t uid);
  void wait_status(int status);
  void hit(const event::Marker& marker);
  void stack(std::span<const Frame> frames, bool truncated);

 private:
  // The names that `add_members` gives are those of members of `name`.
  void within(std::string_view name, auto add_members) {
    const std::size_t outer = path_.size();
    path_ << name << '.';
    add_members();
    path_.shrink_to(outer);
  }

  // These leave the value to be appended, and then two closing braces.
  Buffer& begin_key(std::string_view key, std::string_view type);
  Buffer& begin_field(std::string_view name, std::string_view type);
  Buffer& begin_note(std::string_view kind, std::string_view name, std::string_view type);

  void boolean(std::string_view name, bool value);
  void unsigned_count(std::string_view name, std::uint64_t value);
  void text(std::string_view name, Text value, bool redacted);
  void argument(std::string_view name, ArgType type, const Value& value);
  bool is_missing(std::string_view name, ValueState state);
  void flag(std::string_view name, std::string_view reason);

  Buffer text_;  // each attribute follows a comma
  Buffer path_;  // the names of the objects that are being written, each with a dot
  Buffer key_, scratch_;
  std::string_view comm_key_;  // while a thread's fields are written
  bool is_sql_ = false;        // while the arguments of a PostgreSQL marker are
};

}  // namespace proctap::output::otlp
