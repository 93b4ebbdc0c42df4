#include "attach/named_files.h"

#include <sys/inotify.h>

#include <array>
#include <filesystem>

#include "base/errors.h"

namespace proctap::attach {

Result<> NamedFiles::check_binaries(const Options& options) {
  for (const std::string& path : options.binaries) {
    if (options.collect && ::access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
      emitter_.warn({path + " does not exist", "it is armed if it appears"});
    } else {
      PROCTAP_TRY(files_.named(path, true));
    }
  }
  return {};
}

std::vector<SharedFile> NamedFiles::open(const process::Rules& rules) {
  std::vector<SharedFile> files;
  if (!options_.chooses_sites()) return files;
  std::vector<std::string> paths = rules.files;
  paths.insert(paths.end(), options_.binaries.begin(), options_.binaries.end());
  if (!command_file_.empty()) paths.push_back(command_file_);
  for (const std::string& path : paths) {
    if (auto file = files_.named(path, false)) files.push_back(std::move(*file));
  }
  return files;
}

std::vector<std::string> NamedFiles::directories(const process::Rules& rules) const {
  std::vector<std::string> all = rules.directories;
  for (const std::string& path : options_.binaries) {
    std::error_code failed;
    const std::filesystem::path absolute = std::filesystem::absolute(path, failed);
    all.push_back(absolute.parent_path());
    all.push_back(std::filesystem::weakly_canonical(absolute, failed).parent_path());
  }
  return all;
}

void NamedFiles::watch(const process::Rules& rules, std::uint64_t began) {
  const std::vector<std::string> watched = directories(rules);
  if (!inotify_ && !watched.empty()) {
    inotify_.reset(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    poller_.watch(inotify_.get());
  }
  std::set<int> watches;
  for (const std::string& directory : watched) {
    watches.insert(::inotify_add_watch(inotify_.get(), directory.c_str(),
                                       IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE));
  }
  for (const int watch : std::exchange(watches_, watches)) {
    if (!watches.contains(watch)) ::inotify_rm_watch(inotify_.get(), watch);
  }
  // A busy directory may take a fifth of a core, and looking by time a thousandth.
  const std::uint64_t now = clock_.now();
  const std::uint64_t cost = now - began;
  earliest_ns_ = now + std::min(4 * cost, 100 * kMillisecond);
  due_ns_ = watched.empty() ? UINT64_MAX : now + std::clamp(1000 * cost, kSecond, 5 * kSecond);
}

std::uint64_t NamedFiles::next_look() {
  std::array<char, 4096> news;
  while (inotify_ && ::read(inotify_.get(), news.data(), news.size()) > 0) due_ns_ = earliest_ns_;
  return due_ns_;
}

}  // namespace proctap::attach
