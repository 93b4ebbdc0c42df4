#include "output/metrics/metrics.h"

#include <algorithm>
#include <bit>

#include "base/diagnostics.h"
#include "output/metrics/exposition.h"

namespace proctap::output {
namespace {

MarkerName other_name() { return {"_other", "_other"}; }

void append_label(Buffer& out, std::string_view name, std::string_view value) {
  out << label_text(name, value);
}

// One metric: its description, then its samples.
class Family {
 public:
  Family(Buffer& out, std::string_view name, std::string_view type, std::string_view help)
      : out_(out), name_(name) {
    out << "# HELP proctap_" << name << ' ' << help << '\n';
    out << "# TYPE proctap_" << name << ' ' << type << '\n';
  }

  void sample(std::uint64_t value) { begin() << ' ' << value << '\n'; }

  void sample(std::string_view label, std::string_view text, std::uint64_t value) {
    append_label(begin() << '{', label, text);
    out_ << "} " << value << '\n';
  }

  // All of a sample but the closing brace and the value.
  Buffer& labelled(const MarkerName& marker, std::string_view suffix = {}) {
    append_label(begin() << suffix << '{', "provider", marker.first);
    append_label(out_ << ',', "name", marker.second);
    return out_;
  }

  // All of a sample but the value.
  Buffer& with(std::string_view labels) { return begin() << '{' << labels << "} "; }

 private:
  Buffer& begin() { return out_ << "proctap_" << name_; }

  Buffer& out_;
  std::string_view name_;
};

// A key's name gets a prefix, since an argument may be called `name` or `le`.
std::string labels_of(const MarkerName& marker, std::span<const NamedText> keys, bool is_other) {
  Buffer out;
  append_label(out, "provider", marker.first);
  append_label(out << ',', "name", marker.second);
  for (const NamedText& key : keys) {
    append_label(
        out << ",key_", key.name,
        printable(without_cut_character(key.value.text.substr(0, Metrics::kLongestLabel))));
  }
  if (is_other) out << R"(,other="true")";
  return std::string(out.view());
}

// The first rows keep their own series, so that a name stays where it is as later ones are added.
void append_hits(Buffer& out, std::span<const MarkerHits> rows) {
  const std::size_t named = std::min(rows.size(), Metrics::kMostMarkers);
  auto merged = hits_by_name(rows.first(named));
  for (const MarkerHits& row : rows.subspan(named)) add_hits(merged[other_name()], row);
  Family hits(out, "marker_hits_total", "counter", "Marker hits, by what became of them.");
  for (const auto& [name, row] : merged) {
    hits.labelled(name) << R"(,outcome="written"} )" << row.written << '\n';
    hits.labelled(name) << R"(,outcome="filtered"} )" << row.filtered << '\n';
    hits.labelled(name) << R"(,outcome="lost"} )" << row.lost << '\n';
  }
}

}  // namespace

void Metrics::Histogram::add(std::uint64_t ns, std::uint64_t count) {
  const std::size_t power = std::bit_width(std::max<std::uint64_t>(ns, 1) - 1);
  counts[std::clamp(power, kFirstPower, kFirstPower + kBounds) - kFirstPower] += count;
}

Metrics::Histogram& Metrics::histogram(std::string_view provider, std::string_view name) {
  const MarkerName key{valid_utf8(provider), valid_utf8(name)};
  return spans_[spans_.size() < kMostSpans || spans_.contains(key) ? key : other_name()];
}

void Metrics::add(const event::Span& span) {
  const MarkerInfo& info = *span.marker.info;
  if (info.id >= by_id_.size()) by_id_.resize(info.id + 1);
  Histogram*& known = by_id_[info.id];
  if (known == nullptr) known = &histogram(info.provider, info.name);
  if (span.unfinished) {
    ++known->unfinished;
  } else {
    known->add(span.duration_ns, 1);
    known->sum_ns += static_cast<double>(span.duration_ns);
  }
}

void Metrics::add(const event::Stats& stats) {
  if (!stats.is_span) return;
  Histogram& total = histogram(stats.provider, stats.name);
  for (const Bucket& bucket : stats.buckets) total.add(bucket.upper_ns, bucket.count);
  total.sum_ns += static_cast<double>(stats.sum_ns);
  total.unfinished += stats.unfinished;
}

void Metrics::add_key(const event::Stats& stats, std::uint64_t time, std::size_t most) {
  const MarkerName marker{valid_utf8(stats.provider), valid_utf8(stats.name)};
  std::string labels = labels_of(marker, stats.keys, false);
  const auto has_room = [&] { return keys_.size() < most || keys_.contains(labels); };
  if (!stats.keys.empty() && !has_room() && std::exchange(keys_searched_ns_, time) != time) {
    std::erase_if(keys_,
                  [&](const auto& key) { return key.second.last_hit_ns + kIdleKeyNs < time; });
  }
  const bool has_own = !stats.keys.empty() && has_room();
  if (!has_own) {
    labels = labels_of(marker, {}, !stats.by.empty());
    if (keyless_.size() >= kMostMarkers && !keyless_.contains(labels))
      labels = labels_of(other_name(), {}, true);
  }
  KeyTotals& totals = (has_own ? keys_ : keyless_)[labels];
  totals.count += stats.count;
  totals.last_hit_ns = time;
  if (!stats.sum_of.empty()) totals.sum = totals.sum.value_or(0) + static_cast<double>(stats.sum);
  if (stats.is_span) totals.sum_ns = totals.sum_ns.value_or(0) + static_cast<double>(stats.sum_ns);
}

void Metrics::limit_keys(std::size_t most) {
  if (keys_.size() > most) keys_.clear();
  if (most == 0) keyless_.clear();
}

void Metrics::append_keys(Buffer& out) const {
  Family hits(out, "key_hits_total", "counter", "Hits or finished spans, by the keys of --by.");
  for (const Keys* keys : {&keys_, &keyless_}) {
    for (const auto& [labels, totals] : *keys) hits.with(labels) << totals.count << '\n';
  }
  const auto reals = [&](Family family, std::optional<double> KeyTotals::*member, double unit) {
    for (const Keys* keys : {&keys_, &keyless_}) {
      for (const auto& [labels, totals] : *keys) {
        const std::optional<double>& value = totals.*member;
        if (!value) continue;
        append_real(family.with(labels), *value / unit);
        out << '\n';
      }
    }
  };
  reals({out, "key_amount_total", "counter", "The argument of --sum, added up by key."},
        &KeyTotals::sum, 1);
  reals({out, "key_duration_seconds_total", "counter", "The time of finished spans, by key."},
        &KeyTotals::sum_ns, 1e9);
}

void Metrics::append_spans(Buffer& out) const {
  Family durations(out, "span_duration_seconds", "histogram", "How long finished spans took.");
  for (const auto& [name, spans] : spans_) {
    std::uint64_t count = 0;
    for (std::size_t bound = 0; bound <= kBounds; ++bound) {
      count += spans.counts[bound];
      durations.labelled(name, "_bucket") << ",le=\"";
      if (bound == kBounds) {
        out << "+Inf";
      } else {
        append_real(out, static_cast<double>(std::uint64_t{1} << (kFirstPower + bound)) / 1e9);
      }
      out << "\"} " << count << '\n';
    }
    append_real(durations.labelled(name, "_sum") << "} ", spans.sum_ns / 1e9);
    out << '\n';
    durations.labelled(name, "_count") << "} " << count << '\n';
  }
  Family unfinished(out, "spans_unfinished_total", "counter", "Spans whose end never came.");
  for (const auto& [name, spans] : spans_) {
    unfinished.labelled(name) << "} " << spans.unfinished << '\n';
  }
}

std::string Metrics::render(const Status& status, std::uint64_t buffered) const {
  Buffer out;
  Family events(out, "events_total", "counter", "Events written, by type.");
  for (std::size_t type = 0; type < status.events.size(); ++type) {
    events.sample("type", kEventNames.at(type), status.events[type]);
  }
  Family lost(out, "lost_events_total", "counter", "Events lost, by stage.");
  for (std::size_t stage = 0; stage < status.lost.size(); ++stage) {
    lost.sample("stage", kLossStageNames[stage], status.lost[stage]);
  }
  Family gaps(out, "gaps_total", "counter", "Times in which hits may be missing, by reason.");
  for (std::size_t reason = 0; reason < status.gaps.size(); ++reason) {
    gaps.sample("reason", kGapReasonNames[reason], status.gaps[reason]);
  }
  const auto gauge = [&](std::string_view name, std::uint64_t value, std::string_view help) {
    Family(out, name, "gauge", help).sample(value);
  };
  gauge("targets", status.targets, "Processes being traced.");
  gauge("armed_sites", status.armed_sites, "Marker sites that are armed.");
  gauge("ring_size_bytes", status.ring_size, "Size of the ring buffer.");
  gauge("ring_peak_bytes", status.ring_peak, "Most bytes waiting in the ring in the last second.");
  gauge("output_buffered_bytes", buffered, "Bytes of events that wait for the reader or the disk.");
  if (!status.hits.empty()) append_hits(out, status.hits);
  if (!spans_.empty()) append_spans(out);
  if (!keys_.empty() || !keyless_.empty()) append_keys(out);
  return std::string(out.view());
}

}  // namespace proctap::output
