// Events as JSON lines, schema 1. base/event_fields.h says which fields each type has, and this
// file how each kind of value is spelled. Markers are nearly all of a busy run, so the text that
// repeats between their lines is kept: for each thread, each marker and the clocks.
#include <sys/wait.h>

#include <array>
#include <string>
#include <vector>

#include "base/event_fields.h"
#include "base/owned_container.h"
#include "base/rfc3339.h"
#include "base/short_text.h"
#include "base/signal_name.h"
#include "output/format/formatter.h"
#include "output/format/hits.h"
#include "output/format/json_values.h"
#include "output/format/per_marker.h"
#include "output/format/scalars.h"
#include "output/format/snippet.h"

namespace proctap::output {
namespace {

constexpr std::size_t kSimpleRoom = 1 + kDecimalRoom;  // besides the bytes of a text

// A whole integer, or a whole text that needs no escape. Returns its end; null for any other value.
char* put_if_simple(char* at, ArgType type, const Value& value) {
  if (value.state != ValueState::whole) return nullptr;
  if (type == ArgType::str) {
    const std::string_view text = value.text;
    if (copy_plain(at + 1, text) != text.size()) return nullptr;
    at[0] = at[1 + text.size()] = '"';
    return at + text.size() + 2;
  }
  if (type == ArgType::integer && static_cast<std::int64_t>(value.bits) < 0) return nullptr;
  const bool is_integer = type == ArgType::integer || type == ArgType::unsigned_integer;
  return is_integer ? put_decimal(at, value.bits) : nullptr;
}

// The text of a marker's line that is the same at every hit.
struct MarkerText {
  struct Argument {
    Snippet lead;       // all between the previous value and this one
    std::string field;  // its name in `partial`
    ArgType type;
  };

  explicit MarkerText(const MarkerInfo& info) {
    Buffer lead(256);
    append_quoted(lead << R"(,"provider":)", info.provider);
    append_quoted(lead << R"(,"name":)", info.name);
    if (!info.module.empty()) append_quoted(lead << R"(,"module":)", info.module);
    lead << R"(,"args":{)";
    for (const Parameter& parameter : info.parameters) {
      if (!arguments.empty()) lead << ',';
      append_quoted(lead, parameter.name);
      arguments.push_back({{}, "args." + parameter.name, parameter.type});
      arguments.back().lead = (lead << ':').view();
      lead.shrink_to(0);
    }
    end = (lead << '}').view();
    room = end.room();
    for (const Argument& argument : arguments) room += argument.lead.room() + kSimpleRoom;
  }

  std::vector<Argument> arguments;
  Snippet end;
  std::size_t room = 0;  // for these and for simple values, but for the bytes of their texts
};

// The fields from `pid` to `tid` as last written for a thread.
struct ThreadText {
  [[nodiscard]] bool is_for(const Process& other, std::int32_t other_tid) const {
    return tid == other_tid && pid == other.pid && start_ns == other.start_ns &&
           ns_pid == other.ns_pid && comm == other.comm && is_same(container, other.container);
  }

  std::int32_t pid = -1, ns_pid = 0, tid = 0;
  std::uint64_t start_ns = 0;
  std::string comm;
  Snippet fields;
  SharedContainer container;
};

class JsonFormatter final : public Formatter {
 public:
  void append(Buffer& out, const Event& event, Place place) override {
    out_ = &out;
    if (const auto* const marker = std::get_if<event::Marker>(&event.body)) [[likely]] {
      marker_line(out, event, *marker, place.seq);
    } else {
      other_line(out, event, place);
    }
  }

  // The rest of the public part is what visit_fields() calls.

  template <std::integral Number>
  void field(std::string_view name, Number value, FieldFlags flags = 0) {
    if (value == 0 && (flags & kOmitIfEmpty) != 0) return;
    if constexpr (std::same_as<Number, bool>) {
      key(name) << (value ? "true" : "false");
    } else if constexpr (std::same_as<Number, std::int64_t>) {
      key(name) << '"' << rfc3339(value) << '"';
    } else {
      key(name) << value;
    }
  }

  void field(std::string_view name, std::string_view value, FieldFlags flags = 0) {
    if (value.empty() && (flags & kOmitIfEmpty) != 0) return;
    field(name, (flags & kNullIfEmpty) != 0 ? null_if_empty(value) : Text{value});
  }

  void field(std::string_view name, Text value) { values_.text(key(name), path_of(name), value); }
  void field(std::string_view name, const Argv& argv) { values_.argv(key(name), argv); }

  void field(std::string_view name, const std::optional<Text>& value) {
    field(name, value.value_or(Text{{}, ValueState::null}));
    field("other", !value, kOmitIfEmpty);
  }

  void field(std::string_view name, std::span<const NamedText> members, FieldFlags flags = 0) {
    if (members.empty() && (flags & kOmitIfEmpty) != 0) return;
    list(key(name), "{}", members, [&](const NamedText& member) {
      append_quoted(*out_, member.name);
      field_.shrink_to(0);
      field_ << name << '.' << member.name;
      values_.text(*out_ << ':', field_.view(), member.value);
      if (member.redacted) values_.flag(field_.view(), "redacted");
    });
  }

  void field(std::string_view name, const Environment& environment) {
    field(name, environment.variables);
    if (environment.truncated) values_.flag(name, "truncated");
  }

  void object(std::string_view name, const auto& member) {
    key(name);
    object_ = name;
    separator_ = '{';
    visit_fields(*this, member);
    object_ = {};
    *out_ << '}';
  }

  void signed_count(std::string_view name, std::int64_t value) { key(name) << value; }

  void address(std::string_view name, std::optional<std::uint64_t> value) {
    values_.argument(key(name), name, ArgType::pointer,
                     {value ? ValueState::whole : ValueState::null, value.value_or(0)});
  }

  void choice(std::string_view name, std::span<const std::string_view> names, auto value,
              std::string_view later) {
    field(name, name_in(names, value, later));
  }

  void field(std::string_view name, std::span<const std::string_view> words) {
    list(key(name), "[]", words, [this](std::string_view word) { append_quoted(*out_, word); });
  }

  void field(std::string_view name, std::span<const Bucket> buckets) {
    list(key(name), "[]", buckets, [this](const Bucket& bucket) {
      *out_ << R"({"le_ns":)" << bucket.upper_ns << R"(,"count":)" << bucket.count << '}';
    });
  }

  void field(std::string_view name, std::span<const MarkerHits> rows) {
    list(key(name), "{}", hits_by_name(rows), [&out = *out_](const auto& row) {
      const auto& [marker, hits] = row;
      append_quoted(out, marker.first + ':' + marker.second);
      out << R"(:{"fired":)" << hits.fired << R"(,"written":)" << hits.written;
      out << R"(,"filtered":)" << hits.filtered << R"(,"lost":)" << hits.lost << '}';
    });
  }

  // Counts by type of event.
  void field(std::string_view name, std::span<const std::uint64_t> counts) {
    std::size_t type = 0;
    list(key(name), "{}", counts,
         [&](std::uint64_t count) { *out_ << '"' << kEventNames.at(type++) << "\":" << count; });
  }

  static bool has(std::string_view /*name*/, const auto& member) {
    return static_cast<bool>(member);
  }

  void derived(std::string_view name, const auto& value) { field(name, value); }

  void process_id(std::string_view name, std::int32_t pid, std::uint64_t start_ns,
                  FieldFlags flags) {
    if (pid == 0 && (flags & kNullIfEmpty) != 0) {
      key(name) << "null";
    } else {
      key(name) << '"' << pid << '-' << start_ns << '"';
    }
  }

  void thread(const Process& owner, std::int32_t tid) {
    ThreadText& cached = threads_[static_cast<std::uint32_t>(tid) % threads_.size()];
    if (cached.is_for(owner, tid)) [[likely]] {
      out_->commit(cached.fields.put(out_->room(cached.fields.room())));
    } else {
      new_thread(owner, tid, cached);
    }
  }

  void uid(std::uint32_t uid) {
    if (uid == kUnknownUid) {
      values_.missing(key("uid"), path_of("uid"), ValueState::unreadable);
    } else {
      field("uid", uid);
    }
  }

  void wait_status(int status) {
    if (WIFSIGNALED(status)) {
      field("signal", signal_name(WTERMSIG(status)));
      field("core_dumped", WCOREDUMP(status) != 0);
    } else if (WIFEXITED(status)) {
      field("exit_code", WEXITSTATUS(status));
    }
  }

  void hit(const event::Marker& body) {
    thread(body.process, body.tid);
    Buffer& out = *out_;
    const MarkerText& marker = markers_[*body.info];
    std::size_t room = marker.room;
    for (const Value& value : body.args) room += value.text.size();
    char* at = out.room(room);
    const Value* value = body.args.data();
    for (const MarkerText::Argument& argument : marker.arguments) {
      at = argument.lead.put(at);
      if (char* const end = put_if_simple(at, argument.type, *value)) [[likely]] {
        at = end;
      } else {
        out.commit(at);
        values_.argument(out, argument.field, argument.type, *value);
        at = out.room(room);
      }
      ++value;
    }
    out.commit(marker.end.put(at));
    if (!body.stack.empty() || body.stack_truncated) stack(body.stack, body.stack_truncated);
  }

  [[gnu::noinline]] void stack(std::span<const Frame> frames, bool truncated) {
    const std::string path(path_of("stack"));
    std::size_t depth = 0;
    const auto name = [&](std::string_view member, std::string_view value) {
      field_.shrink_to(0);
      field_ << path << '.' << depth << '.' << member;
      values_.text(key(member), field_.view(), null_if_empty(value));
    };
    list(key("stack"), "[]", frames, [&](const Frame& frame) {
      append_address(*out_ << R"({"address":")", frame.address);
      *out_ << '"';
      name("file", frame.file);
      name("function", frame.function);
      key("offset") << frame.offset;
      if (!frame.source.empty()) name("source", frame.source);
      field("line", frame.line, kOmitIfEmpty);
      field("inlined", frame.inlined, kOmitIfEmpty);
      *out_ << '}';
      ++depth;
    });
    if (truncated) values_.flag(path, "truncated");
  }

 private:
  static constexpr std::size_t kStampRoom = 256;

  [[gnu::flatten]] void marker_line(Buffer& out, const Event& event, const event::Marker& marker,
                                    std::uint64_t seq) {
    stamp(out, "marker", event, seq);
    hit(marker);
    values_.end_line(out);
  }

  [[gnu::noinline]] void other_line(Buffer& out, const Event& event, Place place) {
    stamp(out, kEventNames[event.body.index()], event, place.seq);
    std::visit([this](const auto& body) { visit_fields(*this, body); }, event.body);
    if (place.repeat) key("repeat") << "true";
    values_.end_line(out);
  }

  void stamp(Buffer& out, std::string_view type, const Event& event, std::uint64_t seq) {
    char* at = put_text(put_text(out.room(kStampRoom), R"({"type":")"), type);
    at = put_decimal(put_text(at, R"(","seq":)"), seq);
    at = time_.put(at, event.unix_ns, spell_time);
    out.commit(boot_ns_.put(at, static_cast<std::int64_t>(event.boot_ns), spell_boot_ns));
    if (!event.job.empty()) append_quoted(out << R"(,"job":)", event.job);
  }

  // The `Z` that ends the time comes with the next field.
  [[gnu::noinline]] static std::string spell_time(std::int64_t unix_ns) {
    std::string text = R"(,"time":")" + rfc3339(unix_ns);
    text.pop_back();
    return text;
  }

  [[gnu::noinline]] static std::string spell_boot_ns(std::int64_t bits) {
    return R"(Z","boot_ns":)" + std::to_string(static_cast<std::uint64_t>(bits));
  }

  Buffer& key(std::string_view name) {
    return *out_ << std::exchange(separator_, ',') << '"' << name << "\":";
  }

  // A field's name in `partial` and `raw`. It is valid until `field_` is used again.
  std::string_view path_of(std::string_view name) {
    if (object_.empty()) return name;
    field_.shrink_to(0);
    return (field_ << object_ << '.' << name).view();
  }

  static Text null_if_empty(std::string_view value) {
    return {value, value.empty() ? ValueState::null : ValueState::whole};
  }

  // Appends `items` between `brackets`, with commas.
  template <typename Items, typename AppendItem>
  static void list(Buffer& out, std::string_view brackets, const Items& items, AppendItem append) {
    out << brackets.front();
    std::string_view separator;
    for (const auto& item : items) {
      out << std::exchange(separator, ",");
      append(item);
    }
    out << brackets.back();
  }

  [[gnu::noinline]] void new_thread(const Process& owner, std::int32_t tid, ThreadText& cached) {
    const std::size_t start = out_->size();
    visit_fields(*this, owner);
    key("tid") << tid;
    if (!values_.all_whole()) return;  // its `partial` entry is due on every line
    cached.pid = owner.pid;
    cached.ns_pid = owner.ns_pid;
    cached.tid = tid;
    cached.start_ns = owner.start_ns;
    cached.comm = owner.comm;
    if (!is_same(cached.container, owner.container)) cached.container = share(owner.container);
    cached.fields = out_->view().substr(start);
  }

  Buffer* out_ = nullptr;  // during append()
  JsonValues values_;
  Buffer field_;
  std::string_view object_;  // the one that is being written, if any
  char separator_ = ',';     // before the next key
  PerMarker<MarkerText> markers_;
  std::array<ThreadText, 256> threads_;
  ClockText time_, boot_ns_;
};

}  // namespace

std::unique_ptr<Formatter> json_formatter() { return std::make_unique<JsonFormatter>(); }

}  // namespace proctap::output
