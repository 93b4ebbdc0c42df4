// The kernel's tables that the handling of hits reads and writes.
#pragma once

#include <cstdint>
#include <vector>

#include "beam_wire.h"
#include "filter_wire.h"
#include "kernel/map.h"
#include "kernel/row_maps.h"
#include "wire.h"

namespace proctap::kernel {

inline constexpr std::uint32_t kMostOpenSpans = 16384;

class MarkerMaps {
 public:
  virtual ~MarkerMaps() = default;

  // False, with errno set, if there is no room.
  virtual bool put_spec(std::uint32_t id, const wire_spec& spec, const wire_filter& filter) = 0;
  virtual void erase_spec(std::uint32_t id) = 0;
  // The same.
  virtual bool put_beam_layout(const wire_beam_build& build, const wire_beam_layout& layout) = 0;

  // The counts of the first `markers` markers, summed over the CPUs.
  [[nodiscard]] virtual std::vector<wire_hits> hits(std::size_t markers) const = 0;

  virtual RowMaps& rows() = 0;
  virtual Map<wire_span_key, wire_open_span>& open_spans() = 0;
  // By tgid in the initial pid namespace.
  virtual Map<std::uint32_t, wire_target>& targets() = 0;
};

}  // namespace proctap::kernel
