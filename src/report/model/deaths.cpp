#include "report/model/deaths.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "base/duration_text.h"

namespace proctap::report {
namespace {

// The lower, the graver.
int gravity_of(const ProcessRecord& process) {
  constexpr auto kFaults = std::to_array<std::string_view>(
      {"SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP", "SIGABRT", "SIGSYS"});
  const std::string signal = process.status();
  const Cause& cause = process.cause();
  if (cause.oom_killed || cause.fault || std::ranges::count(kFaults, signal) > 0) return 0;
  return signal == "SIGKILL" && !process.killed_by_parent() ? 1 : 2;
}

auto likeness_of(const ProcessRecord& process) {
  const Cause& cause = process.cause();
  const Frame* const place = cause.place();
  return std::tuple(process.image->exe.value_or(process.comm), process.status(), cause.oom_killed,
                    cause.oom_cgroup, cause.killed_by ? cause.killed_by->comm : "",
                    place != nullptr ? frame_text(*place) : "", gravity_of(process));
}

}  // namespace

bool Deaths::write(const Event& event) {
  const EventBody& body = event.body;
  if (const auto* const dump = std::get_if<event::Dump>(&body)) {
    ++dumps;
    dumped_events += dump->events;
  }
  const ProcessRecord* const process = processes_.current();
  if (process == nullptr || processes_.repeated()) return true;
  if (process->index >= last_events_.size()) last_events_.resize(process->index + 1);
  if ((process->ending && !process->died()) || process->untracked) {
    last_events_[process->index] = LastEvents();
    return true;
  }
  const Moment now = runs_.now();
  if (const auto* const marker = std::get_if<event::Marker>(&body)) {
    if (std::string* const text = add(event, now)) write_hit(*text, *marker);
  } else if (const auto* const span = std::get_if<event::Span>(&body)) {
    // All the open spans of a process end with it, so their ends say nothing of their order.
    const auto duration = static_cast<std::int64_t>(span->duration_ns);
    if (std::string* const text = add(event, span->unfinished ? now - duration : now)) {
      write_hit(*text, span->marker);
      text->append(span->unfinished ? " unfinished after " : " took ");
      text->append(duration_text(span->duration_ns));
    }
  } else if (const auto* const signal = std::get_if<event::Signal>(&body)) {
    if (std::string* const text = add(event, now)) {
      *text = fmt::format("signal {}", clipped(signal->signal, kLongestEvent));
      if (signal->sender) text->append(" from ").append(SenderRecord(*signal->sender).text());
    }
  } else if (const auto* const failed = std::get_if<event::ExecFailed>(&body)) {
    if (std::string* const text = add(event, now)) {
      *text = fmt::format("exec_failed {}: {}", clipped(failed->filename.text, kLongestEvent),
                          clipped(failed->error, kLongestEvent));
    }
  } else if (const auto* const title = std::get_if<event::Title>(&body)) {
    if (std::string* const text = add(event, now)) {
      *text = fmt::format("title {}", clipped(title->title.text, kLongestEvent));
    }
  }
  return true;
}

// Once there are `most`, the oldest makes way, and its text's room is used again.
LastEvent* Deaths::LastEvents::slot_for(Moment time, std::size_t most) {
  if (events.size() < most) {
    return &*events.emplace(std::ranges::upper_bound(events, time, {}, &LastEvent::time));
  }
  if (events.empty() || time < events[oldest].time) return nullptr;
  std::size_t slot = std::exchange(oldest, oldest + 1 < most ? oldest + 1 : 0);
  while (slot != oldest) {
    const std::size_t before = (slot > 0 ? slot : most) - 1;
    if (events[before].time <= time) break;
    std::swap(events[std::exchange(slot, before)], events[before]);
  }
  return &events[slot];
}

std::string* Deaths::add(const Event& event, Moment time) {
  LastEvent* const slot = last_events_[processes_.current()->index].slot_for(time, kept_);
  if (slot == nullptr) return nullptr;
  slot->time = time;
  slot->type = kEventNames.at(event.body.index());
  slot->tid = subject_of(event.body).tid;
  slot->job = runs_.job();
  slot->text.clear();
  return &slot->text;
}

std::vector<Death> Deaths::gravest_first() const {
  std::vector<std::tuple<int, Moment, std::size_t>> order;
  for (const ProcessRecord& process : processes_.all()) {
    if (process.died()) order.emplace_back(gravity_of(process), process.last_seen, process.index);
  }
  std::ranges::sort(order);
  std::vector<Death> deaths;
  std::map<decltype(likeness_of(ProcessRecord())), std::size_t> positions;
  for (const auto& [gravity, time, index] : order) {
    const ProcessRecord& process = processes_.all()[index];
    const auto [position, is_new] = positions.try_emplace(likeness_of(process), deaths.size());
    if (!is_new) {
      deaths[position->second].alike.push_back(&process);
      continue;
    }
    deaths.push_back({&process});
    if (index >= last_events_.size()) continue;
    const auto& [events, oldest] = last_events_[index];
    std::ranges::rotate_copy(events, events.begin() + static_cast<std::ptrdiff_t>(oldest),
                             std::back_inserter(deaths.back().last_events));
  }
  return deaths;
}

std::uint64_t Deaths::routine_ends() const {
  return static_cast<std::uint64_t>(
      std::ranges::count_if(processes_.all(), &ProcessRecord::ended_routinely));
}

}  // namespace proctap::report
