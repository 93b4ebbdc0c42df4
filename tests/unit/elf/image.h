// ELF files that tests build in memory.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace proctap {

using namespace std::string_literals;

inline constexpr std::uint64_t kCode = 0x401100;  // at offset 0x100: nop, ret, nop, a 10-byte nop
inline constexpr std::uint64_t kData = 0x403200;  // at offset 0x200
inline constexpr std::uint64_t kBase = 0x401180;

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The smallest executable that has what the readers look at.
struct Image {
  Elf64_Ehdr header{.e_ident = {0x7F, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    .e_type = ET_EXEC,
                    .e_machine = EM_X86_64,
                    .e_version = EV_CURRENT,
                    .e_phoff = sizeof(Elf64_Ehdr),
                    .e_phentsize = sizeof(Elf64_Phdr),
                    .e_shentsize = sizeof(Elf64_Shdr)};
  std::vector<Elf64_Phdr> loads{{PT_LOAD, PF_R | PF_X, 0, kCode - 0x100, 0, 0x200, 0x200},
                                {PT_LOAD, PF_R | PF_W, 0x200, kData, 0, 0x10, 0x100}};
  std::string code = "\x90\xc3\x90\x66\x2e\x0f\x1f\x84\0\0\0\0\0"s;
  std::string notes{};
  std::string symbols{};
  std::string names = "\0"s;

  void mark(const std::string& name, std::uint64_t address, const std::string& operands = "",
            std::uint64_t semaphore = 0, std::uint64_t base = kBase) {
    std::string content =
        bytes_of(std::array{address, base, semaphore}) + "app\0"s + name + '\0' + operands + '\0';
    notes += bytes_of(Elf64_Nhdr{8, static_cast<std::uint32_t>(content.size()), 3}) + "stapsdt\0"s;
    content.resize((content.size() + 3) / 4 * 4);
    notes += content;
  }

  std::uint32_t intern(const std::string& name) {
    const auto offset = static_cast<std::uint32_t>(names.size());
    names += name + '\0';
    return offset;
  }

  void define(const std::string& name, std::uint64_t address, unsigned char type = STT_OBJECT) {
    symbols += bytes_of(Elf64_Sym{intern(name), type, 0, 1, address, 2});
  }

  std::string link() {
    std::string file(0x300, '\0');
    file.replace(0x100, code.size(), code);
    std::vector<Elf64_Shdr> sections{
        {},
        {intern(".text"), SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, kCode, 0x100, code.size()},
        {intern(".stapsdt.base"), SHT_PROGBITS, SHF_ALLOC, kBase, 0x180, 1}};
    const auto append = [&](std::uint32_t name, std::uint32_t type, const std::string& content) {
      sections.push_back({name, type, 0, 0, file.size(), content.size(), 5, 0, 4});
      file += content;
      file.resize((file.size() + 7) / 8 * 8);
    };
    append(intern(".note.stapsdt"), SHT_NOTE, notes);
    append(intern(".symtab"), SHT_SYMTAB, symbols);
    append(intern(".strtab"), SHT_STRTAB, names);
    header.e_shstrndx = 5;
    header.e_shnum = static_cast<std::uint16_t>(sections.size());
    header.e_phnum = static_cast<std::uint16_t>(loads.size());
    header.e_shoff = file.size();
    for (const Elf64_Shdr& section : sections) file += bytes_of(section);
    std::string start = bytes_of(header);
    for (const Elf64_Phdr& load : loads) start += bytes_of(load);
    return file.replace(0, start.size(), start);
  }
};

}  // namespace proctap
