#include "elf/symbolizer.h"

#include <doctest/doctest.h>

#include <ostream>

#include "elf/demangle.h"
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

TEST_CASE("a Rust name of the newer kind is demangled too") {
  Image image;
  image.define("_RNvNtCs1234_4shop4till4ring", kCode, STT_FUNC);
  const auto symbolizer = Symbolizer::read(memory_file(image.link()).get(), {"/app"});
  CHECK(symbolizer->find(0x100).value().function == "shop::till::ring");
}

TEST_CASE("a Rust name with trillions of lifetimes is left as it is") {
  const std::string name = "_RNvC1a1fINvC1a1fFGzzzzzzzz_EuE";
  CHECK(demangle(name) == name);
  CHECK(demangle("_RNvCsFGzzzzzzzz_4shop7CFGNode") == "shop::CFGNode");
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
