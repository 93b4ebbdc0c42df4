// The markers of a run, how the kernel handles their hits, and what became of those.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "emit/emitter.h"
#include "hits/spec.h"
#include "kernel/marker_maps.h"

namespace proctap::hits {

// A marker, or a pair of them, as spans and statistics count it.
struct Series {
  std::string provider, name;
  bool is_span = false;
  std::uint32_t marker = 0;  // of a span: its start
  bool is_split = false;     // it has a value for --by
  bool has_sum = false;
  std::uint32_t end_marker = 0;
  std::bitset<WIRE_KEYS> masked{};  // the values of --by that are SQL, under --mask-literals
};

class MarkerTable {
 public:
  MarkerTable(const Options& options, kernel::MarkerMaps& maps)
      : aggregates_(options.stats.has_value()), maps_(maps) {}

  // Each of these adds an entry only if there is no equal one.
  Result<std::uint32_t> marker_id(const std::string& provider, const std::string& name);
  std::uint32_t series_id(const Series& series);
  const MarkerInfo* intern(MarkerInfo info);
  Result<std::shared_ptr<const Spec>> intern(const Spec& spec);

  // Tells the kernel what sites need to know of a file, be they its own or those of its plugins.
  // `inode` is its number.
  Result<> add_file(const FileSites& file, std::uint64_t inode);

  // Null only if the spec has been dropped, which is long after its last link was removed.
  [[nodiscard]] const Spec* spec(std::uint32_t id) const {
    return id < specs_.size() ? specs_[id].get() : nullptr;
  }
  [[nodiscard]] const std::vector<Series>& series() const { return series_; }

  // Does nothing until there are many specs. Call it when the ring holds no record of a removed
  // link.
  void drop_unused_specs();

  // For a hit that reached the ring.
  void count(std::uint32_t marker, emit::Fate fate) {
    ++markers_[marker].fates[static_cast<std::size_t>(fate)];
  }
  // The row of a series was refused by the sink, so the hits that it counted are lost after all.
  // Returns how many those are.
  std::uint64_t lose_row(std::uint32_t series, std::uint64_t count, std::uint64_t unfinished);
  // Markers enter the totals once they are armed.
  void set_armed(std::uint32_t marker);
  [[nodiscard]] std::vector<wire_hits> kernel_hits() const { return maps_.hits(markers_.size()); }
  [[nodiscard]] std::vector<MarkerHits> totals() const;

 private:
  struct Marker {
    std::string provider, name;
    std::array<std::uint64_t, 3> fates{};
    std::uint64_t in_lost_rows = 0;
    bool armed = false;
  };

  const bool aggregates_;
  kernel::MarkerMaps& maps_;
  std::deque<Marker> markers_;
  std::vector<std::uint32_t> armed_;
  std::vector<Series> series_;
  std::deque<MarkerInfo> infos_;
  std::vector<std::shared_ptr<const Spec>> specs_;
  std::map<std::string, std::uint32_t> marker_ids_, series_ids_, info_ids_, spec_ids_;
  // By their extents, and then by the numbers of their inodes.
  std::map<std::array<std::uint32_t, 3>, std::map<std::uint64_t, BeamVm>> beam_vms_;
};

}  // namespace proctap::hits
