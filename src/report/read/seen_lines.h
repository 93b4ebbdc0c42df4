// Which lines of each run have been read, by their `seq`.
//
// Files may come in any order and more than once, but each begins with a `start`, and its numbers
// rise. So a run needs only one range of numbers for each part of it that was read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace proctap::report {

class SeenLines {
 public:
  // The lines from here on are of this run; one with no id is always new. Returns whether the
  // lines before were of another.
  bool switch_to_run(std::string_view id);

  // Returns false if the present run has had this line already.
  bool add(std::uint64_t seq);

  // How many numbers the runs skip.
  [[nodiscard]] std::uint64_t missing() const;

 private:
  struct Run {
    std::uint64_t lines = 0;
    std::uint64_t next_seq = 0;                     // one more than the highest
    std::map<std::uint64_t, std::uint64_t> ranges;  // first and last `seq` of each part read
  };
  struct Range {
    std::uint64_t first, last;
  };

  std::vector<Run> runs_{1};  // the first has the lines before any `start`
  std::map<std::string, std::size_t, std::less<>> run_by_id_;
  std::size_t current_ = 0;
  std::optional<Range> open_;  // since the last `start`
};

}  // namespace proctap::report
