#include "attach/regions.h"

#include <doctest/doctest.h>

namespace proctap::attach {
namespace {

SharedFile open_file(const std::string& path) {
  return std::make_shared<CodeFile>(CodeFile{.origin = {path}, .state = CodeFile::State::open});
}

TEST_CASE("an address is named by the latest mapping there") {
  const SharedFile one = open_file("/one");
  Regions regions;
  regions.map({.start = 0x1000, .end = 0x4000, .offset = 0x100000}, one);
  regions.map({.start = 0x2000, .end = 0x3000, .offset = 0x500000}, one);
  CHECK(regions.resolve(0x1010, false).offset == 0x100010);
  CHECK(regions.resolve(0x2010, false).offset == 0x500010);
  CHECK(regions.resolve(0x3010, false).offset == 0x102010);
  CHECK(regions.resolve(0x4000, false).file.empty());
  CHECK(regions.resolve(0x4000, true).file == "/one");

  regions.map({.start = 0x1000, .end = 0x3800}, open_file("/two"));
  CHECK(regions.resolve(0x2010, false).file == "/two");
  CHECK(regions.find(*one) == nullptr);
}

}  // namespace
}  // namespace proctap::attach
