#include "hits/spans.h"

#include <algorithm>
#include <set>

#include "catalog/signature.h"

namespace proctap::hits {
namespace {

const wire_span& span_in(std::string_view record) {
  return kernel::record_as<wire_span>(record.substr(sizeof(wire_header)));
}

// A statement that has not begun to run is no span yet, and so no unfinished one, unless its
// backend crashes over it.
bool is_tentative(const wire_open_span& open) { return (open.statement & WIRE_IS_TENTATIVE) != 0; }

bool is_counted(const wire_open_span& open) {
  return open.fate == WIRE_KEPT && !is_tentative(open);
}

}  // namespace

Spans::Key Spans::key_of(const wire_span_key& key) {
  // Inner levels first, as they would end.
  return {key.tgid, key.owner, key.incarnation, key.series, ~key.level};
}

void Spans::handle(std::string_view record, emit::SharedStack stack) {
  const auto& header = kernel::record_as<wire_header>(record);
  const wire_span& span = span_in(record);
  const Key key = key_of(span.key);
  auto start = starts_.find(key);
  if (start != starts_.end() && start->second.header().time != span.start_ns) {
    lose(start);
    start = starts_.end();
  }
  if (start == starts_.end()) {
    if (header.type == WIRE_SPAN_END) {
      count(record, emit::Fate::lost);
      emitter_.losses().add(LossStage::span, 1);
    }
  } else {
    if (header.type == WIRE_SPAN_CANCEL) {
      count(start->second.record, emit::Fate::filtered);
    } else {
      write(start->second, header.type == WIRE_SPAN_END ? record : "", header.time);
    }
    starts_.erase(start);
  }
  if (header.type == WIRE_SPAN_START)
    starts_.emplace(key, Start{std::string(record), std::move(stack)});
}

const Spans::Pairing& Spans::pairing(const Spec& start, const Spec* end) {
  Pairing& pairing = pairings_[{start.info, end != nullptr ? end->info : nullptr}];
  if (pairing.info != nullptr) return pairing;
  MarkerInfo info{
      0,  start.info->provider, table_.series()[start.wire.series].name, start.info->parameters,
      "", start.info->module};
  for (std::size_t i = 0; end != nullptr && i < end->info->parameters.size(); ++i) {
    Parameter parameter = end->info->parameters[i];
    parameter.length.reset();
    if (catalog::position_of(start.info->parameters, parameter.name)) {
      // The same name means the same thing, unless it only tells the position.
      if (parameter.name != "arg" + std::to_string(i + 1)) continue;
      parameter.name = catalog::next_parameter_name(info.parameters, "end_" + parameter.name);
    }
    info.parameters.push_back(std::move(parameter));
    pairing.from_end.push_back(i);
  }
  pairing.info = table_.intern(std::move(info));
  return pairing;
}

// Without an `end` the span is unfinished.
void Spans::write(const Start& start, std::string_view end, std::uint64_t time,
                  bool however_quick) {
  const wire_header& first = start.header();
  const wire_header& last = end.empty() ? first : kernel::record_as<wire_header>(end);
  const Spec* start_spec = table_.spec(first.detail);
  const Spec* end_spec = end.empty() ? nullptr : table_.spec(last.detail);
  const std::uint64_t duration = std::max<std::uint64_t>(time, first.time) - first.time;
  const bool is_slow = std::chrono::nanoseconds(duration) >= options_.slower_than;
  if (start_spec == nullptr || (end.empty() && !is_slow && !however_quick)) {
    if (!end.empty()) count(end, emit::Fate::filtered);
    return count(start.record, emit::Fate::filtered);
  }
  event::Marker marker = start_decoder_.decode(start.record, *start_spec);
  std::array<Value, 2 * kMaxArguments> values;
  Value* next = std::ranges::copy(marker.args, values.begin()).out;
  const Pairing& pair = pairing(*start_spec, end_spec);
  std::optional<std::uint32_t> end_marker;
  if (end_spec != nullptr) {
    const event::Marker at_end = end_decoder_.decode(end, *end_spec);
    for (const std::size_t position : pair.from_end) *next++ = at_end.args[position];
    end_marker = end_spec->wire.marker;
  }
  if (last.tgid == first.tgid) {
    marker.process = kernel::process_in(last);
    marker.tid = last.tid;
  }
  marker.info = pair.info;
  marker.args = {values.data(), next};
  const auto count_both = [this, start_marker = start_spec->wire.marker,
                           end_marker](emit::Fate fate) {
    table_.count(start_marker, fate);
    if (!end_marker) return;
    table_.count(*end_marker, fate);
    if (fate == emit::Fate::lost) emitter_.losses().add(LossStage::output, 1);  // two hits
  };
  emitter_.emit_hit(first.time + duration, event::Span{marker, duration, end.empty()}, start.stack,
                    count_both);
}

void Spans::write_unfinished(const Start& start, const wire_open_span& open, std::uint64_t time,
                             bool is_fatal) {
  if (is_tentative(open) && !is_fatal) return count(start.record, emit::Fate::filtered);
  write(start, "", time, is_fatal);
}

void Spans::count(std::string_view record, emit::Fate fate) {
  if (const Spec* spec = table_.spec(kernel::record_as<wire_header>(record).detail)) {
    table_.count(spec->wire.marker, fate);
  }
}

// The span did end, but the record of that was lost.
Spans::Starts::iterator Spans::lose(Starts::iterator start) {
  count(start->second.record, emit::Fate::lost);
  emitter_.losses().add(LossStage::span, 1);
  return starts_.erase(start);
}

void Spans::abandon(std::uint32_t tgid, target::Pid tid, std::uint64_t time, bool is_fatal) {
  const auto owner = static_cast<std::uint64_t>(tid);
  for (auto start = starts_.lower_bound({tgid, owner, 0, 0, 0}); start != starts_.end();) {
    if (std::get<0>(start->first) != tgid || (tid != 0 && std::get<1>(start->first) != owner))
      break;
    const wire_span_key key = span_in(start->second.record).key;
    const auto open = maps_.open_spans().find(key);
    if (open && open->start_ns == start->second.header().time) {
      maps_.open_spans().erase(key);
      write_unfinished(start->second, *open, time, is_fatal);
      start = starts_.erase(start);
    } else {
      start = lose(start);
    }
  }
}

bool Spans::is_orphan(const wire_span_key& key, const wire_open_span& open) const {
  if (key.tgid == 0) return open.start_ns < searched_ns_;
  const auto process = maps_.targets().find(key.tgid);
  if (!process || (process->flags & WIRE_VISIBLE) == 0 ||
      wire_incarnation(&*process) != key.incarnation)
    return true;
  return open.by_thread != 0 && open.start_ns < searched_ns_ &&
         !target::has_thread(process->pid, static_cast<target::Pid>(key.owner));
}

void Spans::give_up(const wire_span_key& key, const wire_open_span& open, std::uint64_t time) {
  const auto start = starts_.find(key_of(key));
  const bool is_held = start != starts_.end() && start->second.header().time == open.start_ns;
  const bool aggregated = options_.stats.has_value();
  if (open.fate == WIRE_KEPT && !aggregated && !is_held && open.start_ns >= searched_ns_)
    return;  // in the ring
  const auto still = maps_.open_spans().find(key);
  if (!still || still->start_ns != open.start_ns || !maps_.open_spans().erase(key)) return;
  if (is_held) {
    write_unfinished(start->second, open, time, false);
    starts_.erase(start);
  } else if (is_counted(open) && aggregated) {
    statistics_.add_unfinished(open.row);
  }
}

void Spans::find_abandoned(std::uint64_t now) {
  std::vector<std::pair<wire_span_key, wire_open_span>> all;
  std::set<std::pair<Key, std::uint64_t>> in_kernel;
  maps_.open_spans().for_each([&](const wire_span_key& key, const wire_open_span& open) {
    all.emplace_back(key, open);
    in_kernel.emplace(key_of(key), open.start_ns);
  });
  for (auto start = starts_.begin(); start != starts_.end();) {
    const bool gone = !in_kernel.contains({start->first, start->second.header().time});
    start = std::exchange(start->second.gone_from_kernel, gone) && gone ? lose(start)
                                                                        : std::next(start);
  }

  // Starts that never end must not fill the table, so the oldest make way.
  constexpr std::size_t kMost = kernel::kMostOpenSpans;
  std::size_t surplus = all.size() > kMost / 4 * 3 ? all.size() - kMost / 2 : 0;
  std::ranges::sort(all, {}, [](const auto& entry) { return entry.second.start_ns; });
  for (const auto& [key, open] : all) {
    // The record of its process's end may still be in the ring, and tells whether that was fatal.
    const auto start = starts_.find(key_of(key));
    const bool is_due = is_orphan(key, open) &&
                        (start == starts_.end() || std::exchange(start->second.was_orphan, true));
    if (surplus > 0 || is_due) give_up(key, open, now);
    if (surplus > 0) --surplus;
  }
  searched_ns_ = now;
}

void Spans::finish(std::uint64_t now) {
  while (!starts_.empty()) abandon(std::get<0>(starts_.begin()->first), 0, now);
  maps_.open_spans().for_each([&](const wire_span_key&, const wire_open_span& open) {
    if (is_counted(open) && options_.stats.has_value()) statistics_.add_unfinished(open.row);
  });
}

}  // namespace proctap::hits
