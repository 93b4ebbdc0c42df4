#include "beam/beam_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "beam/callback_sites.h"
#include "beam/io_sites.h"
#include "beam/late_callbacks.h"
#include "beam/layout.h"
#include "beam/skipped.h"

namespace proctap::beam {
namespace {

// A VM exports it for its drivers.
constexpr std::string_view kVmSymbol = "driver_connected";
// Other programs' plugins can have a driver_init too, but call none of these.
constexpr std::array<std::string_view, 5> kDriverApi{
    "driver_alloc", "driver_output", "driver_select", "erl_drv_", "set_port_control_flags"};
constexpr std::uint64_t kLargestNames = 64U << 20U;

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
  for (const CallbackKind& kind : kCallbackKinds) {
    if (!query.drivers || !kind.has_marker) continue;
    add_skipped(file, kErlangProvider, fmt::format("{}{}", kDriverMarkerPrefix, kind.name), why);
  }
  if (query.callbacks) add_skipped(file, kBeamProvider, "callback", why);
  if (query.io) add_skipped(file, kBeamProvider, kIoMarker, why);
}

// The code is searched once, for all that the query needs.
void add_sites(const Image& image, std::span<const Driver> drivers, const BeamQuery& query,
               const std::string& path, FileSites& file) {
  if (!query.any()) return;
  const std::vector<Callback> callbacks = callbacks_of(drivers);
  const IoImports imports = query.io ? find_io_imports(image) : IoImports();
  std::set<std::uint64_t> targets = functions_of(callbacks);
  for (const auto& [slot, function] : imports) targets.insert(slot);
  const PossibleUses uses = find_possible_uses(image, targets);
  add_callback_sites(image, callbacks, uses, query, path, file);
  if (query.io) add_io_sites(image, callbacks, find_io_calls(image, imports, uses), path, file);
}

void add_vm_sites(const Image& image, BeamQuery query, const std::string& path, FileSites& file) {
  BeamVm& vm = file.beam_vm.emplace(identify_vm(image.file()));
  vm.has_markers = std::ranges::any_of(file.sites, [](const Site& site) {
    return site.provider == kErlangProvider && site.name.starts_with(kDriverMarkerPrefix);
  });
  if (vm.has_markers) query.drivers = false;
  PluginHost& host = file.plugin_host.emplace(
      PluginHost{.has_markers = vm.has_markers,
                 .unserved_provider = kErlangProvider,
                 .unserved_name = "process__spawn",
                 .served = "those of its drivers",
                 .remedy = "the others need a build with --with-dynamic-trace=systemtap"});
  const auto layout = read_layout(image);
  if (!layout) {
    return refuse(query, "the VM's drivers cannot be probed: " + layout.error().cause, file);
  }
  vm.layout = *layout;
  host.plugins_have_sites = query.drivers || query.callbacks;
  add_sites(image, find_drivers(image, true), query, path, file);
}

void add_driver_sites(const Image& image, std::string_view names, BeamQuery query,
                      const std::string& path, FileSites& file) {
  query.io = false;
  if (!query.any()) return;
  const Result<> size = image.check_size();
  const std::vector<Driver> drivers = size ? find_drivers(image, false) : std::vector<Driver>();
  if (!drivers.empty()) {
    add_sites(image, drivers, query, path, file);
    if (!may_set_callbacks(image, drivers)) return;
    refuse(query, "the driver may set callbacks when it is loaded, and those are not probed", file);
  } else if (std::ranges::any_of(kDriverApi, [&](auto name) { return mentions(names, name); })) {
    refuse(query,
           size ? "the driver fills in its table of callbacks only when it is loaded"
                : size.error().cause,
           file);
  }
}

void add_beam_sites(int fd, const std::string& path, const BeamQuery& query, FileSites& file) {
  const auto own = elf::ElfFile::open(fd);
  const std::string names = own ? dynamic_names(*own) : "";
  if (!mentions(names, kVmSymbol) && !mentions(names, kDriverSymbol)) return;
  const std::vector<functions::Symbol> symbols = functions::read_symbols(*own, nullptr).symbols;
  const functions::FileCode code(fd, *own, file.arch, symbols);
  const Image image(*own, code, symbols);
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
