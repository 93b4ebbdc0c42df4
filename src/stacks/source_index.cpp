#include "stacks/source_index.h"

#include <dwarf.h>

#include <cstring>

#include "elf/demangle.h"

namespace proctap::stacks {
namespace {

constexpr int kDeepestNesting = 64;
constexpr std::size_t kLongestText = 4096;
constexpr std::size_t kMostUnits = std::size_t{1} << 17U;
constexpr std::uint64_t kLargestLineTable = 8U << 20U;
constexpr std::uint64_t kMostInPaths = 256U << 20U;

// What each takes in memory, rounded up. A unit that has been read has its abbreviations too.
constexpr std::size_t kUnitSize = 2048;
constexpr std::size_t kReadUnitSize = 16384;
constexpr std::size_t kRangeSize = 96;
constexpr std::size_t kRowSize = 64;

std::string text_of(const char* text) {
  return text != nullptr ? std::string(text, ::strnlen(text, kLongestText)) : "";
}

std::string text_attribute(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  return text_of(dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute)));
}

std::optional<Dwarf_Word> number_attribute(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) != 0) return {};
  return number;
}

// A C function's linkage name is an alias, such as __GI_qsort.
std::string name_of(Dwarf_Die function) {
  const std::string symbol = text_attribute(function, DW_AT_linkage_name);
  std::string name = elf::demangle(symbol);
  return symbol.starts_with(name) ? text_attribute(function, DW_AT_name) : name;
}

std::string path_of(Dwarf_Die unit, const char* source) {
  std::string path = text_of(source);
  if (path.empty() || path.starts_with('/')) return path;
  const std::string folder = text_attribute(unit, DW_AT_comp_dir);
  return folder.starts_with('/') ? folder + '/' + path : path;
}

template <typename Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  for (Dwarf_Off previous = 0; dwarf_dieoffset(&child) > previous;) {
    previous = dwarf_dieoffset(&child);
    if (!visit(child) || dwarf_siblingof(&child, &child) != 0) return;
  }
}

// The function, and then those that are inlined into it at the address.
std::vector<Dwarf_Die> functions_at(Dwarf_Die function, std::uint64_t address) {
  std::vector<Dwarf_Die> functions{function};
  std::optional<Dwarf_Die> scope = function;
  for (int depth = 0; scope && depth < kDeepestNesting; ++depth) {
    for_each_child(*std::exchange(scope, {}), [&](Dwarf_Die child) {
      if (dwarf_haspc(&child, address) == 1) scope = child;
      return !scope;
    });
    if (scope && dwarf_tag(&*scope) == DW_TAG_inlined_subroutine) functions.push_back(*scope);
  }
  return functions;
}

// Where an inlined function is called.
Call call_site_of(Dwarf_Die inlined, Dwarf_Die unit) {
  Dwarf_Files* files = nullptr;
  const auto file = number_attribute(inlined, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return {{},
          path_of(unit, dwarf_filesrc(files, *file, nullptr, nullptr)),
          static_cast<std::uint32_t>(number_attribute(inlined, DW_AT_call_line).value_or(0))};
}

}  // namespace

void SourceIndex::Ranges::add(Dwarf_Die entry, std::size_t& allowance) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0;
       allowance > 0 && (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0; --allowance) {
    // Linkers leave what they have discarded at 0.
    if (start > 0 && start < end) by_start_.try_emplace(start, Range{end, entry});
  }
}

std::optional<Dwarf_Die> SourceIndex::Ranges::find(std::uint64_t address) const {
  const auto after = by_start_.upper_bound(address);
  if (after == by_start_.begin() || address >= std::prev(after)->second.end) return {};
  return std::prev(after)->second.entry;
}

// Not from .debug_aranges, which clang and Go leave out.
SourceIndex::SourceIndex(std::unique_ptr<elf::DwarfFile> file) : file_(std::move(file)) {
  Dwarf_Die entry;
  std::uint8_t type = 0;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(file_->get(), unit, &unit, nullptr, &type, &entry, nullptr) == 0;) {
    decoded_size_ += kUnitSize;
    is_cut_ = decoded_size_ > kMostUnits * kUnitSize;
    if (is_cut_) break;
    if (type == DW_UT_compile || type == DW_UT_skeleton) units_.add(entry, ranges_allowed_);
  }
}

std::size_t SourceIndex::size() const {
  return file_->size() + decoded_size_ + (kMostRanges - ranges_allowed_) * kRangeSize;
}

// Functions are defined in namespaces, in classes and in other functions too.
// NOLINTNEXTLINE(misc-no-recursion): to a limited depth
void SourceIndex::add_functions(Dwarf_Die parent, Unit& unit, int depth) {
  // NOLINTNEXTLINE(misc-no-recursion)
  for_each_child(parent, [&](Dwarf_Die child) {
    // Entries come in rising order, unless a damaged DW_AT_sibling leads to one a second time.
    if (dwarf_dieoffset(&child) <= unit.last_read) return false;
    unit.last_read = dwarf_dieoffset(&child);
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) unit.functions.add(child, ranges_allowed_);
    if (tag != DW_TAG_inlined_subroutine && depth < kDeepestNesting) {
      add_functions(child, unit, depth + 1);
    }
    return true;
  });
}

// Returns whether the unit has lines that may be looked up.
bool SourceIndex::read_lines(Dwarf_Die unit) {
  const auto offset = number_attribute(unit, DW_AT_stmt_list);
  if (!offset) return false;
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_comp_dir, &attribute));
  const auto cost = file_->line_table_cost(*offset, directory != nullptr ? directory : "");
  if (cost.size > kLargestLineTable || cost.paths > kMostInPaths) {
    is_cut_ = true;
    return false;
  }
  Dwarf_Lines* lines = nullptr;
  Dwarf_Files* files = nullptr;
  std::size_t rows = 0;
  std::size_t paths = 0;
  if (dwarf_getsrclines(&unit, &lines, &rows) != 0 ||
      dwarf_getsrcfiles(&unit, &files, &paths) != 0) {
    return false;
  }
  decoded_size_ += (rows + paths) * kRowSize;
  for (std::size_t i = 0; i < paths; ++i) {
    const char* path = dwarf_filesrc(files, i, nullptr, nullptr);
    decoded_size_ += path != nullptr ? std::strlen(path) : 0;
  }
  return true;
}

std::vector<Call> SourceIndex::calls_at(std::uint64_t address) {
  auto unit = units_.find(address);
  if (!unit) return {};
  const auto [known, is_new] = read_units_.try_emplace(dwarf_dieoffset(&*unit));
  Unit& read = known->second;
  if (is_new) {
    decoded_size_ += kReadUnitSize;
    add_functions(*unit, read, 0);
    read.has_lines = read_lines(*unit);
  }

  std::vector<Call> calls(1);
  if (Dwarf_Line* row = read.has_lines ? dwarf_getsrc_die(&*unit, address) : nullptr) {
    int line = 0;
    dwarf_lineno(row, &line);
    calls[0] = {
        {}, path_of(*unit, dwarf_linesrc(row, nullptr, nullptr)), static_cast<std::uint32_t>(line)};
  }
  const auto function = read.functions.find(address);
  if (!function) return calls;
  for (auto nested = functions_at(*function, address); !nested.empty(); nested.pop_back()) {
    calls.back().function = name_of(nested.back());
    if (nested.size() > 1) {
      calls.push_back(read.has_lines ? call_site_of(nested.back(), *unit) : Call{});
    }
  }
  return calls;
}

}  // namespace proctap::stacks
