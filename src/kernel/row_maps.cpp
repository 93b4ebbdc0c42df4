#include "kernel/row_maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/random.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "kernel/record.h"

namespace proctap::kernel {
namespace {

// A hit counts for well under a microsecond, unless it is preempted.
constexpr int kLooksAtAClaim = 2000;

}  // namespace

// Three quarters of a table, so that the new side has room while a full old one is emptied.
std::uint32_t BpfRowMaps::most_cells(const Options& options) {
  return options.stats && !options.by.empty() ? 3 * keys_counted(options) : 0;
}

void BpfRowMaps::configure(bpf_object& object, const Options& options) {
  if (!options.stats) return;
  const auto named = [&](const char* name) { return bpf_object__find_map_by_name(&object, name); };
  bpf_map__set_max_entries(named("totals"), 2 * WIRE_MARKERS);
  if (!options.spans) {
    for (const char* name : {"totals", "cells"})
      bpf_map__set_value_size(named(name), offsetof(wire_cell, counts) + sizeof(__u64));
  }
  if (options.by.empty()) return;
  const auto values = static_cast<std::size_t>(std::ranges::count(options.by, ',')) + 1;
  bpf_map__set_key_size(
      named("cells"), static_cast<__u32>(offsetof(wire_row_key, values) + values * sizeof(__u64)));
  for (const char* name : {"cells", "chunks"})
    bpf_map__set_max_entries(named(name), 4 * keys_counted(options));
}

BpfRowMaps::BpfRowMaps(const bpf_object& object, const wire_settings& settings,
                       wire_rows_state& state, std::span<wire_claim> claims)
    : totals_(table_named(object, "totals")),
      cells_(table_named(object, "cells")),
      chunks_(table_named(object, "chunks")),
      most_cells_(settings.most_cells),
      state_(&state),
      claims_(claims) {
  [[maybe_unused]] const ssize_t got = ::getrandom(&state.seed, sizeof(state.seed), GRND_INSECURE);
}

BpfRowMaps::Table BpfRowMaps::table_named(const bpf_object& object, const char* name) {
  const bpf_map* map = bpf_object__find_map_by_name(&object, name);
  return {bpf_map__fd(map), bpf_map__key_size(map), bpf_map__value_size(map)};
}

// Removes the entries that `takes` returns true for. Batches go bucket by bucket, so each entry
// that was there at the start is visited once. What a table cuts off a key or a value reads as
// zeros.
template <typename Key, typename Value>
void BpfRowMaps::visit_entries(const Table& table,
                               const std::function<bool(const Key&, const Value&)>& takes) {
  constexpr __u32 kBatch = 128;
  std::vector<char> keys(kBatch * table.key_size);
  std::vector<char> values(kBatch * table.value_size);
  Key key{};
  Value value{};
  __u32 position = 0;
  for (int error = 0, round = 0; error == 0; ++round) {
    __u32 count = kBatch;
    error = bpf_map_lookup_batch(table.fd, round == 0 ? nullptr : &position, &position, keys.data(),
                                 values.data(), &count, nullptr);
    if (error != 0 && error != -ENOENT) return;
    __u32 taken = 0;
    for (__u32 i = 0; i < count; ++i) {
      std::memcpy(&key, &keys[i * table.key_size], table.key_size);
      std::memcpy(&value, &values[i * table.value_size], table.value_size);
      if (takes(key, value)) std::memcpy(&keys[taken++ * table.key_size], &key, table.key_size);
    }
    if (taken != 0) bpf_map_delete_batch(table.fd, keys.data(), &taken, nullptr);
  }
}

void BpfRowMaps::add_series(std::uint32_t series) {
  const wire_totals zeros{};
  for (const std::uint32_t key : {2 * series, 2 * series + 1})
    bpf_map_update_elem(totals_.fd, &key, &zeros, BPF_NOEXIST);
}

bool BpfRowMaps::is_crowded() const {
  const std::uint32_t side = state_->side;
  return std::max(live(state_->cells[side]).load(), live(state_->chunks[side]).load()) >
         most_cells_ / 2;
}

void BpfRowMaps::switch_sides() {
  live(state_->side) = old_side();
  unchecked_ = claims_;
}

bool BpfRowMaps::has_switched() {
  for (int looks = 0; !unchecked_.empty() && looks < kLooksAtAClaim; ++looks) {
    while (!unchecked_.empty() && live(unchecked_.front().busy) != WIRE_COUNTING)
      unchecked_ = unchecked_.subspan(1);
  }
  return unchecked_.empty();
}

void BpfRowMaps::take_texts(KeyTexts& texts) {
  if (live(state_->chunks[old_side()]).exchange(0) == 0) return;
  visit_entries<wire_chunk_key, wire_chunk>(chunks_, [&](const auto& key, const auto& chunk) {
    if (key.side != old_side()) return false;
    KeyText& text = texts[key.digest];
    text.bytes.resize(chunk.length_word & WIRE_LENGTH_MASK);
    text.is_new = true;
    text.is_cut = (chunk.length_word & WIRE_TRUNCATED) != 0;
    const std::size_t at = std::min<std::size_t>(key.index * WIRE_CHUNK_BYTES, text.bytes.size());
    std::memcpy(text.bytes.data() + at, chunk.bytes,
                std::min<std::size_t>(WIRE_CHUNK_BYTES, text.bytes.size() - at));
    return true;
  });
}

void BpfRowMaps::take_counts(const std::function<void(const RowPart&)>& visit) {
  std::vector<std::uint32_t> used;
  visit_entries<std::uint32_t, wire_totals>(totals_, [&](std::uint32_t key, const auto& totals) {
    // A finished span takes a nanosecond at least.
    if (key % 2 != old_side() || (totals.counts[0] == 0 && totals.sum_ns == 0)) return false;
    visit({{.series = static_cast<__u16>(key / 2)}, totals.sum, totals.sum_ns, 0, totals.counts});
    used.push_back(key);
    return false;
  });
  const wire_totals zeros{};
  for (const std::uint32_t key : used) bpf_map_update_elem(totals_.fd, &key, &zeros, BPF_EXIST);

  if (live(state_->cells[old_side()]).exchange(0) == 0) return;
  visit_entries<wire_row_key, wire_cell>(cells_, [&](const auto& key, const auto& cell) {
    if (key.side != old_side()) return false;
    visit({key, cell.sum, cell.sum_ns, std::size_t{key.group} * WIRE_CELL_COUNTS, cell.counts});
    return true;
  });
}

}  // namespace proctap::kernel
