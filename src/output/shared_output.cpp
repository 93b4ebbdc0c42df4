#include "output/shared_output.h"

#include <algorithm>
#include <tuple>

namespace proctap::output {
namespace {

void add_missing(std::vector<std::string>& all, std::span<const std::string_view> more) {
  for (const std::string_view text : more) {
    if (std::ranges::count(all, text) == 0) all.emplace_back(text);
  }
}

}  // namespace

void SharedOutput::Totals::add(const Event& event, const event::Summary& summary) {
  if (event.boot_ns >= boot_ns) std::tie(boot_ns, unix_ns) = std::tie(event.boot_ns, event.unix_ns);
  std::ranges::transform(summary.events, events, events.begin(), std::plus());
  lost += summary.lost;
  leaked += summary.leaked;
  gaps += summary.gaps;
  for (const MarkerHits& row : summary.hits) {
    add_hits(hits[{std::string(row.provider), std::string(row.name)}], row);
  }
  add_missing(unmatched, summary.unmatched);
  add_missing(unmatched_selectors, summary.unmatched_selectors);
}

void SharedOutput::end_run() {
  const std::scoped_lock lock(mutex_);
  if (totals_) {
    totals_->events[kEventIndex<event::Start>] = 1;
    totals_->events[kEventIndex<event::Ready>] = unready_ == 0 ? 1 : 0;
    std::vector<MarkerHits> hits;
    for (const auto& [name, row] : totals_->hits) {
      hits.push_back({name.first, name.second, row.fired, row.written, row.filtered, row.lost});
    }
    const std::vector<std::string_view> unmatched(totals_->unmatched.begin(),
                                                  totals_->unmatched.end());
    const std::vector<std::string_view> selectors(totals_->unmatched_selectors.begin(),
                                                  totals_->unmatched_selectors.end());
    output_->write({totals_->boot_ns, totals_->unix_ns,
                    event::Summary{totals_->events, totals_->lost, hits, unmatched, totals_->leaked,
                                   totals_->gaps, selectors}});
    totals_.reset();
  }
  output_->end_run();
}

// Equal markers share a number, so a job that is restarted again and again adds nothing.
const MarkerInfo* SharedOutput::renumbered(const MarkerInfo& info) {
  const auto [first, last] = infos_.equal_range(info.name);
  auto known = std::find_if(first, last, [&](const auto& entry) {
    const MarkerInfo& other = entry.second;
    return std::tie(info.provider, info.parameters, info.message, info.module) ==
           std::tie(other.provider, other.parameters, other.message, other.module);
  });
  if (known == last) {
    known = infos_.emplace(info.name, info);
    known->second.id = static_cast<std::uint32_t>(infos_.size() - 1);
  }
  return &known->second;
}

const MarkerInfo* JobSink::renumbered(const MarkerInfo& info) {
  if (info.id >= infos_.size()) infos_.resize(info.id + 1);
  const MarkerInfo*& known = infos_[info.id];
  if (known == nullptr) known = shared_->renumbered(info);
  return known;
}

bool JobSink::write(const Event& event) {
  Output& output = *shared_->output_;
  Event marked = event;
  marked.job = job_;
  const std::scoped_lock lock(shared_->mutex_);
  if (auto* const marker = std::get_if<event::Marker>(&marked.body)) {
    marker->info = renumbered(*marker->info);
  } else if (auto* const span = std::get_if<event::Span>(&marked.body)) {
    span->marker.info = renumbered(*span->marker.info);
  } else if (auto* const gap = std::get_if<event::Gap>(&marked.body)) {
    return write_gap(marked, *gap);
  } else if (std::holds_alternative<event::Start>(event.body)) {
    return std::exchange(shared_->started_, true) || output.write(event);
  } else if (std::holds_alternative<event::Ready>(event.body)) {
    ready_ = event;
    return shared_->unready_ == 0 || --shared_->unready_ > 0 || output.write(event);
  } else if (const auto* const summary = std::get_if<event::Summary>(&event.body)) {
    if (!shared_->totals_) shared_->totals_ = SharedOutput::Totals{};
    SharedOutput::Totals& totals = *shared_->totals_;
    totals.add(event, *summary);
    totals.gaps += own_gaps_;
    totals.events[kEventIndex<event::Gap>] += own_gaps_;
    if (!job_.empty()) output.end_job(job_);
    return true;
  }
  return output.write(marked);
}

bool JobSink::write_gap(Event& event, event::Gap& gap) {
  const auto [open, is_new] = open_gaps_.try_emplace(gap.id, shared_->gap_ids_ + 1);
  if (is_new) ++shared_->gap_ids_;
  gap.id = open->second;
  const bool written = shared_->output_->write(event);
  if (written && gap.duration_ns) open_gaps_.erase(open);
  return written;
}

void JobSink::write_restart_gap() {
  const event::Gap gap{.reason = GapReason::unwatched,
                       .id = shared_->gap_ids_ + 1,
                       .detail = "a reload has restarted this job",
                       .duration_ns = ready_->boot_ns - *unwatched_since_};
  if (!shared_->output_->write({ready_->boot_ns, ready_->unix_ns, gap, job_})) return;
  ++shared_->gap_ids_;
  ++own_gaps_;
  unwatched_since_.reset();
}

void JobSink::flush() {
  {
    const std::scoped_lock lock(shared_->mutex_);
    if (ready_ && unwatched_since_) write_restart_gap();
    shared_->output_->flush();
  }
  on_flush_(ready_.has_value());
}

void JobSink::warn(const Error& warning) {
  const std::scoped_lock lock(shared_->mutex_);
  shared_->output_->warn(job_.empty() ? warning : warning.within(job_context(job_)));
}

void JobSink::status(const Status& status) {
  std::vector<std::uint64_t> events(status.events.begin(), status.events.end());
  events.at(kEventIndex<event::Gap>) += own_gaps_;
  Status whole = status;
  whole.events = events;
  whole.gaps[static_cast<std::size_t>(GapReason::unwatched)] += own_gaps_;
  const std::scoped_lock lock(shared_->mutex_);
  shared_->output_->job_status(job_, whole);
}

void JobSink::retire() {
  const std::scoped_lock lock(shared_->mutex_);
  shared_->output_->forget_job(job_);
}

}  // namespace proctap::output
