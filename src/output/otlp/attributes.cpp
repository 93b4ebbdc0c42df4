#include "output/otlp/attributes.h"

#include <sys/wait.h>

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "base/signal_name.h"
#include "output/format/hits.h"
#include "output/format/json_values.h"
#include "output/format/messages.h"
#include "output/format/scalars.h"

namespace proctap::output::otlp {
namespace {

// Only this begins an attribute: within a string, a quote is escaped.
constexpr std::string_view kAttributeStart = R"(,{"key":)";

struct ConventionalName {
  std::string_view field, key;
};

// docs/otlp.md has the same table.
constexpr auto kConventionalNames = std::to_array<ConventionalName>({
    {"pid", "process.pid"},
    {"tid", "thread.id"},
    {"ns_pid", "process.vpid"},
    {"ppid", "process.parent_pid"},
    {"uid", "process.real_user.id"},
    {"exe", "process.executable.path"},
    {"argv", "process.command_args"},
    {"cwd", "process.working_directory"},
    {"cgroup", "process.linux.cgroup"},
    {"started", "process.creation.time"},
    {"title", "process.title"},
    {"exit_code", "process.exit.code"},
    {"error", "error.type"},
    {"file", "file.path"},
    {"container_id", "container.id"},
    {"container_name", "container.name"},
    {"pod", "k8s.pod.name"},
    {"namespace", "k8s.namespace.name"},
    {"version", "service.version"},
    {"run_id", "service.instance.id"},
    {"host", "host.name"},
    {"kernel", "os.version"},
});

// False if a word is not UTF-8.
bool append_strings(Buffer& out, std::span<const std::string_view> words, bool last_is_cut) {
  bool valid = true;
  out << R"({"values":[)";
  for (const std::string_view& word : words) {
    const bool last = &word == &words.back();
    out << R"({"stringValue":)";
    if (!append_quoted(out, last && last_is_cut ? without_cut_character(word) : word))
      valid = false;
    out << (last ? "}" : "},");
  }
  out << "]}";
  return valid;
}

void append_bytes(Buffer& out, std::string_view bytes) {
  append_base64(out << '"', bytes);
  out << '"';
}

}  // namespace

void Attributes::append_to(Buffer& out) const {
  out << R"("attributes":[)" << text().substr(text_.empty() ? 0 : 1) << ']';
}

void Attributes::merge(std::string_view others) {
  const std::size_t own = text_.size();
  while (!others.empty()) {
    const std::string_view one = others.substr(0, others.find(kAttributeStart, 1));
    const std::string_view key = one.substr(0, one.find(R"(,"value":{")"));
    if (text().substr(0, own).find(key) == std::string_view::npos) text_ << one;
    others.remove_prefix(one.size());
  }
}

void Attributes::remove(std::string_view key) {
  key_.shrink_to(0);
  append_quoted(key_ << kAttributeStart, key);
  const std::size_t start = text().find(key_.view());
  if (start == std::string_view::npos) return;
  const std::string rest(
      text().substr(std::min(text().find(kAttributeStart, start + 1), text_.size())));
  text_.shrink_to(start);
  text_ << rest;
}

Buffer& Attributes::begin_key(std::string_view key, std::string_view type) {
  append_quoted(text_ << kAttributeStart, key);
  return text_ << R"(,"value":{")" << type << "\":";
}

Buffer& Attributes::begin_field(std::string_view name, std::string_view type) {
  if (path_.empty()) {
    if (name == "comm" && !comm_key_.empty()) return begin_key(comm_key_, type);
    for (const ConventionalName& known : kConventionalNames) {
      if (known.field == name) return begin_key(known.key, type);
    }
  }
  if (is_sql_ && name == "query") return begin_key("db.query.text", type);
  key_.shrink_to(0);
  if (path_.view() == "env.") {
    key_ << "process.environment_variable.";
  } else {
    key_ << "proctap." << path_.view();
  }
  return begin_key((key_ << name).view(), type);
}

Buffer& Attributes::begin_note(std::string_view kind, std::string_view name,
                               std::string_view type) {
  key_.shrink_to(0);
  return begin_key((key_ << "proctap." << kind << '.' << path_.view() << name).view(), type);
}

void Attributes::flag(std::string_view name, std::string_view reason) {
  begin_note("partial", name, "stringValue") << '"' << reason << "\"}}";
}

bool Attributes::is_missing(std::string_view name, ValueState state) {
  if (state == ValueState::unreadable) flag(name, "unreadable");
  if (state == ValueState::unsupported) flag(name, "unsupported");
  return state != ValueState::whole && state != ValueState::truncated;
}

void Attributes::add(std::string_view key, std::string_view value) {
  append_quoted(begin_key(key, "stringValue"), value);
  text_ << "}}";
}

void Attributes::boolean(std::string_view name, bool value) {
  begin_field(name, "boolValue") << (value ? "true}}" : "false}}");
}

void Attributes::signed_count(std::string_view name, std::int64_t value) {
  begin_field(name, "intValue") << '"' << value << "\"}}";
}

// OTLP has no unsigned integers.
void Attributes::unsigned_count(std::string_view name, std::uint64_t value) {
  const bool fits = value <= std::uint64_t{std::numeric_limits<std::int64_t>::max()};
  begin_field(name, fits ? "intValue" : "stringValue") << '"' << value << "\"}}";
}

void Attributes::text(std::string_view name, Text value, bool redacted) {
  if (is_missing(name, value.state)) return;
  const bool cut = value.state == ValueState::truncated;
  const bool valid = append_quoted(begin_field(name, "stringValue"),
                                   cut ? without_cut_character(value.text) : value.text);
  text_ << "}}";
  if (cut) {
    flag(name, "truncated");
  } else if (redacted || !valid) {
    flag(name, redacted ? "redacted" : "invalid_utf8");
  }
  if (valid) return;
  append_bytes(begin_note("raw", name, "bytesValue"), value.text);
  text_ << "}}";
}

void Attributes::field(std::string_view name, std::string_view value, FieldFlags flags) {
  if (!value.empty() || (flags & (kOmitIfEmpty | kNullIfEmpty)) == 0) text(name, {value}, false);
}

void Attributes::field(std::string_view name, Text value) { text(name, value, false); }

void Attributes::field(std::string_view name, const std::optional<Text>& value) {
  if (value) text(name, *value, false);
  field("other", !value, kOmitIfEmpty);
}

void Attributes::field(std::string_view name, const Argv& argv) {
  if (is_missing(name, argv.state)) return;
  const bool cut = argv.state == ValueState::truncated;
  const bool valid = append_strings(begin_field(name, "arrayValue"), argv.words, cut);
  text_ << "}}";
  if (cut) {
    flag(name, "truncated");
  } else if (argv.redacted || !valid) {
    flag(name, argv.redacted ? "redacted" : "invalid_utf8");
  }
  if (valid) return;
  begin_note("raw", name, "arrayValue") << R"({"values":[)";
  for (const std::string_view& word : argv.words) {
    append_bytes(text_ << R"({"bytesValue":)", word);
    text_ << (&word == &argv.words.back() ? "}" : "},");
  }
  text_ << "]}}}";
}

void Attributes::field(std::string_view name, std::span<const NamedText> members,
                       FieldFlags /*flags*/) {
  within(name, [&] {
    for (const NamedText& member : members) text(member.name, member.value, member.redacted);
  });
}

void Attributes::field(std::string_view name, const Environment& environment) {
  field(name, environment.variables);
  if (environment.truncated) flag(name, "truncated");
}

void Attributes::field(std::string_view name, std::span<const std::string_view> words) {
  append_strings(begin_field(name, "arrayValue"), words, false);
  text_ << "}}";
}

// A glob can choose thousands of markers, so those that never fired are left out.
void Attributes::field(std::string_view name, std::span<const MarkerHits> rows) {
  within(name, [&] {
    for (const auto& row : hits_by_name(rows)) {
      const MarkerHits& hits = row.second;
      if (hits.fired == 0) continue;
      within(row.first.first + ':' + row.first.second, [&] {
        field("fired", hits.fired);
        field("written", hits.written);
        field("filtered", hits.filtered);
        field("lost", hits.lost);
      });
    }
  });
}

void Attributes::field(std::string_view name, std::span<const std::uint64_t> counts_by_type) {
  within(name, [&] {
    std::size_t type = 0;
    for (const std::uint64_t count : counts_by_type) {
      field(kEventNames.at(type++), count, kOmitIfEmpty);
    }
  });
}

void Attributes::address(std::string_view name, std::optional<std::uint64_t> value) {
  if (!value) return;
  append_address(begin_field(name, "stringValue") << '"', *value);
  text_ << "\"}}";
}

void Attributes::process_id(std::string_view name, std::int32_t pid, std::uint64_t start_ns,
                            FieldFlags flags) {
  if (pid == 0 && (flags & kNullIfEmpty) != 0) return;
  begin_field(name, "stringValue") << '"' << pid << '-' << start_ns << "\"}}";
}

void Attributes::thread(const Process& owner, std::int32_t tid) {
  comm_key_ = "thread.name";
  visit_fields(*this, owner);
  comm_key_ = {};
  field("tid", tid);
}

void Attributes::uid(std::uint32_t uid) {
  if (uid == kUnknownUid) {
    flag("uid", "unreadable");
  } else {
    field("uid", uid);
  }
}

void Attributes::wait_status(int status) {
  if (WIFSIGNALED(status)) {
    field("signal", signal_name(WTERMSIG(status)));
    field("core_dumped", WCOREDUMP(status) != 0);
  } else if (WIFEXITED(status)) {
    field("exit_code", WEXITSTATUS(status));
  }
}

void Attributes::argument(std::string_view name, ArgType type, const Value& value) {
  if (is_missing(name, value.state)) return;
  switch (type) {
    case ArgType::str: text(name, {value.text, value.state}, false); break;
    case ArgType::integer: signed_count(name, static_cast<std::int64_t>(value.bits)); break;
    case ArgType::unsigned_integer: unsigned_count(name, value.bits); break;
    case ArgType::boolean: boolean(name, value.bits != 0); break;
    case ArgType::pointer: address(name, value.bits); break;
    case ArgType::real:
      if (const auto real = std::bit_cast<double>(value.bits); std::isfinite(real)) {
        append_real(begin_field(name, "doubleValue"), real);
        text_ << "}}";
      } else {
        flag(name, "unsupported");
      }
      break;
    case ArgType::bytes:
      append_bytes(begin_field(name, "stringValue"), value.text);
      text_ << "}}";
      if (value.state == ValueState::truncated) flag(name, "truncated");
      break;
  }
}

void Attributes::hit(const event::Marker& marker) {
  const MarkerInfo& info = *marker.info;
  thread(marker.process, marker.tid);
  field("provider", info.provider);
  field("name", info.name);
  field("module", info.module, kOmitIfEmpty);
  if (info.provider == "function") add("code.function.name", info.name);
  is_sql_ = info.provider == "postgresql";
  if (is_sql_) add("db.system.name", "postgresql");
  within("args", [&] {
    const Value* value = marker.args.data();
    for (const Parameter& parameter : info.parameters) {
      argument(parameter.name, parameter.type, *value++);
    }
  });
  is_sql_ = false;
  stack(marker.stack, marker.stack_truncated);
}

void Attributes::stack(std::span<const Frame> frames, bool truncated) {
  if (truncated) flag("stack", "truncated");
  if (frames.empty()) return;
  scratch_.shrink_to(0);
  append_stack(scratch_, frames, false);
  add("code.stacktrace", scratch_.view());
}

}  // namespace proctap::output::otlp
