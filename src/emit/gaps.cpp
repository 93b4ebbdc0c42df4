#include "emit/gaps.h"

#include <algorithm>
#include <numeric>

#include "emit/emitter.h"

namespace proctap::emit {
namespace {

// A gap that is over sooner takes one line and not two.
constexpr std::uint64_t kBrief = kSecond;
// A burst of so many gaps get lines of their own, and after that one in each kLineTime.
constexpr std::uint64_t kBurst = 1000;
constexpr std::uint64_t kLineTime = 10 * kMillisecond;
constexpr std::uint64_t kMergeInterval = kSecond;

}  // namespace

OpenGap::~OpenGap() {
  if (gaps_ != nullptr) gaps_->end(id_);
}

void OpenGap::withdraw() {
  if (gaps_ != nullptr) std::exchange(gaps_, nullptr)->withdraw(id_);
}

std::uint64_t Gaps::open(Gap gap) {
  if (!gap.why.hint.empty()) emitter_.warn_without_event(gap.why);
  const std::uint64_t id = ++last_id_;
  const std::uint64_t now = clock_.now();
  gap.since_ns = std::min(gap.since_ns, now);
  std::string comm(gap.process ? gap.process->comm : "");
  open_.emplace(id, Entry{std::move(gap), id, std::move(comm), now});
  unwritten_.insert(id);
  return id;
}

// This never calls the sink, which could throw into a destructor.
void Gaps::end(std::uint64_t id, std::uint64_t until_ns) {
  auto node = open_.extract(id);
  unwritten_.erase(id);
  if (!node) return;
  Entry& entry = node.mapped();
  entry.ended_ns = std::min(until_ns, clock_.now());
  if (entry.written || (ended_.size() < kBurst && take_allowance())) {
    ended_.push_back(std::move(entry));
  } else {
    merge(entry);
  }
}

void Gaps::withdraw(std::uint64_t id) {
  if (unwritten_.erase(id) > 0) open_.erase(id);
  end(id);
}

void Gaps::end_all() {
  run_is_over_ = true;
  while (!open_.empty()) end(open_.begin()->first);
}

void Gaps::merge(const Entry& entry) {
  const auto [position, is_new] = merged_.try_emplace(entry.gap.reason);
  Entry& all = position->second;
  if (is_new) {
    all.gap = {
        entry.gap.reason, {}, {"too many to list; the first: " + entry.gap.why.cause}, UINT64_MAX};
    all.id = entry.id;
    all.opened_ns = clock_.now();
  }
  all.gap.since_ns = std::min(all.gap.since_ns, entry.gap.since_ns);
  all.ended_ns = std::max(all.ended_ns, entry.ended_ns);
  ++all.merged;
}

std::uint64_t Gaps::total() const {
  std::uint64_t total = std::reduce(counts_.begin(), counts_.end());
  for (const Entry& entry : ended_) total += entry.written ? 0 : 1;
  for (const auto& [reason, entry] : merged_) total += entry.merged;
  return total;
}

bool Gaps::take_allowance() {
  const std::uint64_t now = clock_.now();
  if (paid_until_ns_ >= now + kBurst * kLineTime) return false;
  paid_until_ns_ = std::max(paid_until_ns_, now) + kLineTime;
  return true;
}

bool Gaps::report() {
  for (; !ended_.empty(); ended_.pop_front()) {
    if (!write(ended_.front())) return false;
  }
  for (auto each = merged_.begin(); each != merged_.end();) {
    const bool is_due = run_is_over_ || clock_.now() >= each->second.opened_ns + kMergeInterval;
    if (is_due && !write(each->second)) return false;
    each = is_due ? merged_.erase(each) : std::next(each);
  }
  for (; !unwritten_.empty(); unwritten_.erase(unwritten_.begin())) {
    Entry& oldest = open_.at(*unwritten_.begin());
    if (clock_.now() < oldest.opened_ns + kBrief || !take_allowance()) break;
    if (write(oldest)) continue;
    paid_until_ns_ -= kLineTime;
    return false;
  }
  return true;
}

bool Gaps::write(Entry& entry) {
  const Gap& gap = entry.gap;
  event::Gap line{gap.reason, entry.id, gap.file, gap.why.cause, gap.process, {}, entry.merged};
  if (line.process) line.process->comm = entry.comm;
  const bool is_over = entry.ended_ns != 0;
  if (is_over) line.duration_ns = entry.ended_ns - gap.since_ns;
  if (emitter_.emit(is_over ? entry.ended_ns : gap.since_ns, line) != Fate::written) return false;
  if (!std::exchange(entry.written, true)) {
    counts_[static_cast<std::size_t>(gap.reason)] += std::max<std::uint64_t>(entry.merged, 1);
  }
  return true;
}

}  // namespace proctap::emit
