#include "elf/symbolizer.h"

#include <algorithm>
#include <tuple>

#include "elf/demangle.h"
#include "elf/symbols.h"

namespace proctap::elf {
namespace {

struct Function {
  std::uint64_t address;
  std::uint64_t size;
  std::uint32_t name;  // offset in the table of names
  std::uint32_t rank;  // among aliases, the lowest is shown

  [[nodiscard]] bool is_local() const { return rank % 2 != 0; }
};

// Prefers a symbol with a size, then `write` to `__write`, and an exported name to a local one.
std::uint32_t rank_of(const Elf64_Sym& symbol, std::string_view name) {
  return (symbol.st_size == 0 ? 4 : 0) + (name.starts_with("__") ? 2 : 0) +
         (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ? 1 : 0);
}

// The table's names will be at `names_at` among all names.
void add_functions(const SymbolTable& table, std::size_t names_at,
                   std::vector<Function>& functions) {
  for (const Elf64_Sym& symbol : table.symbols) {
    const unsigned type = ELF64_ST_TYPE(symbol.st_info);
    if (!is_placed(symbol)) continue;
    if (type != STT_FUNC && type != STT_GNU_IFUNC) continue;
    if (const std::string_view name = table.name_of(symbol); !name.empty()) {
      functions.push_back({symbol.st_value, symbol.st_size,
                           static_cast<std::uint32_t>(names_at + symbol.st_name),
                           rank_of(symbol, name)});
    }
  }
}

void keep_one_for_each_address(std::vector<Function>& functions) {
  std::sort(functions.begin(), functions.end(), [](const Function& a, const Function& b) {
    return std::tie(a.address, a.rank, a.name) < std::tie(b.address, b.rank, b.name);
  });
  const auto aliases = [](const Function& a, const Function& b) { return a.address == b.address; };
  functions.erase(std::unique(functions.begin(), functions.end(), aliases), functions.end());
  // One without a size, such as the C library's return from a signal, names its first byte, unless
  // that is inside another.
  std::uint64_t covered = 0;
  std::erase_if(functions, [&](const Function& each) {
    covered = std::max(covered, each.address + each.size);
    return each.size == 0 && each.address < covered;
  });
  functions.shrink_to_fit();
}

}  // namespace

struct Symbolizer::Data {
  std::vector<GElf_Phdr> loads;
  std::vector<Function> functions;  // by address
  std::string names;
};

Result<Symbolizer> Symbolizer::read(int fd, const FileOrigin& origin, int debug_fd) {
  const auto file = ElfFile::open(fd);
  if (!file) return file.error().within(origin.path);
  auto data = std::make_shared<Data>();
  data->loads.assign(file->loads().begin(), file->loads().end());
  // A table without local functions may be .dynsym, to which MiniDebugInfo adds those.
  const auto take = [&](const SymbolTable& table) {
    add_functions(table, data->names.size(), data->functions);
    data->names.append(table.names) += '\0';
    return std::ranges::any_of(data->functions, &Function::is_local);
  };
  if (const auto debug = ElfFile::open(debug_fd)) {
    visit_symbol_tables(*file, &*debug, take);
  } else {
    visit_symbol_tables(*file, origin, take);
  }
  keep_one_for_each_address(data->functions);
  data->names.shrink_to_fit();
  return Symbolizer(std::move(data));
}

std::size_t Symbolizer::size() const {
  return data_->names.capacity() + data_->functions.size() * sizeof(Function);
}

std::optional<Symbolizer::Symbol> Symbolizer::find(std::uint64_t file_offset) const {
  const auto load = std::find_if(data_->loads.begin(), data_->loads.end(), [&](const auto& each) {
    return (each.p_flags & PF_X) != 0 && file_offset >= each.p_offset &&
           file_offset - each.p_offset < each.p_filesz;
  });
  if (load == data_->loads.end()) return {};
  const std::uint64_t address = file_offset - load->p_offset + load->p_vaddr;
  const auto after =
      std::partition_point(data_->functions.begin(), data_->functions.end(),
                           [&](const auto& each) { return each.address <= address; });
  if (after == data_->functions.begin()) return {};
  const Function& function = *std::prev(after);
  if (address - function.address >= std::max<std::uint64_t>(function.size, 1)) return {};
  const std::string_view name = string_at(data_->names, function.name);
  return Symbol{demangle(name.substr(0, name.find('@'))), address - function.address};
}

}  // namespace proctap::elf
