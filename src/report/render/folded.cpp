// A line is the levels of a stack, joined by ";", then a space and a weight. Tools add up the lines
// of one stack, so when the table of stacks is full it is simply written out and begun anew.
#include "report/render/folded.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "report/model/gaps.h"
#include "report/model/stacks.h"
#include "report/words.h"

namespace proctap::report {
namespace {

constexpr std::size_t kMostBytes = std::size_t{32} << 20U;
constexpr std::size_t kRowBytes = 96;  // beside its text

void append_level(std::string& line, std::string_view name) {
  const std::size_t start = line.size();
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  if (std::ranges::all_of(name, is_plain)) {
    line += name;
  } else {
    line += printable(name);
  }
  std::replace(line.begin() + static_cast<std::ptrdiff_t>(start), line.end(), ';', ':');
}

// Tools take a line that starts with "#" for a comment, trim spaces, and take a number at the end
// of the last name for a second weight.
void protect_ends(std::string& line) {
  if (line.front() == '#' || line.front() == ' ') line.insert(line.begin(), '_');
  const std::size_t last = line.find_last_not_of("0123456789.");
  if (last != std::string::npos && line[last] == ' ') line[last] = '_';
}

class Folded final : public StackSink {
 public:
  Folded(Weight weight, Destination& out) : weight_(weight), out_(out) {}

  bool write(const Event& event) override {
    return runs_.write(event) && gaps_.write(event) && StackSink::write(event);
  }

  [[nodiscard]] bool closed() const override { return out_.closed(); }

  Result<> finish(const ReadTotals& totals) {
    if (stacks_ == 0) {
      return Error{"this recording has no stacks", "record with --stack, and with -m or -F"};
    }
    write_table();
    if (lines_ == 0) {
      return Error{"this recording has no finished span with a stack, so no time to weigh",
                   "use --weight count, or record with --spans"};
    }
    if (out_.closed()) return {};
    if (weight_ == Weight::time && markers_ > 0) {
      print_warning({fmt::format("left out {}: only spans take time", counted(markers_, "marker")),
                     "--weight count has them all"});
    }
    runs_.set_read_totals(totals);
    for (const std::string& sentence : describe(runs_.loss())) print_warning({sentence});
    if (const auto sentence = describe(gaps_)) print_warning({*sentence});
    return {};
  }

 private:
  struct Totals {
    std::uint64_t count = 0, self_ns = 0;
  };

  void add(const WeighedStack& stack) override {
    ++stacks_;
    markers_ += stack.is_span ? 0 : 1;
    has_time_ = has_time_ || stack.self_ns > 0;
    line_.clear();
    for (const Level& level : stack.levels) {
      if (!line_.empty()) line_ += ';';
      append_level(line_, level.name);
    }
    protect_ends(line_);
    const auto [row, is_new] = table_.try_emplace(line_);
    ++row->second.count;
    row->second.self_ns += stack.self_ns;
    if (is_new) bytes_ += line_.size() + kRowBytes;
    if (bytes_ > kMostBytes) write_table();
  }

  void write_table() {
    if (weight_ == Weight::automatic) {
      weight_ = markers_ == 0 && has_time_ ? Weight::time : Weight::count;
    }
    for (const auto& [stack, totals] : table_) {
      const std::uint64_t weight = weight_ == Weight::time ? totals.self_ns : totals.count;
      if (weight == 0) continue;
      out_.write(fmt::format("{} {}\n", stack, weight));
      ++lines_;
    }
    table_.clear();
    bytes_ = 0;
  }

  Weight weight_;
  Destination& out_;
  Runs runs_;
  Gaps gaps_{runs_};
  std::map<std::string, Totals> table_;
  std::size_t bytes_ = 0;
  std::string line_;
  std::uint64_t stacks_ = 0, markers_ = 0, lines_ = 0;
  bool has_time_ = false;
};

}  // namespace

Result<> export_folded(const Source& source, Weight weight, Destination& out) {
  Folded folded(weight, out);
  const Result<ReadTotals> totals = read_recording(source, folded);
  PROCTAP_TRY(totals);
  return folded.finish(*totals);
}

}  // namespace proctap::report
