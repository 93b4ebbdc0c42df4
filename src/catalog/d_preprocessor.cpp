#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/errors.h"
#include "catalog/catalog.h"
#include "catalog/d_tokens.h"

namespace proctap::catalog {
namespace {

constexpr std::size_t kDeepestMacro = 32;
constexpr std::size_t kMostExpansionSteps = 1U << 18U;

class Preprocessor {
 public:
  Result<std::vector<Token>> run(Tokens tokens) {
    while (!tokens.empty()) {
      const auto next_line = std::find_if(tokens.begin() + 1, tokens.end(),
                                          [](const Token& token) { return token.starts_line; });
      const Tokens line(tokens.begin(), next_line);
      tokens = tokens.subspan(line.size());
      if (line[0].text == "#") {
        if (line.size() > 1) PROCTAP_TRY(obey(line[1], line.subspan(2)));
      } else if (is_active()) {
        for (const Token& token : line) PROCTAP_TRY(expand(token));
      }
    }
    if (!conditions_.empty()) return error_at(conditions_.back().line, "an #if has no #endif");
    return std::move(output_);
  }

 private:
  struct Condition {
    std::size_t line;
    bool active;      // the present branch is read
    bool skips_rest;  // no later branch is read
  };

  [[nodiscard]] bool is_active() const { return conditions_.empty() || conditions_.back().active; }

  [[nodiscard]] bool is_defined(Tokens name) const {
    return !name.empty() && (macros_.contains(name[0].text) || name[0].text == "__linux__");
  }

  // Knows 0, NAME, defined(NAME) and their negations. Anything else depends on how the program
  // was built, and counts as true: a signature that does not fit its marker draws a warning.
  [[nodiscard]] bool holds(Tokens condition) const {
    std::vector<Token> words;
    std::copy_if(condition.begin(), condition.end(), std::back_inserter(words),
                 [](const Token& token) { return token.text != "(" && token.text != ")"; });
    const bool negated = !words.empty() && words[0].text == "!";
    const Tokens rest = Tokens(words).subspan(negated ? 1 : 0);
    if (rest.size() == 2 && rest[0].text == "defined") return is_defined(rest.last(1)) != negated;
    if (rest.size() != 1) return true;
    const auto macro = macros_.find(rest[0].text);
    const Tokens value = macro == macros_.end() ? rest : macro->second;
    return (value.size() != 1 || value[0].text != "0") != negated;
  }

  Result<> branch(const Token& directive, Tokens rest) {
    if (conditions_.empty()) {
      return error_at(directive.line, fmt::format("an #{} has no #if", directive.text));
    }
    if (directive.text == "endif") {
      conditions_.pop_back();
    } else {
      Condition& condition = conditions_.back();
      condition.active = !condition.skips_rest && (directive.text == "else" || holds(rest));
      condition.skips_rest = condition.skips_rest || condition.active;
    }
    return {};
  }

  void define(const Token& name, Tokens body) {
    const bool has_parameters =
        !body.empty() && body[0].text == "(" && body[0].text.begin() == name.text.end();
    // Projects define `bool` as an integer because D lacks it. proctap has that type, so it ignores
    // such a definition.
    if (!has_parameters && name.text != "bool") macros_[name.text] = body;
  }

  Result<> obey(const Token& directive, Tokens rest) {
    const std::string_view name = directive.text;
    if (name == "elif" || name == "else" || name == "endif") return branch(directive, rest);
    if (name == "if" || name == "ifdef" || name == "ifndef") {
      const bool met = name == "if" ? holds(rest) : is_defined(rest) == (name == "ifdef");
      conditions_.push_back({directive.line, is_active() && met, !is_active() || met});
    } else if (is_active() && !rest.empty()) {
      if (name == "define") define(rest[0], rest.subspan(1));
      if (name == "undef") macros_.erase(rest[0].text);
    }
    return {};
  }

  // As in C, a macro's name is left alone inside its own expansion.
  Result<> expand(Token token) {
    struct Expansion {
      std::string_view macro;
      Tokens rest;
    };
    std::vector<Expansion> open;
    for (;;) {
      const auto macro = macros_.find(token.text);
      const auto is_open = [&](const Expansion& each) { return each.macro == token.text; };
      if (macro == macros_.end() || std::any_of(open.begin(), open.end(), is_open)) {
        output_.push_back(token);
      } else {
        open.push_back({token.text, macro->second});
      }
      while (!open.empty() && open.back().rest.empty()) open.pop_back();
      if (open.empty()) return {};
      if (open.size() > kDeepestMacro || ++steps_ > kMostExpansionSteps) {
        return error_at(token.line, "macros nest more than 32 deep or expand to too much text");
      }
      token.text = open.back().rest[0].text;
      open.back().rest = open.back().rest.subspan(1);
    }
  }

  std::map<std::string_view, Tokens> macros_;
  std::vector<Condition> conditions_;
  std::vector<Token> output_;
  std::size_t steps_ = 0;
};

}  // namespace

Result<std::vector<Token>> preprocess(const std::vector<Token>& tokens) {
  return Preprocessor().run(tokens);
}

}  // namespace proctap::catalog
