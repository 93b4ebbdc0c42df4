#include "usdt/marker_file.h"

#include <elf.h>

#include <array>
#include <cstddef>

#include "elf/symbolizer.h"
#include "invariants.h"
#include "memory_file.h"
#include "mutations.h"

namespace proctap::usdt {
namespace {

using namespace std::string_literals;

constexpr std::uint64_t kCode = 0x401100;  // at offset 0x100: nop, ret, nop, a 10-byte nop
constexpr std::uint64_t kData = 0x403200;  // at offset 0x200
constexpr std::uint64_t kBase = 0x401180;

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The smallest executable that has what the reader looks at.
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

Result<FileSites> read(const std::string& bytes) {
  return read_marker_file(memory_file(bytes).get(), {"/app"});
}

FileSites read(Image& image) {
  const auto file = read(image.link());
  REQUIRE_MESSAGE(file, file.error().cause);
  return *file;
}

std::string refusal(const std::string& bytes) {
  const auto file = read(bytes);
  return file ? "accepted" : file.error().cause;
}

}  // namespace

TEST_CASE("a note becomes a site with file offsets") {
  Image image;
  image.mark("first", kCode, "8@%rax -4@$5", kData + 2);
  image.mark("second", kCode + 2);
  const FileSites file = read(image);
  REQUIRE(file.sites.size() == 2);
  CHECK(file.warnings.empty());
  CHECK(file.sites[0].name == "first");
  CHECK(file.sites[0].offset == 0x100);
  CHECK(file.sites[0].semaphore_offset == 0x202);
  CHECK(file.sites[0].operands.size() == 2);
  CHECK(!file.sites[0].semaphore_shadowed);
  CHECK(!file.sites[0].long_nop_follows);
  CHECK(file.sites[1].semaphore_offset == 0);
  CHECK(file.sites[1].long_nop_follows);
}

TEST_CASE("a 10-byte nop that may be padding is not the marker's") {
  const auto follows = [](std::size_t at, const std::string& next) {
    Image image;
    image.code = std::string(at, '\xc3') + image.code.substr(2) + next;
    image.mark("hit", kCode + at);
    return read(image).sites.at(0).long_nop_follows;
  };
  CHECK(follows(4, "\xc3"));
  CHECK(!follows(5, "\xc3"));  // it ends on a 16-byte boundary
  for (const char* nop : {"\x90", "\x66\x90", "\x0f\x1f\x40", "\x66\x66\x2e\x0f\x1f\x84"}) {
    CHECK(!follows(4, nop));
  }
  for (const char* other : {"\x66\x89\xd8", "\x0f\x05"}) CHECK(follows(4, other));
}

TEST_CASE("a moved file shifts site and semaphore, unless the note has no base") {
  Image image;
  image.mark("moved", kCode - 0x1000, "", kData - 0x1000, kBase - 0x1000);
  image.mark("unguarded", kCode + 0x1002, "", 0, kBase + 0x1000);
  image.mark("baseless", kCode + 2, "", 0, 0);
  const FileSites file = read(image);
  REQUIRE(file.sites.size() == 3);
  CHECK(file.warnings.empty());
  CHECK(file.sites[0].address == kCode);
  CHECK(file.sites[0].semaphore_offset == 0x200);
  CHECK(file.sites[1].offset == 0x102);
  CHECK(file.sites[2].offset == 0x102);
}

TEST_CASE("notes that are unsafe to arm are skipped with a warning, and duplicates without") {
  Image image;
  image.loads[0].p_paddr = 0x90;  // a nop's byte in the executable segment, but not in code
  image.mark("good", kCode);
  image.mark("good", kCode);
  image.mark("at_ret", kCode + 1);
  image.mark("in_header", kCode - 0x100 + sizeof(Elf64_Ehdr) + offsetof(Elf64_Phdr, p_paddr));
  image.mark("in_data", kData);
  image.mark("dropped", 0);
  image.mark("folded", kCode, "", kData);
  image.mark("", kCode + 2);
  const FileSites file = read(image);
  CHECK(file.sites.size() == 1);
  REQUIRE(file.warnings.size() == 6);
  CHECK(file.warnings[0].cause ==
        "/app: app:at_ret at 0x401101 is skipped: its note points at no nop instruction");
  CHECK(contains(file.warnings[4].cause, "another semaphore"));
  for (std::uint64_t address = 1; address <= 100; ++address) image.mark("flood", address);
  CHECK(read(image).warnings.back().cause == "/app: 98 more notes have such faults");
}

TEST_CASE("a semaphore that the kernel cannot count is never passed on") {
  for (const std::uint64_t address : {kData + 1, kData + 0x10, kCode}) {  // odd, .bss, code
    Image image;
    image.mark("guarded", kCode, "", address);
    const FileSites file = read(image);
    CHECK(file.sites.at(0).semaphore_offset == 0);
    CHECK(contains(file.warnings.at(0).cause, "may never fire"));
  }
}

TEST_CASE("an earlier writable segment on the same file page shadows a semaphore") {
  Image image;
  image.loads.insert(image.loads.begin() + 1, {PT_LOAD, PF_R | PF_W, 0x1F0, 0x4021F0, 0, 16, 16});
  image.mark("guarded", kCode, "", kData);
  CHECK(read(image).sites.at(0).semaphore_shadowed);
}

TEST_CASE("a symbol that is missing or ambiguous costs only its own argument") {
  Image image;
  image.define("stdout@GLIBC_2.2.5", kData);
  image.define("twice", kData);
  image.define("twice", kData + 4);
  image.define("local", 0, STT_TLS);
  image.mark("hit", kCode, "8@8+stdout(%rip) 4@twice(%rip) 4@gone(%rip) 4@local(%rip) 4@$1");
  const std::vector<Operand> operands = read(image).sites.at(0).operands;
  REQUIRE(operands.size() == 5);
  CHECK(operands[0].displacement == kData + 8 - kCode);
  CHECK(contains(operands[1].problem, "twice is ambiguous"));
  CHECK(contains(operands[2].problem, "gone is stripped"));
  CHECK(operands[3].kind == Operand::Kind::unsupported);
  CHECK(operands[4].kind == Operand::Kind::value);
}

TEST_CASE("sites with the same operands are each as far from a symbol as they are") {
  Image image;
  image.define("count", kData);
  for (const std::uint64_t address : {kCode, kCode + 2})
    image.mark("hit", address, "4@count(%rip)");
  const FileSites file = read(image);
  REQUIRE(file.sites.size() == 2);
  for (const Site& site : file.sites)
    CHECK(site.operands.at(0).displacement == kData - site.address);
}

TEST_CASE("arm64 has its own nop, on a 4-byte boundary") {
  Image image;
  image.header.e_machine = EM_AARCH64;
  image.code = "\x1f\x20\x03\xd5\x90\x1f\x20\x03\xd5";
  for (const std::uint64_t address : {kCode, kCode + 4, kCode + 5})
    image.mark("hit", address, "8@x3");
  const FileSites file = read(image);
  CHECK(file.arch == Arch::arm64);
  REQUIRE(file.sites.size() == 1);
  CHECK(file.sites[0].operands.at(0).base == 3);
}

TEST_CASE("files that cannot be used are refused by name") {
  CHECK(refusal("") == "/app: not an ELF file");
  Image image;
  image.header.e_machine = EM_RISCV;
  CHECK(refusal(image.link()) == "accepted");
  image.mark("hit", kCode);
  CHECK(contains(refusal(image.link()), "not a 64-bit file for x86-64 or arm64"));
  image.header.e_machine = EM_X86_64;
  image.header.e_type = ET_REL;
  CHECK(contains(refusal(image.link()), "not linked"));
  image.header.e_type = ET_DYN;
  const std::string whole = image.link();
  for (std::size_t size = SELFMAG; size < whole.size(); ++size) {
    REQUIRE(contains(refusal(whole.substr(0, size)), "cut short or corrupt"));
  }
  for (int i = 0; i < 65536; ++i) image.mark("hit", kCode);
  CHECK(refusal(image.link()) == "/app: it has 65537 marker sites, and the limit is 65536");
}

TEST_CASE("whatever is damaged, a site is a nop in the file") {
  Image image;
  image.define("table", kData);
  image.define("_Z4mainv", kCode, STT_FUNC);
  image.mark("first", kCode, "8@table(,%rax,8) -4@$5", kData);
  image.mark("second", kCode + 2);
  check_mutations(image.link(), 4000, invariants::of_elf_file);
}

TEST_CASE("the symbolizer takes file offsets, and keeps to a function's size") {
  Image image;
  image.define("__write", kCode, STT_FUNC);
  image.define("write", kCode, STT_FUNC);
  image.define("_ZN4shop3payEi", kCode + 4, STT_FUNC);
  auto symbolizer = elf::Symbolizer::read(memory_file(image.link()).get(), {"/app"});
  REQUIRE(symbolizer);
  CHECK(symbolizer->find(0x101).value().function == "write");
  CHECK(symbolizer->find(0x101).value().offset == 1);
  CHECK(symbolizer->find(0x104).value().function == "shop::pay(int)");
  for (const std::uint64_t offset : {0xFF, 0x102, 0x106, 0x200}) CHECK(!symbolizer->find(offset));
}

TEST_CASE("a name that would demangle to terabytes is left as it is") {
  std::string name = "_Z1f1A1PIS_S_E";  // f(A, P<A, A>, P<P<A, A>, P<A, A>>, ...)
  for (const char level : "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"s) {
    name += "S0_IS"s + level + "_S" + level + "_E";
  }
  Image image;
  image.define(name, kCode, STT_FUNC);
  CHECK(elf::Symbolizer::read(memory_file(image.link()).get(), {"/app"})->find(0x100)->function ==
        name);
}

}  // namespace proctap::usdt
