#include "stacks/source_index.h"

#include <dwarf.h>

#include <cstring>

#include "elf/demangle.h"

namespace proctap::stacks {
namespace {

constexpr int kDeepestNesting = 64;
constexpr std::size_t kLongestText = 4096;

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
    if (type == DW_UT_compile || type == DW_UT_skeleton) units_.add(entry, ranges_allowed_);
  }
}

// Functions are defined in namespaces, in classes and in other functions too.
// NOLINTNEXTLINE(misc-no-recursion): to a limited depth
void SourceIndex::add_functions(Dwarf_Die parent, Ranges& functions, int depth) {
  // NOLINTNEXTLINE(misc-no-recursion)
  for_each_child(parent, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) functions.add(child, ranges_allowed_);
    if (tag != DW_TAG_inlined_subroutine && depth < kDeepestNesting) {
      add_functions(child, functions, depth + 1);
    }
    return true;
  });
}

std::vector<Call> SourceIndex::calls_at(std::uint64_t address) {
  auto unit = units_.find(address);
  if (!unit) return {};
  const auto [known, is_new] = functions_.try_emplace(dwarf_dieoffset(&*unit));
  if (is_new) add_functions(*unit, known->second, 0);

  std::vector<Call> calls(1);
  if (Dwarf_Line* row = dwarf_getsrc_die(&*unit, address)) {
    int line = 0;
    dwarf_lineno(row, &line);
    calls[0] = {
        {}, path_of(*unit, dwarf_linesrc(row, nullptr, nullptr)), static_cast<std::uint32_t>(line)};
  }
  const auto function = known->second.find(address);
  if (!function) return calls;
  for (auto nested = functions_at(*function, address); !nested.empty(); nested.pop_back()) {
    calls.back().function = name_of(nested.back());
    if (nested.size() > 1) calls.push_back(call_site_of(nested.back(), *unit));
  }
  return calls;
}

}  // namespace proctap::stacks
