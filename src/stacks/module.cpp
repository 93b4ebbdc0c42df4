#include "stacks/module.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>

#include "base/clock.h"
#include "base/in_root.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"
#include "elf/symbolizer.h"
#include "stacks/source_index.h"
#include "target/procfs.h"

namespace proctap::stacks {
namespace {

constexpr std::uint64_t kLargestUnwindTable = 64U << 20U;
constexpr std::uint64_t kMostDwarf = 256U << 20U;
constexpr std::size_t kMostPlaces = 16384;
// For each byte of an unwind table: libdw keeps the entries that it has decoded beside it.
constexpr std::size_t kUnwindTableGrowth = 4;
// A module that has served so many is worth reading anew, to be rid of what it no longer needs.
constexpr std::uint64_t kLookupsForReload = 100'000;
// The code at a program's entry point makes its one call within so many bytes.
constexpr std::uint64_t kEntryCodeSize = 64;

// What libdw would read. Without a section of that very name it follows the program header, and
// reads the whole file.
std::uint64_t unwind_table_size(const elf::ElfFile& file, std::uint64_t file_size) {
  if (file.find(".eh_frame") == nullptr) return file.has_unwind_segment() ? file_size : 0;
  std::uint64_t size = 0;
  for (const elf::ElfFile::Section& section : file.sections()) {
    if (!file.name_of(section).starts_with(".eh_frame")) continue;
    size += std::min<std::uint64_t>(section.header.sh_size, file_size);
  }
  return size;
}

// With an allowance for each allocation, and for its entry among the others.
std::size_t size_of(const Place& place) {
  constexpr std::size_t kAllocation = 32;
  std::size_t size = sizeof(Place) + place.file.capacity() + 6 * kAllocation;
  size += place.calls.capacity() * sizeof(Call);
  for (const Call& call : place.calls) {
    size += call.function.capacity() + call.source.capacity() + 2 * kAllocation;
  }
  if (!place.rule) return size;
  size += place.rule->frame_address.capacity() * sizeof(Operation) +
          place.rule->saved.capacity() * sizeof(Rule::Saved);
  for (const Rule::Saved& each : place.rule->saved) {
    size += each.where.capacity() * sizeof(Operation) + kAllocation;
  }
  return size;
}

}  // namespace

// All that is read of the file. Whatever is missing or damaged is done without.
class Module::Tables {
 public:
  Tables() = default;
  Tables(int fd, std::uint64_t file_size, const elf::FileOrigin& origin,
         std::vector<Error>& warnings);

  [[nodiscard]] bool is_elf() const { return file_.has_value(); }
  [[nodiscard]] bool has_sources() const { return sources_.has_value(); }
  [[nodiscard]] bool are_sources_cut() const { return sources_ && sources_->is_cut(); }
  [[nodiscard]] std::size_t size() const;
  // Drops the part that stacks need least, and returns what they now lack.
  std::string_view drop_a_part();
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
  std::size_t eh_frame_size_ = 0;
  bool is_go_ = false;
};

Module::Tables::Tables(int fd, std::uint64_t file_size, const elf::FileOrigin& origin,
                       std::vector<Error>& warnings) {
  auto file = elf::ElfFile::open(fd);
  if (!file || file->header().e_machine != (kOnArm64 ? EM_AARCH64 : EM_X86_64)) return;
  file_ = std::move(*file);
  is_go_ = file_->find(".go.buildinfo") != nullptr;
  const std::uint64_t size = unwind_table_size(*file_, file_size);
  if (size > kLargestUnwindTable) {
    warnings.push_back({origin.path + ": its unwind table is over the limit of 64 MiB, so stacks " +
                            "follow frame pointers there",
                        "build it with -fno-omit-frame-pointer"});
  } else if (size > 0 && file_->has_plain_names()) {
    elf_.reset(elf_begin(fd, ELF_C_READ, nullptr));
    if (elf_) eh_frame_.reset(dwarf_getcfi_elf(elf_.get()));
    eh_frame_size_ = size * kUnwindTableGrowth;
  }

  Fd debug;
  if (!file_->has_dwarf()) debug = elf::open_debug_file(*file_, origin);
  if (!file_->has_dwarf() && !debug) {
    auto fetched = elf::fetch_debug_file(file_->build_id());
    if (!fetched) warnings.push_back(fetched.error().within(origin.path));
    if (fetched) debug = std::move(*fetched);
  }
  if (auto symbols = elf::Symbolizer::read(fd, origin, debug.get())) {
    symbols_ = std::move(*symbols);
  }
  auto dwarf = elf::DwarfFile::open(debug ? debug.get() : fd, origin, kMostDwarf);
  if (!dwarf) {
    Error why = dwarf.error().within("stacks have no source lines in " + origin.path);
    if (why.hint.empty()) why.hint = "build it with -g1, which keeps lines and inlined functions";
    warnings.push_back(std::move(why));
  } else if (*dwarf) {
    sources_.emplace(std::move(*dwarf));
  }
}

std::size_t Module::Tables::size() const {
  return eh_frame_size_ + (symbols_ ? symbols_->size() : 0) + (sources_ ? sources_->size() : 0);
}

std::string_view Module::Tables::drop_a_part() {
  if (sources_) {
    sources_.reset();
    return "source lines";
  }
  if (symbols_) {
    symbols_.reset();
    return "names";
  }
  eh_frame_.reset();
  elf_.reset();
  eh_frame_size_ = 0;
  return "unwind table";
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
  if (is_go_ && (is_return_address || !rule || !rule->has_no_frame())) return {};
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
  place.may_be_outermost = is_go_ || *address - file_->header().e_entry < kEntryCodeSize;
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
    place.is_rule_guessed = true;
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

void Module::load(std::int32_t pid, std::vector<Error>& warnings) {
  elf::FileOrigin origin = origin_;
  if (!is_reachable_root(origin.root)) origin.root = target::root_of(target::live_thread(pid));
  tables_ = std::make_unique<Tables>(fd_.get(), status_.st_size, origin, warnings);
  if (has_changed()) tables_ = std::make_unique<Tables>();
  if (is_elf() && !tables_->has_sources() && !is_reachable_root(origin.root)) ended_pid_ = pid;
}

SharedPlace Module::place_at(std::uint64_t offset, bool is_return_address, std::int32_t pid,
                             std::vector<Error>& warnings) {
  if (ended_pid_ && std::exchange(*ended_pid_, pid) != pid && target::is_alive(pid)) unload();
  ++lookups_;
  const std::uint64_t back = is_return_address ? 1 : 0;
  const std::uint64_t key = offset * 2 + back;
  if (const auto known = places_.find(key); known != places_.end()) return known->second;
  const bool was_cut = tables_ && tables_->are_sources_cut();
  if (!tables_) load(pid, warnings);
  Place place{.file = origin_.path, .offset = offset, .calls = {{}}};
  tables_->describe(place, back);
  if (!was_cut && tables_->are_sources_cut()) {
    warnings.push_back(
        {fmt::format("stacks lack some source lines in {}: its debug information "
                     "has too many units or ranges, or a line table over 8 MiB or with "
                     "very long paths",
                     origin_.path),
         "build it with -g1, or from smaller source files"});
  }
  if (places_.size() == kMostPlaces) forget_places();
  places_size_ += size_of(place);
  return places_[key] = std::make_shared<const Place>(std::move(place));
}

bool Module::is_elf() const { return tables_ && tables_->is_elf(); }

std::size_t Module::size() const { return tables_ ? tables_->size() + places_size_ : 0; }

void Module::forget_places() {
  places_ = decltype(places_)();
  places_size_ = 0;
}

void Module::unload() {
  tables_.reset();
  forget_places();
  lookups_ = 0;
  ended_pid_.reset();
}

void Module::shrink(std::vector<Error>& warnings) {
  if (!places_.empty()) {
    forget_places();
  } else if (lookups_ >= kLookupsForReload) {
    unload();
  } else {
    warnings.push_back({fmt::format("stacks have no {} in {}: the files of one stack take more "
                                    "memory than is allowed for symbols",
                                    tables_->drop_a_part(), origin_.path),
                        "build them with -g1, or strip the symbols that are not needed"});
  }
}

}  // namespace proctap::stacks
