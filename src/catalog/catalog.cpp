#include "catalog/catalog.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/errors.h"
#include "base/files.h"
#include "base/joined.h"
#include "base/text.h"

namespace proctap::catalog {
namespace {

constexpr std::size_t kLargestFile = 4U << 20U;

struct Embedded {
  std::string_view provider;
  bool is_builtin;  // or else shipped for --defs
  std::string_view json;
};

constexpr std::array kEmbedded{
#include "builtin_catalogs.h"
};

const Embedded* find_embedded(std::string_view provider, bool is_builtin) {
  return std::find_if(kEmbedded.begin(), kEmbedded.end(), [&](const Embedded& each) {
    return each.provider == provider && each.is_builtin == is_builtin;
  });
}

const std::vector<Definition>& definitions_in(const Embedded* embedded) {
  struct Parsed {
    std::once_flag once;
    std::vector<Definition> definitions;
  };
  static std::array<Parsed, kEmbedded.size() + 1> parsed;  // the last stays empty
  Parsed& entry = parsed.at(embedded - kEmbedded.begin());
  if (embedded != kEmbedded.end()) {
    // A unit test checks that every embedded file is valid.
    std::call_once(entry.once, [&] {
      entry.definitions = std::move(parse_json_catalog(embedded->json)->begin()->second);
    });
  }
  return entry.definitions;
}

std::string shipped_names() {
  std::vector<std::string> names;
  for (const Embedded& each : kEmbedded) {
    if (!each.is_builtin) names.emplace_back(each.provider);
  }
  return joined(names, ", ");
}

// The current folder may well hold a program or a folder named after its runtime.
bool is_plain_file(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         (status.st_mode & S_IXUSR) == 0;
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
  return find_embedded(provider, true) != kEmbedded.end();
}

const std::vector<Definition>& builtin_definitions(std::string_view provider) {
  return definitions_in(find_embedded(provider, true));
}

const std::vector<Definition>& shipped_definitions(std::string_view provider) {
  return definitions_in(find_embedded(provider, false));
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
  if (const auto& shipped = shipped_definitions(path); !shipped.empty() && !is_plain_file(path)) {
    return Catalog{{path, shipped}};
  }
  const auto text = read_file(path, kLargestFile + 1);
  if (!text) {
    return usage_error(
        text.error().cause,
        fmt::format("--defs takes a DTrace provider file, a JSON catalog, or one of the names {}",
                    shipped_names()));
  }
  if (text->size() > kLargestFile) return usage_error(path + ": it is larger than 4 MiB");
  auto catalog = parse_catalog(*text);
  if (!catalog) return usage_error(path + ":" + catalog.error().cause, catalog.error().hint);
  return catalog;
}

}  // namespace proctap::catalog
