#include "report/model/self_time.h"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "report/model/ranking.h"

namespace proctap::report {
namespace {

constexpr std::size_t kShortList = 512;
constexpr std::uint64_t kResolution = 64;
constexpr std::size_t kMostEntries = 500'000;
constexpr std::size_t kMostLists = 50'000;
constexpr std::uint64_t kMostDisorderNs = 1'000'000'000;

bool is_call_in_goroutine(const event::Marker& hit) {
  return !hit.stack.empty() && hit.stack.back().function.starts_with("runtime.goexit") &&
         !hit.info->module.empty();
}

// How much of the time before `end_ns` is not before `next_begin_ns`, up to `most`.
std::uint64_t overlap_of(std::uint64_t end_ns, std::uint64_t next_begin_ns, std::uint64_t most) {
  return std::min(most, end_ns - std::min(end_ns, next_begin_ns));
}

}  // namespace

std::uint64_t SelfTime::of(const event::Span& span, std::uint64_t end_ns, std::string_view job) {
  job_ = std::hash<std::string_view>()(job);
  if (size_ >= kMostEntries || lists_.size() >= kMostLists) forget_quiet_lists();
  const std::uint64_t begin_ns = end_ns - std::min(end_ns, span.duration_ns);
  const std::uint64_t inside_ns = is_call_in_goroutine(span.marker)
                                      ? in_goroutine(span.marker, begin_ns, end_ns)
                                      : on_thread(span.marker, begin_ns, end_ns);
  return span.duration_ns - std::min(inside_ns, span.duration_ns);
}

// This and the next return the time of the spans inside.
std::uint64_t SelfTime::on_thread(const event::Marker& hit, std::uint64_t begin_ns,
                                  std::uint64_t end_ns) {
  List& list = list_of(hit.process, static_cast<std::uint32_t>(hit.tid), end_ns);
  list.is_of_thread = true;
  std::uint64_t inside_ns = 0;
  std::uint64_t next_begin_ns = end_ns;
  for (auto& all = list.unclaimed; !all.empty() && all.back().begin_ns >= begin_ns; --size_) {
    const Unclaimed inner = all.back();
    all.pop_back();
    inside_ns += inner.duration_ns - overlap_of(inner.end_ns, next_begin_ns, inner.duration_ns);
    next_begin_ns = inner.begin_ns;
  }
  append(list, {begin_ns, end_ns, end_ns - begin_ns, 1});
  return inside_ns;
}

std::uint64_t SelfTime::in_goroutine(const event::Marker& hit, std::uint64_t begin_ns,
                                     std::uint64_t end_ns) {
  std::vector<std::uint64_t> chains;  // the outermost caller's first, and the call's own last
  for (auto frame = hit.stack.rbegin(); frame != hit.stack.rend(); ++frame) {
    if (frame->inlined) continue;
    const std::uint64_t above = chains.empty() ? 0 : chains.back() * 0x9e3779b97f4a7c15;
    chains.push_back(above + std::hash<std::string_view>()(frame->function));
  }
  if (chains.empty()) return 0;

  List& own = list_of(hit.process, chains.back(), end_ns);
  const bool is_first = !std::exchange(own.has_spans, true);
  for (auto chain = chains.rbegin() + 1; chain != chains.rend(); ++chain) {
    List& caller = list_of(hit.process, *chain, end_ns);
    // Until now the spans below this chain have been passed on to its callers too.
    for (const Unclaimed& inner :
         std::span(own.unclaimed).first(is_first ? own.unclaimed.size() : 0)) {
      claim(caller, inner.begin_ns, inner.duration_ns);
    }
    append(caller, {begin_ns, end_ns, end_ns - begin_ns, 1});
    if (caller.has_spans) break;
  }
  return claim(own, begin_ns, end_ns - begin_ns);
}

// Takes up to so much time from the spans that began from `since_ns` on. The oldest go first, since
// a call that began later could claim only the others.
std::uint64_t SelfTime::claim(List& list, std::uint64_t since_ns, std::uint64_t most_ns) {
  std::vector<Unclaimed>& all = list.unclaimed;
  const auto first = std::ranges::lower_bound(all, since_ns, {}, &Unclaimed::begin_ns);
  auto inner = first;
  std::uint64_t claimed_ns = 0;
  for (; inner != all.end() && inner->duration_ns <= most_ns - claimed_ns; ++inner) {
    claimed_ns += inner->duration_ns;
  }
  if (inner != all.end()) inner->duration_ns -= most_ns - std::exchange(claimed_ns, most_ns);
  size_ -= static_cast<std::size_t>(inner - first);
  all.erase(first, inner);
  return claimed_ns;
}

SelfTime::List& SelfTime::list_of(const Process& process, std::uint64_t id, std::uint64_t end_ns) {
  List& list = lists_[{job_, process.start_ns, id}];
  // Another run, or another boot. The threads of one run can be slightly out of order.
  if (end_ns + (list.is_of_thread ? 0 : kMostDisorderNs) < list.last_end_ns) {
    size_ -= list.unclaimed.size();
    list = {};
  }
  list.last_end_ns = std::max(list.last_end_ns, end_ns);
  return list;
}

void SelfTime::append(List& list, const Unclaimed& entry) {
  std::vector<Unclaimed>& all = list.unclaimed;
  size_ -= all.size();
  all.insert(std::ranges::upper_bound(all, entry.begin_ns, {}, &Unclaimed::begin_ns), entry);
  if (all.size() >= std::max(kShortList, list.join_at)) join_old_neighbours(list);
  if (all.capacity() > 4 * all.size() + 16) all.shrink_to_fit();
  size_ += all.size();
}

// An entry may stand for 1/kResolution of the spans that came after it.
void SelfTime::join_old_neighbours(List& list) {
  std::vector<Unclaimed> joined;  // the newest first
  std::uint64_t later = 0;
  for (; !list.unclaimed.empty(); list.unclaimed.pop_back()) {
    const Unclaimed& older = list.unclaimed.back();
    if (!joined.empty() && joined.back().spans + older.spans <= later / kResolution) {
      Unclaimed& both = joined.back();
      const std::uint64_t shared_ns =
          list.is_of_thread ? overlap_of(older.end_ns, both.begin_ns, older.duration_ns) : 0;
      both = {older.begin_ns, std::max(older.end_ns, both.end_ns),
              older.duration_ns + both.duration_ns - shared_ns, older.spans + both.spans};
    } else {
      later += joined.empty() ? 0 : joined.back().spans;
      joined.push_back(older);
    }
  }
  list.unclaimed.assign(joined.rbegin(), joined.rend());
  list.join_at = joined.size() + kShortList;
}

void SelfTime::forget_quiet_lists() {
  make_room(lists_, lists_.size(), [](const auto& row) { return row.second.last_end_ns; });
  size_ = 0;
  for (const auto& [id, list] : lists_) size_ += list.unclaimed.size();
}

}  // namespace proctap::report
