#include "report/read/decoder.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <csignal>
#include <forward_list>
#include <limits>
#include <utility>

#include "base/event_fields.h"
#include "base/rfc3339.h"
#include "base/short_text.h"
#include "base/signal_name.h"
#include "base/value_text.h"
#include "report/read/marker_table.h"
#include "report/read/members.h"

namespace proctap::report {
namespace {

using Kind = Json::Kind;

std::optional<std::uint64_t> parse_number(std::string_view digits, int base = 10) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
  return error == std::errc() && end == digits.end() ? std::optional(number) : std::nullopt;
}

std::optional<std::uint64_t> parse_address(std::string_view text) {
  return parse_number(text.substr(text.starts_with("0x") ? 2 : 0), 16);
}

// parse_rfc3339(), made quick for times as proctap writes them: most share their second with the
// one before.
class TimeParser {
 public:
  std::optional<std::int64_t> parse(std::string_view text) {
    constexpr std::size_t kUpToFraction = std::string_view("2026-12-25T05:00:01.").size();
    const bool usual =
        text.size() == kUpToFraction + 10 && text[kUpToFraction - 1] == '.' && text.back() == 'Z';
    if (!usual) return parse_rfc3339(text);
    std::int64_t fraction = 0;
    for (const char digit : std::string_view(&text[kUpToFraction], 9)) {
      if (digit < '0' || digit > '9') return parse_rfc3339(text);
      fraction = fraction * 10 + (digit - '0');
    }
    if (!same_text(second_text_, text.substr(0, kUpToFraction))) {
      const std::optional<std::int64_t> time = parse_rfc3339(text);
      if (!time) return time;
      second_text_ = text.substr(0, kUpToFraction);
      second_ns_ = *time - fraction;
    }
    return second_ns_ + fraction;
  }

 private:
  std::string second_text_;
  std::int64_t second_ns_ = 0;
};

// The start time in a `proc_id`. A line is most often of the same process as the one before.
class IdParser {
 public:
  // An id that has been rewritten into another form still tells processes apart, by its hash.
  std::uint64_t start_of(std::string_view id) {
    if (!same_text(id, last_id_)) {
      last_id_ = id;
      const std::optional<std::uint64_t> start = parse_number(id.substr(id.find('-') + 1));
      last_start_ = start ? *start : std::hash<std::string_view>()(id);
    }
    return last_start_;
  }

 private:
  std::string last_id_;
  std::uint64_t last_start_ = 0;
};

}  // namespace

// What an event's views refer to, beside the parsed line.
struct Decoder::Storage {
  Members line, object;  // the latter of an object in the line
  MarkerTable markers;
  TimeParser times;
  IdParser ids;
  std::forward_list<std::string> texts;
  std::forward_list<std::vector<std::string_view>> lists;
  std::vector<std::string_view> argv;
  std::vector<Value> args;
  std::vector<Frame> frames;
  std::vector<Bucket> buckets;
  std::vector<NamedText> named;
  std::vector<MarkerHits> hits;
  std::array<std::uint64_t, kEventNames.size()> counts{};
};

namespace {

// The `line` of visit_fields() that fills an event in. It keeps the first fault and goes on.
// What a hit needs is inlined, so that the names of its fields are constants to Members.
class FieldReader {
 public:
  FieldReader(std::string_view type, Decoder::Storage& storage)
      : json_(&storage.line),
        partial_(storage.line["partial"]),
        raw_(storage.line["raw"]),
        type_(type),
        storage_(storage) {
    storage_.texts.clear();
    storage_.lists.clear();
  }

  std::optional<Error>& fault() { return fault_; }

  template <std::unsigned_integral Count>
  [[gnu::always_inline]] void field(std::string_view name, Count& member, FieldFlags flags = 0) {
    member = static_cast<Count>(
        (flags & kDuration) != 0
            ? number(name, flags, kMaxNanoseconds, "a number of nanoseconds")
            : number(name, flags, std::numeric_limits<Count>::max(), "a whole number"));
    if ((flags & kMeasured) != 0 && member_named(name).is_null())
      member = static_cast<Count>(kUnknownAmount);
  }

  [[gnu::always_inline]] void field(std::string_view name, std::int32_t& id, FieldFlags flags = 0) {
    id = static_cast<std::int32_t>(
        number(name, flags, std::numeric_limits<std::int32_t>::max(), "a process or thread id"));
  }

  [[gnu::always_inline]] void field(std::string_view name, std::int64_t& unix_ns,
                                    FieldFlags flags = 0) {
    constexpr std::string_view kExpected = "an RFC 3339 time from 1970 to 2100";
    const Json& value = find(name, flags, Kind::string, kExpected);
    if (value.is_null()) return;
    const std::optional<std::int64_t> time = storage_.times.parse(value.text());
    if (!time) refuse(name, kExpected);
    unix_ns = time.value_or(0);
  }

  [[gnu::always_inline]] void field(std::string_view name, bool& flag, FieldFlags flags = 0) {
    flag = find(name, flags, Kind::boolean, "true or false").is_true();
  }

  [[gnu::always_inline]] void field(std::string_view name, std::string_view& text,
                                    FieldFlags flags = 0) {
    const Json& value = find(name, flags, Kind::string, "a string");
    text = raw_.is_null() ? value.text() : original(value, raw_[path_of(name)]);
  }

  void field(std::string_view name, Text& text, FieldFlags flags = 0) {
    const Json& value = find(name, flags, Kind::string, "a string");
    const std::string_view path = path_of(name);
    text = {original(value, raw_[path]), state_of(value, path)};
  }

  void field(std::string_view name, std::span<const NamedText>& members, FieldFlags flags = 0) {
    storage_.named.clear();
    for (const Json& value : find(name, flags, Kind::object, "an object")) {
      if (value.kind() != Kind::string && !value.is_null()) refuse(name, "an object of strings");
      const std::string path = fmt::format("{}.{}", name, value.key());
      storage_.named.push_back({value.key(),
                                {original(value, raw_[path]), state_of(value, path)},
                                partial_[path].text() == "redacted"});
    }
    members = storage_.named;
  }

  void field(std::string_view name, Environment& environment) {
    field(name, environment.variables);
    environment.truncated = !partial_[name].is_null();
  }

  void object(std::string_view name, auto& member) {
    storage_.object.index(find(name, 0, Kind::object, "an object"));
    json_ = &storage_.object;
    object_ = name;
    visit_fields(*this, member);
    object_ = {};
    json_ = &storage_.line;
  }

  void signed_count(std::string_view name, std::int64_t& count) {
    const Json& value = member_named(name);
    if (value.kind() != Kind::negative) find(name, 0, Kind::natural, "a whole number");
    count = static_cast<std::int64_t>(value.bits());
  }

  void address(std::string_view name, std::optional<std::uint64_t>& address) {
    address = parse_address(find(name, 0, Kind::string, "a string").text());
  }

  [[gnu::always_inline]] void stack(std::span<const Frame>& frames, bool& truncated) {
    const std::string_view path = path_of("stack");
    storage_.frames.clear();
    for (const Json& frame : find("stack", 0, Kind::array, "an array")) add_frame(frame, path);
    frames = storage_.frames;
    truncated = !partial_[path].is_null();
  }

  void field(std::string_view name, std::optional<Text>& key) {
    if (!member_named("other").is_true()) field(name, key.emplace());
  }

  template <typename Enum>
  void choice(std::string_view name, std::span<const std::string_view> names, Enum& value,
              std::string_view& later) {
    std::string_view text;
    field(name, text, kRequired);
    const auto known = std::ranges::find(names, text);
    value = static_cast<Enum>(known - names.begin());
    if (known == names.end()) later = text;
  }

  void field(std::string_view name, Argv& argv) {
    const Json& value = strings(name, storage_.argv);
    argv = {storage_.argv, state_of(value, name), partial_[name].text() == "redacted"};
  }

  void field(std::string_view name, std::span<const std::string_view>& words) {
    strings(name, storage_.lists.emplace_front());
    words = storage_.lists.front();
  }

  void field(std::string_view name, std::span<const Bucket>& buckets) {
    storage_.buckets.clear();
    for (const Json& row : find(name, 0, Kind::array, "an array")) {
      storage_.buckets.push_back({row["le_ns"].natural(), row["count"].natural()});
    }
    buckets = storage_.buckets;
  }

  void field(std::string_view name, std::span<const MarkerHits>& hits) {
    storage_.hits.clear();
    for (const Json& row : find(name, 0, Kind::object, "an object")) {
      const std::size_t colon = row.key().find(':');
      storage_.hits.push_back({row.key().substr(0, colon == std::string_view::npos ? 0 : colon),
                               row.key().substr(colon + 1), row["fired"].natural(),
                               row["written"].natural(), row["filtered"].natural(),
                               row["lost"].natural()});
    }
    hits = storage_.hits;
  }

  // Counts by type of event.
  void field(std::string_view name, std::span<const std::uint64_t>& counts) {
    const Json& value = member_named(name);
    std::ranges::transform(kEventNames, storage_.counts.begin(),
                           [&](std::string_view type) { return value[type].natural(); });
    counts = storage_.counts;
  }

  bool has(std::string_view name, bool& flag) const { return flag = !member_named(name).is_null(); }

  template <typename T>
  [[gnu::always_inline]] bool has(std::string_view name, std::optional<T>& member) const {
    if (!member_named(name).is_null()) member = T{};
    return member.has_value();
  }

  static void derived(std::string_view /*name*/, const auto& /*value*/) {}

  [[gnu::always_inline]] void process_id(std::string_view name, std::int32_t /*pid*/,
                                         std::uint64_t& start_ns, FieldFlags flags) {
    const std::string_view id = find(name, flags, Kind::string, "a string").text();
    if (!id.empty()) start_ns = storage_.ids.start_of(id);
  }

  void thread(Process& process, std::int32_t& tid) {
    visit_fields(*this, process);
    field("tid", tid);
  }

  void uid(std::uint32_t& uid) {
    field("uid", uid);
    if (member_named("uid").is_null()) uid = kUnknownUid;
  }

  void wait_status(int& status) {
    const auto code = static_cast<int>(number("exit_code", 0, 255, "a whole number up to 255"));
    status = member_named("exit_code").is_null() ? kUnknownWaitStatus : W_EXITCODE(code, 0);
    const Json& signal = find("signal", 0, Kind::string, "a string");
    bool core_dumped = false;
    field("core_dumped", core_dumped);
    if (signal.is_null()) return;
    for (int candidate = 1; candidate < NSIG; ++candidate) {
      if (signal_name(candidate) != signal.text()) continue;
      status = candidate | (core_dumped ? WCOREFLAG : 0);
      return;
    }
    status = kUnknownWaitStatus;
  }

  void hit(event::Marker& marker) {
    thread(marker.process, marker.tid);
    const std::string_view provider = find("provider", kRequired, Kind::string, "a string").text();
    const std::string_view name = find("name", kRequired, Kind::string, "a string").text();
    const Json& args = find("args", 0, Kind::object, "an object");
    const std::string_view module = find("module", 0, Kind::string, "a string").text();
    marker.info = &storage_.markers.find_or_add(provider, name, module, args);
    storage_.args.clear();
    for (const Json& value : args) read_argument(value, storage_.args.emplace_back());
    marker.args = storage_.args;
    stack(marker.stack, marker.stack_truncated);
  }

 private:
  [[nodiscard, gnu::always_inline]] const Json& member_named(std::string_view name) const {
    return (*json_)[name];
  }

  // A field's name in `partial`, in `raw` and in errors.
  std::string_view path_of(std::string_view name) {
    return object_.empty() ? name : keep(fmt::format("{}.{}", object_, name));
  }

  [[gnu::cold]] void refuse(std::string_view name, std::string_view expected) {
    if (!fault_) fault_ = Error{fmt::format("\"{}\" is not {}", path_of(name), expected)};
  }

  [[gnu::cold]] void refuse_lack_of(std::string_view name) {
    if (!fault_) fault_ = Error{fmt::format("this {} has no \"{}\"", type_, name)};
  }

  // A member of the line that is of `kind`, or else a null value.
  [[gnu::always_inline]] const Json& find(std::string_view name, FieldFlags flags, Kind kind,
                                          std::string_view expected) {
    const Json& value = member_named(name);
    if (value.kind() == kind) return value;
    if (!value.is_null()) {
      refuse(name, expected);
    } else if ((flags & kRequired) != 0) {
      refuse_lack_of(name);
    }
    return Json::kAbsent;
  }

  [[gnu::always_inline]] std::uint64_t number(std::string_view name, FieldFlags flags,
                                              std::uint64_t most, std::string_view expected) {
    const std::uint64_t value = find(name, flags, Kind::natural, expected).natural();
    if (value > most) refuse(name, expected);
    return std::min(value, most);
  }

  const Json& strings(std::string_view name, std::vector<std::string_view>& words) {
    constexpr std::string_view kExpected = "an array of strings";
    const Json& array = find(name, 0, Kind::array, kExpected);
    const Json& raw = raw_[name];
    auto raw_word = raw.begin();
    words.clear();
    for (const Json& word : array) {
      if (word.kind() != Kind::string) refuse(name, kExpected);
      words.push_back(raw_word == raw.end() ? word.text() : original(word, *raw_word));
      if (raw_word != raw.end()) ++raw_word;
    }
    return array;
  }

  std::string_view keep(std::string text) { return storage_.texts.emplace_front(std::move(text)); }

  // The bytes that the string `value` was made from, given its entry in `raw`. If they do not make
  // that string, someone has edited it, perhaps to hide a secret, and the edit stands.
  std::string_view original(const Json& value, const Json& raw) {
    if (raw.is_null()) return value.text();
    std::optional<std::string> bytes = parse_base64(raw.text());
    const bool matches = bytes && (valid_utf8(*bytes) == value.text() ||
                                   valid_utf8(without_cut_character(*bytes)) == value.text());
    return matches ? keep(std::move(*bytes)) : value.text();
  }

  // `name` is the value's name in `partial`.
  [[nodiscard]] ValueState state_of(const Json& value, std::string_view name) const {
    const std::string_view reason = partial_[name].text();
    if (!value.is_null()) return reason == "truncated" ? ValueState::truncated : ValueState::whole;
    if (reason == "unreadable") return ValueState::unreadable;
    return reason == "unsupported" ? ValueState::unsupported : ValueState::null;
  }

  void read_argument(const Json& value, Value& argument) {
    if (value.kind() > Kind::string) {
      argument.text = keep(value.display());
    } else if (value.is_whole_real()) {
      argument.bits = std::bit_cast<std::uint64_t>(static_cast<double>(value.natural()));
    } else if (partial_.is_null()) {
      argument = {value.is_null() ? ValueState::null : ValueState::whole, value.bits(),
                  value.text()};
    } else {
      const std::string name = fmt::format("args.{}", value.key());
      argument = {state_of(value, name), value.bits(), original(value, raw_[name])};
    }
  }

  void add_frame(const Json& frame, std::string_view path) {
    const auto text = [&](std::string_view member) {
      if (raw_.is_null()) return frame[member].text();
      const std::string name = fmt::format("{}.{}.{}", path, storage_.frames.size(), member);
      return original(frame[member], raw_[name]);
    };
    storage_.frames.push_back({parse_address(frame["address"].text()).value_or(0), text("file"),
                               text("function"), frame["offset"].natural(), text("source"),
                               static_cast<std::uint32_t>(frame["line"].natural()),
                               frame["inlined"].is_true()});
  }

  const Members* json_;      // the line, or the object in it that is being read
  std::string_view object_;  // the name of that object
  const Json& partial_;
  const Json& raw_;
  std::string_view type_;
  Decoder::Storage& storage_;
  std::optional<Error> fault_;
};

template <typename Body>
void empty_as(EventBody& body) {
  body.emplace<Body>();
}

template <typename Body>
constexpr auto emptier_of(EventTypeOf<Body> /*row*/) {
  return &empty_as<Body>;
}

// Indexed as kEventNames.
constexpr auto kEmptiers =
    std::apply([](auto... rows) { return std::array{emptier_of(rows)...}; }, kEventTable);

}  // namespace

Decoder::Decoder() : storage_(std::make_unique<Storage>()) {}
Decoder::~Decoder() = default;

Result<const Line*> Decoder::decode(const Json& json) {
  if (json.kind() != Kind::object) return Error{"it is not a JSON object"};
  Members& members = storage_->line;
  members.index(json);
  const Json& type = members["type"];
  if (type.kind() != Kind::string) return Error{"it has no \"type\""};
  const std::string_view name = type.text();
  line_.seq = members["seq"].optional_natural();
  line_.schema = 0;
  std::size_t index = line_.event ? line_.event->body.index() : 0;
  if (!same_text(name, kEventNames.at(index))) {
    index = std::ranges::find(kEventNames, name) - kEventNames.begin();
  }
  if (index == kEventNames.size()) {
    line_.event.reset();
    return &line_;
  }

  // The largest body is several times the size of a hit, so the event is not made anew.
  Event& event = line_.event ? *line_.event : line_.event.emplace();
  event.unix_ns = 0;
  kEmptiers.at(index)(event.body);
  FieldReader reader(name, *storage_);
  reader.field("boot_ns", event.boot_ns, kRequired | kDuration);
  if (line_.seq || reader.has("seq", line_.seq)) reader.field("seq", *line_.seq);
  reader.field("time", event.unix_ns);
  reader.field("job", event.job);
  if (std::holds_alternative<event::Start>(event.body)) reader.field("schema", line_.schema);
  if (line_.schema <= kSchemaVersion) {
    std::visit([&](auto& body) { visit_fields(reader, body); }, event.body);
  }
  if (reader.fault()) return std::move(*reader.fault());
  return &line_;
}

}  // namespace proctap::report
