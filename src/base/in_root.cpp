#include "base/in_root.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <utility>
#include <vector>

namespace proctap {
namespace {

constexpr int kMostLinks = 40;  // as in the kernel
constexpr std::size_t kDeepest = 256;

struct Step {
  Fd place;
  std::string path;
};

std::optional<std::string> read_link(const Fd& link) {
  std::array<char, PATH_MAX> text{};
  const ssize_t size = ::readlinkat(link.get(), "", text.data(), text.size());
  if (size <= 0) return {};
  return std::string(text.data(), static_cast<std::size_t>(size));
}

}  // namespace

// The kernel is given one plain name at a time, and ".." returns to a directory that is still open.
std::optional<Located> locate_in_root(const std::string& root, std::string_view path) {
  std::vector<Step> steps;
  steps.push_back({Fd(::open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)), ""});
  int links = 0;
  for (std::string rest(path); !rest.empty();) {
    const std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size() + 1);
    if (name == ".." && steps.size() > 1) steps.pop_back();
    if (name.empty() || name == "." || name == "..") continue;

    Fd next(::openat(steps.back().place.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status {};
    if (!next || ::fstat(next.get(), &status) != 0 || steps.size() > kDeepest) return {};
    if (!S_ISLNK(status.st_mode)) {
      steps.push_back({std::move(next), steps.back().path + '/' + name});
      continue;
    }
    const auto target = read_link(next);
    if (!target || ++links > kMostLinks) return {};
    if (target->starts_with('/')) steps.resize(1);
    rest.insert(0, *target + '/');
  }
  if (steps.size() < 2) return {};
  return Located{std::move(steps.back().place), std::move(steps[steps.size() - 2].place),
                 std::move(steps.back().path)};
}

bool is_reachable_root(const std::string& root) {
  return ::faccessat(AT_FDCWD, root.c_str(), F_OK, AT_EACCESS) == 0;
}

}  // namespace proctap
