#include "target/containers.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/capabilities.h"
#include "base/clock.h"
#include "base/errors.h"
#include "base/fd_path.h"
#include "base/files.h"

namespace proctap::target {
namespace {

constexpr std::array kUsualStores{"/var/lib/docker",
                                  "/var/snap/docker/common/var-lib-docker",
                                  "/run/containerd",
                                  "/run/k3s/containerd",
                                  "/var/lib/containers/storage",
                                  "/run/containers/storage"};
constexpr std::size_t kLargestContainerFile = std::size_t{16} << 20U;
constexpr std::size_t kUnlistedKept = 2048;
// For what no watch tells of: a new mount, a folder that the user's limit left unwatched, and any
// change while nothing is watched.
constexpr std::uint64_t kReadAgain = 5 * kSecond;

// Capabilities from the binary must not show a user the names that are hidden from them.
bool may_read(const std::string& path) {
  return !restricted_user() || ::access(path.c_str(), R_OK) == 0;
}

// The owner of a store can put something else at a path at any time, and a FIFO would block.
std::optional<std::string> read_regular_file(const std::string& path) {
  const Fd file(::open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  auto text = read_file(path_of(file.get()), kLargestContainerFile);
  return text ? std::optional(std::move(*text)) : std::nullopt;
}

std::string path_in(const std::string& folder, std::string_view name) {
  return fmt::format("{}/{}", folder, name);
}

}  // namespace

Containers::Containers(std::vector<std::string> stores)
    : is_usual_(stores.empty()), stores_(std::move(stores)) {
  if (is_usual_) stores_.assign(kUsualStores.begin(), kUsualStores.end());
  std::error_code ignored;
  for (std::string& store : stores_) store = std::filesystem::absolute(store, ignored);
}

SharedContainer Containers::find(std::string_view id) {
  if (id.empty()) return nullptr;
  const auto known = [&]() -> SharedContainer {
    if (const auto entry = listed_.find(id); entry != listed_.end()) return entry->second.container;
    const auto entry = unlisted_.find(id);
    return entry != unlisted_.end() ? entry->second : nullptr;
  };
  if (!known() || boot_now() > read_ns_ + kReadAgain) read_stores();
  if (!known()) remember(share(Container{id}));
  return known();
}

void Containers::remember(SharedContainer container) {
  if (unlisted_order_.size() == 2 * kUnlistedKept) {
    const auto kept = unlisted_order_.begin() + kUnlistedKept;
    std::for_each(unlisted_order_.begin(), kept, [&](const auto& id) { unlisted_.erase(id); });
    unlisted_order_.erase(unlisted_order_.begin(), kept);
  }
  const std::string& id = unlisted_order_.emplace_back(container->id);
  unlisted_[id] = std::move(container);
}

Result<> Containers::watch(Poller& poller) {
  if (!inotify_) {
    Fd inotify(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    if (!inotify || !poller.watch(inotify.get())) {
      return system_error("cannot watch for new containers", errno,
                          "raise the sysctl fs.inotify.max_user_instances");
    }
    inotify_ = std::move(inotify);
  }
  read_stores();
  return {};
}

bool Containers::take_change() {
  if (!inotify_) return false;
  if (has_news() || boot_now() > read_ns_ + kReadAgain) read_stores();
  return std::exchange(has_changed_, false);
}

// Logs, locks and pid files share those folders, and are no news.
bool Containers::has_news() {
  bool matters = false;
  std::array<char, 4096> buffer;
  for (ssize_t size = 0; (size = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      inotify_event event;
      std::memcpy(&event, at, sizeof(event));
      const std::string_view name = event.len > 0 ? at + sizeof(event) : "";
      matters |= (event.mask & (IN_ISDIR | IN_Q_OVERFLOW)) != 0 || name == "config.json" ||
                 name == "config.v2.json" || name.ends_with("containers.json");
      at += sizeof(event) + event.len;
    }
  }
  return matters;
}

void Containers::read_stores() {
  read_ns_ = boot_now();
  Reading reading;
  missing_stores_.clear();
  for (const std::string& store : stores_) {
    if (!read_store(store, reading) && !is_usual_) missing_stores_.push_back(store);
  }
  for (const int watch : std::exchange(watches_, std::move(reading.watches))) {
    if (!watches_.contains(watch)) ::inotify_rm_watch(inotify_.get(), watch);
  }
  files_ = std::move(reading.files);
  for (const auto& [id, before] : listed_) {
    const auto now = reading.listed.find(id);
    if (now == reading.listed.end()) remember(before.container);
    has_changed_ |= now == reading.listed.end() || now->second.container != before.container;
  }
  has_changed_ |= reading.listed.size() != listed_.size();
  listed_ = std::move(reading.listed);
}

// False if the store is not there. The nearest folder above it is then watched.
bool Containers::read_store(const std::string& folder, Reading& reading) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder, ignored)) {
    std::filesystem::path above = folder;
    while (inotify_ && above.has_relative_path() && !add_watch(above, reading)) {
      above = above.parent_path();
    }
    if (!std::filesystem::is_directory(folder, ignored)) return false;
  }
  for (const std::string& name : watch_and_list(folder, reading)) {
    const std::string path = path_in(folder, name);
    if (name == "containers") {
      read_each(path, "config.v2.json", ContainerFile::docker_config, reading);
    } else if (name == "io.containerd.runtime.v2.task") {
      for (const std::string& space : watch_and_list(path, reading)) {
        read_each(path_in(path, space), "config.json", ContainerFile::oci_config, reading);
      }
    } else if (name.ends_with("-containers")) {
      add_watch(path, reading);
      for (const char* list : {"containers.json", "volatile-containers.json"}) {
        read(path_in(path, list), ContainerFile::storage_list, {}, reading);
      }
    }
  }
  return true;
}

// `folder` has a folder for each container, named by its id.
void Containers::read_each(const std::string& folder, const char* file, ContainerFile kind,
                           Reading& reading) {
  for (const std::string& id : watch_and_list(folder, reading)) {
    if (!is_container_id(id)) continue;
    add_watch(path_in(folder, id), reading);
    read(path_in(path_in(folder, id), file), kind, id, reading);
  }
}

void Containers::read(const std::string& path, ContainerFile kind, std::string_view id,
                      Reading& reading) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || !may_read(path)) return;
  const std::int64_t written =
      status.st_mtim.tv_sec * static_cast<std::int64_t>(kSecond) + status.st_mtim.tv_nsec;
  File& file = reading.files[path] = std::move(files_[path]);
  if (const decltype(file.version) now{status.st_ino, status.st_size, written};
      file.version != now) {
    const auto text = read_regular_file(path);
    if (!text) return;
    // A file that is being written keeps what it had.
    auto parsed = parse_container_file(kind, *text, id);
    if (!parsed.empty() || kind == ContainerFile::storage_list) file = {now, std::move(parsed)};
  }
  for (const OwnedContainer& container : file.containers) {
    // containerd also lists Docker's containers, without their names.
    Listed& entry = reading.listed[container.id];
    if (entry.container && !entry.container->name.empty()) continue;
    const auto before = listed_.find(container.id);
    const bool is_as_before = before != listed_.end() && *before->second.container == container;
    entry = is_as_before ? before->second : Listed{share(container.view()), written};
  }
}

bool Containers::add_watch(const std::string& folder, Reading& reading) {
  if (!inotify_) return false;
  const int watch =
      ::inotify_add_watch(inotify_.get(), folder.c_str(),
                          IN_ONLYDIR | IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE);
  if (watch >= 0) reading.watches.insert(watch);
  return watch >= 0;
}

// In that order, so that nothing can come between the two.
std::vector<std::string> Containers::watch_and_list(const std::string& folder, Reading& reading) {
  std::vector<std::string> names;
  if (!may_read(folder)) return names;
  add_watch(folder, reading);
  std::error_code failed;
  for (std::filesystem::directory_iterator entry(folder, failed), end; !failed && entry != end;
       entry.increment(failed)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

}  // namespace proctap::target
