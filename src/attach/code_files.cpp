#include "attach/code_files.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <tuple>

#include "base/errors.h"
#include "base/in_root.h"
#include "elf/elf_file.h"

namespace proctap::attach {
namespace {

constexpr std::size_t kMostRemembered = 8192;
constexpr std::uint64_t kKeptOpen = kSecond;

bool same_sites(const FileSites& one, const FileSites& other) {
  return std::ranges::equal(one.sites, other.sites, [](const Site& a, const Site& b) {
    return std::tie(a.provider, a.name, a.offset, a.semaphore_offset) ==
               std::tie(b.provider, b.name, b.offset, b.semaphore_offset) &&
           std::ranges::equal(a.operands, b.operands, [](const Operand& x, const Operand& y) {
             return x.text == y.text && x.displacement == y.displacement && x.size == y.size;
           });
  });
}

}  // namespace

Result<SharedFile> CodeFiles::mapped(target::Pid pid, const target::Mapping& mapping) {
  const std::string path(target::without_deleted_mark(mapping.path));
  // A known file needs no opening, and so no live process. While we have it open, its inode number
  // is nobody else's. That of a closed one can be, and then its generation differs.
  OwnFile last_resort;
  for (auto known = by_stamp_.lower_bound({mapping.device, mapping.inode});
       known != by_stamp_.end() && known->first.device == mapping.device &&
       known->first.inode == mapping.inode;
       ++known) {
    const auto& [stamp, file] = *known;
    if (file->state == CodeFile::State::open) {
      if (stamp_of(file->fd.get()) == stamp) return SharedFile(cached(stamp));
      // Deleting a file changes its stamp, but not its code.
      if (!file->has_changed() && !is_copied_up(*file, inodes_)) last_resort = file;
    } else if (file->origin.path == path) {
      const std::optional<FileStamp> there = stamp_of(path);
      if (there == stamp) return SharedFile(cached(stamp));
      const bool is_rewritten =
          there && there->device == stamp.device && there->inode == stamp.inode;
      const bool was_mapped = !file->origin.root.empty();  // a named one may be half written
      if (was_mapped && !is_rewritten && file->generation == mapping.generation) last_resort = file;
    }
  }
  auto fd = target::open_mapped(pid, mapping);
  if (!fd && last_resort && !target::may_still_map(pid, mapping)) return SharedFile(last_resort);
  PROCTAP_TRY(fd);
  const auto file = read(std::move(*fd), {path, target::root_of(pid)}, false);
  PROCTAP_TRY(file);
  if (mapping.generation != 0) (*file)->generation = mapping.generation;
  return SharedFile(*file);
}

SharedFile CodeFiles::likely(const target::Mapping& mapping) const {
  for (const auto& [inode, file] : by_inode_) {
    if (file->on_overlay && file->stamp.inode == mapping.inode && !file->has_changed() &&
        file->origin.path == target::without_deleted_mark(mapping.path)) {
      return file;
    }
  }
  return {};
}

Result<SharedFile> CodeFiles::version_mapped(target::Pid pid, const target::Mapping& mapping,
                                             const SharedFile& found) {
  const auto is_a_version = [&](const auto& entry) {
    return entry.second->origin.path == found->origin.path;
  };
  if (!found->on_overlay ||
      (!found->has_sites() && std::ranges::none_of(by_inode_, is_a_version))) {
    return found;
  }
  errno = 0;
  const std::uint64_t inode = inodes_.inode_mapped_at(pid, mapping.start);
  if (inode == 0 && (errno == EMFILE || errno == ENFILE)) {
    return system_error("cannot tell which version of " + mapping.path + " is mapped", errno,
                        "raise the limit on open files");
  }
  // By now the address may belong to another file.
  if (inode == 0 || inode == found->probed_inode || !target::may_still_map(pid, mapping)) {
    return found;
  }
  if (const auto known = by_inode_.find(inode); known != by_inode_.end())
    return SharedFile(known->second);
  return found->has_sites() ? SharedFile() : found;
}

Result<SharedFile> CodeFiles::named(const std::string& path, bool must_be_elf) {
  if (SharedFile file = cached(stamp_of(path)); file && (!must_be_elf || file->has_sites())) {
    return file;
  }
  auto fd = target::open_regular(path);
  PROCTAP_TRY(fd);
  std::error_code failed;
  const std::string resolved = std::filesystem::canonical(path, failed);
  const auto file = read(std::move(*fd), {failed ? path : resolved}, must_be_elf);
  PROCTAP_TRY(file);
  return SharedFile(*file);
}

CodeFiles::OwnFile CodeFiles::cached(const std::optional<FileStamp>& stamp) {
  const auto found = stamp ? by_stamp_.find(*stamp) : by_stamp_.end();
  if (found == by_stamp_.end()) return {};
  found->second->used_ns = clock_.now();
  return found->second;
}

Result<CodeFiles::OwnFile> CodeFiles::read(Fd fd, elf::FileOrigin origin, bool must_be_elf) {
  const FileStamp stamp = stamp_of(fd.get());
  if (OwnFile file = cached(stamp); file && (!must_be_elf || file->has_sites())) return file;

  auto file = std::make_shared<CodeFile>(CodeFile{.origin = std::move(origin), .stamp = stamp});
  if (must_be_elf || elf::is_elf(fd.get())) read_content(*file, fd.get());
  if (file->unreadable && must_be_elf) return *file->unreadable;
  if (file->unreadable && file->unreadable->hint.empty()) {
    file->unreadable->hint = "any markers in it are not armed";
  }

  file->on_overlay = target::is_on_overlay(fd.get());
  if (for_stacks_ || !file->content.sites.empty() || !file->content.skipped.empty()) {
    file->state = CodeFile::State::open;
    file->fd = std::move(fd);
  }
  if (file->has_sites()) file->probed_inode = inodes_.probed_inode_of(file->fd.get());
  if (file->probed_inode != 0) {
    if (OwnFile same = with_same_inode(*file)) file = std::move(same);
    by_inode_[file->probed_inode] = file;
  }
  // What was known of that inode without sites is known no more.
  auto earlier = by_stamp_.lower_bound({stamp.device, stamp.inode});
  while (earlier != by_stamp_.end() && earlier->first.device == stamp.device &&
         earlier->first.inode == stamp.inode) {
    earlier = earlier->second->state == CodeFile::State::open ? std::next(earlier)
                                                              : by_stamp_.erase(earlier);
  }
  file->used_ns = clock_.now();
  return by_stamp_[stamp] = file;
}

void CodeFiles::read_content(CodeFile& file, int fd) {
  auto content = source_(fd, file.origin, query_);
  if (!content) file.unreadable = content.error();
  file.content = content ? std::move(*content) : FileSites();
  for (const Error& warning : std::exchange(file.content.warnings, {})) emitter_.warn(warning);
}

void CodeFiles::choose_functions(const FunctionQuery& query, const RootFinder& root_for) {
  if (query == query_) return;
  query_ = query;
  std::erase_if(by_stamp_,
                [](const auto& entry) { return entry.second->state != CodeFile::State::open; });
  std::set<OwnFile> open;
  for (const auto& [stamp, file] : by_stamp_) open.insert(file);
  for (const auto& [inode, file] : by_inode_) open.insert(file);
  for (const OwnFile& file : open) {
    if (file->unreadable || !elf::is_elf(file->fd.get())) continue;
    if (!file->origin.root.empty() && !is_reachable_root(file->origin.root)) {
      file->origin.root = root_for(*file).value_or(file->origin.root);
    }
    read_content(*file, file->fd.get());
    if (!file->has_sites() || file->probed_inode != 0) continue;
    // It was open for stacks alone, and so once for each overlay mount. Only one may be armed.
    file->probed_inode = inodes_.probed_inode_of(file->fd.get());
    if (file->probed_inode == 0) continue;
    const OwnFile first = by_inode_.try_emplace(file->probed_inode, file).first->second;
    for (auto& [stamp, known] : by_stamp_) {
      if (known == file) known = first;
    }
  }
}

// Probes belong to the inode, which overlay mounts share, and which outlasts a rename or a touch.
CodeFiles::OwnFile CodeFiles::with_same_inode(const CodeFile& fresh) {
  const auto found = by_inode_.find(fresh.probed_inode);
  if (found == by_inode_.end() || !same_sites(found->second->content, fresh.content)) return {};
  CodeFile& known = *found->second;
  known.stamp = stamp_of(known.fd.get());
  if (!known.is_reachable() && fresh.is_reachable()) known.origin = fresh.origin;  // renamed
  known.content.build_id = fresh.content.build_id;
  return found->second;
}

void CodeFiles::mark_overwritten(const CodeFile& file) {
  const auto forget = [&](const auto& entry) {
    if (entry.second.get() != &file) return false;
    entry.second->state = CodeFile::State::overwritten;
    entry.second->fd.reset();
    return true;
  };
  std::erase_if(by_inode_, forget);
  std::erase_if(by_stamp_, forget);
}

void CodeFiles::close_unused() {
  std::map<const CodeFile*, long> outside;  // references from elsewhere than here
  for (const auto& [stamp, file] : by_stamp_) {
    if (file->fd || by_stamp_.size() > kMostRemembered) {
      --outside.try_emplace(file.get(), file.use_count()).first->second;
    }
  }
  for (const auto& [inode, file] : by_inode_) {
    --outside.try_emplace(file.get(), file.use_count()).first->second;
  }
  const std::uint64_t now = clock_.now();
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

const Result<SharedFile>& MappedFiles::of(const target::Mapping& mapping) {
  const Key key{mapping.inode, mapping.device, mapping.path};
  const auto known = known_.find(key);
  return (known != known_.end() ? known : known_.emplace(key, files_.mapped(pid_, mapping)).first)
      ->second;
}

}  // namespace proctap::attach
