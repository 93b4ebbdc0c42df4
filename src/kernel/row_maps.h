// The kernel's tables of statistics. stats_wire.h explains their two sides.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>

#include "proctap/options.h"
#include "stats_wire.h"

struct bpf_object;

namespace proctap::kernel {

// How many keys are counted exactly in an interval, of which --max-keys are written.
inline std::uint32_t keys_counted(const Options& options) {
  return std::max<std::uint32_t>(options.max_keys, 8192);
}

// Some neighbouring counts of a row, from position `first` of wire_totals::counts.
struct RowPart {
  wire_row_key key{};
  std::uint64_t sum = 0, sum_ns = 0;
  std::size_t first = 0;
  std::span<const __u64> counts{};
};

struct KeyText {
  std::string bytes{};
  bool is_cut = false;
  bool is_new = true;  // set each time that it is taken from the kernel
};
using KeyTexts = std::unordered_map<std::uint64_t, KeyText>;  // by digest

class RowMaps {
 public:
  virtual ~RowMaps() = default;

  virtual void add_series(std::uint32_t series) = 0;

  // Whether the side in use is half full.
  [[nodiscard]] virtual bool is_crowded() const = 0;

  // Call these four in order. Between them hits go on counting, on the other side.
  virtual void switch_sides() = 0;
  // Whether no hit counts on the old side any more. It does not wait: ask again.
  virtual bool has_switched() = 0;
  virtual void take_texts(KeyTexts& texts) = 0;
  virtual void take_counts(const std::function<void(const RowPart&)>& visit) = 0;
};

class BpfRowMaps final : public RowMaps {
 public:
  // For wire_settings.
  static std::uint32_t most_cells(const Options& options);
  // Call it before the object is loaded.
  static void configure(bpf_object& object, const Options& options);

  // `claims` are those of the marker program.
  BpfRowMaps(const bpf_object& object, const wire_settings& settings, wire_rows_state& state,
             std::span<wire_claim> claims);

  void add_series(std::uint32_t series) override;
  [[nodiscard]] bool is_crowded() const override;
  void switch_sides() override;
  bool has_switched() override;
  void take_texts(KeyTexts& texts) override;
  void take_counts(const std::function<void(const RowPart&)>& visit) override;

 private:
  struct Table {
    int fd = -1;
    std::size_t key_size = 0, value_size = 0;
  };

  static Table table_named(const bpf_object& object, const char* name);
  template <typename Key, typename Value>
  static void visit_entries(const Table& table,
                            const std::function<bool(const Key&, const Value&)>& takes);
  [[nodiscard]] std::uint32_t old_side() const { return state_->side ^ 1U; }

  Table totals_, cells_, chunks_;
  std::uint32_t most_cells_;
  wire_rows_state* state_;
  std::span<wire_claim> claims_, unchecked_;
};

}  // namespace proctap::kernel
