#include "elf/mini_debug_info.h"

#include <lzma.h>

namespace proctap::elf {
namespace {

constexpr std::uint64_t kLargest = 256U << 20U;

}  // namespace

Fd open_mini_debug_info(const ElfFile& file) {
  const ElfFile::Section* section = file.find(".gnu_debugdata");
  if (section == nullptr) return {};
  const auto packed = file.content(*section, kLargest);
  lzma_stream stream = LZMA_STREAM_INIT;
  if (!packed || lzma_stream_decoder(&stream, kLargest, 0) != LZMA_OK) return {};
  const Owned<lzma_stream, lzma_end> ends(&stream);
  stream.next_in = reinterpret_cast<const std::uint8_t*>(packed->data());
  stream.avail_in = packed->size();

  Fd unpacked(::memfd_create("gnu_debugdata", MFD_CLOEXEC));
  std::vector<std::uint8_t> buffer(std::size_t{1} << 16U);
  lzma_ret state = LZMA_OK;
  while (state == LZMA_OK && stream.total_out <= kLargest) {
    stream.next_out = buffer.data();
    stream.avail_out = buffer.size();
    state = lzma_code(&stream, LZMA_FINISH);
    const std::size_t size = buffer.size() - stream.avail_out;
    if (::write(unpacked.get(), buffer.data(), size) != static_cast<ssize_t>(size)) return {};
  }
  return state == LZMA_STREAM_END ? std::move(unpacked) : Fd();
}

}  // namespace proctap::elf
