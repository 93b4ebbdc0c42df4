#include "trace/code_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "base/clock.h"
#include "base/errors.h"
#include "elf/elf_file.h"
#include "usdt/marker_file.h"

namespace proctap::trace {
namespace {

constexpr std::size_t kMostRemembered = 8192;
constexpr std::uint64_t kKeptOpen = kSecond;

std::uint64_t nanoseconds(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * kSecond +
         static_cast<std::uint64_t>(time.tv_nsec);
}

FileStamp stamp_from(const struct stat& status) {
  return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
          nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
}

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {};
  return stamp_from(status);
}

FileStamp stamp_of(int fd) {
  struct stat status {};
  ::fstat(fd, &status);
  return stamp_from(status);
}

bool same_sites(const FileSites& one, const FileSites& other) {
  return std::ranges::equal(one.sites, other.sites, [](const Site& a, const Site& b) {
    return std::tie(a.provider, a.name, a.offset, a.semaphore_offset) ==
               std::tie(b.provider, b.name, b.offset, b.semaphore_offset) &&
           std::ranges::equal(a.operands, b.operands, [](const Operand& x, const Operand& y) {
             return x.text == y.text && x.displacement == y.displacement;
           });
  });
}

}  // namespace

bool CodeFile::has_changed() const {
  const FileStamp now = stamp_of(fd->get());
  return now.size != stamp.size || now.modified_ns != stamp.modified_ns;
}

bool CodeFile::is_reachable() const {
  const auto there = stamp_of(origin.path);
  return there && there->device == stamp.device && there->inode == stamp.inode;
}

Result<SharedFile> CodeFiles::mapped(target::Pid pid, const target::Mapping& mapping) {
  // A known file needs no opening, and so no live process. While we have it open, its inode number
  // is nobody else's.
  const auto is_mapped = [&](const FileStamp& stamp) {
    return stamp.device == mapping.device && stamp.inode == mapping.inode;
  };
  for (auto known = by_stamp_.lower_bound({mapping.device, mapping.inode});
       known != by_stamp_.end() && is_mapped(known->first); ++known) {
    const CodeFile& file = *known->second;
    const bool is_it =
        file.fd ? is_mapped(file.stamp) && !file.has_changed()
                : file.origin.path == mapping.path && stamp_of(mapping.path) == known->first;
    if (is_it) return cached(known->first);
  }
  auto fd = target::open_mapped(pid, mapping);
  if (!fd) {
    // A file that is held open keeps its inode number, if deleted too, and in every overlay mount.
    for (const auto& [inode, file] : by_inode_) {
      if (file->stamp.inode == mapping.inode && !file->has_changed() &&
          file->origin.path == target::without_deleted_mark(mapping.path)) {
        return file;
      }
    }
    return fd.error();
  }
  return admit(std::move(*fd),
               {std::string(target::without_deleted_mark(mapping.path)), target::root_of(pid)},
               false);
}

Result<SharedFile> CodeFiles::named(const std::string& path, bool must_be_elf) {
  if (SharedFile file = cached(stamp_of(path)); file && (!must_be_elf || file->probed_inode != 0))
    return file;
  auto fd = target::open_regular(path);
  PROCTAP_TRY(fd);
  std::error_code failed;
  const std::string resolved = std::filesystem::canonical(path, failed);
  return admit(std::move(*fd), {failed ? path : resolved}, must_be_elf);
}

SharedFile CodeFiles::cached(const std::optional<FileStamp>& stamp) {
  const auto found = stamp ? by_stamp_.find(*stamp) : by_stamp_.end();
  if (found == by_stamp_.end()) return {};
  found->second->used_ns = boot_now();
  return found->second;
}

Result<SharedFile> CodeFiles::admit(Fd fd, elf::FileOrigin origin, bool strict) {
  const FileStamp stamp = stamp_of(fd.get());
  if (SharedFile file = cached(stamp); file && (!strict || file->probed_inode != 0)) return file;

  auto file = std::make_shared<CodeFile>(CodeFile{.origin = std::move(origin), .stamp = stamp});
  if (strict || elf::is_elf(fd.get())) {
    auto content = usdt::read_marker_file(fd.get(), file->origin);
    if (content) {
      file->content = std::move(*content);
    } else if (strict) {
      return content.error();
    } else {
      emitter_.warn(content.error());
    }
  }
  for (const Error& warning : std::exchange(file->content.warnings, {})) emitter_.warn(warning);

  const bool has_markers = !file->content.sites.empty();
  if (has_markers) file->probed_inode = programs_.probed_inode_of(fd.get());
  if (has_markers || programs_.settings().stack != 0)
    file->fd = std::make_shared<const Fd>(std::move(fd));
  if (file->probed_inode != 0) {
    if (SharedFile same = same_inode(*file)) file = std::move(same);
    by_inode_[file->probed_inode] = file;
  }
  file->used_ns = boot_now();
  return by_stamp_[stamp] = file;
}

// Probes belong to the inode, which overlay mounts share, and which outlasts a rename or a touch.
SharedFile CodeFiles::same_inode(const CodeFile& fresh) {
  const auto found = by_inode_.find(fresh.probed_inode);
  if (found == by_inode_.end() || !same_sites(found->second->content, fresh.content)) return {};
  CodeFile& known = *found->second;
  known.stamp = stamp_of(known.fd->get());
  known.content.build_id = fresh.content.build_id;
  return found->second;
}

void CodeFiles::forget(const CodeFile& file) {
  const auto is_it = [&](const auto& entry) { return entry.second.get() == &file; };
  std::erase_if(by_inode_, is_it);
  std::erase_if(by_stamp_, is_it);
}

void CodeFiles::trim(std::uint64_t now) {
  std::map<const CodeFile*, long> outside;  // references from elsewhere than here
  for (const auto& [stamp, file] : by_stamp_) {
    if (file->fd || by_stamp_.size() > kMostRemembered)
      --outside.try_emplace(file.get(), file.use_count()).first->second;
  }
  for (const auto& [inode, file] : by_inode_)
    --outside.try_emplace(file.get(), file.use_count()).first->second;
  const auto is_unused = [&](const auto& entry) {
    const auto found = outside.find(entry.second.get());
    return found != outside.end() && found->second == 0 && entry.second->used_ns + kKeptOpen < now;
  };
  std::erase_if(by_inode_, is_unused);
  // Every overlay mount gives a file another stamp.
  const bool crowded = by_stamp_.size() > 2 * kMostRemembered;
  std::erase_if(by_stamp_, [&](const auto& entry) {
    return is_unused(entry) || (crowded && entry.first != entry.second->stamp);
  });
}

}  // namespace proctap::trace
