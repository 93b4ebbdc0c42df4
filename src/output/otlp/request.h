// What surrounds the records of a line.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "output/format/buffer.h"
#include "output/format/scalars.h"
#include "output/otlp/attributes.h"

namespace proctap::output::otlp {

// The Collector tells files apart by their first 1,000 bytes. So a line has its records, which have
// times and ids, before its resource, which is the same for a whole run.
class Request {
 public:
  struct Signal {
    std::string_view opening;
  };
  static constexpr Signal kSpans{R"({"resourceSpans":[{"scopeSpans":[{"spans":[)"};
  static constexpr Signal kLogs{R"({"resourceLogs":[{"scopeLogs":[{"logRecords":[)"};
  static constexpr Signal kMetrics{R"({"resourceMetrics":[{"scopeMetrics":[{"metrics":[)"};

  Request() { describe(nullptr); }

  // Null: a recording's lines before any `start`.
  void describe(const event::Start* start) {
    attributes_.clear();
    attributes_.add("service.name", "proctap");
    attributes_.add("os.type", "linux");
    if (start != nullptr) visit_fields(attributes_, *start);
    resource_ = attributes_.text().substr(1);
  }

  // Appends a whole line, with what `append_records` appends.
  void append(Buffer& out, Signal signal, std::string_view job, auto append_records) {
    out << signal.opening;
    append_records();
    attributes_.clear();
    attributes_.field("job", job, kOmitIfEmpty);
    out << R"(],"scope":{"name":"proctap"}}],"resource":{"attributes":[)" << resource_
        << attributes_.text() << "]}}]}\n";
  }

 private:
  Attributes attributes_;
  std::string resource_;
};

// Appends `"name":"time",` for the moment that was `earlier_ns` before `unix_ns`.
inline Buffer& append_time(Buffer& out, std::string_view name, std::int64_t unix_ns,
                           std::uint64_t earlier_ns = 0) {
  const auto time = static_cast<std::uint64_t>(std::max<std::int64_t>(unix_ns, 0));
  return out << '"' << name << "\":\"" << time - std::min(time, earlier_ns) << "\",";
}

}  // namespace proctap::output::otlp
