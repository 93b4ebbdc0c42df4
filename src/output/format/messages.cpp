#include "output/format/messages.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/clock.h"
#include "base/diagnostics.h"
#include "base/duration_text.h"
#include "base/histogram.h"
#include "output/format/scalars.h"

namespace proctap::output {
namespace {

void append_bytes(Buffer& out, const Value& value) {
  constexpr std::string_view kHex = "0123456789abcdef";
  for (const char letter : value.text) {
    const auto byte = static_cast<unsigned char>(letter);
    out << kHex[byte >> 4U] << kHex[byte & 0xFU];
  }
  if (value.state == ValueState::truncated) out << "...";
}

void append_value(Buffer& out, ArgType type, const Value& value) {
  const bool known = value.state == ValueState::whole || value.state == ValueState::truncated;
  switch (known ? type : ArgType::str) {
    case ArgType::str: append_shown(out, {value.text, value.state}); break;
    case ArgType::integer: out << static_cast<std::int64_t>(value.bits); break;
    case ArgType::unsigned_integer: out << value.bits; break;
    case ArgType::boolean: out << (value.bits != 0 ? "true" : "false"); break;
    case ArgType::pointer: append_address(out, value.bits); break;
    case ArgType::real: append_real(out, std::bit_cast<double>(value.bits)); break;
    case ArgType::bytes: append_bytes(out, value); break;
  }
}

// One bar for each power of two from the fastest span to the slowest, empty ones included.
void append_histogram(Buffer& out, std::span<const Bucket> buckets) {
  constexpr double kWidth = 40;
  if (buckets.empty()) return;
  std::array<std::uint64_t, kLastDoubling + 1> counts{};
  for (const Bucket& bucket : buckets) counts[doubling_of(bucket)] += bucket.count;
  const auto most = static_cast<double>(*std::max_element(counts.begin(), counts.end()));
  for (std::size_t power = doubling_of(buckets.front()); power <= doubling_of(buckets.back());
       ++power) {
    const std::uint64_t count = counts[power];
    const double bar = count == 0 ? 0 : std::max(1.0, kWidth * static_cast<double>(count) / most);
    out << fmt::format("    <= {:>7} {:>10} |{}\n", duration_text(std::uint64_t{1} << power), count,
                       std::string(static_cast<std::size_t>(bar), '#'));
  }
}

}  // namespace

// The number stays, since --where and JSON have that.
void append_value_name(Buffer& out, const Parameter& parameter, const Value& value) {
  if (parameter.names.empty() || value.state != ValueState::whole) return;
  const auto named = parameter.names.find(static_cast<std::int64_t>(value.bits));
  if (named == parameter.names.end()) return;
  append_shown(out << '(', {named->second});
  out << ')';
}

void append_stack(Buffer& out, std::span<const Frame> stack, bool truncated) {
  for (const Frame& frame : stack) {
    out << "    ";
    if (frame.function.empty()) {
      append_address(out, frame.address);
    } else {
      append_shown(out, {frame.function});
      if (!frame.inlined) append_address(out << '+', frame.offset);
    }
    if (!frame.file.empty()) {
      append_shown(out << " (", {frame.file});
      if (frame.function.empty()) append_address(out << '+', frame.offset);
      out << ')';
    }
    if (!frame.source.empty()) {
      append_shown(out << " at ", {frame.source});
      if (frame.line != 0) out << ':' << frame.line;
    }
    if (frame.inlined) out << " (inlined)";
    out << '\n';
  }
  if (truncated) out << "    ...\n";
}

void append_shown(Buffer& out, Text value) {
  switch (value.state) {
    case ValueState::null: out << "(null)"; return;
    case ValueState::unreadable: out << "(unreadable)"; return;
    case ValueState::unsupported: out << "(unsupported)"; return;
    case ValueState::truncated: value.text = without_cut_character(value.text); break;
    case ValueState::whole: break;
  }
  char* const at = out.room(value.text.size());
  const std::size_t plain = copy_plain(at, value.text);
  out.commit(at + plain);
  if (plain < value.text.size()) out << printable(value.text.substr(plain));
  if (value.state == ValueState::truncated) out << "...";
}

Messages::Pattern::Pattern(const MarkerInfo& info) {
  const std::vector<Parameter>& parameters = info.parameters;
  if (info.message.empty()) {
    // A function is shown as -F names it.
    end = printable((info.module.empty() ? info.provider : info.module) + ':' + info.name);
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      fields.push_back({std::exchange(end, {}) + ' ' + printable(parameters[i].name) + '=', i});
    }
    return;
  }
  // Braces around anything but a parameter's name are text.
  for (std::string_view rest = info.message; !rest.empty();) {
    const auto named = std::find_if(parameters.begin(), parameters.end(), [&](const auto& each) {
      return rest.starts_with('{' + each.name + '}');
    });
    if (named == parameters.end()) {
      const std::string_view text = rest.substr(0, rest.find('{', 1));
      end += printable(text);
      rest.remove_prefix(text.size());
    } else {
      fields.push_back(
          {std::exchange(end, {}), static_cast<std::size_t>(named - parameters.begin())});
      rest.remove_prefix(named->name.size() + 2);
    }
  }
}

void Messages::append_message(Buffer& out, const event::Marker& marker) {
  const Pattern& pattern = patterns_[*marker.info];
  for (const auto& [lead, parameter] : pattern.fields) {
    append_value(out << lead, marker.info->parameters[parameter].type, marker.args[parameter]);
    append_value_name(out, marker.info->parameters[parameter], marker.args[parameter]);
  }
  out << pattern.end;
}

void Messages::append(Buffer& out, const event::Marker& marker) {
  append_message(out, marker);
  append_stack(out << '\n', marker.stack, marker.stack_truncated);
}

void Messages::append(Buffer& out, const event::Span& span) {
  append_message(out, span.marker);
  out << (span.unfinished ? " unfinished after " : " took ") << duration_text(span.duration_ns);
  append_stack(out << '\n', span.marker.stack, span.marker.stack_truncated);
}

// A sliver is less than half of any interval of its job before it, or of 100 ms if there was none.
bool StatsTable::begins_table(const Event& event) {
  const auto& stats = std::get<event::Stats>(event.body);
  if (event.job != job_) interrupt();
  job_ = event.job;
  auto& [is_sliver, begun_ns, shortest_ns] = by_job_[job_];
  const bool same_interval = event.boot_ns - begun_ns <= stats.interval_ns / 2 && shortest_ns != 0;
  const bool has_sum = !stats.sum_of.empty();
  if (open_ && same_interval && of_spans_ == stats.is_span && of_sums_ == has_sum) return false;
  if (!same_interval) {
    is_sliver = stats.interval_ns < (shortest_ns != 0 ? shortest_ns : 100 * kMillisecond) / 2;
    if (shortest_ns == 0 || stats.interval_ns < shortest_ns) shortest_ns = stats.interval_ns;
  }
  open_ = true;
  of_spans_ = stats.is_span;
  of_sums_ = has_sum;
  begun_ns = event.boot_ns;
  return true;
}

void StatsTable::append_heading(Buffer& out, const event::Stats& stats) {
  out << "stats for the last " << duration_text(stats.interval_ns) << "\n       COUNT      PER S"
      << (stats.sum_of.empty() ? "" : "            SUM")
      << (stats.is_span ? "     P50     P99   TOTAL  SPAN\n" : "  MARKER\n");
}

void StatsTable::append_row(Buffer& out, const event::Stats& stats) const {
  const double seconds = static_cast<double>(std::max<std::uint64_t>(stats.interval_ns, 1)) / 1e9;
  const double rate = static_cast<double>(stats.count) / seconds;
  out << fmt::format(
      "{:>12} {:>10}", stats.count,
      by_job_.at(job_).is_sliver ? "-" : fmt::format("{:.{}f}", rate, rate < 100 ? 1 : 0));
  if (!stats.sum_of.empty()) out << fmt::format(" {:>14}", stats.sum);
  if (stats.is_span) {
    for (const std::uint64_t ns : {stats.p50_ns, stats.p99_ns, stats.sum_ns}) {
      out << fmt::format(" {:>7}", stats.count == 0 ? "-" : duration_text(ns));
    }
  }
  append_shown(out << "  ", {stats.provider});
  append_shown(out << ':', {stats.name});
  for (const NamedText& key : stats.keys) {
    append_shown(out << ' ', {key.name});
    append_shown(out << '=', key.value);
  }
  if (!stats.by.empty() && stats.keys.empty()) {
    append_shown(out << ' ', {stats.by});
    append_shown(out << '=', stats.key.value_or(Text{"(other)"}));
  }
  if (stats.unfinished != 0) out << " (and " << stats.unfinished << " unfinished)";
  append_histogram(out << '\n', stats.buckets);
}

}  // namespace proctap::output
