#include "usdt/marker_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <tuple>

#include "base/errors.h"
#include "elf/elf_file.h"
#include "elf/symbols.h"
#include "proctap/marker.h"
#include "usdt/nops.h"
#include "usdt/operand_parser.h"

namespace proctap::usdt {
namespace {

using namespace std::string_view_literals;

constexpr std::uint32_t kNoteType = 3;
constexpr std::uint64_t kLargestNotes = 16U << 20U;
constexpr std::size_t kMostSites = 65536;
constexpr std::size_t kMostCodeSections = 1024;
constexpr std::size_t kLongestName = 255;
constexpr std::size_t kMostWarnings = 8;
constexpr const char* kFoldingHint = "link without identical code folding (--icf)";

constexpr std::string_view kX86LongNop = "\x66\x2e\x0f\x1f\x84\0\0\0\0\0"sv;

struct MarkerNote {
  std::uint64_t address = 0;
  std::uint64_t base = 0;  // where .stapsdt.base was when the file was linked
  std::uint64_t semaphore = 0;
  std::string_view provider{}, name{}, operands{};
};

std::optional<MarkerNote> decode_note(std::string_view content) {
  std::array<std::uint64_t, 3> addresses{};
  if (content.size() < sizeof addresses) return {};
  std::memcpy(addresses.data(), content.data(), sizeof addresses);
  content.remove_prefix(sizeof addresses);
  MarkerNote note{addresses[0], addresses[1], addresses[2]};
  for (std::string_view* text : {&note.provider, &note.name, &note.operands}) {
    const std::size_t end = content.find('\0');
    if (end == std::string_view::npos) return {};
    *text = content.substr(0, end);
    content.remove_prefix(end + 1);
  }
  for (const std::string_view name : {note.provider, note.name}) {
    if (name.empty() || name.size() > kLongestName) return {};
  }
  return note;
}

Result<Arch> check_kind(const GElf_Ehdr& header) {
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64)) {
    return Error{"its markers cannot be used: it is not a 64-bit file for x86-64 or arm64"};
  }
  if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
    return Error{"its markers have no addresses yet: it is not linked",
                 "name the executable or shared library that is made from it"};
  }
  return header.e_machine == EM_X86_64 ? Arch::x86_64 : Arch::arm64;
}

bool is_shadowed(const elf::ElfFile& file, const GElf_Phdr& home, std::uint64_t offset) {
  static const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return std::any_of(file.loads().begin(), file.loads().end(), [&](const GElf_Phdr& load) {
    return (load.p_flags & PF_W) != 0 && load.p_vaddr < home.p_vaddr && load.p_filesz != 0 &&
           load.p_offset / page <= offset / page &&
           offset / page <= (load.p_offset + load.p_filesz - 1) / page;
  });
}

// Whether `code`, at `address`, starts with a 10-byte nop that is the marker's own. One that may
// be alignment padding will not do: a jump to its start passes it without passing the marker.
bool is_own_long_nop(std::string_view code, std::uint64_t address) {
  if (!code.starts_with(kX86LongNop) || (address + kX86LongNop.size()) % 16 == 0) return false;
  code.remove_prefix(kX86LongNop.size());
  return !code.empty() && leading_nop(code, Arch::x86_64).empty();
}

// The kernel refuses a probe on a 10-byte nop that lies in two pages.
bool long_nop_fits_in_page(std::uint64_t offset) {
  constexpr std::uint64_t kX86Page = 4096;
  return offset % kX86Page + kX86LongNop.size() <= kX86Page;
}

// Turns the notes of one file into sites.
class SiteReader {
 public:
  SiteReader(const elf::ElfFile& file, const elf::FileOrigin& origin, const LongNopCheck& check,
             FileSites& result)
      : file_(file),
        origin_(origin),
        check_(check),
        result_(result),
        base_(file.find(".stapsdt.base")) {
    for (const elf::ElfFile::Section& section : file.sections()) {
      if ((section.header.sh_flags & SHF_EXECINSTR) != 0 && code_.size() < kMostCodeSections) {
        code_.push_back(&section.header);
      }
    }
  }

  void add(std::string_view content) {
    auto note = decode_note(content);
    if (!note) return warn("a malformed marker note is skipped");
    // Tools such as prelink move a file after linking, and leave its notes as they were.
    if (base_ != nullptr && note->base != 0) {
      const std::uint64_t shift = base_->header.sh_addr - note->base;
      note->address += shift;
      if (note->semaphore != 0) note->semaphore += shift;
    }
    Site site{std::string(note->provider), std::string(note->name), note->address};
    const auto [same, is_new] =
        seen_.emplace(std::tuple(note->address, note->provider, note->name), note->operands);
    if (!is_new) {
      if (same->second != note->operands && site.address != 0) {
        warn(site, "has two notes with different arguments, and each hit gets the first's",
             kFoldingHint);
      }
      return;
    }
    if (const auto placed = place_nop(site); !placed) return skip(std::move(site), placed.error());
    if (note->semaphore != 0 && !place_semaphore(site, note->semaphore)) {
      site.flaw = "its semaphore is not an aligned variable in the file's data";
      warn(site, "may never fire: " + site.flaw,
           "define the semaphore in the section .probes, as `dtrace -G` does");
    }
    if (const auto [at, is_first] = first_at_.emplace(site.address, result_.sites.size());
        !is_first) {
      const Site& first = result_.sites[at->second];
      // The kernel keeps one semaphore for an address, and refuses a whole link over a second.
      if (first.semaphore_offset != site.semaphore_offset) {
        return skip(std::move(site),
                    {"a marker with another semaphore has the same address", kFoldingHint});
      }
      warn(site,
           fmt::format("shares its address with {}:{}, so each fires for both", first.provider,
                       first.name),
           kFoldingHint);
    }
    read_operands(site, note->operands);
    result_.sites.push_back(std::move(site));
  }

  void finish() {
    elf::resolve_symbols(file_, origin_, symbols_);
    for (const Unbound& each : unbound_) {
      Site& site = result_.sites[each.site];
      site.operands[each.position] = bind(each.parsed, site);
    }
    // A long nop with a note of its own is another marker.
    for (Site& site : result_.sites) {
      const auto next = seen_.lower_bound({site.address + 1, {}, {}});
      if (next != seen_.end() && std::get<0>(next->first) == site.address + 1)
        site.long_nop_follows = false;
    }
    if (warnings_ > kMostWarnings) {
      result_.warnings.push_back({fmt::format("{}: {} more notes have such faults", origin_.path,
                                              warnings_ - kMostWarnings)});
    }
  }

 private:
  struct Unbound {
    std::size_t site;
    std::size_t position;
    ParsedOperand parsed;
  };

  void warn(std::string cause, std::string hint = {}) {
    if (++warnings_ > kMostWarnings) return;
    result_.warnings.push_back(Error{std::move(cause), std::move(hint)}.within(origin_.path));
  }

  void warn(const Site& site, std::string_view what, std::string hint = {}) {
    warn(fmt::format("{}:{} at {:#x} {}", site.provider, site.name, site.address, what),
         std::move(hint));
  }

  void skip(Site site, const Error& why) {
    warn(site, "is skipped: " + why.cause, why.hint);
    site.flaw = why.cause;
    result_.skipped.push_back(std::move(site));
  }

  // The section matters too: a note for dropped code points near address 0, and some linkers put
  // the headers and constants there into the executable segment.
  Result<> place_nop(Site& site) const {
    const auto no_nop = [] {
      return Error{"its note points at no nop instruction",
                   "the linker dropped that code, or the file was changed after linking"};
    };
    const GElf_Phdr* load = file_.load_holding(site.address, 1, PF_X);
    const bool in_code = std::any_of(code_.begin(), code_.end(), [&](const GElf_Shdr* section) {
      return site.address >= section->sh_addr && site.address - section->sh_addr < section->sh_size;
    });
    if (load == nullptr || !in_code) return no_nop();
    site.offset = site.address - load->p_vaddr + load->p_offset;
    std::array<char, 32> buffer{};  // both nops, and the instruction after them
    const std::string_view code = file_.read(site.offset, buffer);
    const std::string_view nop = leading_nop(code, result_.arch);
    if (nop.empty() || file_.load_holding(site.address, nop.size(), PF_X) != load) return no_nop();
    if (result_.arch == Arch::arm64) return site.offset % nop.size() == 0 ? Result<>() : no_nop();
    if (nop.size() > 1) return fit_long_nop(site, nop);
    site.long_nop_follows =
        is_own_long_nop(code.substr(1), site.address + 1) && long_nop_fits_in_page(site.offset + 1);
    return {};
  }

  // The kernel refuses most instructions with a segment prefix, so the probe moves behind it. The
  // processor ignores the prefixes of a breakpoint, and the rest is a nop that ends where it did.
  Result<> fit_long_nop(Site& site, std::string_view nop) const {
    const std::size_t skipped = nop.substr(0, nop.find_first_not_of("\x66\x2e")).rfind('\x2e') + 1;
    site.address += skipped;
    site.offset += skipped;
    return check_ ? check_(nop.substr(skipped)) : Result<>();
  }

  bool place_semaphore(Site& site, std::uint64_t address) const {
    const GElf_Phdr* load = file_.load_holding(address, sizeof(std::uint16_t), PF_W);
    if (load == nullptr) return false;
    const std::uint64_t offset = address - load->p_vaddr + load->p_offset;
    if (offset % sizeof(std::uint16_t) != 0) return false;
    site.semaphore_offset = offset;
    site.semaphore_shadowed = is_shadowed(file_, *load, offset);
    return true;
  }

  void read_operands(Site& site, std::string_view text) {
    // Generated markers, such as Erlang's thousand, come in runs with the same operands.
    if (text == repeatable_) {
      site.operands = result_.sites.back().operands;
      return;
    }
    repeatable_ = text;
    auto texts = split_operands(text, kMaxArguments + 1);
    if (texts.size() > kMaxArguments) {
      texts.pop_back();
      warn(site, "has more than 12 arguments: the rest are left out");
    }
    site.operands.reserve(texts.size());
    for (const std::string_view each : texts) {
      ParsedOperand parsed = parse_operand(each, result_.arch);
      if (!parsed.symbol.empty()) {
        repeatable_.reset();
        symbols_.try_emplace(parsed.symbol);
        unbound_.push_back({result_.sites.size(), site.operands.size(), parsed});
      }
      site.operands.push_back(std::move(parsed.operand));
    }
  }

  [[nodiscard]] Operand bind(const ParsedOperand& parsed, const Site& site) const {
    const auto [state, address] = symbols_.at(parsed.symbol);
    if (state == elf::SymbolAddress::State::found) {
      return bind_symbol(parsed, {address, site.address, file_.header().e_type == ET_DYN},
                         result_.arch);
    }
    std::string_view why = "is stripped, and no debug file has it";
    if (parsed.symbol.starts_with(".L")) why = "is a label that the assembler did not keep";
    if (state == elf::SymbolAddress::State::ambiguous) why = "is ambiguous: several have that name";
    return unsupported(parsed.operand, fmt::format("the symbol {} {}", parsed.symbol, why));
  }

  const elf::ElfFile& file_;
  const elf::FileOrigin& origin_;
  const LongNopCheck& check_;
  FileSites& result_;
  const elf::ElfFile::Section* base_;
  std::vector<const GElf_Shdr*> code_;
  // The operands of each note, by its address, provider and name.
  std::map<std::tuple<std::uint64_t, std::string_view, std::string_view>, std::string_view> seen_;
  std::map<std::uint64_t, std::size_t> first_at_;  // by address: the position of its first site
  elf::SymbolAddresses symbols_;
  std::vector<Unbound> unbound_;
  std::optional<std::string_view> repeatable_;  // the last site's operands, if without symbols
  std::size_t warnings_ = 0;
};

// The content of each marker note. A linker script can leave them in several sections.
Result<std::vector<std::string_view>> marker_notes(const elf::ElfFile& file) {
  std::vector<std::string_view> contents;
  std::uint64_t allowance = kLargestNotes;
  for (const elf::ElfFile::Section& section : file.sections()) {
    if (section.header.sh_type != SHT_NOTE || file.name_of(section) != ".note.stapsdt") continue;
    const auto notes = file.notes(section, allowance);
    PROCTAP_TRY(notes);
    allowance -= section.header.sh_size;
    for (const elf::ElfFile::Note& note : *notes) {
      if (note.owner == "stapsdt" && note.type == kNoteType) contents.push_back(note.content);
    }
  }
  if (contents.size() > kMostSites) {
    return Error{
        fmt::format("it has {} marker sites, and the limit is {}", contents.size(), kMostSites)};
  }
  return contents;
}

Result<FileSites> read_sites(int fd, const elf::FileOrigin& origin, const LongNopCheck& check) {
  const auto file = elf::ElfFile::open(fd);
  PROCTAP_TRY(file);
  const auto notes = marker_notes(*file);
  PROCTAP_TRY(notes);
  const auto arch = check_kind(file->header());
  FileSites result{arch ? *arch : Arch{}, file->build_id()};
  if (notes->empty()) return result;
  PROCTAP_TRY(arch);
  result.sites.reserve(notes->size());
  SiteReader reader(*file, origin, check, result);
  for (const std::string_view content : *notes) reader.add(content);
  reader.finish();
  return result;
}

}  // namespace

MarkerSource marker_source(LongNopCheck check) {
  return [check = std::move(check)](int fd, const elf::FileOrigin& origin) -> Result<FileSites> {
    auto result = read_sites(fd, origin, check);
    if (!result) return result.error().within(origin.path);
    return result;
  };
}

Result<FileSites> read_marker_file(int fd, const elf::FileOrigin& origin) {
  return marker_source({})(fd, origin);
}

}  // namespace proctap::usdt
