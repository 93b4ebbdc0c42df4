#include "catalog/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/errors.h"
#include "base/files.h"
#include "base/text.h"

namespace proctap::catalog {
namespace {

constexpr std::size_t kLargestFile = 4U << 20U;

struct Embedded {
  std::string_view provider;
  std::string_view json;
};

constexpr std::array kEmbedded{
#include "builtin_catalogs.h"
};

const Embedded* find_embedded(std::string_view provider) {
  return std::find_if(kEmbedded.begin(), kEmbedded.end(),
                      [&](const Embedded& each) { return each.provider == provider; });
}

// Old Macintosh files end their lines with CR alone.
std::string with_plain_newlines(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") plain += text[i] == '\r' ? '\n' : text[i];
  }
  return plain;
}

}  // namespace

Error error_at(std::size_t line, std::string_view cause, std::string hint) {
  return usage_error(fmt::format("{}: {}", line, cause), std::move(hint));
}

std::vector<const Definition*> find_definitions(const std::vector<Definition>& definitions,
                                                const std::string& name) {
  std::vector<const Definition*> found;
  for (const Definition& each : definitions) {
    if (each.name == name) found.push_back(&each);
  }
  if (!found.empty()) return found;
  for (const Definition& each : definitions) {
    if (each.is_glob && glob_matches(each.name, name)) found.push_back(&each);
  }
  return found;
}

bool is_builtin_provider(std::string_view provider) {
  return find_embedded(provider) != kEmbedded.end();
}

const std::vector<Definition>& builtin_definitions(std::string_view provider) {
  struct Parsed {
    std::once_flag once;
    std::vector<Definition> definitions;
  };
  static std::array<Parsed, kEmbedded.size() + 1> parsed;  // the last stays empty
  const Embedded* embedded = find_embedded(provider);
  Parsed& entry = parsed.at(embedded - kEmbedded.begin());
  if (embedded != kEmbedded.end()) {
    // A unit test checks that every embedded file is valid.
    std::call_once(entry.once, [&] {
      entry.definitions = std::move(parse_json_catalog(embedded->json)->begin()->second);
    });
  }
  return entry.definitions;
}

Result<Catalog> parse_catalog(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return error_at(1, "it is a binary or UTF-16 file",
                    "give a DTrace provider file or a JSON catalog, saved as UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  while (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string plain = with_plain_newlines(text);
  const std::string_view start = trim(plain);
  const bool is_json = start.starts_with('{') || start.starts_with('[');
  return is_json ? parse_json_catalog(plain) : parse_provider_file(plain);
}

Result<Catalog> read_catalog(const std::string& path) {
  const auto text = read_file(path, kLargestFile + 1);
  if (!text) {
    return usage_error(text.error().cause, "--defs takes a DTrace provider file or a JSON catalog");
  }
  if (text->size() > kLargestFile) return usage_error(path + ": it is larger than 4 MiB");
  auto catalog = parse_catalog(*text);
  if (!catalog) return usage_error(path + ":" + catalog.error().cause, catalog.error().hint);
  return catalog;
}

}  // namespace proctap::catalog
