#include "stacks/perf_map.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <random>

#include "memory_file.h"

namespace proctap::stacks {
namespace {

struct GrowingMap {
  void append(std::string_view text) {
    REQUIRE(::lseek(file.get(), 0, SEEK_END) >= 0);
    REQUIRE(::write(file.get(), text.data(), text.size()) == std::ssize(text));
    map.update(file.get());
  }
  [[nodiscard]] std::string name_at(std::uint64_t address, bool is_return_address = false) const {
    const SharedPlace place = map.find(address, is_return_address);
    return place ? fmt::format("{}+{}", place->calls.back().function, place->offset) : "";
  }

  Fd file = memory_file("");
  PerfMap map;
};

TEST_CASE("a perf map is read as runtimes write it") {
  GrowingMap perf;
  perf.append("1000 10 JS:*main app.js:1\n0x0000000000002000 0x0000000000000020 void A.b(int)\r\n");
  perf.append("junk\n\n3000 0 empty\nffffffffffffffff 2 wraps\n4000 10\n5000 10 unfin");
  CHECK(perf.name_at(0x100f) == "JS:*main app.js:1+15");
  CHECK(perf.name_at(0x1010, true) == "JS:*main app.js:1+16");
  CHECK(perf.name_at(0x2000) == "void A.b(int)+0");
  for (const std::uint64_t address : {0x0, 0x1010, 0x3000, 0x4000, 0x5000}) {
    CHECK(perf.name_at(address).empty());
  }
  perf.append("ished\n6000 10 " + std::string(100000, 'x') + "\n");
  CHECK(perf.name_at(0x5000) == "unfinished+0");
  CHECK(perf.name_at(0x6000) == std::string(1016, 'x') + "+0");
}

TEST_CASE("a perf map that is rewritten is read anew") {
  GrowingMap perf;
  perf.append("1000 10 old\n");
  REQUIRE(::ftruncate(perf.file.get(), 0) == 0);
  perf.append("2000 10 new\n3000 10 longer\n");
  CHECK(perf.name_at(0x1000).empty());
  CHECK(perf.name_at(0x2000) == "new+0");
}

TEST_CASE("an address has the name of its last line, however the file is cut into writes") {
  std::mt19937 random(1);
  GrowingMap perf;
  std::string text;
  std::vector<std::string> truth(1100);
  for (int line = 0; line < 300; ++line) {
    const std::size_t start = random() % 1000;
    const std::size_t size = 1 + random() % 20;
    text += fmt::format("{:x} {:x} f{}\n", start, size, line);
    for (std::size_t at = start; at < start + size; ++at) {
      const std::string overlapped = truth[at];
      std::ranges::replace(truth, overlapped, "");
    }
    std::fill_n(&truth[start], size, fmt::format("f{}", line));
  }
  for (std::size_t at = 0, size = 0; at < text.size(); at += size) {
    perf.append(text.substr(at, size = 1 + random() % 40));
  }
  for (std::size_t address = 0; address < truth.size(); ++address) {
    const std::string name = perf.name_at(address);
    REQUIRE(name.substr(0, name.find('+')) == truth[address]);
  }
}

}  // namespace
}  // namespace proctap::stacks
