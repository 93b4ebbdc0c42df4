#include "elf/debug_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <zlib.h>

#include <cstring>
#include <filesystem>
#include <optional>

#include "base/fd_path.h"
#include "base/in_root.h"

namespace proctap::elf {
namespace {

constexpr std::string_view kDebugFolder = "/usr/lib/debug";
constexpr std::uint64_t kLargestLink = 512;
constexpr std::uint64_t kLargestChecksummed = 256U << 20U;

struct DebugLink {
  std::string name;
  std::uint32_t checksum = 0;
};

std::optional<DebugLink> read_link(const ElfFile& file) {
  const ElfFile::Section* section = file.find(".gnu_debuglink");
  if (section == nullptr) return {};
  const auto bytes = file.content(*section, kLargestLink);
  if (!bytes) return {};
  DebugLink link{std::string(string_at(*bytes, 0))};
  if (bytes->size() <= link.name.size() + sizeof link.checksum) return {};
  if (link.name.empty() || link.name.find('/') != std::string::npos) return {};
  std::memcpy(&link.checksum, &(*bytes)[bytes->size() - sizeof link.checksum],
              sizeof link.checksum);
  return link;
}

// An O_PATH descriptor, which does not open the file itself. Symbolic links cannot lead out of
// `root`.
Fd locate(const std::string& root, const std::string& path) {
  if (root.empty()) return Fd(::open(path.c_str(), O_PATH | O_CLOEXEC));
  auto found = locate_in_root(root, path);
  return found ? std::move(found->file) : Fd();
}

// The target chooses the name, and merely opening a FIFO or a device can block or have effects.
Fd open_regular(const std::string& root, const std::string& path) {
  const Fd place = locate(root, path);
  struct stat status {};
  if (!place || ::fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return Fd(::open(path_of(place.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

bool has_checksum(const ElfFile& file, std::uint32_t expected) {
  std::string buffer(std::size_t{1} << 16U, '\0');
  uLong sum = 0;
  for (std::uint64_t offset = 0; offset <= kLargestChecksummed; offset += buffer.size()) {
    const std::string_view chunk = file.read(offset, buffer);
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
    if (chunk.size() < buffer.size()) return sum == expected;
  }
  return false;
}

std::vector<std::string> candidates(const std::string& build_id,
                                    const std::optional<DebugLink>& link, const std::string& path) {
  std::vector<std::string> paths;
  if (build_id.size() > 2) {
    paths.push_back(fmt::format("{}/.build-id/{}/{}.debug", kDebugFolder, build_id.substr(0, 2),
                                build_id.substr(2)));
  }
  if (link) {
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    paths.push_back(folder + link->name);
    paths.push_back(folder + ".debug/" + link->name);
    paths.push_back(fmt::format("{}/{}{}", kDebugFolder, folder, link->name));
  }
  return paths;
}

template <typename Test>
Fd open_first(std::span<const std::string> paths, const FileOrigin& origin, const Test& belongs) {
  std::vector<std::string> roots{origin.root};
  if (!origin.root.empty()) roots.emplace_back();
  for (const std::string& root : roots) {
    for (const std::string& path : paths) {
      if (Fd fd = open_regular(root, path); fd && belongs(fd)) return fd;
    }
  }
  return {};
}

}  // namespace

Fd open_debug_file(const ElfFile& file, const FileOrigin& origin) {
  const std::string build_id = file.build_id();
  const std::optional<DebugLink> link = read_link(file);
  const auto belongs = [&](const Fd& fd) {
    const auto debug = ElfFile::open(fd.get());
    if (!debug || debug->find(".symtab") == nullptr) return false;
    if (!build_id.empty()) return debug->build_id() == build_id;
    return link && has_checksum(*debug, link->checksum);
  };
  return open_first(candidates(build_id, link, origin.path), origin, belongs);
}

Fd open_shared_debug_file(int user, const std::string& path, const std::string& build_id,
                          const FileOrigin& origin) {
  std::vector<std::string> paths = candidates(build_id, {}, origin.path);
  // A relative path starts at the file that names it, which may be a debug file.
  std::error_code failed;
  paths.push_back(std::filesystem::read_symlink(path_of(user), failed).parent_path() / path);
  paths.push_back(std::filesystem::path(origin.path).parent_path() / path);
  return open_first(paths, origin, [&](const Fd& fd) {
    const auto shared = ElfFile::open(fd.get());
    return shared && shared->build_id() == build_id;
  });
}

}  // namespace proctap::elf
