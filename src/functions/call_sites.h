// The sites of the chosen functions that share a name: overloads, clones, versions, or the
// implementations of an IFUNC.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "functions/choice.h"
#include "functions/debug_info.h"

namespace proctap::functions {

// What the sites of one file are made from.
struct Context {
  const FileCode& code;
  DebugInfo* debug_info;  // may be null
  std::string module;
  bool all_returns = false;
  std::multimap<std::string, std::uint64_t> cold_parts{};  // by the symbol of the function
};

// Something that the user should know of a function, in words that suit several as well.
struct Caveat {
  std::string function;
  Error what;
};

// Adds to the sites of `file`, and to those that it has skipped.
void add_call_sites(std::span<const Chosen> namesakes, const Context& context, FileSites& file,
                    std::vector<Caveat>& caveats);

}  // namespace proctap::functions
