// DTrace provider files: provider NAME { probe NAME(TYPE NAME, ...); ... };
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/d_tokens.h"
#include "catalog/d_types.h"

namespace proctap::catalog {
namespace {

constexpr std::size_t kLongestDescription = 200;

constexpr const char* kFormats =
    "a provider file has `provider NAME { probe NAME(TYPE, ...); };`, and a JSON catalog starts "
    "with '{' and has no comments";

// The first sentence of a comment, on one line.
std::string first_sentence(std::string_view comment) {
  std::string sentence;
  for (std::string_view line : split(comment, '\n')) {
    line = trim(line.substr(std::min(line.find_first_not_of(" \t*/!"), line.size())));
    if (line.starts_with('@') || (line.empty() && !sentence.empty())) break;
    if (!sentence.empty()) sentence += ' ';
    sentence += line;
  }
  if (const std::size_t stop = sentence.find(". "); stop != sentence.npos)
    sentence.resize(stop + 1);
  if (sentence.size() > kLongestDescription) {
    sentence.resize(std::min(sentence.rfind(' ', kLongestDescription), kLongestDescription));
    sentence += "...";
  }
  return sentence;
}

// The tokens before the first `end` that is in no brackets, or before an unmatched closing one.
Tokens up_to(Tokens tokens, std::string_view end) {
  int depth = 0;
  const auto stop = std::find_if(tokens.begin(), tokens.end(), [&](const Token& token) {
    if (depth == 0 && token.text == end) return true;
    if (token.text == "(" || token.text == "{") ++depth;
    if (token.text == ")" || token.text == "}") --depth;
    return depth < 0;
  });
  return {tokens.begin(), stop};
}

class ProviderReader {
 public:
  explicit ProviderReader(Tokens tokens) : rest_(tokens) {}

  Result<Catalog> run() {
    while (!rest_.empty()) {
      if (accept("provider")) {
        PROCTAP_TRY(read_provider());
      } else if (accept("typedef")) {
        types_.add_typedef(take_until(";"));
        PROCTAP_TRY(expect(";"));
      } else if (!accept(";")) {
        PROCTAP_TRY(skip_declaration());
      }
    }
    if (catalog_.empty()) return error_at(1, "it declares no provider", kFormats);
    return std::move(catalog_);
  }

 private:
  Tokens take(std::size_t count) {
    const Tokens taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    if (count != 0) line_ = taken.back().line;
    return taken;
  }

  Tokens take_until(std::string_view end) { return take(up_to(rest_, end).size()); }

  [[nodiscard]] bool at(std::string_view text) const {
    return !rest_.empty() && rest_[0].text == text;
  }

  bool accept(std::string_view text) { return at(text) && !take(1).empty(); }

  [[nodiscard]] Error expected(std::string_view what) const {
    if (rest_.empty()) return error_at(line_, fmt::format("expected {}, but the file ends", what));
    // A missing semicolon belongs to the line before.
    return error_at(what == "';'" ? line_ : rest_[0].line,
                    fmt::format("expected {}, not '{}'", what, rest_[0].text.substr(0, 64)));
  }

  Result<> expect(std::string_view text) {
    if (accept(text)) return {};
    return expected(fmt::format("'{}'", text));
  }

  Result<std::string> read_name() {
    if (rest_.empty() || !is_identifier(rest_[0].text)) return expected("a name");
    std::string name(take(1)[0].text);
    while (at("-") && rest_.size() > 1 && is_word_letter(rest_[1].text[0])) {
      name += fmt::format("__{}", take(2)[1].text);
    }
    return name;
  }

  // A structure, an inline constant or a translator.
  Result<> skip_declaration() {
    if (!at("struct") && !at("union") && !at("enum") && !at("inline") && !at("translator") &&
        !at("extern")) {
      return usage_error(expected("'provider' or a type").cause, kFormats);
    }
    take_until(";");
    return expect(";");
  }

  Result<> read_provider() {
    const auto name = read_name();
    PROCTAP_TRY(name);
    PROCTAP_TRY(expect("{"));
    std::vector<Definition>& definitions = catalog_[*name];
    while (!accept("}")) {
      if (accept(";")) continue;
      if (!at("probe")) return expected("'probe' or '}'");
      auto definition = read_probe();
      PROCTAP_TRY(definition);
      definitions.push_back(std::move(*definition));
    }
    return {};
  }

  Result<Definition> read_probe() {
    const std::string_view comment = take(1)[0].comment;
    const auto name = read_name();
    PROCTAP_TRY(name);
    Definition definition{*name, {.description = first_sentence(comment)}};
    PROCTAP_TRY(expect("("));
    const bool is_void = at("void") && rest_.size() > 1 && rest_[1].text == ")";
    if (is_void) take(1);
    if (!at(")")) {
      do {
        PROCTAP_TRY(read_parameter(definition));
      } while (accept(","));
    }
    PROCTAP_TRY(expect(")"));
    // The translated types after a colon are for D scripts; the note has the native ones.
    if (accept(":")) {
      PROCTAP_TRY(expect("("));
      take_until(")");
      PROCTAP_TRY(expect(")"));
    }
    PROCTAP_TRY(expect(";"));
    return definition;
  }

  Result<> read_parameter(Definition& definition) {
    std::vector<Parameter>& parameters = definition.signature.parameters;
    if (parameters.size() == kMaxArguments) {
      return error_at(line_, fmt::format("'{}' has more than 12 arguments", definition.name));
    }
    const Tokens tokens = take_until(",");
    const auto declared = types_.parse(tokens);
    if (!declared || declared->name.size() > kLongestParameterName) {
      return error_at(tokens.empty() ? line_ : tokens[0].line,
                      fmt::format("argument {} of '{}' is not a C type with an optional name",
                                  parameters.size() + 1, definition.name),
                      "look for a missing ',' or ')'; a name has at most 64 letters");
    }
    const auto type = declared->type.argument_type();
    definition.typed_by_note[parameters.size()] = !type;
    parameters.push_back({next_parameter_name(parameters, std::string(declared->name)),
                          type.value_or(ArgType::integer)});
    return {};
  }

  Tokens rest_;
  std::size_t line_ = 1;  // of the last token taken
  CTypes types_;
  Catalog catalog_;
};

}  // namespace

Result<Catalog> parse_provider_file(std::string_view text) {
  const auto raw = tokenize(text);
  PROCTAP_TRY(raw);
  const auto tokens = preprocess(*raw);
  PROCTAP_TRY(tokens);
  return ProviderReader(*tokens).run();
}

}  // namespace proctap::catalog
