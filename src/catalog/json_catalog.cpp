// JSON catalogs. docs/markers.md describes the format.
#include <fmt/core.h>

#include <algorithm>
#include <array>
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

Result<Definition> read_marker(const JsonNode& node) {
  PROCTAP_TRY(check_name(node.line, node.key));
  PROCTAP_TRY(check_object(node, "a marker",
                           {{"args", Kind::string},
                            {"message", Kind::string},
                            {"description", Kind::string},
                            {"exact_only", Kind::boolean}}));
  const JsonNode& args = member(node, "args");
  auto parameters = parse_parameters(args.text);
  if (!parameters) return error_at(args.line, parameters.error().cause, parameters.error().hint);
  const JsonNode& message = member(node, "message");
  PROCTAP_TRY(check_message(message, *parameters));
  return Definition{
      .name = canonical_name(node.key),
      .signature = {std::move(*parameters), message.text, member(node, "description").text},
      .exact_only = member(node, "exact_only").truth,
      .is_glob = is_glob(node.key)};
}

using SignaturesByName = std::map<std::string, Signature*>;

Result<> read_span_end(const JsonNode& span, bool is_start, const SignaturesByName& signatures) {
  const JsonNode& marker = member(span, is_start ? "start" : "done");
  const auto found = signatures.find(canonical_name(marker.text));
  if (found == signatures.end() || is_glob(marker.text)) {
    return error_at(marker.line, fmt::format("'{}' is not among the markers", marker.text));
  }
  Signature& signature = *found->second;
  if (signature.span) {
    return error_at(marker.line, fmt::format("'{}' is an end of a span already", marker.text));
  }
  const JsonNode& nests = member(span, "nests");
  SpanRole role{.name = member(span, "name").text,
                .partner = canonical_name(member(span, is_start ? "done" : "start").text),
                .is_start = is_start,
                .nests = nests.kind == Kind::null || nests.truth};
  if (const JsonNode& key = member(span, "key"); key.kind != Kind::null) {
    role.key = position_of(signature.parameters, key.text);
    if (!role.key) {
      return error_at(key.line, fmt::format("'{}' has no argument '{}'", marker.text, key.text));
    }
  }
  signature.span = std::move(role);
  return {};
}

Result<> read_span(const JsonNode& node, const SignaturesByName& signatures) {
  PROCTAP_TRY(check_object(node, "a span",
                           {{"name", Kind::string, Need::required},
                            {"start", Kind::string, Need::required},
                            {"done", Kind::string, Need::required},
                            {"key", Kind::string},
                            {"nests", Kind::boolean}}));
  PROCTAP_TRY(read_span_end(node, true, signatures));
  return read_span_end(node, false, signatures);
}

Result<> read_provider(const JsonNode& node, Catalog& catalog) {
  PROCTAP_TRY(check_object(node, "a catalog",
                           {{"provider", Kind::string, Need::required},
                            {"description", Kind::string},
                            {"markers", Kind::object, Need::required},
                            {"spans", Kind::array}}));
  const JsonNode& provider = member(node, "provider");
  PROCTAP_TRY(check_name(provider.line, provider.text));
  const auto [entry, is_new] = catalog.try_emplace(canonical_name(provider.text));
  if (!is_new) return error_at(provider.line, fmt::format("'{}' is given twice", provider.text));
  std::vector<Definition>& definitions = entry->second;
  const std::vector<JsonNode>& markers = member(node, "markers").children;
  definitions.reserve(markers.size());  // so that the pointers below stay valid
  SignaturesByName signatures;
  for (const JsonNode& marker : markers) {
    auto definition = read_marker(marker);
    PROCTAP_TRY(definition);
    Definition& added = definitions.emplace_back(std::move(*definition));
    if (!signatures.emplace(added.name, &added.signature).second) {
      return error_at(marker.line, fmt::format("'{}' is given twice", marker.key));
    }
  }
  for (const JsonNode& span : member(node, "spans").children) {
    PROCTAP_TRY(read_span(span, signatures));
  }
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
