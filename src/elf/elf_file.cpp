#include "elf/elf_file.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/errors.h"

namespace proctap::elf {
namespace {

constexpr std::size_t kMostSegments = 256;
constexpr std::uint64_t kLargestNameTable = 4U << 20U;
constexpr std::uint64_t kLargestBuildIdSection = 256;
constexpr std::size_t kLongestString = 4096;

Error damaged(std::string_view what) {
  return {fmt::format("the ELF file is cut short or corrupt: {}", what),
          "reinstall or rebuild it; `readelf -a` shows the damage"};
}

// With a count of 0 beside a table, libelf would take a 64-bit count from the table's first entry
// and allocate for it. Linked files never have that many sections.
template <typename Header>
bool has_extended_numbering(std::string_view start) {
  Header header{};
  std::memcpy(&header, start.data(), std::min(sizeof header, start.size()));
  return header.e_shnum == 0 && header.e_shoff != 0;
}

Result<> check_identity(std::string_view start) {
  if (!start.starts_with(ELFMAG)) {
    return Error{"not an ELF file",
                 start.starts_with("#!")
                     ? "this is a script: name the program that it runs, or use -p on its process"
                     : "name an executable or a shared library"};
  }
  if (start.size() < sizeof(Elf64_Ehdr)) return damaged("its header is incomplete");
  if (start[EI_CLASS] == ELFCLASS32 ? has_extended_numbering<Elf32_Ehdr>(start)
                                    : has_extended_numbering<Elf64_Ehdr>(start)) {
    return damaged("it claims more than 65,279 sections");
  }
  return {};
}

}  // namespace

std::string_view string_at(std::string_view table, std::uint64_t offset) {
  if (offset >= table.size()) return {};
  const std::string_view rest = table.substr(offset, kLongestString);
  return rest.substr(0, rest.find('\0'));
}

Result<ElfFile> ElfFile::open(int fd) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  struct stat status {};
  if (::fstat(fd, &status) != 0) return system_error("cannot read it");
  if (!S_ISREG(status.st_mode)) {
    return Error{"not a regular file", "name an executable or a shared library"};
  }
  ElfFile file;
  file.fd_ = fd;
  file.size_ = static_cast<std::uint64_t>(status.st_size);
  std::array<char, sizeof(Elf64_Ehdr)> start{};
  PROCTAP_TRY(check_identity(file.read(0, start)));
  file.elf_.reset(elf_begin(fd, ELF_C_READ, nullptr));
  if (!file.elf_ || gelf_getehdr(file.elf_.get(), &file.header_) == nullptr) {
    return damaged("its header is not valid");
  }
  PROCTAP_TRY(file.read_headers());
  return file;
}

Result<> ElfFile::read_headers() {
  if (header_.e_phnum > kMostSegments) return damaged("it claims more than 256 segments");
  for (int i = 0; i < header_.e_phnum; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf_.get(), i, &segment) == nullptr) {
      return damaged("its program headers cannot be read");
    }
    if (segment.p_type == PT_LOAD) loads_.push_back(segment);
    has_unwind_segment_ |= segment.p_type == PT_GNU_EH_FRAME;
  }
  sections_.reserve(header_.e_shnum);
  for (std::size_t i = 0; i < header_.e_shnum; ++i) {
    Section section{{}, i};
    if (gelf_getshdr(elf_getscn(elf_.get(), i), &section.header) == nullptr) {
      return damaged("its section headers cannot be read");
    }
    sections_.push_back(section);
  }
  if (header_.e_shstrndx == SHN_UNDEF) return {};
  if (header_.e_shstrndx >= sections_.size()) return damaged("its section names are missing");
  auto names = content(sections_[header_.e_shstrndx], kLargestNameTable);
  PROCTAP_TRY(names);
  section_names_ = std::move(*names);
  return {};
}

std::string_view ElfFile::name_of(const Section& section) const {
  return string_at(section_names_, section.header.sh_name);
}

const ElfFile::Section* ElfFile::find(std::string_view name) const {
  for (const Section& section : sections_) {
    if (name_of(section) == name) return &section;
  }
  return nullptr;
}

bool ElfFile::has_plain_names() const {
  if (header_.e_shstrndx == SHN_UNDEF) return true;
  const GElf_Shdr& names = sections_[header_.e_shstrndx].header;
  return names.sh_type == SHT_STRTAB && (names.sh_flags & SHF_COMPRESSED) == 0 &&
         section_names_.ends_with('\0');
}

bool ElfFile::has_dwarf() const {
  return find(".debug_info") != nullptr || find(".zdebug_info") != nullptr;
}

const GElf_Phdr* ElfFile::load_holding(std::uint64_t address, std::uint64_t size,
                                       std::uint32_t flags) const {
  for (const GElf_Phdr& load : loads_) {
    const bool in_file = load.p_offset <= size_ && load.p_filesz <= size_ - load.p_offset;
    if (in_file && (load.p_flags & flags) == flags && address >= load.p_vaddr &&
        size <= load.p_filesz && address - load.p_vaddr <= load.p_filesz - size) {
      return &load;
    }
  }
  return nullptr;
}

std::string_view ElfFile::read(std::uint64_t offset, std::span<char> buffer) const {
  std::size_t filled = 0;
  while (filled < buffer.size() && offset <= size_) {
    const ssize_t got = ::pread(fd_, buffer.data() + filled, buffer.size() - filled,
                                static_cast<off_t>(offset + filled));
    if (got > 0) {
      filled += static_cast<std::size_t>(got);
    } else if (got == 0 || errno != EINTR) {
      break;
    }
  }
  return {buffer.data(), filled};
}

Result<> ElfFile::check_extent(const Section& section, std::uint64_t limit) const {
  const GElf_Shdr& header = section.header;
  if (header.sh_offset > size_ || header.sh_size > size_ - header.sh_offset) {
    return damaged(fmt::format("section {} ends after the file does", section.index));
  }
  if (header.sh_size > limit) {
    return Error{fmt::format("section {} has {} bytes, and the limit is {}", section.index,
                             header.sh_size, limit)};
  }
  return {};
}

template <typename Array>
Result<Array> ElfFile::read_array(const Section& section, std::uint64_t limit) const {
  PROCTAP_TRY(check_extent(section, limit));
  constexpr std::size_t kItemSize = sizeof(typename Array::value_type);
  Array items;
  items.resize(section.header.sh_size / kItemSize);
  const std::span<char> bytes(reinterpret_cast<char*>(items.data()), items.size() * kItemSize);
  if (read(section.header.sh_offset, bytes).size() != bytes.size()) {
    return damaged(fmt::format("section {} cannot be read", section.index));
  }
  return items;
}

Result<std::string> ElfFile::content(const Section& section, std::uint64_t limit) const {
  return read_array<std::string>(section, limit);
}

Result<std::vector<Elf64_Sym>> ElfFile::symbols(const Section& section, std::uint64_t limit) const {
  return read_array<std::vector<Elf64_Sym>>(section, limit);
}

Result<std::vector<ElfFile::Note>> ElfFile::notes(const Section& section,
                                                  std::uint64_t limit) const {
  PROCTAP_TRY(check_extent(section, limit));
  std::vector<Note> found;
  if (section.header.sh_size == 0) return found;
  Elf_Data* data = elf_getdata(elf_getscn(elf_.get(), section.index), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return damaged("its notes cannot be read");
  const std::string_view bytes(static_cast<const char*>(data->d_buf), data->d_size);
  for (std::size_t offset = 0; offset < bytes.size();) {
    GElf_Nhdr note;
    std::size_t owner = 0;
    std::size_t content = 0;
    offset = gelf_getnote(data, offset, &note, &owner, &content);
    if (offset == 0) return damaged("a note runs past the end of its section");
    found.push_back({string_at(bytes.substr(owner, note.n_namesz), 0), note.n_type,
                     bytes.substr(content, note.n_descsz)});
  }
  return found;
}

std::string ElfFile::build_id() const {
  const Section* section = find(".note.gnu.build-id");
  if (section == nullptr) return {};
  const auto found = notes(*section, kLargestBuildIdSection);
  if (!found) return {};
  std::string id;
  for (const Note& note : *found) {
    if (note.owner != "GNU" || note.type != NT_GNU_BUILD_ID || !id.empty()) continue;
    for (const char byte : note.content)
      id += fmt::format("{:02x}", static_cast<std::uint8_t>(byte));
  }
  return id;
}

bool is_elf(int fd) {
  std::array<char, SELFMAG> magic{};
  return ::pread(fd, magic.data(), magic.size(), 0) == SELFMAG &&
         std::string_view(magic.data(), magic.size()) == ELFMAG;
}

}  // namespace proctap::elf
