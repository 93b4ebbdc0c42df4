#include "trace/sent_ahead.h"

#include <unistd.h>

#include "kernel/record.h"

namespace proctap::trace {

process::OwnedText Enclosures::text() const {
  if (memory.empty()) return {{}, ValueState::unreadable};
  std::string bytes;
  for (const MemoryPiece& piece : memory) {
    if (piece.address != memory.front().address + bytes.size()) break;
    bytes += piece.bytes;
  }
  const bool is_whole = bytes.size() == memory.front().left;
  return {std::move(bytes), is_whole ? ValueState::whole : ValueState::truncated};
}

void SentAhead::add(std::string_view record) {
  const auto& header = kernel::record_as<wire_header>(record);
  Enclosures& enclosures = by_pid_[header.pid];
  if (enclosures.time != header.time) enclosures = {header.time};
  kernel::RecordReader reader(record);
  if (header.type == WIRE_MEMORY) {
    const auto piece = reader.take<wire_memory>();
    enclosures.memory.push_back({piece.address, piece.left, std::string(reader.rest())});
  } else {
    const auto code = reader.take<wire_code>();
    enclosures.code.push_back({code.start, code.end,
                               code.page * static_cast<std::uint64_t>(::getpagesize()), code.inode,
                               code.size, std::string(reader.take_text(code.path).text)});
  }
}

Enclosures SentAhead::take(const wire_header& header) {
  auto found = by_pid_.extract(header.pid);
  return found && found.mapped().time == header.time ? std::move(found.mapped()) : Enclosures();
}

}  // namespace proctap::trace
