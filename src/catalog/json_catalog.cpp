// JSON catalogs. docs/markers.md describes the format.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <initializer_list>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/json_tree.h"

namespace proctap::catalog {
namespace {

using Kind = JsonNode::Kind;

// In the order of Kind.
constexpr std::array<std::string_view, 6> kKindNames{"null",     "true or false", "a number",
                                                     "a string", "an array",      "an object"};

enum class Need : std::uint8_t { optional, required };

struct Field {
  std::string_view key;
  Kind kind;
  Need need = Need::optional;
};

// An absent member reads as an empty one.
const JsonNode& member(const JsonNode& object, std::string_view key) {
  static const JsonNode absent;
  const auto found = std::find_if(object.children.begin(), object.children.end(),
                                  [&](const JsonNode& child) { return child.key == key; });
  return found == object.children.end() ? absent : *found;
}

Result<> check_member(const JsonNode& object, const JsonNode& child,
                      std::initializer_list<Field> fields) {
  const auto* field = std::find_if(fields.begin(), fields.end(),
                                   [&](const Field& each) { return each.key == child.key; });
  if (field == fields.end()) {
    std::string keys;
    for (const Field& each : fields)
      keys += fmt::format("{}{}", keys.empty() ? "" : ", ", each.key);
    return error_at(child.line, fmt::format("unknown key '{}'", child.key),
                    "the keys here are " + keys);
  }
  if (&member(object, child.key) != &child) {
    return error_at(child.line, fmt::format("'{}' is given twice", child.key));
  }
  if (child.kind != field->kind && child.kind != Kind::null) {
    return error_at(child.line, fmt::format("'{}' must be {}", child.key,
                                            kKindNames.at(static_cast<std::size_t>(field->kind))));
  }
  return {};
}

Result<> check_object(const JsonNode& object, std::string_view what,
                      std::initializer_list<Field> fields) {
  if (object.kind != Kind::object) {
    return error_at(object.line, fmt::format("{} must be an object", what));
  }
  for (const JsonNode& child : object.children) PROCTAP_TRY(check_member(object, child, fields));
  for (const Field& field : fields) {
    const JsonNode& value = member(object, field.key);
    const bool is_empty = value.text.empty() && value.children.empty();
    if (field.need == Need::required && is_empty) {
      return error_at(object.line, fmt::format("{} needs '{}'", what, field.key));
    }
  }
  return {};
}

// Braces around anything but an identifier are plain text.
Result<> check_message(const JsonNode& message, std::span<const Parameter> parameters) {
  const auto pieces = split(message.text, '{');
  for (const std::string_view piece : std::span(pieces).subspan(1)) {
    const std::string_view name = piece.substr(0, piece.find('}'));
    if (name != piece && is_identifier(name) && !position_of(parameters, name)) {
      return error_at(message.line,
                      fmt::format("the message has {{{}}}, but no argument has that name", name));
    }
  }
  return {};
}

// A stray space or a look-alike letter would leave a signature unused, with nothing to show why.
Result<> check_name(std::size_t line, std::string_view name) {
  const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~' && letter != ':'; };
  if (!name.empty() && std::all_of(name.begin(), name.end(), is_plain)) return {};
  return error_at(line, fmt::format("'{}' is not a name", name),
                  "a provider's or marker's name is ASCII, without a space or a ':'");
}

using ValueNames = std::map<std::int64_t, std::string>;

// Decimal, or hexadecimal with 0x. A number above the signed ones stands for its bits.
std::optional<std::int64_t> parse_named_value(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  const bool is_hexadecimal = text.starts_with("0x");
  if (is_hexadecimal) text.remove_prefix(2);
  std::uint64_t size = 0;
  const auto [end, failed] =
      std::from_chars(text.begin(), text.end(), size, is_hexadecimal ? 16 : 10);
  if (failed != std::errc() || end != text.end()) return {};
  if (is_negative && size > std::uint64_t{1} << 63U) return {};
  return static_cast<std::int64_t>(is_negative ? 0 - size : size);
}

Result<ValueNames> read_value_names(const JsonNode& table) {
  if (table.kind != Kind::object) {
    return error_at(table.line, fmt::format("the names of '{}' must be an object", table.key),
                    R"(write {"0": "off", "1": "on"})");
  }
  ValueNames names;
  for (const JsonNode& entry : table.children) {
    const auto value = parse_named_value(entry.key);
    if (!value) {
      return error_at(entry.line, fmt::format("'{}' is not an integer", entry.key),
                      "write it in decimal, or in hexadecimal with 0x");
    }
    if (entry.kind != Kind::string || entry.text.empty()) {
      return error_at(entry.line, fmt::format("'{}' needs a name, as a string", entry.key));
    }
    if (!names.emplace(*value, entry.text).second) {
      return error_at(entry.line, fmt::format("the value {} is named twice", *value));
    }
  }
  return names;
}

// Reads the object of one provider.
class JsonProviderReader {
 public:
  Result<std::vector<Definition>> read(const JsonNode& node) && {
    for (const JsonNode& table : member(node, "names").children) {
      auto names = read_value_names(table);
      PROCTAP_TRY(names);
      if (!tables_.emplace(table.key, std::move(*names)).second) return given_twice(table);
    }
    for (const JsonNode& marker : member(node, "markers").children) {
      PROCTAP_TRY(read_marker(marker));
    }
    has_spans_alone_ = definitions_.empty();
    for (const JsonNode& span : member(node, "spans").children) PROCTAP_TRY(read_span(span));
    if (definitions_.empty()) return error_at(node.line, "a catalog needs 'markers' or 'spans'");
    return std::move(definitions_);
  }

 private:
  // Each use of a table is a copy of it.
  static constexpr std::size_t kMostNamedBytes = 16U << 20U;

  static Error given_twice(const JsonNode& node) {
    return error_at(node.line, fmt::format("'{}' is given twice", node.key));
  }

  Result<> read_marker(const JsonNode& node) {
    PROCTAP_TRY(check_name(node.line, node.key));
    const auto [entry, is_new] = positions_.try_emplace(canonical_name(node.key));
    if (!is_new) return given_twice(node);
    const bool has_alternatives = node.kind == Kind::array && !node.children.empty();
    std::bitset<kMaxArguments + 1> counts;
    for (const JsonNode& each : has_alternatives ? std::span(node.children) : std::span(&node, 1)) {
      auto definition = read_definition(each);
      PROCTAP_TRY(definition);
      const std::size_t count = definition->signature.parameters.size();
      if (counts[count]) {
        return error_at(each.line,
                        fmt::format("two alternatives of '{}' have as many arguments", node.key),
                        "a file tells them apart only by that number");
      }
      counts.set(count);
      definition->name = entry->first;
      definition->is_glob = is_glob(node.key);
      definition->is_alternative = has_alternatives;
      entry->second.push_back({definitions_.size(), member(each, "release").text});
      definitions_.push_back(std::move(*definition));
    }
    return {};
  }

  Result<Definition> read_definition(const JsonNode& node) {
    PROCTAP_TRY(check_object(node, "a marker",
                             {{"args", Kind::string},
                              {"names", Kind::object},
                              {"message", Kind::string},
                              {"description", Kind::string},
                              {"exact_only", Kind::boolean},
                              {"release", Kind::string}}));
    const JsonNode& args = member(node, "args");
    auto parameters = parse_parameters(args.text);
    if (!parameters) return error_at(args.line, parameters.error().cause, parameters.error().hint);
    for (const JsonNode& names : member(node, "names").children) {
      PROCTAP_TRY(name_values(names, *parameters));
    }
    const JsonNode& message = member(node, "message");
    PROCTAP_TRY(check_message(message, *parameters));
    return Definition{
        .signature = {std::move(*parameters), message.text, member(node, "description").text},
        .exact_only = member(node, "exact_only").truth};
  }

  // `node` is a table, or the name of one of the provider's.
  Result<> name_values(const JsonNode& node, std::span<Parameter> parameters) {
    const auto position = position_of(parameters, node.key);
    if (!position || parameters[*position].type > ArgType::unsigned_integer) {
      return error_at(node.line, fmt::format("'{}' is no int or uint of this marker", node.key));
    }
    ValueNames& names = parameters[*position].names;
    if (!names.empty()) return given_twice(node);
    if (node.kind != Kind::string) {
      auto own = read_value_names(node);
      PROCTAP_TRY(own);
      names = std::move(*own);
      return {};
    }
    const auto table = tables_.find(node.text);
    if (table == tables_.end()) {
      return error_at(node.line, fmt::format("the catalog's 'names' has no '{}'", node.text));
    }
    names = table->second;
    for (const auto& entry : names) named_bytes_ += sizeof(entry) + entry.second.size();
    if (named_bytes_ <= kMostNamedBytes) return {};
    return error_at(node.line, "the names of values take more than 16 MiB in all their uses");
  }

  static Result<std::vector<std::string>> read_key(const JsonNode& span) {
    const JsonNode& key = member(span, "key");
    std::vector<std::string> names;
    if (key.kind == Kind::null) return names;
    for (const std::string_view name : split(key.text, ',')) names.emplace_back(trim(name));
    if (names.size() <= kMostKeyArguments && std::ranges::all_of(names, is_identifier))
      return names;
    return error_at(key.line, fmt::format("'{}' is not a key", key.text),
                    "name up to 8 arguments, with commas between them");
  }

  Result<> read_span(const JsonNode& node) {
    PROCTAP_TRY(check_object(node, "a span",
                             {{"name", Kind::string, Need::required},
                              {"start", Kind::string, Need::required},
                              {"done", Kind::string, Need::required},
                              {"key", Kind::string},
                              {"nests", Kind::boolean},
                              {"crosses_processes", Kind::boolean},
                              {"release", Kind::string}}));
    const auto key = read_key(node);
    PROCTAP_TRY(key);
    const JsonNode& nests = member(node, "nests");
    SpanRole role{.name = member(node, "name").text,
                  .nests = nests.kind == Kind::null || nests.truth,
                  .crosses_processes = member(node, "crosses_processes").truth};
    if (role.crosses_processes && (key->empty() || role.nests)) {
      return error_at(node.line,
                      R"(a span that crosses processes needs a 'key' and "nests": false)");
    }
    for (const bool is_start : {true, false}) {
      role.is_start = is_start;
      role.partner = canonical_name(member(node, is_start ? "done" : "start").text);
      PROCTAP_TRY(add_span_end(node, role, *key));
    }
    return {};
  }

  // To each alternative of the marker, or to that of the span's release.
  Result<> add_span_end(const JsonNode& span, const SpanRole& role,
                        const std::vector<std::string>& key) {
    const JsonNode& marker = member(span, role.is_start ? "start" : "done");
    const std::string name = canonical_name(marker.text);
    if (has_spans_alone_ && !positions_.contains(name)) {
      PROCTAP_TRY(check_name(marker.line, marker.text));
      positions_[name].push_back({definitions_.size()});
      definitions_.push_back({.name = name, .is_span_only = true, .key_names = key});
    }
    const auto found = positions_.find(name);
    if (found == positions_.end() || is_glob(marker.text)) {
      return error_at(marker.line, fmt::format("'{}' is not among the markers", marker.text));
    }
    const std::string& wanted = member(span, "release").text;
    bool is_added = false;
    for (const auto& [position, release] : found->second) {
      if (!wanted.empty() && release != wanted) continue;
      is_added = true;
      Signature& signature = definitions_[position].signature;
      if (signature.span) {
        return error_at(marker.line, fmt::format("'{}' is an end of a span already", marker.text));
      }
      signature.span = role;
      for (std::size_t i = 0; i < key.size() && !has_spans_alone_; ++i) {
        const auto argument = position_of(signature.parameters, key[i]);
        if (!argument) {
          return error_at(member(span, "key").line,
                          fmt::format("'{}' has no argument '{}'", marker.text, key[i]));
        }
        signature.span->key.push_back(*argument);
      }
    }
    if (is_added) return {};
    return error_at(marker.line, fmt::format("'{}' has no release '{}'", marker.text, wanted));
  }

  struct Alternative {
    std::size_t position;  // in `definitions_`
    std::string release{};
  };

  std::vector<Definition> definitions_;
  std::map<std::string, std::vector<Alternative>> positions_;  // by marker
  std::map<std::string, ValueNames> tables_;
  std::size_t named_bytes_ = 0;
  bool has_spans_alone_ = false;
};

Result<> read_provider(const JsonNode& node, Catalog& catalog) {
  PROCTAP_TRY(check_object(node, "a catalog",
                           {{"provider", Kind::string, Need::required},
                            {"description", Kind::string},
                            {"names", Kind::object},
                            {"markers", Kind::object},
                            {"spans", Kind::array}}));
  const JsonNode& provider = member(node, "provider");
  PROCTAP_TRY(check_name(provider.line, provider.text));
  const auto [entry, is_new] = catalog.try_emplace(canonical_name(provider.text));
  if (!is_new) return error_at(provider.line, fmt::format("'{}' is given twice", provider.text));
  auto definitions = JsonProviderReader().read(node);
  PROCTAP_TRY(definitions);
  entry->second = std::move(*definitions);
  return {};
}

}  // namespace

Result<Catalog> parse_json_catalog(std::string_view text) {
  const auto root = parse_json_tree(text);
  PROCTAP_TRY(root);
  Catalog catalog;
  const bool is_list = root->kind == Kind::array;
  for (const JsonNode& node : is_list ? std::span(root->children) : std::span(&*root, 1)) {
    PROCTAP_TRY(read_provider(node, catalog));
  }
  if (catalog.empty()) return error_at(root->line, "it declares no provider");
  return catalog;
}

}  // namespace proctap::catalog
