// Sites of this folder that cannot be armed.
#pragma once

#include <string>
#include <string_view>

#include "sites/site.h"

namespace proctap::beam {

inline void add_skipped(FileSites& file, std::string_view provider, std::string name,
                        std::string why) {
  Site site{.provider = std::string(provider),
            .name = std::move(name),
            .flaw = std::move(why),
            .beam = BeamSite{.stands_in = provider == kErlangProvider}};
  if (file.beam_vm) {
    site.remedy =
        "use a usual build of a release that proctap knows; one that was configured with "
        "--with-dynamic-trace=systemtap has the erlang markers";
  }
  file.skipped.push_back(std::move(site));
}

}  // namespace proctap::beam
