// The containers that the runtimes' files list, and their names.
//
// A store is a folder in which Docker, containerd, CRI-O or Podman keeps those files. Nothing is
// read until a container is asked about. A runtime writes its file before it starts the container,
// so a watch on the stores tells of a container ahead of its first process.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/handle.h"
#include "base/owned_container.h"
#include "base/poller.h"
#include "proctap/error.h"
#include "target/container_files.h"

namespace proctap::target {

class Containers {
 public:
  struct Listed {
    SharedContainer container;
    std::int64_t written_unix_ns = 0;  // when the file that first had it by this name was written
  };
  using List = std::map<std::string, Listed, std::less<>>;  // by id

  // Without `stores` it takes the runtimes' usual ones.
  explicit Containers(std::vector<std::string> stores = {});

  // Null for an empty id. One that no file lists has only its id, or the names that it last had.
  SharedContainer find(std::string_view id);

  // Reads the stores. From now on a change in one wakes `poller`.
  Result<> watch(Poller& poller);
  // Whether the list has changed since the last call. It reads the stores if the watch has news.
  bool take_change();

  [[nodiscard]] const List& listed() const { return listed_; }
  // Of the stores that were given, those that were not there at the last reading.
  [[nodiscard]] const std::vector<std::string>& missing_stores() const { return missing_stores_; }

 private:
  struct File {
    std::tuple<std::uint64_t, std::int64_t, std::int64_t> version;  // inode, size and time
    std::vector<OwnedContainer> containers;
  };
  // What one pass over the stores has found so far.
  struct Reading {
    List listed;
    std::map<std::string, File> files;
    std::set<int> watches;
  };

  bool has_news();
  void read_stores();
  bool read_store(const std::string& folder, Reading& reading);
  void read_each(const std::string& folder, const char* file, ContainerFile kind, Reading& reading);
  void read(const std::string& path, ContainerFile kind, std::string_view id, Reading& reading);
  bool add_watch(const std::string& folder, Reading& reading);
  std::vector<std::string> watch_and_list(const std::string& folder, Reading& reading);
  void remember(SharedContainer container);

  const bool is_usual_;
  std::vector<std::string> stores_, missing_stores_;
  std::map<std::string, File> files_;  // by path
  List listed_;
  std::map<std::string, SharedContainer, std::less<>> unlisted_;  // that ended or never were listed
  std::vector<std::string> unlisted_order_;                       // the oldest first
  bool has_changed_ = false;
  std::uint64_t read_ns_ = 0;
  Fd inotify_;
  std::set<int> watches_;
};

}  // namespace proctap::target
