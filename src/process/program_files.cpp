#include "process/program_files.h"

#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "base/in_root.h"
#include "base/text.h"

namespace proctap::process {
namespace {

using target::Pid;

void set_path(wire_program_file& entry, std::string_view path) {
  entry.path[path.size() < sizeof(entry.path) ? path.copy(entry.path, path.size()) : 0] = '\0';
}

bool is_library(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.ends_with(".so") || glob_matches("*.so.[0-9]*", name);
}

}  // namespace

void ProgramFiles::answer() {
  if (table_.empty()) return;
  std::vector<Pid> asked;
  table_.for_each([&](Pid pid, const wire_program_file& entry) {
    if (entry.state != WIRE_ANSWERED) asked.push_back(pid);
  });
  for (const Pid pid : asked) {
    auto entry = table_.find(pid);
    if (!entry) continue;
    entry->inode = entry->directory = 0;
    if (std::exchange(entry->state, WIRE_ANSWERED) == WIRE_ASKS_SCRIPT) {
      find_script(pid, *entry);
    } else {
      find_loaded(pid, *entry);
    }
    // Without an answer the question is asked again.
    if (table_.erase(pid) && table_.insert(pid, *entry)) answered_.push_back(pid);
  }
}

void ProgramFiles::forget_answers() {
  for (const Pid pid : std::exchange(answered_, {})) {
    const auto entry = table_.find(pid);
    if (entry && entry->state == WIRE_ANSWERED) table_.erase(pid);
  }
  awaits_loader_ = std::exchange(found_idle_loader_, false);
}

void ProgramFiles::find_script(Pid pid, wire_program_file& entry) {
  const auto found = locate_in_root(target::root_of(target::live_thread(pid)), entry.path);
  set_path(entry, found ? found->path : "");
  if (!found) return;
  entry.inode = inodes_.inode_of(found->file.get());
  entry.directory = inodes_.inode_of(found->directory.get());
}

// The program is the mapped code that is neither the loader nor a library. Unlike the path in the
// arguments, this holds after a change of directory or of the process's title.
void ProgramFiles::find_loaded(Pid pid, wire_program_file& entry) {
  set_path(entry, "");
  const auto mappings = target::read_mappings(pid);
  if (!mappings) return;
  std::error_code failed;
  const std::string loader =
      std::filesystem::read_symlink(fmt::format("/proc/{}/exe", target::live_thread(pid)), failed);
  std::size_t files = 0;
  for (const target::Mapping& mapping : *mappings) {
    if (!mapping.executable) continue;
    ++files;
    if (mapping.path == target::without_deleted_mark(loader) || is_library(mapping.path) ||
        mapping.path.starts_with("/memfd:") || target::is_mere_memory(mapping)) {
      continue;
    }
    set_path(entry, mapping.path);
    if (const auto file = target::open_mapped(pid, mapping)) {
      entry.inode = inodes_.inode_of(file->get());
    }
    return;
  }
  found_idle_loader_ |= files == 1;
}

}  // namespace proctap::process
