#include "usdt/marker_file.h"

#include <elf.h>

#include <array>
#include <cstddef>

#include "../elf/image.h"
#include "invariants.h"
#include "memory_file.h"
#include "mutations.h"
#include "usdt/nops.h"

namespace proctap::usdt {
namespace {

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
  for (const char* nop : {"\x90", "\x66\x90", "\x0f\x1f\x40\1", "\x66\x66\x2e\x0f\x1f\x40\1"}) {
    CHECK(!follows(4, nop));
  }
  for (const char* other : {"\x66\x89\xd8", "\x0f\x05"}) CHECK(follows(4, other));
}

TEST_CASE("a nop is known with its size, and only if it is whole") {
  for (const std::string& nop :
       {"\x90"s, "\x66\x66\x90"s, "\x48\x90"s, "\x0f\x1f\0"s, "\x0f\x1f\xc0"s, "\x0f\x1f\x40\0"s,
        "\x48\x0f\x1f\x44\0\0"s, "\x0f\x1f\x05\0\0\0\0"s, "\x0f\x1f\x04\x25\0\0\0\0"s,
        "\x2e\x48\x8d\x74\x26\0"s, "\x66\x66\x66\x66\x66\x66\x2e\x0f\x1f\x84\0\0\0\0\0"s}) {
    CHECK(leading_nop(nop + "\x90\x90", Arch::x86_64) == nop);
    CHECK(leading_nop(nop.substr(0, nop.size() - 1), Arch::x86_64).empty());
  }
  // pause, xchg %eax,%r8d, endbr64, a reserved form, and one that is too long
  for (const std::string& other : {"\xf3\x90"s, "\x41\x90"s, "\xf3\x0f\x1e\xfa"s, "\x0f\x1f\x08"s,
                                   std::string(15, '\x66') + "\x90"}) {
    CHECK(leading_nop(other, Arch::x86_64).empty());
  }
}

TEST_CASE("a long nop with a note is a site of its own, unless a probe there would do harm") {
  Image image;
  image.mark("short", kCode + 2);
  image.mark("long", kCode + 3);
  const FileSites file = read(image);
  REQUIRE(file.sites.size() == 2);
  CHECK(!file.sites[0].long_nop_follows);
  CHECK(file.sites[1].offset == 0x105);  // behind its segment prefix

  const MarkerSource source = marker_source(
      [](std::string_view nop) -> Result<> { return Error{std::to_string(nop.size())}; });
  const auto checked = source(memory_file(image.link()).get(), {"/app"});
  CHECK(checked->sites.size() == 1);
  CHECK(checked->skipped.at(0).flaw == "8");
}

TEST_CASE("notes that code folding has put at one address draw a warning") {
  Image image;
  image.mark("opened", kCode, "4@$1");
  image.mark("closed", kCode, "4@$1");
  image.mark("opened", kCode, "4@$2");
  const FileSites file = read(image);
  CHECK(file.sites.size() == 2);
  REQUIRE(file.warnings.size() == 2);
  CHECK(contains(file.warnings[0].cause,
                 "app:closed at 0x401100 shares its address with app:opened"));
  CHECK(contains(file.warnings[1].cause, "different arguments"));
}

TEST_CASE("a moved file shifts site and semaphore, unless the note has no base") {
  Image image;
  image.mark("moved", kCode - 0x1000, "", kData - 0x1000, kBase - 0x1000);
  image.mark("unguarded", kCode + 0x1002, "", 0, kBase + 0x1000);
  image.mark("baseless", kCode + 2, "", 0, 0);
  const FileSites file = read(image);
  REQUIRE(file.sites.size() == 3);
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
  REQUIRE(file.skipped.size() == 5);
  CHECK(file.skipped[0].flaw == "its note points at no nop instruction");
  CHECK(contains(file.skipped[4].flaw, "another semaphore"));
  for (std::uint64_t address = 1; address <= 100; ++address) image.mark("flood", address);
  CHECK(read(image).warnings.back().cause == "/app: 98 more notes have such faults");
}

TEST_CASE("a semaphore that the kernel cannot count is never passed on") {
  for (const std::uint64_t address : {kData + 1, kData + 0x10, kCode}) {  // odd, .bss, code
    Image image;
    image.mark("guarded", kCode, "", address);
    const FileSites file = read(image);
    CHECK(file.sites.at(0).semaphore_offset == 0);
    CHECK(contains(file.sites.at(0).flaw, "its semaphore"));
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

}  // namespace proctap::usdt
