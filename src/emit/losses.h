// What has been lost at each stage, and how much of that the stream has been told.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include "proctap/event.h"

namespace proctap::emit {

class Losses {
 public:
  using ByStage = std::array<std::uint64_t, kLossStageNames.size()>;

  void add(LossStage stage, std::uint64_t count) { lost_[index(stage)] += count; }

  // One event for each stage that has lost more than mark_reported() was given.
  [[nodiscard]] std::vector<event::Lost> unreported() const {
    std::vector<event::Lost> news;
    for (std::size_t stage = 0; stage < lost_.size(); ++stage) {
      if (lost_[stage] == reported_[stage]) continue;
      news.push_back({static_cast<LossStage>(stage), lost_[stage] - reported_[stage]});
    }
    return news;
  }
  void mark_reported(const event::Lost& news) { reported_[index(news.stage)] += news.count; }

  [[nodiscard]] const ByStage& by_stage() const { return lost_; }
  [[nodiscard]] std::uint64_t total() const { return std::reduce(lost_.begin(), lost_.end()); }

 private:
  static std::size_t index(LossStage stage) { return static_cast<std::size_t>(stage); }

  ByStage lost_{}, reported_{};
};

}  // namespace proctap::emit
