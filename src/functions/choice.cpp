#include "functions/choice.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace proctap::functions {
namespace {

// The lowest is the best. Of aliases, the public name is global, and has the fewest underscores.
auto rank_of(const Chosen& chosen) {
  const FunctionPattern& pattern = *chosen.pattern;
  const std::string& name = chosen.symbol->name.text;
  return std::tuple(is_glob(pattern.name) && pattern.name != name, !pattern.arguments,
                    !pattern.has_arrow, !chosen.symbol->is_ifunc, chosen.symbol->is_local,
                    name.find_first_not_of('_'), name.size());
}

std::vector<Extent> extents_of(const Symbol& symbol, const FileCode& code) {
  if (symbol.is_ifunc) {
    std::vector<Extent> all = code.implementations(symbol.address);
    if (all.empty()) all.push_back({symbol.address});
    return all;
  }
  const auto known = code.extent_at(symbol.address);
  return {known && known->start == symbol.address ? *known : Extent{symbol.address}};
}

}  // namespace

std::vector<Chosen> choose(const Matches& matches, const FileCode& code) {
  std::map<std::uint64_t, Chosen> by_address;
  for (const auto& [pattern, symbols] : matches) {
    for (const Symbol* symbol : symbols) {
      for (const Extent& extent : extents_of(*symbol, code)) {
        const Chosen candidate{symbol, extent, pattern};
        Chosen& chosen = by_address.try_emplace(extent.start, candidate).first->second;
        if (rank_of(candidate) < rank_of(chosen)) {
          chosen.symbol = symbol;
          chosen.pattern = pattern;
        }
        if (std::ranges::count(chosen.patterns, pattern->text) == 0) {
          chosen.patterns.push_back(pattern->text);
        }
      }
    }
  }
  std::vector<Chosen> all;
  all.reserve(by_address.size());
  for (auto& [address, chosen] : by_address) all.push_back(std::move(chosen));
  return all;
}

}  // namespace proctap::functions
