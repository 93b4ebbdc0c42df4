#include "hits/row_keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/sql.h"
#include "base/text.h"
#include "catalog/signature.h"
#include "hits/filter.h"
#include "target/cgroups.h"

namespace proctap::hits {
namespace {

constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63U;
constexpr std::size_t kLengthBytes = 4;

// An argument of the same name comes first.
wire_key process_key(std::string_view name) {
  if (name == "pid") return {WIRE_KEY_PID, WIRE_KEY_SIGNED};
  if (name == "comm") return {WIRE_KEY_COMM, WIRE_KEY_TEXT};
  if (name == "container" || name == "container_id") return {WIRE_NO_ARG, WIRE_KEY_CGROUP};
  return {};
}

wire_key argument_key(const Spec& spec, std::size_t position) {
  const auto key = [&](wire_key_kind kind) {
    return wire_key{static_cast<__u8>(position), static_cast<__u8>(kind)};
  };
  if (spec.decodings[position] >= Decoding::no_number) return key(WIRE_KEY_NULL);
  switch (spec.info->parameters[position].type) {
    case ArgType::integer: return key(WIRE_KEY_SIGNED);
    case ArgType::unsigned_integer: return key(WIRE_KEY_UNSIGNED);
    case ArgType::boolean: return key(WIRE_KEY_BOOLEAN);
    case ArgType::pointer: return key(WIRE_KEY_POINTER);
    case ArgType::real: return key(WIRE_KEY_NULL);
    default: return key(WIRE_KEY_TEXT);
  }
}

// `names` are those of the cgroup and of its ancestors, the innermost first.
std::string_view container_among(std::string_view names) {
  for (const std::string_view name : split(names, '\0')) {
    if (const std::string_view id = target::container_id_in(name); !id.empty()) return id;
  }
  return {};
}

// The most significant byte first.
void append_number(std::string& bytes, std::uint64_t number, std::size_t size) {
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
}

std::uint64_t take_number(std::string_view& bytes, std::size_t size) {
  std::uint64_t number = 0;
  for (const char byte : bytes.substr(0, size))
    number = number << 8U | static_cast<unsigned char>(byte);
  bytes.remove_prefix(size);
  return number;
}

std::string number_text(std::uint64_t kind, std::uint64_t number) {
  if (kind == WIRE_KEY_SIGNED) return std::to_string(static_cast<std::int64_t>(number ^ kSignBit));
  if (kind == WIRE_KEY_BOOLEAN) return number != 0 ? "true" : "false";
  return kind == WIRE_KEY_POINTER ? fmt::format("{:#x}", number) : std::to_string(number);
}

}  // namespace

std::vector<std::string> key_names(std::string_view by) {
  std::vector<std::string> names;
  if (by.empty()) return names;
  for (const std::string_view name : split(by, ',')) names.emplace_back(trim(name));
  return names;
}

Result<> check_key_names(std::string_view by) {
  const std::vector<std::string> names = key_names(by);
  if (names.size() > WIRE_KEYS) {
    return usage_error(fmt::format("--by has more than {} names", +WIRE_KEYS), "leave some out");
  }
  for (const std::string& name : names) {
    if (!is_identifier(name)) {
      return usage_error(fmt::format("--by: '{}' is not a name", name),
                         "give arguments, pid, comm or container, as in --by pid,query");
    }
    if (std::ranges::count(names, name) > 1)
      return usage_error(fmt::format("--by has {} twice", name), "leave one out");
  }
  return {};
}

Result<> check_row_names(const Options& options, std::span<const std::string> known,
                         const std::function<bool(const std::string&)>& is_unknown) {
  for (const std::string& name : key_names(options.by)) {
    if (process_key(name).kind != WIRE_KEY_ABSENT || !is_unknown(name)) continue;
    Error error = unknown_argument("--by", name, known);
    error.hint += "; pid, comm and container need no argument";
    return error;
  }
  if (!options.sum.empty() && is_unknown(options.sum))
    return unknown_argument("--sum", options.sum, known);
  return {};
}

Result<> add_row_values(Spec& spec, Series& series, const Options& options) {
  const std::vector<Parameter>& parameters = spec.info->parameters;
  Result<> result;
  wire_key* next = spec.wire.by;
  for (const std::string& name : key_names(options.by)) {
    const auto position = catalog::position_of(parameters, name);
    *next = position ? argument_key(spec, *position) : process_key(name);
    series.masked[next - spec.wire.by] = position && spec.masked[*position];
    series.is_split |= next++->kind != WIRE_KEY_ABSENT;
    if (position && parameters[*position].type == ArgType::real)
      result = usage_error(fmt::format("--by: {} is a float", name), "choose an integer or a text");
  }
  if (const auto position = catalog::position_of(parameters, options.sum)) {
    series.has_sum = parameters[*position].type <= ArgType::unsigned_integer;
    if (series.has_sum) {
      spec.wire.sum = argument_key(spec, *position);
    } else {
      result = usage_error(fmt::format("--sum: {} of {}:{} is not an integer", options.sum,
                                       spec.info->provider, spec.info->name),
                           "choose an int or a uint; proctap list shows the types");
    }
  }
  spec.wire.has_row = !options.by.empty() || !options.sum.empty();
  return result;
}

RowId::RowId(std::uint32_t series) { append_number(bytes_, series, kSeriesBytes); }

RowId::RowId(const wire_row_key& key, const kernel::KeyTexts& texts, const Series& series,
             const ContainerKey& container_key)
    : RowId(key.series) {
  if (wire_is_keyed(&key) == 0) return;
  std::size_t count = WIRE_KEYS;
  while (key.kinds[count - 1] == WIRE_KEY_ABSENT) --count;
  for (std::size_t i = 0; i < count; ++i) {
    const __u8 kind = key.kinds[i];
    if (kind < WIRE_KEY_TEXT) {
      bytes_ += static_cast<char>(kind);
      const std::uint64_t offset = kind == WIRE_KEY_SIGNED ? kSignBit : 0;
      if (kind > WIRE_KEY_NULL) append_number(bytes_, key.values[i] ^ offset, sizeof(offset));
    } else if (const auto text = texts.find(key.values[i]); text == texts.end()) {
      bytes_.resize(kSeriesBytes);
      return;
    } else if (kind == WIRE_KEY_CGROUP) {
      append_text(container_key(i, container_among(text->second.bytes)), false);
    } else if (series.masked[i]) {
      append_text(masked_sql(text->second.bytes, text->second.is_cut), text->second.is_cut);
    } else {
      append_text(text->second.bytes, text->second.is_cut);
    }
  }
}

void RowId::append_text(std::string_view text, bool is_cut) {
  bytes_.reserve(bytes_.size() + 1 + kLengthBytes + text.size());
  bytes_ += static_cast<char>(WIRE_KEY_TEXT);
  append_number(bytes_, text.size() | (is_cut ? WIRE_TRUNCATED : 0), kLengthBytes);
  bytes_ += text;
}

std::uint32_t RowId::series() const {
  std::string_view rest = bytes_;
  return static_cast<std::uint32_t>(take_number(rest, kSeriesBytes));
}

std::vector<RowId::Value> RowId::values() const {
  std::vector<Value> values;
  std::string_view rest = std::string_view(bytes_).substr(kSeriesBytes);
  for (std::size_t position = 0; !rest.empty(); ++position) {
    const std::uint64_t kind = take_number(rest, 1);
    if (kind == WIRE_KEY_NULL) {
      values.push_back({position, "", ValueState::null});
    } else if (kind == WIRE_KEY_TEXT) {
      const std::uint64_t word = take_number(rest, kLengthBytes);
      values.push_back({position, std::string(rest.substr(0, word & WIRE_LENGTH_MASK)),
                        (word & WIRE_TRUNCATED) != 0 ? ValueState::truncated : ValueState::whole});
      rest.remove_prefix(word & WIRE_LENGTH_MASK);
    } else if (kind != WIRE_KEY_ABSENT) {
      values.push_back({position, number_text(kind, take_number(rest, sizeof(std::uint64_t))),
                        ValueState::whole});
    }
  }
  return values;
}

}  // namespace proctap::hits
