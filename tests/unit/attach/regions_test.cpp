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
  const auto before = regions.code_map();
  CHECK(before->find(0x1010, 0)->offset == 0x100000);
  CHECK(before->find(0x2010, 0)->offset == 0x500000);
  CHECK(before->find(0x3fff, 0)->offset == 0x102000);
  CHECK(before->find(0x4000, 0) == nullptr);

  const SharedFile two = open_file("/two");
  regions.map({.start = 0x1000, .end = 0x3800}, two);
  const auto after = regions.code_map();
  CHECK(after->find(0x2010, 0)->module == two->module);
  CHECK(before->find(0x2010, 0)->module == one->module);
  CHECK(regions.find(*one) == nullptr);
}

TEST_CASE("a region that /proc no longer shows lasts until its successor was mapped") {
  const SharedFile one = open_file("/one");
  const SharedFile two = open_file("/two");
  const target::Mapping place{.start = 0x1000, .end = 0x2000};
  Regions earlier;
  earlier.map(place, one, 10);
  Regions read;
  read.map(place, two);
  read.succeed(earlier, 30);
  read.map(place, two, 20);
  const auto code = read.code_map();
  CHECK(code->find(0x1000, 19)->module == one->module);
  CHECK(code->find(0x1000, 20)->module == two->module);
}

}  // namespace
}  // namespace proctap::attach
