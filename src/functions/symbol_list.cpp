#include "functions/symbol_list.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.h"
#include "elf/symbols.h"

namespace proctap::functions {
namespace {

constexpr std::size_t kMostNear = 3;

// From Go 1.18, which passes arguments in registers on both architectures, a flag in the build
// information says that its texts are inline.
std::optional<Language> go_version_of(const elf::ElfFile& file) {
  constexpr std::size_t kFlags = 15;
  const auto* section = file.find(".go.buildinfo");
  if (section == nullptr) {
    return file.find(".gopclntab") != nullptr ? std::optional(Language::go_on_stack) : std::nullopt;
  }
  std::array<char, kFlags + 1> header{};
  file.read(section->header.sh_offset, header);
  return (header[kFlags] & 2) != 0 ? Language::go : Language::go_on_stack;
}

// A Go program can have C in it. Go's own names have a package, and lie between two symbols.
void name_all(std::vector<Symbol>& symbols, std::optional<Language> go) {
  std::uint64_t go_start = 0;
  std::uint64_t go_end = UINT64_MAX;
  for (const Symbol& each : symbols) {
    if (each.raw == "runtime.text") go_start = each.address;
    if (each.raw == "runtime.etext") go_end = each.address;
  }
  for (Symbol& each : symbols) {
    if (go && each.address >= go_start && each.address <= go_end &&
        each.raw.find('.') != std::string::npos) {
      each.name = {each.raw};
      each.language = each.raw.ends_with(".abi0") ? Language::go_on_stack : *go;
    } else {
      each.name = name_of(each.raw);
      if (is_rust(each.raw)) each.language = Language::rust;
      // Assembly that only Go's runtime calls has no package.
      if (go && each.address >= go_start && each.address < go_end && go_start != 0) {
        each.language = Language::go_on_stack;
      }
    }
  }
  // Go also calls its bounds, and its build id, functions.
  std::erase_if(symbols, [](const Symbol& each) {
    return (each.language == Language::go || each.language == Language::go_on_stack) &&
           (each.size == 0 || each.raw == "go.buildid" || each.raw == "go:buildid");
  });
}

bool is_last_component(std::string_view word, std::string_view name) {
  name = without_type_arguments(name);
  if (name.size() <= word.size() || !name.ends_with(word)) return false;
  const char before = name[name.size() - word.size() - 1];
  return before == ':' || before == '.';
}

}  // namespace

bool Symbol::matches(const std::string& pattern) const {
  if (name.variant == Variant::cold) return false;
  if (pattern == raw || pattern == name.text || pattern == without_type_arguments(name.text)) {
    return true;
  }
  // A thunk only adjusts `this`, and jumps to a function that the same glob is likely to match.
  const bool is_thunk = raw.starts_with("_ZTh") || raw.starts_with("_ZTv");
  return !is_thunk && is_glob(pattern) && glob_matches(pattern, name.text);
}

std::vector<Symbol> read_symbols(const elf::ElfFile& file, const elf::ElfFile* debug) {
  std::vector<Symbol> symbols;
  elf::visit_symbol_tables(file, debug, [&](const elf::SymbolTable& table) {
    for (const Elf64_Sym& each : table.symbols) {
      const unsigned type = ELF64_ST_TYPE(each.st_info);
      if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !elf::is_placed(each) ||
          table.name_of(each).empty()) {
        continue;
      }
      symbols.push_back({.raw = std::string(table.name_of(each)),
                         .address = each.st_value,
                         .size = each.st_size,
                         .is_ifunc = type == STT_GNU_IFUNC,
                         .is_local = ELF64_ST_BIND(each.st_info) == STB_LOCAL});
    }
    return false;
  });
  const auto key = [](const Symbol& each) { return std::tie(each.address, each.raw); };
  std::ranges::sort(symbols, {}, key);
  const auto same = [&](const Symbol& a, const Symbol& b) { return key(a) == key(b); };
  symbols.erase(std::unique(symbols.begin(), symbols.end(), same), symbols.end());
  name_all(symbols, go_version_of(file));
  return symbols;
}

std::vector<std::string> near_names(const std::string& pattern, std::span<const Symbol> symbols) {
  std::string word = pattern;
  std::erase(word, '*');
  std::vector<std::string> qualified;
  std::vector<std::string> alike;
  for (const Symbol& each : symbols) {
    const std::string& name = each.name.text;
    if (qualified.size() < kMostNear && is_last_component(word, name)) qualified.push_back(name);
    // A glob is compared with as much of each name as it has letters.
    if (pattern.ends_with('*') && name.size() > word.size()) {
      alike.push_back(name.substr(0, word.size()) + '*');
    } else if (name.size() <= word.size() + 4 && word.size() <= name.size() + 4) {
      alike.push_back(name);
    }
  }
  std::ranges::sort(alike);
  alike.erase(std::unique(alike.begin(), alike.end()), alike.end());
  return qualified.empty() ? nearest(pattern, alike, kMostNear) : qualified;
}

}  // namespace proctap::functions
