#include "attach/copied_code.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"

namespace proctap::attach {

bool has_lost_code(std::span<const target::Mapping> mappings, const target::Mapping& mapping,
                   std::span<const kernel::Probe> probes) {
  if (probes.empty()) return false;
  std::vector<const target::Mapping*> code;
  bool is_loaded = false;  // and not merely mapped to be read
  for (const target::Mapping& each : mappings) {
    if (each.inode != mapping.inode || each.device != mapping.device) continue;
    is_loaded |= each.executable || each.writable;
    if (each.executable) code.push_back(&each);
  }
  return is_loaded && std::ranges::any_of(probes, [&](const kernel::Probe& probe) {
           return std::ranges::none_of(code,
                                       [&](auto* each) { return each->covers(probe.offset); });
         });
}

std::optional<std::string> setting_that_copies_code(const std::string& path) {
  struct Program {
    const char *name, *setting;
  };
  constexpr std::array kPrograms{Program{"php", "opcache.huge_code_pages=1"},
                                 Program{"php[-0-9]*", "opcache.huge_code_pages=1"},
                                 Program{"libphp*.so", "opcache.huge_code_pages=1"},
                                 Program{"node", "--use-largepages"}};
  for (const Program& program : kPrograms) {
    if (glob_matches(program.name, path.substr(path.rfind('/') + 1))) return program.setting;
  }
  return {};
}

}  // namespace proctap::attach
