// The run's totals in the Prometheus text format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "output/format/hits.h"
#include "proctap/sink.h"

namespace proctap::output {

class Metrics {
 public:
  // Names beyond these many share the series whose provider and name are "_other".
  static constexpr std::size_t kMostMarkers = 2048;
  static constexpr std::size_t kMostSpans = 256;

  // A key that has had no hit for this long gives its labels up, if another needs room.
  static constexpr std::uint64_t kIdleKeyNs = 300 * kSecond;
  static constexpr std::size_t kLongestLabel = 1024;

  void add(const event::Span& span);
  void add(const event::Stats& stats);
  // For --metrics-keys. At most `most` keys have labels of their own, and the others share one set
  // for each marker. Rows come with the busiest first, so those take the room that there is.
  void add_key(const event::Stats& stats, std::uint64_t time, std::size_t most);
  void limit_keys(std::size_t most);

  // `buffered`: the bytes that wait for the output.
  [[nodiscard]] std::string render(const Status& status, std::uint64_t buffered) const;

 private:
  // Bounds are powers of two, from about 1 us to about 69 s, as the kernel's buckets nest in those.
  static constexpr std::size_t kFirstPower = 10;
  static constexpr std::size_t kBounds = 27;

  struct Histogram {
    void add(std::uint64_t ns, std::uint64_t count);

    std::array<std::uint64_t, kBounds + 1> counts{};  // not cumulative; the last is unbounded
    double sum_ns = 0;  // months of concurrent spans would overflow an integer
    std::uint64_t unfinished = 0;
  };

  struct KeyTotals {
    std::uint64_t count = 0, last_hit_ns = 0;
    std::optional<double> sum{}, sum_ns{};
  };
  using Keys = std::map<std::string, KeyTotals>;  // by their labels, as they are written

  Histogram& histogram(std::string_view provider, std::string_view name);
  void append_spans(Buffer& out) const;
  void append_keys(Buffer& out) const;

  std::map<MarkerName, Histogram> spans_;
  std::vector<Histogram*> by_id_;
  Keys keys_, keyless_;
  std::uint64_t keys_searched_ns_ = 0;  // for idle ones
};

}  // namespace proctap::output
