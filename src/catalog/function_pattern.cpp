#include "catalog/function_pattern.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "catalog/beam_query.h"
#include "catalog/pattern.h"
#include "catalog/postgresql.h"
#include "catalog/signature.h"

namespace proctap::catalog {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

Error malformed_function(std::string cause) {
  return usage_error(std::move(cause),
                     "write [FILE:]NAME[(ARG:TYPE, ...)][ -> TYPE], such as 'readline() -> str' or "
                     "'libssl*:SSL_write(ssl:ptr, data:bytes[size], size:int)'");
}

bool ends_with_operator(std::string_view text) {
  return text == "operator" || text.ends_with("::operator");
}

// Takes `-> TYPE` off the end of `text`.
Result<> take_result(std::string_view& text, FunctionPattern& pattern) {
  const std::size_t arrow = text.rfind("->");
  if (arrow == kNone || text.find(')', arrow) != kNone ||
      ends_with_operator(text.substr(0, arrow))) {
    return {};
  }
  const std::string_view type = trim(text.substr(arrow + 2));
  text = trim(text.substr(0, arrow));
  pattern.has_arrow = true;
  if (type == "void") return {};
  if (type.empty() || type.find_first_of(",=[") != kNone || type == "bytes") {
    return malformed_function("'->' takes one type that needs no length, or void");
  }
  auto result = parse_arguments(fmt::format("result:{}", type));
  PROCTAP_TRY(result);
  pattern.result = std::move(result->front());
  return {};
}

// Takes `(ARG:TYPE, ...)` off the end. A name can have parentheses too, as Go's methods do.
Result<> take_arguments(std::string_view& text, FunctionPattern& pattern) {
  if (std::ranges::count(text, '(') != std::ranges::count(text, ')')) {
    return malformed_function("its parentheses do not pair up");
  }
  if (!text.ends_with(')')) return {};
  std::size_t open = text.size() - 1;
  for (int depth = 1; depth > 0;) {
    --open;
    depth += static_cast<int>(text[open] == ')') - static_cast<int>(text[open] == '(');
  }
  const std::string_view list = text.substr(open + 1, text.size() - open - 2);
  if (list.empty() && ends_with_operator(text.substr(0, open))) return {};
  auto arguments = parse_arguments(list);
  PROCTAP_TRY(arguments);
  pattern.arguments = std::move(*arguments);
  text = trim(text.substr(0, open));
  return {};
}

// The first colon that stands alone.
std::size_t end_of_file(std::string_view text) {
  for (std::size_t at = 0; (at = text.find(':', at)) != kNone; at += 2) {
    if (!text.substr(at).starts_with("::")) return at;
  }
  return kNone;
}

Result<FunctionPattern> parse_function_parts(std::string_view text) {
  FunctionPattern pattern{std::string(text)};
  PROCTAP_TRY(take_result(text, pattern));
  PROCTAP_TRY(take_arguments(text, pattern));
  if (const std::size_t colon = end_of_file(text); colon != kNone) {
    pattern.file = trim(text.substr(0, colon));
    text = trim(text.substr(colon + 1));
  }
  pattern.name = text;
  if (text.empty()) return malformed_function("it has no name");
  if (pattern.text.find('\0') != kNone) return malformed_function("it has a NUL");
  if (pattern.file.find('/') != kNone)
    return malformed_function("FILE is a base name, without a '/'");
  const auto is_result = [](const Argument& each) { return each.parameter.name == "result"; };
  if (pattern.arguments && std::ranges::any_of(*pattern.arguments, is_result)) {
    return malformed_function("only what the function returns can be called 'result'");
  }
  return pattern;
}

}  // namespace

Result<FunctionPattern> parse_function_pattern(std::string_view text) {
  if (text.size() > kLongestPattern)
    return malformed_function("a function pattern has more than 4096 bytes");
  auto pattern = parse_function_parts(trim(text));
  if (!pattern) return pattern.error().within(fmt::format("bad function '{}'", text));
  return pattern;
}

Result<FunctionQuery> parse_function_query(const Options& options) {
  const BeamQuery beam = beam_query(options.markers);
  if (options.functions.empty()) return FunctionQuery{.beam = beam};
  FunctionQuery query{{}, options.spans, options.max_functions, beam};
  for (const std::string& text : options.functions) {
    auto pattern = parse_function_pattern(text);
    PROCTAP_TRY(pattern);
    query.patterns.push_back(std::move(*pattern));
  }
  return query;
}

bool gives_spans(const Options& options) {
  return options.spans || beam_query(options.markers).callbacks ||
         chooses_statements(options.markers) ||
         std::ranges::any_of(options.functions, [](const std::string& text) {
           const auto pattern = parse_function_pattern(text);
           return pattern && pattern->has_arrow;
         });
}

}  // namespace proctap::catalog
