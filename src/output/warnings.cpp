#include "output/warnings.h"

#include <fmt/core.h>

#include <utility>

namespace proctap::output {
namespace {

constexpr std::size_t kMostBytes = std::size_t{256} << 10U;

std::size_t size_of(const Warnings::Entry& entry) {
  return sizeof entry + entry.warning.cause.size() + entry.warning.hint.size();
}

}  // namespace

void Warnings::add(Entry entry) {
  const std::lock_guard guard(mutex_);
  if (bytes_ >= kMostBytes) {
    ++dropped_;
    last_dropped_ns_ = entry.boot_ns;
    return;
  }
  bytes_ += size_of(entry);
  waiting_.push_back(std::move(entry));
}

std::optional<Warnings::Entry> Warnings::take() {
  const std::lock_guard guard(mutex_);
  if (waiting_.empty()) return std::nullopt;
  if (dropped_ > 0) add_count_of_dropped();
  Entry oldest = std::move(waiting_.front());
  waiting_.pop_front();
  bytes_ -= size_of(oldest);
  return oldest;
}

void Warnings::add_count_of_dropped() {
  waiting_.push_back({last_dropped_ns_,
                      {fmt::format("warnings left out while the output did not keep up: {}",
                                   std::exchange(dropped_, 0)),
                       "standard error may have them"}});
  bytes_ += size_of(waiting_.back());
}

}  // namespace proctap::output
