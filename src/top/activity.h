// What `top` knows: the rows of the statistics so far, with their recent history, and how complete
// they are. It is fed with events, and copied for each picture that is drawn.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "proctap/sink.h"

namespace proctap::top {

enum class Subject : std::uint8_t { markers, spans, processes };
inline constexpr std::array<std::string_view, 3> kSubjectNames{"markers", "spans", "processes"};

inline constexpr std::size_t kHistory = 32;

struct Row {
  std::string series{};  // "provider:name"; empty for a process
  std::string label{};   // the key's values, or the process; both texts are safe to print
  std::uint64_t total = 0, time_ns = 0, unfinished = 0;
  std::int64_t sum = 0;
  bool has_sum = false;
  double sum_rate = 0;                  // in the last interval
  std::array<float, kHistory> rates{};  // in each interval, the last one first
  std::vector<Bucket> buckets{};
  std::vector<Bucket> recent_buckets{};  // of the last interval that had any
  std::uint64_t recent_interval = 0;     // the number of that interval
};

// By an id that stays the same for as long as the row exists.
using Rows = std::map<std::string, Row>;

struct Tables {
  [[nodiscard]] const Rows& of(Subject subject) const {
    return rows[static_cast<std::size_t>(subject)];
  }

  std::array<Rows, kSubjectNames.size()> rows{};
  std::uint64_t intervals = 0;
  std::uint64_t elapsed_ns = 0;  // at the end of the last one
};

struct Health {
  std::uint64_t targets = 0, armed_sites = 0;
  std::uint64_t lost = 0, gaps = 0, warnings = 0;
  std::deque<std::string> notes{};  // the latest warnings, gaps and losses, the last one first
};

// How the statistics were asked for.
struct Question {
  std::uint64_t interval_ns = 0;
  std::string by{}, sum{};  // as the user gave them
  bool adds_pid = false;    // the rows also have `pid`, which only the table of processes shows
  std::string advice{};     // shown while nothing is armed
};

class Activity {
 public:
  // Past this many in a table, the rows that are least busy are added to an "(other)" row.
  static constexpr std::size_t kMostRows = 8192;
  static constexpr std::size_t kMostNotes = 100;

  explicit Activity(Question question) : question_(std::move(question)) {}

  void add(const Event& event);
  void add(const Status& status);
  // Call it after each batch of events, and when time has passed, since an interval without hits
  // has no event. Returns whether an interval has ended since the last call.
  bool advance_to(std::uint64_t now);

  [[nodiscard]] const Tables& tables() const { return tables_; }
  [[nodiscard]] const Health& health() const { return health_; }

 private:
  struct Known {
    std::uint64_t start_ns = 0;
    std::string name{};
    std::uint64_t forgotten_at = 0;  // the number of an interval; 0 while the process lives
  };

  Rows& rows_of(Subject subject) { return tables_.rows[static_cast<std::size_t>(subject)]; }
  void add(const event::Stats& stats, std::uint64_t time);
  void add_to(Row& row, const event::Stats& stats) const;
  void name(const Process& process, std::string name, bool has_ended = false);
  void note(const std::string& text);
  void begin_interval(std::uint64_t end_ns);

  Question question_;
  Tables tables_;
  Health health_;
  std::map<std::string, Known, std::less<>> processes_;  // by pid, as a key spells it
  std::uint64_t ready_ns_ = 0, last_end_ns_ = 0, intervals_told_ = 0;
};

}  // namespace proctap::top
