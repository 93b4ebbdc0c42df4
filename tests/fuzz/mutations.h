// Quick, seeded runs of invariants.h for the unit tests.
#pragma once

#include <doctest/doctest.h>

#include <random>
#include <string>
#include <string_view>

#include "base/diagnostics.h"

namespace proctap {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Holds `rules` of invariants.h for seeded, damaged copies of `sample`.
inline void check_mutations(const std::string& sample, int count,
                            std::string_view (*rules)(std::string_view)) {
  std::mt19937 random(20261225);
  for (int round = 0; round < count; ++round) {
    std::string input = sample;
    for (auto edits = 1 + random() % 4; edits > 0 && !input.empty(); --edits) {
      const std::size_t at = random() % input.size();
      switch (random() % 8) {
        case 0: input.erase(at, random() % 8); break;
        case 1: input.insert(at, sample.substr(random() % sample.size(), random() % 8)); break;
        case 2: input.resize(at); break;
        case 3:
        case 4: input[at] = sample[random() % sample.size()]; break;
        default: input[at] = static_cast<char>(random());
      }
    }
    if (const std::string_view broken = rules(input); !broken.empty()) {
      FAIL("round ", round, " breaks ", std::string(broken), ": ", printable(input));
    }
  }
}

}  // namespace proctap
