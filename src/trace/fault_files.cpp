#include "trace/fault_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <set>

#include "base/fd_path.h"
#include "base/in_root.h"
#include "kernel/record.h"
#include "stacks/module.h"
#include "stacks/snapshot.h"

namespace proctap::trace {
namespace {

constexpr std::uint64_t kSymbolsKept = 10 * kSecond;
constexpr std::size_t kMostFilesKept = 128;

// In the order of their addresses.
std::set<const CodeMapping*> mappings_in_use(const wire_fault& fault, const Enclosures& sent) {
  std::set<const CodeMapping*> used;
  const auto note = [&](std::uint64_t word) {
    const std::uint64_t address = stacks::without_signature(word);
    // A return address can be the very end of its mapping.
    for (auto found = std::ranges::lower_bound(sent.code, address, {}, &CodeMapping::end);
         found != sent.code.end() && found->start <= address; ++found) {
      used.insert(&*found);
    }
  };
  std::ranges::for_each(fault.registers, note);
  for (const MemoryPiece& piece : sent.memory) {
    for (kernel::RecordReader words(piece.bytes); !words.rest().empty();) {
      note(words.take<std::uint64_t>());
    }
  }
  return used;
}

// The file at `place`, if it is the one that was mapped at that time. overlayfs can add to the
// upper half of an inode's number, and a new file can get the number of a deleted one.
Fd open_if_mapped(const Fd& place, const CodeMapping& mapping, std::int64_t unix_ns) {
  const attach::FileStamp stamp = attach::stamp_of(place.get());
  const bool is_newer = static_cast<std::int64_t>(stamp.modified_ns) > unix_ns &&
                        static_cast<std::int64_t>(stamp.changed_ns) > unix_ns;
  if (!place || static_cast<std::uint32_t>(stamp.inode ^ mapping.inode) != 0 ||
      stamp.size != mapping.size || is_newer) {
    return {};
  }
  auto file = target::open_regular(path_of(place.get()));
  return file ? std::move(*file) : Fd();
}

Fd open_below(const std::string& root, const CodeMapping& mapping, std::int64_t unix_ns) {
  const auto at_path = locate_in_root(root, mapping.path);
  return at_path ? open_if_mapped(at_path->file, mapping, unix_ns) : Fd();
}

// A parent has usually the same root, and if it has only forked, the same mappings.
std::pair<Fd, std::string> find_mapped(const CodeMapping& mapping, const wire_fault& fault,
                                       std::int64_t unix_ns) {
  for (const target::Pid pid : {fault.header.pid, fault.parent_pid, ::getpid()}) {
    const std::string root = target::root_of(pid);
    const std::string entry =
        fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.start, mapping.end);
    Fd file = open_if_mapped(Fd(::open(entry.c_str(), O_PATH | O_CLOEXEC)), mapping, unix_ns);
    if (!file) file = open_below(root, mapping, unix_ns);
    if (file) return {std::move(file), root};
  }
  return {};
}

// A descriptor in one of our own mounts would keep that from being unmounted.
bool has_own_mounts(target::Pid pid) {
  static const auto ours = attach::stamp_of("/proc/self/ns/mnt");
  const auto its = attach::stamp_of(fmt::format("/proc/{}/ns/mnt", pid));
  return ours && its && its->inode != ours->inode;
}

}  // namespace

void FaultFiles::keep_root(process::Target& process) {
  if (process.identity.ns_pid == 0 || !has_own_mounts(process.identity.pid)) return;
  Fd root(::open(target::root_of(process.identity.pid).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!root) return;
  const attach::FileStamp stamp = attach::stamp_of(root.get());
  std::weak_ptr<const Fd>& shared = roots_[{stamp.device, stamp.inode}];
  process.root = shared.lock();
  if (!process.root) shared = process.root = std::make_shared<const Fd>(std::move(root));
}

std::shared_ptr<const stacks::CodeMap> FaultFiles::code_of(const process::Target& process,
                                                           const wire_fault& fault,
                                                           std::int64_t unix_ns,
                                                           const Enclosures& sent,
                                                           const stacks::CodeMap* known) {
  stacks::CodeMap code;
  for (const CodeMapping* mapping : mappings_in_use(fault, sent)) {
    const auto* open = known != nullptr ? known->find(mapping->start, fault.header.time) : nullptr;
    const bool is_it =
        open != nullptr && open->start - open->offset == mapping->start - mapping->offset;
    code.ranges.push_back(
        {mapping->start, mapping->end, mapping->offset,
         is_it ? open->module : module_of(*mapping, process.root.get(), fault, unix_ns)});
  }
  return std::make_shared<const stacks::CodeMap>(std::move(code));
}

std::shared_ptr<stacks::Module> FaultFiles::module_of(const CodeMapping& mapping,
                                                      const Fd* kept_root, const wire_fault& fault,
                                                      std::int64_t unix_ns) {
  auto [file, root] = find_mapped(mapping, fault, unix_ns);
  if (!file && kept_root != nullptr) file = open_below(path_of(kept_root->get()), mapping, unix_ns);
  const elf::FileOrigin origin{mapping.path, root};
  if (!file) return std::make_shared<stacks::Module>(-1, origin, "");
  if (kept_.size() >= kMostFilesKept) kept_.clear();
  Kept& kept = kept_[{attach::stamp_of(file.get()), mapping.path}];
  if (!kept.module) kept.module = std::make_shared<stacks::Module>(file.get(), origin, "");
  kept.used_ns = clock_.now();
  return kept.module;
}

void FaultFiles::release_unused() {
  std::erase_if(roots_, [](const auto& entry) { return entry.second.expired(); });
  const auto is_unused = [&](const auto& entry) {
    return entry.second.module.use_count() == 1 &&
           entry.second.used_ns + kSymbolsKept < clock_.now();
  };
  if (std::erase_if(kept_, is_unused) > 0) ::malloc_trim(0);
}

}  // namespace proctap::trace
