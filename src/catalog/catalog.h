// Signatures by marker: those built in, and those that --defs reads.
#pragma once

#include <bitset>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/signature.h"
#include "proctap/error.h"

namespace proctap::catalog {

struct Definition {
  std::string name;  // canonical; may be a glob
  Signature signature{};
  std::bitset<kMaxArguments> typed_by_note{};  // parameters whose declared type is not known
  bool exact_only = false;                     // no glob may choose it: arming it can do harm
  bool is_glob = false;
  bool is_alternative = false;  // says nothing of a site with another number of operands
  // From a catalog of spans alone. It has only `signature.span`, whose key is in `key_names`.
  bool is_span_only = false;
  std::vector<std::string> key_names{};
};

// By provider, each in the order of its file.
using Catalog = std::map<std::string, std::vector<Definition>, std::less<>>;

// The definitions for a marker: those with its very name, or else the globs that match it.
std::vector<const Definition*> find_definitions(const std::vector<Definition>& definitions,
                                                const std::string& name);

// Parsed at the first call for that provider. Empty if it is not built in.
const std::vector<Definition>& builtin_definitions(std::string_view provider);

bool is_builtin_provider(std::string_view provider);

// Those of the catalog that proctap ships for --defs under that provider's name. Empty if none.
const std::vector<Definition>& shipped_definitions(std::string_view provider);

// A JSON catalog or a DTrace provider file, told apart by content. Errors start with "path:line".
// `path` may also be the name of a shipped catalog, unless a file that is no program has that name.
Result<Catalog> read_catalog(const std::string& path);

// The errors of these three start with the number of the line.
Result<Catalog> parse_catalog(std::string_view text);
Result<Catalog> parse_json_catalog(std::string_view text);
Result<Catalog> parse_provider_file(std::string_view text);

Error error_at(std::size_t line, std::string_view cause, std::string hint = {});

}  // namespace proctap::catalog
