// Events that are kept beyond the call that passed them, with copies of all that they refer to.
#pragma once

#include <forward_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proctap/event.h"

namespace proctap::output {

// The copy of a `gap` or a `summary`.
class KeptEvent {
 public:
  explicit KeptEvent(const Event& original) : event_(original) {
    if (auto* const gap = std::get_if<event::Gap>(&event_.body)) {
      keep(gap->file);
      keep(gap->detail);
      if (gap->process) keep(gap->process->comm);
      return;
    }
    auto& summary = std::get<event::Summary>(event_.body);
    counts_.assign(summary.events.begin(), summary.events.end());
    summary.events = counts_;
    hits_.assign(summary.hits.begin(), summary.hits.end());
    for (MarkerHits& row : hits_) {
      keep(row.provider);
      keep(row.name);
    }
    summary.hits = hits_;
    keep(summary.unmatched);
    keep(summary.unmatched_selectors);
  }
  KeptEvent(const KeptEvent&) = delete;
  KeptEvent& operator=(const KeptEvent&) = delete;
  ~KeptEvent() = default;

  [[nodiscard]] const Event& event() const { return event_; }

 private:
  void keep(std::string_view& text) { text = texts_.emplace_front(text); }

  void keep(std::span<const std::string_view>& words) {
    std::vector<std::string_view>& list = lists_.emplace_front(words.begin(), words.end());
    for (std::string_view& word : list) keep(word);
    words = list;
  }

  Event event_;
  std::forward_list<std::string> texts_;
  std::forward_list<std::vector<std::string_view>> lists_;
  std::vector<std::uint64_t> counts_;
  std::vector<MarkerHits> hits_;
};

}  // namespace proctap::output
