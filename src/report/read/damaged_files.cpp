#include "report/read/damaged_files.h"

#include <algorithm>

namespace proctap::report {

void DamagedFiles::end_file(Damage damage) {
  if (damage.gave_unchecked) add_hole_since(before_file_);  // any of its lines may be altered
  // A file that gave no time could not be put in order, so its neighbours say nothing of it.
  if (damage && !file_has_time_) counted_.insert(file_);
  file_has_time_ = false;
  before_file_ = last_;
  ++file_;
}

void DamagedFiles::add_hole_since(std::int64_t time) {
  since_ = undecided_.empty() ? time : std::min(since_, time);
  undecided_.insert(file_);
}

// Where time goes back, the events around a hole do not bound it.
void DamagedFiles::decide(std::int64_t next) {
  if (next < last_ || next < since_ || window_.overlaps(since_, next)) counted_.merge(undecided_);
  undecided_.clear();
}

std::uint64_t DamagedFiles::count() const {
  DamagedFiles ended = *this;
  ended.decide(Window().until);
  return ended.counted_.size();
}

}  // namespace proctap::report
