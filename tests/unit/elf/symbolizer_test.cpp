#include "elf/symbolizer.h"

#include <doctest/doctest.h>

#include <ostream>

#include "image.h"
#include "memory_file.h"

namespace proctap::elf {

TEST_CASE("the symbolizer takes file offsets, and keeps to a function's size") {
  Image image;
  image.define("__write", kCode, STT_FUNC);
  image.define("write", kCode, STT_FUNC);
  image.define("_ZN4shop3payEi", kCode + 4, STT_FUNC);
  auto symbolizer = Symbolizer::read(memory_file(image.link()).get(), {"/app"});
  REQUIRE(symbolizer);
  CHECK(symbolizer->find(0x101).value().function == "write");
  CHECK(symbolizer->find(0x101).value().offset == 1);
  CHECK(symbolizer->find(0x104).value().function == "shop::pay(int)");
  for (const std::uint64_t offset : {0xFF, 0x102, 0x106, 0x200}) CHECK(!symbolizer->find(offset));
}

TEST_CASE("a Rust name is shown without its escapes and its hash") {
  CHECK(demangle("_ZN4shop13Till$LT$T$GT$4ring17h0123456789abcdefE") == "shop::Till<T>::ring");
}

TEST_CASE("a name that would demangle to terabytes is left as it is") {
  std::string name = "_Z1f1A1PIS_S_E";  // f(A, P<A, A>, P<P<A, A>, P<A, A>>, ...)
  for (const char level : "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"s) {
    name += "S0_IS"s + level + "_S" + level + "_E";
  }
  Image image;
  image.define(name, kCode, STT_FUNC);
  CHECK(Symbolizer::read(memory_file(image.link()).get(), {"/app"})->find(0x100)->function == name);
}

}  // namespace proctap::elf
