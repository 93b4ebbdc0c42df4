#include "base/in_root.h"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace proctap {
namespace {

namespace fs = std::filesystem;

// A root with etc/file in it, and another etc/file beside it.
struct Tree {
  Tree() {
    for (const fs::path& folder : {top / "etc", root / "etc"}) {
      fs::create_directories(folder);
      std::ofstream(folder / "file") << "text";
    }
  }
  ~Tree() { fs::remove_all(top); }

  static fs::path make_top() {
    std::string name = fs::temp_directory_path() / "proctap-XXXXXX";
    REQUIRE(::mkdtemp(name.data()) != nullptr);
    return name;
  }

  [[nodiscard]] std::string follow(const std::string& path) const {
    const auto found = locate_in_root(root, path);
    if (!found) return "none";
    struct stat opened {};
    struct stat named {};
    ::fstat(found->file.get(), &opened);
    ::stat((root.native() + found->path).c_str(), &named);
    CHECK(opened.st_ino == named.st_ino);
    return found->path;
  }

  fs::path top = make_top();
  fs::path root = top / "root";
};

TEST_CASE_FIXTURE(Tree, "links are followed as if the root were the only one") {
  fs::create_symlink("/etc/file", root / "etc/absolute");
  fs::create_symlink("../../../etc", root / "etc/up");
  fs::create_symlink("up/absolute", root / "etc/chain");
  for (const char* path : {"/etc//./file", "/../etc/file", "/etc/absolute", "/etc/up/file",
                           "/etc/chain", "etc/up/../etc/file"}) {
    CHECK(follow(path) == "/etc/file");
  }
}

TEST_CASE_FIXTURE(Tree, "a link that leads out of the root, or in a circle, leads nowhere") {
  fs::create_symlink(top / "etc/file", root / "outside");
  fs::create_symlink("circle", root / "circle");
  for (const char* path : {"/outside", "/circle", "/etc/missing", "/etc/file/below", "/", ""}) {
    CHECK(follow(path) == "none");
  }
}

}  // namespace
}  // namespace proctap
