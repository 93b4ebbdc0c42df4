// What the programs send ahead of a record that it would not fit: memory, and mappings of code.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "process/process_table.h"
#include "process_wire.h"

namespace proctap::trace {

struct MemoryPiece {
  std::uint64_t address = 0;
  std::uint64_t left = 0;  // from `address` to the end of what was wanted
  std::string bytes;
};

struct CodeMapping {
  std::uint64_t start = 0, end = 0, offset = 0;
  std::uint64_t inode = 0, size = 0;  // of the file
  std::string path;
};

struct Enclosures {
  std::uint64_t time = 0;
  std::vector<MemoryPiece> memory{};
  std::vector<CodeMapping> code{};  // ascending

  // The memory up to its first hole, as one text.
  [[nodiscard]] process::OwnedText text() const;
};

class SentAhead {
 public:
  // A record of the type WIRE_MEMORY or WIRE_CODE.
  void add(std::string_view record);
  // What belongs to the record with this header. What belonged to a lost one is dropped.
  Enclosures take(const wire_header& header);
  void forget(target::Pid pid) { by_pid_.erase(pid); }

 private:
  std::unordered_map<target::Pid, Enclosures> by_pid_;
};

}  // namespace proctap::trace
