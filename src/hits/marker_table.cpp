#include "hits/marker_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "catalog/signature.h"

namespace proctap::hits {
namespace {

constexpr std::size_t kManySpecs = 8192;

void append_bytes(std::string& key, const void* bytes, std::size_t size) {
  key.append(static_cast<const char*>(bytes), size);
}

std::string key_of(const Spec& spec) {
  std::string key;
  append_bytes(key, &spec.info->id, sizeof(spec.info->id));
  append_bytes(key, &spec.wire, offsetof(wire_spec, args) + spec.wire.arg_count * sizeof(wire_arg));
  append_bytes(key, spec.wire.hops, spec.wire.arg_count * sizeof(spec.wire.hops[0]));
  append_bytes(key, &spec.wire.call, sizeof(spec.wire.call));
  append_bytes(key, &spec.wire.beam, sizeof(spec.wire.beam));
  append_bytes(key, spec.decodings.data(), spec.wire.arg_count);
  append_bytes(key, &spec.masked, sizeof(spec.masked));
  const Filter& filter = spec.filter;
  key.append({static_cast<char>(filter.first), static_cast<char>(filter.steps.size())});
  append_bytes(key, filter.steps.data(), filter.steps.size() * sizeof(wire_step));
  append_bytes(key, filter.conditions.data(), filter.conditions.size() * sizeof(wire_condition));
  return key;
}

// The position that `key` has, or gets, among `count` entries.
std::uint32_t position_of(std::map<std::string, std::uint32_t>& ids, std::string key,
                          std::size_t count) {
  return ids.try_emplace(std::move(key), static_cast<std::uint32_t>(count)).first->second;
}

}  // namespace

Result<std::uint32_t> MarkerTable::marker_id(const std::string& provider, const std::string& name) {
  std::string key = provider + ':' + name;
  if (markers_.size() == WIRE_MARKERS && !marker_ids_.contains(key)) {
    return Error{fmt::format("more than {} different markers are chosen", +WIRE_MARKERS),
                 "use narrower patterns"};
  }
  const std::uint32_t id = position_of(marker_ids_, std::move(key), markers_.size());
  if (id == markers_.size()) markers_.push_back({provider, name});
  return id;
}

std::uint32_t MarkerTable::series_id(const Series& series) {
  const std::uint32_t id = position_of(
      series_ids_, fmt::format("{}:{}:{}", series.is_span, series.provider, series.name),
      series_.size());
  if (id == series_.size()) {
    series_.push_back(series);
    if (aggregates_) maps_.rows().add_series(id);
  }
  series_[id].is_split |= series.is_split;
  series_[id].has_sum |= series.has_sum;
  series_[id].masked |= series.masked;
  return id;
}

const MarkerInfo* MarkerTable::intern(MarkerInfo info) {
  std::string key = fmt::format("{}/{}:{}({}){}", info.module, info.provider, info.name,
                                catalog::format_parameters(info.parameters), info.message);
  for (const Parameter& parameter : info.parameters) {
    for (const auto& [value, name] : parameter.names) {
      key += fmt::format("\n{}={} {}", parameter.name, value, name);
    }
  }
  info.id = position_of(info_ids_, std::move(key), infos_.size());
  const std::uint32_t id = info.id;
  if (id == infos_.size()) infos_.push_back(std::move(info));
  return &infos_[id];
}

Result<std::shared_ptr<const Spec>> MarkerTable::intern(const Spec& spec) {
  std::string key = key_of(spec);
  if (const auto found = spec_ids_.find(key); found != spec_ids_.end())
    return specs_[found->second];
  const auto id = static_cast<std::uint32_t>(specs_.size());
  if (!maps_.put_spec(id, spec.wire, spec.filter.encoded())) {
    return system_error("the kernel's table of marker sites is full", errno,
                        "use narrower patterns");
  }
  const wire_spec& wire = spec.wire;
  if ((wire.flags & WIRE_STARTS_SPAN) != 0) series_[wire.series].marker = wire.marker;
  if ((wire.flags & WIRE_ENDS_SPAN) != 0) series_[wire.series].end_marker = wire.marker;
  auto kept = std::make_shared<Spec>(spec);
  kept->id = id;
  spec_ids_.emplace(std::move(key), id);
  return specs_.emplace_back(std::move(kept));
}

// The kernel knows an Erlang VM by its extents, which hold for every copy of it and on every mount,
// even one that has not been read yet. Only files that share those and yet differ need their
// inodes.
Result<> MarkerTable::add_file(const FileSites& file, std::uint64_t inode) {
  if (!file.beam_vm) return {};
  const BeamVm& vm = *file.beam_vm;
  auto& alike = beam_vms_[{vm.code_end, vm.data_start, vm.data_end}];
  alike[inode] = vm;
  const auto put = [&](std::uint64_t number, const wire_beam_layout& layout) {
    return maps_.put_beam_layout({vm.code_end, vm.data_start, vm.data_end, 0, number}, layout);
  };
  const auto is_same = [&](const auto& other) { return other.second == vm; };
  if (std::ranges::all_of(alike, is_same)) {
    if (put(0, encode_beam_layout(vm))) return {};
  } else {
    // The files come first, so that a running VM finds its own at once.
    bool has_room = true;
    for (const auto& [number, each] : alike) has_room &= put(number, encode_beam_layout(each));
    if (put(0, {.flags = WIRE_BEAM_DIFFERS_BY_FILE}) && has_room) return {};
  }
  return system_error("the kernel's table of Erlang builds is full", errno, "restart proctap");
}

void MarkerTable::drop_unused_specs() {
  if (spec_ids_.size() < kManySpecs) return;
  std::erase_if(spec_ids_, [this](const auto& entry) {
    const std::uint32_t id = entry.second;
    if (specs_[id].use_count() > 1) return false;
    maps_.erase_spec(id);
    specs_[id].reset();
    return true;
  });
}

std::uint64_t MarkerTable::lose_row(std::uint32_t series, std::uint64_t count,
                                    std::uint64_t unfinished) {
  const std::uint64_t ends = series_[series].is_span ? count : 0;
  markers_[series_[series].marker].in_lost_rows += count + unfinished;
  markers_[series_[series].end_marker].in_lost_rows += ends;
  return count + unfinished + ends;
}

void MarkerTable::set_armed(std::uint32_t marker) {
  if (!std::exchange(markers_[marker].armed, true)) armed_.push_back(marker);
}

std::vector<MarkerHits> MarkerTable::totals() const {
  const std::vector<wire_hits> kernel = kernel_hits();
  std::vector<MarkerHits> totals;
  totals.reserve(armed_.size());
  for (const std::uint32_t id : armed_) {
    const auto& [written, filtered, lost] = markers_[id].fates;
    const wire_hits& hits = kernel[id];
    totals.push_back({markers_[id].provider, markers_[id].name,
                      hits.sent + hits.filtered + hits.counted + hits.lost,
                      written + hits.counted - markers_[id].in_lost_rows, filtered + hits.filtered,
                      lost + hits.lost + markers_[id].in_lost_rows});
  }
  return totals;
}

}  // namespace proctap::hits
