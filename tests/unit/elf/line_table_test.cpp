#include "elf/line_table.h"

#include <doctest/doctest.h>

#include <random>
#include <string>

namespace proctap::elf {
namespace {

// DWARF 5, with a directory and a file whose paths are in .debug_line_str.
std::string small_line_table() {
  return {28, 0, 0,    0, 5, 0, 8, 0, 22, 0, 0,    0, 1, 1, 1, 0, 1, 1,  // up to the directories
          1,  1, 0x1F, 1, 0, 0, 0, 0, 1,  1, 0x1F, 1, 0, 0, 0, 0};
}

TEST_CASE("the bound on a line table's paths grows with the texts that it can refer to") {
  const LineTableCost cost = line_table_cost(small_line_table(), 100);
  CHECK(cost.size == 28);
  CHECK(cost.paths >= 200);
  CHECK(cost.paths < 10000);
  CHECK(line_table_cost(small_line_table(), 100000).paths >= 200000);
}

TEST_CASE("a line table whose file names are in .debug_str has no bound") {
  std::string table = small_line_table();
  table[28] = 0x0E;
  CHECK(line_table_cost(table, 100).paths == UINT64_MAX);
}

TEST_CASE("the bound for a damaged line table is none, or within its bytes squared") {
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    std::string table = small_line_table();
    for (int change = 0; change < 3; ++change) {
      table[random() % table.size()] = static_cast<char>(random());
    }
    table.resize(random() % 40);
    const std::uint64_t paths = line_table_cost(table, 0).paths;
    REQUIRE((paths == UINT64_MAX || paths <= table.size() * table.size()));
  }
}

}  // namespace
}  // namespace proctap::elf
