#include "functions/function_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"
#include "functions/call_sites.h"

namespace proctap::functions {
namespace {

constexpr std::size_t kMostWarnings = 8;
constexpr std::size_t kMostNamed = 3;  // functions in one warning
constexpr std::uint64_t kLargestDwarf = 1U << 30U;
constexpr std::uint64_t kLargestDynamicSection = 1U << 20U;

bool can_have_functions(const GElf_Ehdr& header) {
  return header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
         (header.e_machine == EM_X86_64 || header.e_machine == EM_AARCH64) &&
         (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

// Having an interpreter does not tell: libc has one.
bool is_library(const elf::ElfFile& file) {
  if (file.header().e_type != ET_DYN) return false;
  const auto* section = file.find(".dynamic");
  const auto table =
      section != nullptr ? file.content(*section, kLargestDynamicSection) : std::string();
  for (std::size_t at = 0; table && at + sizeof(Elf64_Dyn) <= table->size();
       at += sizeof(Elf64_Dyn)) {
    Elf64_Dyn entry;
    std::memcpy(&entry, table->data() + at, sizeof entry);
    if (entry.d_tag == DT_FLAGS_1) return (entry.d_un.d_val & DF_1_PIE) == 0;
  }
  return true;
}

Fd find_debug_file(const elf::ElfFile& file, const elf::FileOrigin& origin,
                   std::vector<Error>& warnings) {
  if (file.has_dwarf() && file.find(".symtab") != nullptr) return {};
  if (Fd local = elf::open_debug_file(file, origin)) return local;
  auto fetched = elf::fetch_debug_file(file.build_id());
  if (fetched) return std::move(*fetched);
  warnings.push_back(fetched.error().within(origin.path));
  return {};
}

// Leaves out a glob that chooses too many.
Matches match(std::span<const FunctionPattern* const> patterns, std::span<const Symbol> symbols,
              std::uint32_t most, const std::string& path, FileSites& result) {
  Matches matches;
  for (const FunctionPattern* pattern : patterns) {
    std::vector<const Symbol*> matched = symbols_called(pattern->name, symbols);
    const bool is_by_glob = matched.empty() && is_glob(pattern->name);
    if (is_by_glob) matched = symbols_matching(pattern->name, symbols);
    std::set<std::uint64_t> addresses;
    for (const Symbol* each : matched) addresses.insert(each->address);
    if (matched.empty()) {
      result.misses.push_back({pattern->text, near_names(pattern->name, symbols)});
    } else if (addresses.size() > most && is_by_glob) {
      result.excess =
          usage_error(fmt::format("'{}' matches {} functions in {}, and the limit is {}",
                                  pattern->name, addresses.size(), path, most),
                      fmt::format("use a narrower glob or FILE:, or give --max-functions {}",
                                  addresses.size()));
    } else {
      matches.emplace_back(pattern, std::move(matched));
    }
  }
  return matches;
}

// One warning for all the functions that share a caveat.
void warn_of(std::span<const Caveat> caveats, const std::string& path, FileSites& result) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> functions;
  for (const Caveat& each : caveats) {
    functions[{each.what.cause, each.what.hint}].insert(each.function);
  }
  std::size_t count = 0;
  for (const auto& [what, names] : functions) {
    if (++count > kMostWarnings) {
      result.warnings.push_back({fmt::format("{}: there are {} more warnings about its functions",
                                             path, functions.size() - kMostWarnings),
                                 "choose fewer functions to see them"});
      return;
    }
    std::string named;
    std::size_t shown = 0;
    for (auto name = names.begin(); name != names.end() && shown < kMostNamed; ++name, ++shown) {
      named += (shown == 0 ? "" : ", ") + *name;
    }
    if (names.size() > shown) named += fmt::format(" and {} more", names.size() - shown);
    result.warnings.push_back({fmt::format("{}: {}: {}", path, named, what.first), what.second});
  }
}

void add_sites(std::vector<Chosen> chosen, Context context, std::span<const Symbol> symbols,
               const std::string& path, FileSites& result) {
  for (const Symbol& each : symbols) {
    if (each.name.variant != Variant::cold) continue;
    context.cold_parts.emplace(each.raw.substr(0, each.raw.rfind(".cold")), each.address);
  }
  const auto name_of = [](const Chosen& each) -> const auto& { return each.symbol->name.text; };
  std::ranges::stable_sort(chosen, {}, name_of);
  std::vector<Caveat> caveats;
  for (auto first = chosen.begin(); first != chosen.end();) {
    const auto end = std::ranges::upper_bound(first, chosen.end(), name_of(*first), {}, name_of);
    add_call_sites({first, end}, context, result, caveats);
    first = end;
  }
  warn_of(caveats, path, result);
}

void add_functions(int fd, const elf::FileOrigin& origin, const FunctionQuery& query,
                   FileSites& file) {
  const std::string module = origin.path.substr(origin.path.rfind('/') + 1);
  std::vector<const FunctionPattern*> patterns;
  for (const FunctionPattern& each : query.patterns) {
    if (each.file.empty() || each.file == module || glob_matches(each.file, module)) {
      patterns.push_back(&each);
    }
  }
  if (patterns.empty()) return;
  const auto own = elf::ElfFile::open(fd);
  if (!own || !can_have_functions(own->header())) return;
  const Fd debug_fd = find_debug_file(*own, origin, file.warnings);
  const auto debug = elf::ElfFile::open(debug_fd.get());
  file.is_library = is_library(*own);
  file.is_stripped = !debug && own->find(".symtab") == nullptr;

  const auto [symbols, is_cut] = read_symbols(*own, debug ? &*debug : nullptr);
  if (is_cut) {
    file.warnings.push_back(
        {origin.path + ": its symbols have over 256 MiB of names, and the rest are left out",
         "strip the symbols that are not needed"});
  }
  const Matches matches = match(patterns, symbols, query.most, origin.path, file);
  if (matches.empty()) return;
  const FileCode code(fd, *own, file.arch, symbols);
  const bool is_separate = debug && debug->has_dwarf();
  const auto dwarf = elf::DwarfFile::open(is_separate ? debug_fd.get() : fd, origin, kLargestDwarf);
  if (!dwarf) {
    Error why = dwarf.error().within(origin.path);
    why.hint += why.hint.empty() ? "give a signature" : ", or give a signature";
    file.warnings.push_back(std::move(why));
  }
  const auto debug_info =
      dwarf && *dwarf ? std::make_unique<DebugInfo>(**dwarf, file.arch) : nullptr;
  add_sites(choose(matches, code), {code, debug_info.get(), module, query.all_returns}, symbols,
            origin.path, file);
}

}  // namespace

SiteSource with_functions(MarkerSource markers) {
  return [markers = std::move(markers)](int fd, const elf::FileOrigin& origin,
                                        const FunctionQuery& query) {
    auto file = markers(fd, origin);
    if (file) add_functions(fd, origin, query, *file);
    return file;
  };
}

}  // namespace proctap::functions
