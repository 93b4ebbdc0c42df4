#include "functions/symbol_list.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.h"
#include "elf/symbols.h"

namespace proctap::functions {
namespace {

constexpr std::size_t kMostNear = 3;
// Symbols can share their text, so a small file can have huge names.
constexpr std::size_t kLongestSymbol = 4095;         // string_at may have cut a longer one
constexpr std::size_t kMostNameBytes = 256U << 20U;  // of all symbols, and again once demangled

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
void name_all(SymbolList& list, std::optional<Language> go) {
  std::vector<Symbol>& symbols = list.symbols;
  std::uint64_t go_start = 0;
  std::uint64_t go_end = UINT64_MAX;
  for (const Symbol& each : symbols) {
    if (each.raw == "runtime.text") go_start = each.address;
    if (each.raw == "runtime.etext") go_end = each.address;
  }
  std::size_t bytes = 0;
  for (Symbol& each : symbols) {
    if (bytes > kMostNameBytes) {
      list.is_cut = true;
      symbols.resize(&each - symbols.data());
      break;
    }
    if (go && each.address >= go_start && each.address <= go_end &&
        each.raw.find('.') != std::string::npos) {
      each.name = {each.raw};
      each.language = each.raw.ends_with(".abi0") ? Language::go_on_stack : *go;
    } else {
      each.name = name_of(each.raw);
      bytes += each.name.text.size();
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

std::vector<const Symbol*> symbols_called(const std::string& pattern,
                                          std::span<const Symbol> symbols) {
  std::vector<const Symbol*> found;
  for (const Symbol& each : symbols) {
    const std::string& name = each.name.text;
    if (each.name.variant != Variant::cold &&
        (pattern == each.raw || pattern == name || pattern == without_type_arguments(name))) {
      found.push_back(&each);
    }
  }
  return found;
}

std::vector<const Symbol*> symbols_matching(std::string glob, std::span<const Symbol> symbols) {
  for (std::size_t at = 0; (at = glob.find("(*", at)) != std::string::npos;)
    glob.insert(++at, 1, '\\');
  std::vector<const Symbol*> found;
  for (const Symbol& each : symbols) {
    // A thunk only adjusts `this`, and jumps to a function that the same glob is likely to match.
    const bool is_thunk = each.raw.starts_with("_ZTh") || each.raw.starts_with("_ZTv");
    if (each.name.variant != Variant::cold && !is_thunk && glob_matches(glob, each.name.text)) {
      found.push_back(&each);
    }
  }
  return found;
}

SymbolList read_symbols(const elf::ElfFile& file, const elf::ElfFile* debug) {
  SymbolList list;
  std::vector<Symbol>& symbols = list.symbols;
  std::size_t bytes = 0;
  elf::visit_symbol_tables(file, debug, [&](const elf::SymbolTable& table) {
    for (const Elf64_Sym& each : table.symbols) {
      const unsigned type = ELF64_ST_TYPE(each.st_info);
      if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !elf::is_placed(each)) continue;
      const std::string_view name = table.name_of(each);
      if (name.empty() || name.size() > kLongestSymbol) continue;
      bytes += name.size();
      list.is_cut = bytes > kMostNameBytes;
      if (list.is_cut) break;
      symbols.push_back({.raw = std::string(name),
                         .address = each.st_value,
                         .size = each.st_size,
                         .is_ifunc = type == STT_GNU_IFUNC,
                         .is_local = ELF64_ST_BIND(each.st_info) == STB_LOCAL});
    }
    return list.is_cut;
  });
  const auto key = [](const Symbol& each) { return std::tie(each.address, each.raw); };
  std::ranges::sort(symbols, {}, key);
  const auto same = [&](const Symbol& a, const Symbol& b) { return key(a) == key(b); };
  symbols.erase(std::unique(symbols.begin(), symbols.end(), same), symbols.end());
  name_all(list, go_version_of(file));
  return list;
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
