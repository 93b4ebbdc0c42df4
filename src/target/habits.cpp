#include "target/habits.h"

#include <algorithm>
#include <vector>

#include "elf/elf_file.h"
#include "target/procfs.h"

namespace proctap::target {
namespace {

constexpr std::uint64_t kLargestTable = std::uint64_t{64} << 20U;

enum class Symbols : std::uint8_t { imported, linked_in };

// None if the file has no such symbols.
std::optional<Habits> habits_in(const elf::ElfFile& file, Symbols kind) {
  const bool imported = kind == Symbols::imported;
  const auto* table = file.find(imported ? ".dynsym" : ".symtab");
  if (table == nullptr) return {};
  const auto* strings = file.find(imported ? ".dynstr" : ".strtab");
  if (strings == nullptr) return {};
  const auto symbols = file.symbols(*table, kLargestTable);
  const auto names = file.content(*strings, kLargestTable);
  if (!symbols || !names) return {};

  std::vector<std::string_view> called;
  for (const Elf64_Sym& symbol : *symbols) {
    if (symbol.st_name != 0 && (symbol.st_shndx == SHN_UNDEF) == imported) {
      called.push_back(elf::string_at(*names, symbol.st_name));
    }
  }
  if (called.empty()) return {};
  const auto calls = [&](std::string_view name) { return std::ranges::count(called, name) > 0; };
  return Habits{.calls_ptrace = calls("ptrace") || calls("syscall.ptrace"),  // the second is Go's
                .changes_mappings = calls("mremap") || calls("mprotect") || calls("madvise"),
                .may_copy_code = calls("mremap") || (calls("mprotect") && calls("madvise"))};
}

}  // namespace

Habits read_habits(const std::string& path) {
  const auto fd = open_regular(path);
  if (!fd) return {};
  const auto file = elf::ElfFile::open(fd->get());
  if (!file) return {};
  if (const auto habits = habits_in(*file, Symbols::imported)) return *habits;
  return habits_in(*file, Symbols::linked_in).value_or(Habits{.changes_mappings = true});
}

}  // namespace proctap::target
