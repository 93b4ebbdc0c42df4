#include "elf/dwarf_file.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <fmt/core.h>

#include <array>
#include <cstring>

#include "base/errors.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"

namespace proctap::elf {
namespace {

// What libdw allocates for a section: 0 if it is none of DWARF's.
std::uint64_t size_in_memory(const ElfFile& file, const ElfFile::Section& section) {
  const std::string_view name = file.name_of(section);
  const GElf_Shdr& header = section.header;
  if (header.sh_type == SHT_NOBITS || name.find("debug") == std::string_view::npos) return 0;
  std::array<char, sizeof(Elf64_Chdr)> start{};
  std::uint64_t unpacked = 0;
  if ((header.sh_flags & SHF_COMPRESSED) != 0) {
    file.read(header.sh_offset, start);
    std::memcpy(&unpacked, &start[offsetof(Elf64_Chdr, ch_size)], sizeof unpacked);
  } else if (name.starts_with(".zdebug")) {  // "ZLIB", and a big-endian size
    file.read(header.sh_offset, start);
    std::memcpy(&unpacked, &start[4], sizeof unpacked);
    unpacked = be64toh(unpacked);
  }
  return std::max<std::uint64_t>(header.sh_size, unpacked);
}

}  // namespace

Result<std::unique_ptr<DwarfFile>> DwarfFile::open_alone(int fd, std::uint64_t limit,
                                                         std::uint64_t used) {
  const auto file = ElfFile::open(fd);
  PROCTAP_TRY(file);
  if (!file->has_plain_names()) return std::unique_ptr<DwarfFile>();
  auto opened = std::make_unique<DwarfFile>();
  for (const ElfFile::Section& section : file->sections()) {
    const std::uint64_t size = size_in_memory(*file, section);
    if (size > limit - used - opened->size_) {
      return Error{fmt::format("its debug information is over the limit of {} MiB", limit >> 20U)};
    }
    opened->size_ += size;
    if (size > 0 && file->name_of(section).ends_with("debug_line")) {
      opened->line_sections_.push_back(section.index);
    }
  }
  if (opened->size_ > 0 && file->header().e_ident[EI_CLASS] == ELFCLASS64) {
    opened->elf_.reset(elf_begin(fd, ELF_C_READ, nullptr));
    opened->dwarf_.reset(dwarf_begin_elf(opened->elf_.get(), DWARF_C_READ, nullptr));
    elf_cntl(opened->elf_.get(), ELF_C_FDDONE);
  }
  if (!opened->dwarf_) return std::unique_ptr<DwarfFile>();
  for (const ElfFile::Section& section : file->sections()) {
    if (!file->name_of(section).ends_with("debug_line_str")) continue;
    opened->longest_line_text_ =
        std::max(opened->longest_line_text_, longest_text_in(opened->bytes_of(section.index)));
  }
  return opened;
}

Result<std::unique_ptr<DwarfFile>> DwarfFile::open(int fd, const FileOrigin& origin,
                                                   std::uint64_t limit) {
  auto opened = open_alone(fd, limit, 0);
  if (!opened || !*opened) return opened;
  DwarfFile& own = **opened;
  // Left to itself, libdw would open and map any path that the file names.
  const char* path = nullptr;
  const void* id = nullptr;
  const ssize_t size = dwelf_dwarf_gnu_debugaltlink(own.get(), &path, &id);
  if (size <= 0) return opened;
  std::string build_id;
  for (const std::uint8_t byte : std::span(static_cast<const std::uint8_t*>(id), size)) {
    build_id += fmt::format("{:02x}", byte);
  }
  Result<Fd> shared_fd = open_shared_debug_file(fd, path, build_id, origin);
  if (!*shared_fd) shared_fd = fetch_debug_file(build_id);
  PROCTAP_TRY(shared_fd);
  const Error missing{
      "its debug information needs a shared file, made by dwz, that is missing or damaged",
      "install its whole debug package"};
  if (!*shared_fd) return missing;
  auto shared = open_alone(shared_fd->get(), limit, own.size_);
  PROCTAP_TRY(shared);
  if (!*shared || dwelf_dwarf_gnu_debugaltlink((*shared)->get(), &path, &id) > 0) return missing;
  own.shared_ = std::move(*shared);
  own.size_ += own.shared_->size_;
  dwarf_setalt(own.get(), own.shared_->get());
  return opened;
}

std::string_view DwarfFile::bytes_of(std::size_t section) const {
  const Elf_Data* data = elf_getdata(elf_getscn(elf_.get(), section), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

LineTableCost DwarfFile::line_table_cost(std::uint64_t offset, std::string_view directory) const {
  LineTableCost most;
  for (const std::size_t index : line_sections_) {
    const std::string_view bytes = bytes_of(index);
    if (offset >= bytes.size()) continue;
    const auto [size, paths] = elf::line_table_cost(
        bytes.substr(offset), std::max<std::uint64_t>(longest_line_text_, directory.size()));
    most = {std::max(most.size, size), std::max(most.paths, paths)};
  }
  return most;
}

}  // namespace proctap::elf
