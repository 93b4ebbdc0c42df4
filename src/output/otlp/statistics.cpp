#include "output/otlp/statistics.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "output/format/scalars.h"
#include "output/otlp/attributes.h"
#include "output/otlp/request.h"

namespace proctap::output::otlp {
namespace {

// Points can be added up only if their bounds are the same. These are the powers of two from
// 1.024 microseconds to 68.7 seconds; none of them divides a bucket of the kernel's.
constexpr std::size_t kLowestBoundPower = 10, kHistogramBounds = 27;

constexpr std::string_view kDeltaCount = R"("sum":{"aggregationTemporality":1,"isMonotonic":true,)";
constexpr std::string_view kDeltaSum = R"("sum":{"aggregationTemporality":1,)";
constexpr std::string_view kDeltaHistogram = R"("histogram":{"aggregationTemporality":1,)";
constexpr std::string_view kGauge = R"("gauge":{)";

void append_as_seconds(Buffer& out, std::uint64_t ns) {
  append_real(out, static_cast<double>(ns) / 1e9);
}

class RowMetrics {
 public:
  RowMetrics(Buffer& out, const event::Stats& stats, std::int64_t unix_ns)
      : out_(out), stats_(stats), unix_ns_(unix_ns) {
    series_.field("provider", stats.provider);
    series_.field("name", stats.name);
    if (stats.by.empty()) return;
    if (!stats.key) {
      series_.field("other", true);
    } else if (stats.keys.empty()) {
      const std::array only{NamedText{stats.by, *stats.key}};  // the first release has no `keys`
      series_.field("keys", std::span<const NamedText>(only));
    } else {
      series_.field("keys", stats.keys);
    }
  }

  void append() {
    if (stats_.is_span) {
      histogram();
      count("proctap.span.unfinished", "{span}", stats_.unfinished);
      percentile("proctap.span.p50", stats_.p50_ns);
      percentile("proctap.span.p99", stats_.p99_ns);
    } else {
      count("proctap.marker.hits", "{hit}", stats_.count);
    }
    if (stats_.sum_of.empty()) return;
    series_.field("sum_of", stats_.sum_of);
    begin("proctap.argument.sum", "1", kDeltaSum) << R"("asInt":")" << stats_.sum << '"';
    end();
  }

 private:
  Buffer& begin(std::string_view name, std::string_view unit, std::string_view kind) {
    out_ << std::exchange(separator_, ",") << R"({"name":")" << name << R"(","unit":")" << unit
         << "\"," << kind << R"("dataPoints":[{)";
    append_time(out_, "startTimeUnixNano", unix_ns_, stats_.interval_ns);
    append_time(out_, "timeUnixNano", unix_ns_);
    series_.append_to(out_);
    return out_ << ',';
  }

  void end() { out_ << "}]}}"; }

  void count(std::string_view name, std::string_view unit, std::uint64_t value) {
    constexpr std::uint64_t kMost = std::numeric_limits<std::int64_t>::max();
    begin(name, unit, kDeltaCount) << R"("asInt":")" << std::min(value, kMost) << '"';
    end();
  }

  void percentile(std::string_view name, std::uint64_t ns) {
    if (stats_.count == 0) return;
    append_as_seconds(begin(name, "s", kGauge) << R"("asDouble":)", ns);
    end();
  }

  void histogram() {
    std::array<std::uint64_t, kHistogramBounds + 1> counts{};
    for (const Bucket& bucket : stats_.buckets) {
      const std::size_t power = std::bit_width(std::max<std::uint64_t>(bucket.upper_ns, 1) - 1);
      counts.at(std::clamp(power, kLowestBoundPower, kLowestBoundPower + kHistogramBounds) -
                kLowestBoundPower) += bucket.count;
    }
    begin("proctap.span.duration", "s", kDeltaHistogram) << R"("count":")" << stats_.count;
    append_as_seconds(out_ << R"(","sum":)", stats_.sum_ns);
    // OTLP allows a point without buckets, but none whose buckets do not add up.
    if (std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}) == stats_.count) {
      out_ << R"(,"bucketCounts":)";
      for (const std::uint64_t& count : counts) {
        out_ << (&count == counts.data() ? "[\"" : ",\"") << count << '"';
      }
      out_ << R"(],"explicitBounds":)";
      for (std::size_t i = 0; i < kHistogramBounds; ++i) {
        append_as_seconds(out_ << (i == 0 ? '[' : ','),
                          std::uint64_t{1} << (kLowestBoundPower + i));
      }
      out_ << ']';
    }
    end();
  }

  Buffer& out_;
  const event::Stats& stats_;
  std::int64_t unix_ns_;
  Attributes series_;
  std::string_view separator_;
};

}  // namespace

void append_metrics(Buffer& out, const event::Stats& stats, std::int64_t unix_ns) {
  RowMetrics(out, stats, unix_ns).append();
}

}  // namespace proctap::output::otlp
