#include "functions/file_code.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace proctap::functions {
namespace {

constexpr std::uint64_t kLargestFunction = 1U << 20U;
constexpr std::uint64_t kLargestTable = 256U << 20U;
constexpr std::size_t kLongestImport = 256;
constexpr std::size_t kMostResolverParts = 4;
// Many functions can jump into one large one, which is decoded for each.
constexpr std::size_t kMostDecoded = 4'000'000;

// Zeros if it is not all there.
template <typename T>
T value_at(std::string_view bytes, std::uint64_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  }
  return value;
}

// The start of an FDE, as every linker writes it for these two architectures.
struct FrameEntry {
  std::uint32_t length, cie;
  std::int32_t start;  // from this field
  std::uint32_t size;
  std::uint8_t augmentation_size;  // not 0 if it points at a table of landing pads
};

}  // namespace

FileCode::FileCode(int fd, const elf::ElfFile& file, Arch arch, std::span<const Symbol> symbols)
    : file_(file), arch_(arch), elf_(elf_begin(fd, ELF_C_READ, nullptr)) {
  frames_.reset(dwarf_getcfi_elf(elf_.get()));
  read_frame_extents();
  for (const Symbol& symbol : symbols) {
    if (symbol.size == 0) continue;
    Extent& extent = extents_[symbol.address];
    extent = {symbol.address, std::max(extent.size, symbol.size), extent.has_landing_pads};
  }
}

// An entry counts if .eh_frame_hdr gives it the same start, which shows that it was read rightly.
// Static programs may lack that index, and then only tell which symbols have landing pads.
void FileCode::read_frame_extents() {
  const auto* section = file_.find(".eh_frame");
  if (section == nullptr) return;
  const auto frames = file_.content(*section, kLargestTable);
  if (!frames) return;
  std::vector<std::uint64_t> indexed;
  if (const auto* index = file_.find(".eh_frame_hdr")) {
    const auto table = file_.content(*index, kLargestTable);
    for (std::size_t at = 12; table && at + 8 <= table->size(); at += 8) {
      indexed.push_back(index->header.sh_addr + value_at<std::int32_t>(*table, at));
    }
    std::ranges::sort(indexed);
  }
  for (std::uint64_t at = 0; at < frames->size();) {
    const auto entry = value_at<FrameEntry>(*frames, at);
    const std::uint64_t start =
        section->header.sh_addr + at + offsetof(FrameEntry, start) + entry.start;
    // A signal trampoline's entry begins a byte before its code.
    const std::string_view kind = elf::string_at(*frames, at + 4 - entry.cie + 9);
    if (entry.cie != 0 && kind.starts_with('z') && kind.find('S') == std::string_view::npos) {
      const bool is_sure = std::ranges::binary_search(indexed, start);
      extents_[start] = {start, is_sure ? entry.size : 0, entry.augmentation_size != 0};
    }
    at += sizeof entry.length + entry.length;
  }
}

const elf::ElfFile::Section* FileCode::code_section(std::uint64_t address) const {
  for (const auto& section : file_.sections()) {
    const GElf_Shdr& header = section.header;
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && address - header.sh_addr < header.sh_size) {
      return &section;
    }
  }
  return nullptr;
}

std::optional<std::uint64_t> FileCode::offset_of(std::uint64_t address) const {
  const GElf_Phdr* load = file_.load_holding(address, 1, PF_X);
  if (load == nullptr || code_section(address) == nullptr) return {};
  return address - load->p_vaddr + load->p_offset;
}

bool FileCode::is_over_limit() const { return decoded_ > kMostDecoded; }

std::vector<Instruction> FileCode::decode(const Extent& extent) const {
  if (is_over_limit()) return {};
  std::vector<Instruction> instructions = read_instructions(extent);
  decoded_ += instructions.size();
  return instructions;
}

std::vector<Instruction> FileCode::read_instructions(const Extent& extent) const {
  const auto offset = offset_of(extent.start);
  const std::uint64_t size = std::min(extent.size, kLargestFunction);
  if (!offset || file_.load_holding(extent.start, size, PF_X) == nullptr) return {};
  std::string buffer(size, '\0');
  const std::string_view bytes = file_.read(*offset, buffer);
  return arch_ == Arch::x86_64 ? decode_x86(bytes, extent.start)
                               : decode_arm64(bytes, extent.start);
}

std::optional<Extent> FileCode::extent_at(std::uint64_t address) const {
  auto after = extents_.upper_bound(address);
  if (after == extents_.begin() || !(--after)->second.holds(address) || is_stub(address)) return {};
  return after->second;
}

bool FileCode::is_stub(std::uint64_t address) const {
  const auto* section = code_section(address);
  return section != nullptr &&
         (file_.name_of(*section).starts_with(".plt") || file_.name_of(*section) == ".iplt");
}

bool FileCode::has_frame_at(std::uint64_t address) const {
  Dwarf_Frame* found = nullptr;
  if (!frames_ || dwarf_cfi_addrframe(frames_.get(), address, &found) != 0) return false;
  const Owned<Dwarf_Frame, std::free> frame(found);
  Dwarf_Op* rule = nullptr;
  std::size_t length = 0;
  if (dwarf_frame_cfa(found, &rule, &length) != 0 || length != 1 || rule->atom != DW_OP_bregx) {
    return false;
  }
  return from_dwarf_number(arch_, rule->number) != stack_pointer(arch_) ||
         rule->number2 != static_cast<Dwarf_Word>(pushed_by_call(arch_));
}

const std::vector<Elf64_Rela>& FileCode::relocations() const {
  if (relocations_) return *relocations_;
  std::vector<Elf64_Rela>& all = relocations_.emplace();
  for (const char* name : {".rela.dyn", ".rela.plt"}) {
    const auto* section = file_.find(name);
    if (section == nullptr) continue;
    const auto table = file_.content(*section, kLargestTable);
    for (std::size_t at = 0; table && at < table->size(); at += sizeof(Elf64_Rela)) {
      all.push_back(value_at<Elf64_Rela>(*table, at));
    }
  }
  std::ranges::sort(all, {}, &Elf64_Rela::r_offset);
  return all;
}

// The address in this file that the loader puts in a slot of the global offset table, or 0.
std::uint64_t FileCode::relocated_value(std::uint64_t slot) const {
  const auto* names = file_.find(".dynsym");
  if (names == nullptr) return 0;
  const auto found = std::ranges::lower_bound(relocations(), slot, {}, &Elf64_Rela::r_offset);
  if (found == relocations().end() || found->r_offset != slot) return 0;
  std::array<char, sizeof(Elf64_Sym)> buffer{};
  const std::uint64_t symbol = ELF64_R_SYM(found->r_info) * buffer.size();
  return value_at<Elf64_Sym>(file_.read(names->header.sh_offset + symbol, buffer), 0).st_value +
         found->r_addend;
}

std::map<std::uint64_t, std::string> FileCode::imports() const {
  const auto* table = file_.find(".dynsym");
  const auto* texts = file_.find(".dynstr");
  if (table == nullptr || texts == nullptr) return {};
  const auto symbols = file_.symbols(*table, kLargestTable);
  const auto names = file_.content(*texts, kLargestTable);
  std::map<std::uint64_t, std::string> found;
  for (const Elf64_Rela& each : relocations()) {
    const std::size_t index = ELF64_R_SYM(each.r_info);
    if (!symbols || !names || index == 0 || index >= symbols->size()) continue;
    const Elf64_Sym& symbol = (*symbols)[index];
    if (symbol.st_shndx != SHN_UNDEF) continue;
    found.emplace(each.r_offset, elf::string_at(*names, symbol.st_name).substr(0, kLongestImport));
  }
  return found;
}

std::uint64_t FileCode::slot_of_stub(std::uint64_t address) const {
  if (!is_stub(address)) return 0;
  const auto [known, is_new] = stub_slots_.try_emplace(address);
  if (is_new) {
    const std::vector<Instruction> stub = read_instructions({address, kLongestStub});
    const auto load = std::ranges::find(stub, true, &Instruction::loads_reference);
    if (load != stub.end()) known->second = load->reference;
  }
  return known->second;
}

std::uint64_t FileCode::behind_stub(std::uint64_t address) const {
  const std::uint64_t slot = slot_of_stub(address);
  if (slot == 0) return 0;
  const auto [known, is_new] = behind_slots_.try_emplace(slot);
  if (is_new) known->second = relocated_value(slot);
  return known->second;
}

std::uint64_t FileCode::pointer_at(std::uint64_t address) const {
  std::array<char, sizeof(std::uint64_t)> buffer{};
  const GElf_Phdr* load = file_.load_holding(address, buffer.size(), PF_R);
  if (load == nullptr) return 0;
  return value_at<std::uint64_t>(file_.read(address - load->p_vaddr + load->p_offset, buffer), 0);
}

std::optional<std::uint64_t> FileCode::loaded_pointer_at(std::uint64_t address) const {
  if (!std::ranges::binary_search(relocations(), address, {}, &Elf64_Rela::r_offset)) {
    return pointer_at(address);
  }
  const std::uint64_t value = relocated_value(address);
  return value != 0 ? std::optional(value) : std::nullopt;
}

// They are the functions whose addresses the resolver takes, or a function that it calls does.
std::vector<Extent> FileCode::implementations(std::uint64_t resolver) const {
  std::map<std::uint64_t, Extent> found;
  std::vector<std::uint64_t> parts{resolver};
  for (std::size_t i = 0; i < std::min(parts.size(), kMostResolverParts); ++i) {
    const auto part = extent_at(parts[i]);
    if (!part) continue;
    for (const Instruction& each : decode(*part)) {
      if (i == 0 && each.target != 0 && !part->holds(each.target)) parts.push_back(each.target);
      const std::uint64_t address =
          each.loads_reference ? relocated_value(each.reference) : each.reference;
      if (const auto extent = extent_at(address); extent && extent->start == address) {
        found.emplace(address, *extent);
      }
    }
  }
  std::vector<Extent> extents;
  extents.reserve(found.size());
  for (const auto& [address, extent] : found) extents.push_back(extent);
  return extents;
}

}  // namespace proctap::functions
