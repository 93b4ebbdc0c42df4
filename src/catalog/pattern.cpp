#include "catalog/pattern.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "base/text.h"
#include "catalog/signature.h"

namespace proctap::catalog {
namespace {

Error malformed_marker(std::string cause) {
  return usage_error(std::move(cause),
                     "write [PROVIDER:]NAME[(ARG:TYPE, ...)], such as 'erlang:driver__*' or "
                     "'app:request(path:str, size:int)'");
}

bool matches(const std::string& pattern, const std::string& text) {
  return is_glob(pattern) ? glob_matches(pattern, text) : pattern == text;
}

Result<> parse_names(Pattern& pattern) {
  const auto parts = split(pattern.text, ':');
  if (parts.size() > 2) return malformed_marker("it has more than one ':'");
  for (const std::string_view part : parts) {
    if (trim(part).find_first_of(std::string_view(" \t\r\n,)\0", 7)) != std::string_view::npos) {
      return malformed_marker(
          "a name cannot hold a space, a ',' or a ')'; give one marker at a time");
    }
  }
  if (parts.size() == 2) pattern.provider = canonical_name(trim(parts.front()));
  pattern.name = canonical_name(trim(parts.back()));
  if (pattern.name.empty()) return malformed_marker("it has no name; '*' stands for every name");
  return {};
}

Result<Pattern> parse_parts(std::string_view text) {
  const std::size_t open = text.find('(');
  Pattern pattern{.text = std::string(trim(text.substr(0, open)))};
  PROCTAP_TRY(parse_names(pattern));
  if (open == std::string_view::npos) return pattern;
  if (!text.ends_with(')')) return malformed_marker("its signature does not end with ')'");
  auto arguments = parse_arguments(text.substr(open + 1, text.size() - open - 2));
  PROCTAP_TRY(arguments);
  pattern.arguments = std::move(*arguments);
  return pattern;
}

}  // namespace

bool Pattern::allows_provider(const std::string& candidate) const {
  return provider.empty() || matches(provider, candidate);
}

bool Pattern::allows_name(const std::string& candidate) const { return matches(name, candidate); }

Result<Pattern> parse_pattern(std::string_view text) {
  if (text.size() > kLongestPattern)
    return malformed_marker("a marker pattern has more than 4096 bytes");
  auto pattern = parse_parts(trim(text));
  if (!pattern) return pattern.error().within(fmt::format("bad marker '{}'", text));
  return pattern;
}

}  // namespace proctap::catalog
