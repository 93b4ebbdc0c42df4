// --by and --sum: where a marker's row takes its values from, and those values as text.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hits/marker_table.h"
#include "kernel/row_maps.h"

namespace proctap::hits {

// The names in --by.
std::vector<std::string> key_names(std::string_view by);
Result<> check_key_names(std::string_view by);

// An error for a name in --by or --sum that `is_unknown`, and that not every hit has, as it has a
// `pid`. `known` are the names to suggest.
Result<> check_row_names(const Options& options, std::span<const std::string> known,
                         const std::function<bool(const std::string&)>& is_unknown);

// Tells a spec that has its arguments, and its series, of --by and --sum.
Result<> add_row_values(Spec& spec, Series& series, const Options& options);

// Gives the key for the id of a container. `position` is among the names of --by.
using ContainerKey = std::function<std::string(std::size_t position, std::string_view id)>;

// A row's series and values in one string, with the texts in place of their digests. Rows that are
// to be added up have equal ids, and ids sort numbers by their value.
class RowId {
 public:
  struct Value {
    std::size_t position;  // among the names of --by
    std::string text;
    ValueState state;
  };

  // The row without a key: the "other" row, or the only one of a series that is not split.
  explicit RowId(std::uint32_t series);
  // A key whose text is not known gives that row too. Texts that differ only in what is masked
  // give one id.
  RowId(const wire_row_key& key, const kernel::KeyTexts& texts, const Series& series,
        const ContainerKey& container_key);

  [[nodiscard]] std::uint32_t series() const;
  [[nodiscard]] bool is_keyed() const { return bytes_.size() > kSeriesBytes; }
  // Those that the series has.
  [[nodiscard]] std::vector<Value> values() const;

  auto operator<=>(const RowId&) const = default;  // NOLINT(modernize-use-nullptr): it sees a 0
  struct Hash {
    std::size_t operator()(const RowId& id) const { return std::hash<std::string>()(id.bytes_); }
  };

 private:
  static constexpr std::size_t kSeriesBytes = 2;

  void append_text(std::string_view text, bool is_cut);

  std::string bytes_;
};

}  // namespace proctap::hits
