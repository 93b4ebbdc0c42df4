#include "elf/symbolizer.h"

#include <cxxabi.h>
// libiberty would declare it in a way that C++ refuses.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <tuple>

#include "elf/symbols.h"

namespace proctap::elf {
namespace {

// The demangler has no limits of its own. A name past these is shown as it is.
constexpr std::size_t kLongestMangled = 1024;
constexpr double kMostGrowth = 1 << 18;
constexpr std::size_t kLongestDemangled = 4096;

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

// How many times over a mangled name could grow. Each back-reference (S3_, T0_) prints an earlier
// part again, with the references in that part, and a pack expansion (Dp) repeats what follows it.
double growth_of(std::string_view name) {
  std::map<std::string_view, double> uses;
  double growth = 1;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (name.substr(at, 2) == "Dp") growth *= 8;
    if (name[at] != 'S' && name[at] != 'T') continue;
    const std::size_t end = name.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at + 1);
    if (end < name.size() && name[end] == '_') ++uses[name.substr(at, end - at)];
  }
  for (const auto& [reference, count] : uses) growth *= count + 1;
  return growth;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('@')));
  if (name.starts_with("_ZN") && name.size() <= kLongestMangled) {
    const Owned<char, std::free> rust(rust_demangle(name.c_str(), 0));
    if (rust) return rust.get();
  }
  if (!name.starts_with("_Z") || name.size() > kLongestMangled || growth_of(name) > kMostGrowth) {
    return name;
  }
  const Owned<char, std::free> plain(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr));
  return plain && std::strlen(plain.get()) <= kLongestDemangled ? plain.get() : name;
}

struct Symbolizer::Data {
  std::vector<GElf_Phdr> loads;
  std::vector<Function> functions;  // by address
  std::string names;
  std::map<std::uint32_t, std::string> demangled;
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
  return Symbolizer(std::move(data));
}

std::size_t Symbolizer::size() const {
  return data_->names.size() + data_->functions.size() * sizeof(Function);
}

std::optional<Symbolizer::Symbol> Symbolizer::find(std::uint64_t file_offset) {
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
  const auto [name, is_new] = data_->demangled.try_emplace(function.name);
  if (is_new) name->second = demangle(string_at(data_->names, function.name));
  return Symbol{name->second, address - function.address};
}

}  // namespace proctap::elf
