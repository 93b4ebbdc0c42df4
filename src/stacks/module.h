// A file of code, as far as stacks need it: its unwind table, symbols and source lines.
//
// Any thread may make one, which reads nothing. After that it belongs to the thread that unwinds.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/handle.h"
#include "elf/origin.h"
#include "proctap/error.h"
#include "stacks/place.h"

namespace proctap::stacks {

class Module {
 public:
  // It keeps a copy of the descriptor. If the file is written to before it is read, it is used only
  // if it still has this `build_id`.
  Module(int fd, elf::FileOrigin origin, std::string build_id);
  ~Module();

  // For an address that is at this offset in the file. A call can be its function's last
  // instruction, so a return address is looked up one byte back. The first call reads the file, for
  // however long that takes, and any may add to `warnings`. Debug files are also looked for below
  // the root of `pid`, a process that has had the file mapped.
  SharedPlace place_at(std::uint64_t offset, bool is_return_address, std::int32_t pid,
                       std::vector<Error>& warnings);

  // After place_at(): false for the memory of a JIT that is mapped from a file.
  [[nodiscard]] bool is_elf() const;

  // About how much memory unload() would free. The next place_at() reads the file again.
  [[nodiscard]] std::size_t size() const;
  void unload();
  // Makes size() smaller, unless it is 0. It forgets what it has looked up, or else does without
  // its source lines, then its symbols and then its unwind table, until it is unloaded.
  void shrink(std::vector<Error>& warnings);

 private:
  class Tables;

  [[nodiscard]] bool has_changed() const;
  void load(std::int32_t pid, std::vector<Error>& warnings);
  void forget_places();

  const Fd fd_;
  const elf::FileOrigin origin_;
  const std::string build_id_;
  struct stat status_ {};
  std::unique_ptr<Tables> tables_;
  std::unordered_map<std::uint64_t, SharedPlace> places_;
  std::size_t places_size_ = 0;
  std::uint64_t lookups_ = 0;  // since it was loaded
  // Set if it may lack its debug files only because no process was left to lead to them: the last
  // one that was found to have ended.
  std::optional<std::int32_t> ended_pid_;
};

}  // namespace proctap::stacks
