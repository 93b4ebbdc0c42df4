#include "beam/beam_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "beam/callback_sites.h"
#include "beam/io_sites.h"
#include "beam/layout.h"

namespace proctap::beam {
namespace {

// A VM exports the first for its drivers, and finds a driver by the second.
constexpr std::string_view kVmSymbol = "driver_connected";
constexpr std::string_view kDriverSymbol = "driver_init";
// Other programs' plugins can have a driver_init too, but call none of these.
constexpr std::array<std::string_view, 5> kDriverApi{
    "driver_alloc", "driver_output", "driver_select", "erl_drv_", "set_port_control_flags"};
constexpr std::uint64_t kLargestNames = 64U << 20U;
constexpr std::uint64_t kMostInSegments = 256U << 20U;

// Those that a file exports or imports. Every file that a target maps is asked, so this is quick.
std::string dynamic_names(const elf::ElfFile& file) {
  const GElf_Ehdr& header = file.header();
  const auto* section = file.find(".dynstr");
  if (section == nullptr || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB ||
      (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64)) {
    return {};
  }
  const auto names = file.content(*section, kLargestNames);
  return names ? *names : "";
}

bool mentions(std::string_view names, std::string_view name) {
  return names.find(name) != std::string_view::npos;
}

void refuse(const BeamQuery& query, const std::string& why, FileSites& file) {
  const auto skip = [&](const char* provider, std::string name) {
    file.skipped.push_back(
        {.provider = provider,
         .name = std::move(name),
         .flaw = why,
         .beam = BeamSite{.stands_in = std::string_view(provider) == kErlangProvider}});
  };
  for (const CallbackKind& kind : kCallbackKinds) {
    if (!query.drivers || !kind.has_marker) continue;
    skip(kErlangProvider, fmt::format("{}{}", kDriverMarkerPrefix, kind.name));
  }
  if (query.callbacks) skip(kBeamProvider, "callback");
  if (query.io) skip(kBeamProvider, kIoMarker);
}

void add_vm_sites(const Image& image, BeamQuery query, const std::string& path, FileSites& file) {
  BeamVm& vm = file.beam_vm.emplace(identify_vm(image.file));
  vm.has_markers = std::ranges::any_of(file.sites, [](const Site& site) {
    return site.provider == kErlangProvider && site.name.starts_with(kDriverMarkerPrefix);
  });
  if (vm.has_markers) query.drivers = false;
  const auto layout = read_layout(image);
  if (!layout) {
    return refuse(query, "the VM's drivers cannot be probed: " + layout.error().cause, file);
  }
  vm.layout = *layout;
  const std::vector<Driver> drivers = find_drivers(image, true);
  add_callback_sites(image, drivers, query, path, file);
  if (query.io) add_io_sites(image, drivers, path, file);
}

void add_driver_sites(const Image& image, std::string_view names, BeamQuery query,
                      const std::string& path, FileSites& file) {
  query.io = false;
  const std::vector<Driver> drivers = find_drivers(image, false);
  if (!drivers.empty()) return add_callback_sites(image, drivers, query, path, file);
  if (std::ranges::any_of(kDriverApi, [&](auto name) { return mentions(names, name); })) {
    refuse(query, "the driver fills in its table of callbacks only when it is loaded", file);
  }
}

// Segments can overlap, so the size of the file is no bound for them.
bool has_too_large_segments(const elf::ElfFile& file) {
  std::uint64_t room = kMostInSegments;
  for (const GElf_Phdr& segment : file.loads()) {
    if (segment.p_filesz > room) return true;
    room -= segment.p_filesz;
  }
  return false;
}

void add_beam_sites(int fd, const std::string& path, const BeamQuery& query, FileSites& file) {
  const auto own = elf::ElfFile::open(fd);
  const std::string names = own ? dynamic_names(*own) : "";
  if (!mentions(names, kVmSymbol) && !mentions(names, kDriverSymbol)) return;
  if (has_too_large_segments(*own)) {
    return refuse(query, "its segments have over 256 MiB, more than any VM's or driver's", file);
  }
  const std::vector<functions::Symbol> symbols = functions::read_symbols(*own, nullptr).symbols;
  const functions::FileCode code(fd, *own, file.arch, symbols);
  const Image image{*own, code, symbols};
  if (image.function(kVmSymbol)) {
    add_vm_sites(image, query, path, file);
  } else if (image.function(kDriverSymbol)) {
    add_driver_sites(image, names, query, path, file);
  }
}

}  // namespace

SiteSource with_beam(SiteSource others) {
  return [others = std::move(others)](int fd, const elf::FileOrigin& origin,
                                      const FunctionQuery& query) {
    auto file = others(fd, origin, query);
    if (file && query.beam.any()) add_beam_sites(fd, origin.path, query.beam, *file);
    return file;
  };
}

}  // namespace proctap::beam
