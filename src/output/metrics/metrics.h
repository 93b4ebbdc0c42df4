// The run's totals in the Prometheus text format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "output/format/hits.h"
#include "proctap/sink.h"

namespace proctap::output {

class Metrics {
 public:
  // Names beyond these many share the series whose provider and name are "_other".
  static constexpr std::size_t kMostMarkers = 2048;
  static constexpr std::size_t kMostSpans = 256;

  void add(const event::Span& span);
  void add(const event::Stats& stats);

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

  Histogram& histogram(std::string_view provider, std::string_view name);
  void append_spans(Buffer& out) const;

  std::map<MarkerName, Histogram> spans_;
  std::vector<Histogram*> by_id_;
};

}  // namespace proctap::output
