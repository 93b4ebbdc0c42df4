#include "stacks/module.h"

#include <fcntl.h>

#include <array>

#include "base/clock.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"
#include "elf/symbolizer.h"
#include "stacks/source_index.h"

namespace proctap::stacks {
namespace {

constexpr std::uint64_t kLargestUnwindTable = 64U << 20U;
constexpr std::uint64_t kMostDwarf = 256U << 20U;
constexpr std::size_t kMostPlaces = 16384;
constexpr std::size_t kPlaceSize = 1024;

// Without section headers libdw reads from the table to the end of the file.
std::uint64_t unwind_table_size(const elf::ElfFile& file, std::uint64_t file_size) {
  if (file.sections().empty()) return file_size;
  std::uint64_t size = 0;
  for (const elf::ElfFile::Section& section : file.sections()) {
    if (!file.name_of(section).starts_with(".eh_frame")) continue;
    size += std::min<std::uint64_t>(section.header.sh_size, file_size);
  }
  return size;
}

bool has_dwarf(const elf::ElfFile& file) {
  return file.find(".debug_info") != nullptr || file.find(".zdebug_info") != nullptr;
}

}  // namespace

// All that is read of the file. Whatever is missing or damaged is done without.
class Module::Tables {
 public:
  Tables() = default;
  Tables(int fd, std::uint64_t file_size, const elf::FileOrigin& origin,
         std::vector<Error>& warnings);

  [[nodiscard]] bool is_elf() const { return file_.has_value(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  void describe(Place& place, std::uint64_t back);

 private:
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;
  [[nodiscard]] std::optional<Rule> rule_at(std::uint64_t address, bool is_return_address) const;
  [[nodiscard]] bool begins_frame_record(std::uint64_t offset) const;

  std::optional<elf::ElfFile> file_;
  Owned<Elf, elf_end> elf_;
  Owned<Dwarf_CFI, dwarf_cfi_end> eh_frame_;
  std::optional<elf::Symbolizer> symbols_;
  std::optional<SourceIndex> sources_;
  std::size_t size_ = 0;
};

Module::Tables::Tables(int fd, std::uint64_t file_size, const elf::FileOrigin& origin,
                       std::vector<Error>& warnings) {
  auto file = elf::ElfFile::open(fd);
  if (!file || file->header().e_machine != (kOnArm64 ? EM_AARCH64 : EM_X86_64)) return;
  file_ = std::move(*file);
  if (const std::uint64_t size = unwind_table_size(*file_, file_size);
      size <= kLargestUnwindTable) {
    elf_.reset(elf_begin(fd, ELF_C_READ, nullptr));
    if (elf_) eh_frame_.reset(dwarf_getcfi_elf(elf_.get()));
    size_ += size;
  } else {
    warnings.push_back({origin.path + ": its unwind table is over the limit of 64 MiB, so stacks " +
                            "follow frame pointers there",
                        "build it with -fno-omit-frame-pointer"});
  }

  Fd debug;
  if (!has_dwarf(*file_)) debug = elf::open_debug_file(*file_, origin);
  if (!has_dwarf(*file_) && !debug) {
    auto fetched = elf::fetch_debug_file(file_->build_id());
    if (!fetched) warnings.push_back(fetched.error().within(origin.path));
    if (fetched) debug = std::move(*fetched);
  }
  if (auto symbols = elf::Symbolizer::read(fd, origin, debug.get())) {
    symbols_ = std::move(*symbols);
    size_ += symbols_->size();
  }
  auto dwarf = elf::DwarfFile::open(debug ? debug.get() : fd, origin, kMostDwarf);
  if (!dwarf) {
    warnings.push_back(dwarf.error().within("stacks have no source lines in " + origin.path));
  } else if (*dwarf) {
    size_ += (*dwarf)->size();
    sources_.emplace(std::move(*dwarf));
  }
}

std::optional<std::uint64_t> Module::Tables::address_of(std::uint64_t offset) const {
  for (const GElf_Phdr& load : file_->loads()) {
    if ((load.p_flags & PF_X) != 0 && offset - load.p_offset < load.p_filesz) {
      return offset - load.p_offset + load.p_vaddr;
    }
  }
  return {};
}

std::optional<Rule> Module::Tables::rule_at(std::uint64_t address, bool is_return_address) const {
  if (auto rule = Rule::look_up(eh_frame_.get(), address)) return rule;
  if (!sources_) return {};
  auto rule = Rule::look_up(dwarf_getcfi(sources_->file().get()), address);
  // Go keeps frame pointers. Its .debug_frame knows nothing of those, or of switching stacks.
  const bool is_go = file_->find(".go.buildinfo") != nullptr;
  if (is_go && (is_return_address || !rule || !rule->has_no_frame())) return {};
  return rule;
}

// Whether the instruction is x86-64's `push %rbp`.
bool Module::Tables::begins_frame_record(std::uint64_t offset) const {
  std::array<char, 1> code{};
  return !kOnArm64 && file_->read(offset, code) == "\x55";
}

// `place.offset` is that in the file.
void Module::Tables::describe(Place& place, std::uint64_t back) {
  const std::uint64_t offset = place.offset;
  const auto address = file_ ? address_of(offset - back) : std::nullopt;
  if (!address) return;
  place.rule = rule_at(*address, back != 0);
  // A signal handler returns to code that never called it.
  const std::uint64_t forward = place.rule && place.rule->is_signal_frame ? back : 0;
  if (sources_) place.calls = sources_->calls_at(*address + forward);
  if (place.calls.empty()) place.calls.resize(1);

  const auto symbol = symbols_ ? symbols_->find(offset - back + forward) : std::nullopt;
  place.calls.back().function = symbol ? symbol->function : "";
  if (symbol) place.offset = symbol->offset + back - forward;
  // The frame pointer is still the caller's, and following it would skip the caller.
  if (!place.rule && back == 0 && ((symbol && place.offset == 0) || begins_frame_record(offset))) {
    place.rule = Rule::at_entry();
  }
}

Module::Module(int fd, elf::FileOrigin origin, std::string build_id)
    : fd_(::fcntl(fd, F_DUPFD_CLOEXEC, 0)),
      origin_(std::move(origin)),
      build_id_(std::move(build_id)) {
  ::fstat(fd_.get(), &status_);
}

Module::~Module() = default;

bool Module::has_changed() const {
  struct stat now {};
  if (::fstat(fd_.get(), &now) != 0 || now.st_size != status_.st_size) return true;
  if (nanoseconds_in(now.st_mtim) == nanoseconds_in(status_.st_mtim)) return false;
  const auto file = elf::ElfFile::open(fd_.get());
  return !file || build_id_.empty() || file->build_id() != build_id_;
}

SharedPlace Module::place_at(std::uint64_t offset, bool is_return_address,
                             std::vector<Error>& warnings) {
  const std::uint64_t back = is_return_address ? 1 : 0;
  const std::uint64_t key = offset * 2 + back;
  if (const auto known = places_.find(key); known != places_.end()) return known->second;
  if (!tables_) {
    tables_ = std::make_unique<Tables>(fd_.get(), status_.st_size, origin_, warnings);
    if (has_changed()) tables_ = std::make_unique<Tables>();
  }
  Place place{.file = origin_.path, .offset = offset, .calls = {{}}};
  tables_->describe(place, back);
  if (places_.size() == kMostPlaces) places_.clear();
  return places_[key] = std::make_shared<const Place>(std::move(place));
}

bool Module::is_elf() const { return tables_ && tables_->is_elf(); }

std::size_t Module::size() const {
  return tables_ ? tables_->size() + places_.size() * kPlaceSize : 0;
}

void Module::unload() {
  tables_.reset();
  places_ = {};
}

}  // namespace proctap::stacks
