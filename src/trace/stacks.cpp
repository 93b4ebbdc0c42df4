#include "trace/stacks.h"

#include <algorithm>

#include "trace/code_files.h"

namespace proctap::trace {
namespace {

// A call can be its function's last instruction, so a return address is looked up one byte back.
Frame resolve(std::uint64_t address, std::uint64_t back, const Regions& regions) {
  const auto region = std::ranges::find_if(regions, [&](const Region& each) {
    return address - back >= each.mapping.start && address - back < each.mapping.end;
  });
  if (region == regions.end()) return {address};
  CodeFile& file = *region->file;
  Frame frame{
      address, file.origin.path, {}, address - region->mapping.start + region->mapping.offset};
  if (!file.symbols) file.symbols = elf::Symbolizer::read(file.fd->get(), file.origin);
  if (const auto symbol =
          *file.symbols ? (*file.symbols)->find(frame.offset - back) : std::nullopt) {
    frame.function = symbol->function;
    frame.offset = symbol->offset + back;
  }
  return frame;
}

}  // namespace

bool resolve_stack(std::string_view addresses, const Regions* regions, std::vector<Frame>& frames) {
  frames.clear();
  kernel::RecordReader reader(addresses);
  while (!reader.rest().empty() && frames.size() < WIRE_FRAMES) {
    const auto address = reader.take<std::uint64_t>();
    frames.push_back(regions != nullptr ? resolve(address, frames.empty() ? 0 : 1, *regions)
                                        : Frame{address});
  }
  return !reader.rest().empty();
}

}  // namespace proctap::trace
