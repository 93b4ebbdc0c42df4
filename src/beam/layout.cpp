#include "beam/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/errors.h"
#include "beam/releases.h"

namespace proctap::beam {
namespace {

using functions::Instruction;
using Numbers = std::set<std::uint64_t>;

constexpr std::string_view kBannerStart = "Erlang/OTP ";
constexpr std::uint64_t kLargestPort = 1024;
constexpr std::uint64_t kCacheLine = 64;

std::uint64_t start_of_code(const elf::ElfFile& file) {
  std::uint64_t start = UINT64_MAX;
  for (const GElf_Phdr& load : file.loads()) {
    if ((load.p_flags & PF_X) != 0) start = std::min(start, load.p_vaddr);
  }
  return start;
}

// The format of erlang:system_info(system_version) has the release and the kind of build.
std::optional<std::string> banner_among(const Image& vm, std::span<const std::uint64_t> addresses) {
  for (const std::uint64_t address : addresses) {
    std::string text = vm.text_at(address);
    if (text.starts_with(kBannerStart) && text.find("[erts-") != std::string::npos) return text;
  }
  return {};
}

Result<const Release*> release_of(const Image& vm) {
  auto banner = banner_among(vm, vm.data_holding(kBannerStart));
  // Nothing writes it, so the compiler may have made it a constant.
  if (!banner) banner = banner_among(vm, vm.constants_holding(kBannerStart));
  if (!banner) return Error{"it does not say which release of OTP it is"};
  unsigned otp = 0;
  std::from_chars(banner->data() + kBannerStart.size(), banner->data() + banner->size(), otp);
  const auto* release = std::ranges::find(kReleases, otp, &Release::otp);
  if (release == kReleases.end()) {
    return Error{fmt::format("it is OTP {}, and this proctap knows {} to {}", otp,
                             kReleases.front().otp, kReleases.back().otp)};
  }
  if (banner->find("[debug-compiled]") != std::string::npos) {
    return Error{fmt::format("it is a debug build of OTP {}, whose ports are different", otp)};
  }
  return release;
}

Numbers offsets_in(std::span<const Instruction> code) {
  Numbers offsets;
  for (const Instruction& each : code) {
    if (each.offset != 0) offsets.insert(each.offset);
  }
  return offsets;
}

// Each of the three reads the port's state and one other member. The name and the driver's data lie
// between those.
std::optional<std::uint16_t> offset_of_owner(const Image& vm, const PortOffsets& port) {
  const Numbers for_owner = offsets_in(vm.instructions_of("driver_connected"));
  const Numbers for_caller = offsets_in(vm.instructions_of("driver_caller"));
  const Numbers for_driver = offsets_in(vm.instructions_of("driver_lock_driver"));
  for (const std::uint64_t owner : for_owner) {
    const std::uint64_t state = owner + port.state;
    if (state + sizeof(std::uint64_t) <= kLargestPort && for_owner.contains(state) &&
        for_caller.contains(state) && for_caller.contains(owner + port.caller) &&
        for_driver.contains(owner + port.driver)) {
      return static_cast<std::uint16_t>(owner);
    }
  }
  return {};
}

// A lookup reads a table's array and its mask. That needs no symbol, which a stripped VM lacks from
// OTP 29 on. The kernel checks what it finds there.
std::optional<std::uint32_t> table_used_by(const Image& vm, std::string_view lookup,
                                           const Release& release) {
  const Numbers variables = vm.variables_in(vm.instructions_of(lookup));
  std::vector<std::uint64_t> tables;
  for (const std::uint64_t each : variables) {
    if (each % kCacheLine == 0 && variables.contains(each + release.mask_in_table)) {
      tables.push_back(each - start_of_code(vm.file()));
    }
  }
  if (tables.size() != 1 || tables[0] == 0 || tables[0] > UINT32_MAX) return {};
  return static_cast<std::uint32_t>(tables[0]);
}

}  // namespace

// As the kernel's ELF loader works them out.
BeamVm identify_vm(const elf::ElfFile& file) {
  std::uint64_t code_end = 0;
  std::uint64_t data_start = 0;
  std::uint64_t data_end = 0;
  for (const GElf_Phdr& load : file.loads()) {
    if ((load.p_flags & PF_X) != 0) code_end = std::max(code_end, load.p_vaddr + load.p_filesz);
    data_start = std::max(data_start, load.p_vaddr);
    data_end = std::max(data_end, load.p_vaddr + load.p_filesz);
  }
  const auto from_code = [start = start_of_code(file)](std::uint64_t address) {
    return static_cast<std::uint32_t>(address - start);
  };
  return {from_code(code_end), from_code(data_start), from_code(data_end)};
}

Result<BeamLayout> read_layout(const Image& vm) {
  PROCTAP_TRY(vm.check_size());
  const auto found = release_of(vm);
  PROCTAP_TRY(found);
  const Release& release = **found;
  const auto owner = offset_of_owner(vm, release.port);
  if (!owner) {
    return Error{fmt::format("its ports are not laid out as OTP {}'s usually are", release.otp)};
  }
  const auto at = [&](std::uint16_t offset) { return static_cast<std::uint16_t>(*owner + offset); };
  BeamLayout layout{.owner = *owner,
                    .caller = at(release.port.caller),
                    .name = at(release.port.name),
                    .driver = at(release.port.driver),
                    .data = at(release.port.data),
                    .state = at(release.port.state),
                    .entry_in_driver = release.entry_in_driver,
                    .id_bits = release.id_bits,
                    .pid_number_bits = release.pid_number_bits,
                    .mask_in_table = release.mask_in_table};
  if (release.mask_in_table == 0) return layout;
  const auto processes = table_used_by(vm, "enif_is_process_alive", release);
  const auto ports = table_used_by(vm, "enif_is_port_alive", release);
  if (!processes || !ports) {
    return Error{fmt::format("its tables of ids are not where OTP {} usually shows them to be",
                             release.otp)};
  }
  layout.process_table = *processes;
  layout.port_table = *ports;
  return layout;
}

}  // namespace proctap::beam
