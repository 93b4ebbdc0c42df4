// Which of a file's functions the patterns choose, each once.
#pragma once

#include <span>
#include <vector>

#include "functions/file_code.h"
#include "sites/function_query.h"
#include "sites/site.h"

namespace proctap::functions {

struct Chosen {
  const Symbol* symbol = nullptr;  // of its aliases, the one that names it
  Extent extent{};  // for an IFUNC, that of one implementation; empty if none is known
  const FunctionPattern* pattern = nullptr;  // the one whose signature applies
  std::vector<std::string> patterns{};       // the texts of all that chose it
};

// The symbols that each pattern matches.
using Matches = std::vector<std::pair<const FunctionPattern*, std::vector<const Symbol*>>>;

// Sorted by address. An exact name wins over a glob, and then a pattern that says more.
std::vector<Chosen> choose(const Matches& matches, const FileCode& code);

}  // namespace proctap::functions
