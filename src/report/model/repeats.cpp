#include "report/model/repeats.h"

#include <cstdlib>
#include <functional>

#include "report/model/event_values.h"

namespace proctap::report {
namespace {

constexpr int kNeighbours = 4;  // events on each side of a time, among which its copy is sought

// What tells two events of one type and one process apart, other than their time.
std::string_view content_of(const EventBody& body) {
  if (const auto* const signal = std::get_if<event::Signal>(&body)) return signal->signal;
  if (const auto* const failed = std::get_if<event::ExecFailed>(&body))
    return failed->filename.text;
  if (const auto* const exec = std::get_if<event::Exec>(&body)) return exec->filename.text;
  if (const auto* const title = std::get_if<event::Title>(&body)) return title->title.text;
  return {};
}

}  // namespace

bool Repeats::is_repeat(const Event& event, const Runs& runs) {
  if (event.job.empty() || kEventTypes.at(event.body.index()).family == EventFamily::hit) {
    return false;
  }
  const Subject subject = subject_of(event.body);
  if (subject.process == nullptr) return false;
  std::size_t hash = std::hash<std::string_view>()(content_of(event.body));
  for (const std::size_t part :
       {event.body.index(), subject.process->start_ns, static_cast<std::size_t>(subject.tid),
        static_cast<std::size_t>(subject.process->pid)}) {
    hash = (hash ^ part) * 0x9E3779B97F4A7C15U;
  }
  const Moment now = runs.now();
  auto near = told_.lower_bound({hash, now});
  for (int step = 0; step < kNeighbours && near != told_.begin(); ++step) --near;
  JobSet* nearest = nullptr;
  std::int64_t least_ns = kToleranceNs;
  for (int step = 0; step < 2 * kNeighbours && near != told_.end(); ++step, ++near) {
    auto& [key, jobs] = *near;
    const std::int64_t apart_ns = std::abs(key.second - now);
    if (key.first != hash || apart_ns >= least_ns || jobs[runs.job()]) continue;
    nearest = &jobs;
    least_ns = apart_ns;
  }
  if (nearest != nullptr) {
    nearest->set(runs.job());
    return true;
  }
  oldest_first_.push_back(told_.emplace(std::pair(hash, now), JobSet().set(runs.job())));
  if (oldest_first_.size() > kRemembered) {
    told_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  return false;
}

}  // namespace proctap::report
