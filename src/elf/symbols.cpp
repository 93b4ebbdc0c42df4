#include "elf/symbols.h"

#include <algorithm>
#include <vector>

#include "elf/debug_file.h"
#include "elf/mini_debug_info.h"

namespace proctap::elf {
namespace {

constexpr std::uint64_t kLargestTable = 256U << 20U;

using Visitor = std::function<bool(const SymbolTable&)>;

bool visit_table(const ElfFile& file, std::uint32_t type, const Visitor& visit) {
  const auto& identity = file.header().e_ident;
  if (identity[EI_CLASS] != ELFCLASS64 || identity[EI_DATA] != ELFDATA2LSB) return false;
  const auto sections = file.sections();
  const auto table = std::find_if(sections.begin(), sections.end(),
                                  [&](const auto& each) { return each.header.sh_type == type; });
  if (table == sections.end() || table->header.sh_link >= sections.size()) return false;
  const auto symbols = file.symbols(*table, kLargestTable);
  if (!symbols) return false;
  const auto names = file.content(sections[table->header.sh_link], kLargestTable);
  return names && visit({*symbols, *names});
}

// Those of a stripped file.
void visit_other_tables(const ElfFile& file, const ElfFile* debug, const Visitor& visit) {
  if (debug != nullptr && visit_table(*debug, SHT_SYMTAB, visit)) return;
  if (visit_table(file, SHT_DYNSYM, visit)) return;
  const Fd fd = open_mini_debug_info(file);
  if (const auto mini = ElfFile::open(fd.get())) visit_table(*mini, SHT_SYMTAB, visit);
}

// Skips the names that an earlier table had. Returns whether every name has now been seen.
bool resolve_from(const SymbolTable& table, SymbolAddresses& wanted) {
  using State = SymbolAddress::State;
  std::map<std::string_view, SymbolAddress*> open;
  for (auto& [name, place] : wanted) {
    if (place.state == State::missing) open.emplace(name, &place);
  }
  for (const Elf64_Sym& symbol : table.symbols) {
    if (!is_placed(symbol)) continue;
    const auto match = open.find(table.name_of(symbol));
    if (match == open.end()) continue;
    SymbolAddress& place = *match->second;
    if (place.state == State::missing) {
      place = {State::found, symbol.st_value};
    } else if (place.address != symbol.st_value) {
      place.state = State::ambiguous;
    }
  }
  return std::none_of(open.begin(), open.end(),
                      [](const auto& entry) { return entry.second->state == State::missing; });
}

}  // namespace

std::string_view SymbolTable::name_of(const Elf64_Sym& symbol) const {
  const std::string_view name = string_at(names, symbol.st_name);
  return name.substr(0, name.find('@'));
}

bool is_placed(const Elf64_Sym& symbol) {
  const unsigned type = ELF64_ST_TYPE(symbol.st_info);
  return symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE && type != STT_TLS &&
         type != STT_SECTION && type != STT_FILE;
}

void visit_symbol_tables(const ElfFile& file, const FileOrigin& origin, const Visitor& visit) {
  if (visit_table(file, SHT_SYMTAB, visit)) return;
  const Fd fd = open_debug_file(file, origin);
  const auto debug = ElfFile::open(fd.get());
  visit_other_tables(file, debug ? &*debug : nullptr, visit);
}

void visit_symbol_tables(const ElfFile& file, const ElfFile* debug, const Visitor& visit) {
  if (!visit_table(file, SHT_SYMTAB, visit)) visit_other_tables(file, debug, visit);
}

void resolve_symbols(const ElfFile& file, const FileOrigin& origin, SymbolAddresses& wanted) {
  if (wanted.empty()) return;
  visit_symbol_tables(file, origin,
                      [&](const SymbolTable& table) { return resolve_from(table, wanted); });
}

}  // namespace proctap::elf
