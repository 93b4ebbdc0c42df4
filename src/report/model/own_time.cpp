#include "report/model/own_time.h"

#include <algorithm>
#include <tuple>

#include "report/model/ranking.h"

namespace proctap::report {
namespace {

// The members of a pipeline end within this share of the last one's life.
constexpr std::int64_t kTogether = 50;
constexpr std::ptrdiff_t kLongestPipeline = 16;

}  // namespace

OwnTime::OwnTime(const Processes& processes, Moment recording_end)
    : processes_(processes),
      awaited_(processes.all().size()),
      own_(awaited_.size()),
      tree_cpu_ns_(awaited_.size()) {
  const auto end_of = [=](const ProcessRecord* process) { return process->end(recording_end); };
  const std::vector<TreeNode> tree = processes.tree();
  for (auto node = tree.rbegin(); node != tree.rend(); ++node) {
    const ProcessRecord& process = *node->process;
    Children& children = awaited_[process.index];
    std::ranges::stable_sort(children, {}, end_of);
    Moment until = end_of(&process);
    std::uint64_t& own = own_[process.index];
    for (auto child = children.rbegin(); child != children.rend(); ++child) {
      own += static_cast<std::uint64_t>(until - std::min(until, end_of(*child)));
      until = std::clamp((*child)->start, process.start, until);
    }
    own += static_cast<std::uint64_t>(until - process.start);
    tree_cpu_ns_[process.index] += process.cpu_ns().value_or(0);

    const ProcessRecord* const parent = node->parent;
    if (parent == nullptr || (parent->ending && !process.ending)) continue;
    if (end_of(&process) > end_of(parent) || end_of(&process) < parent->start) continue;
    awaited_[parent->index].push_back(&process);
    tree_cpu_ns_[parent->index] += tree_cpu_ns_[process.index];
  }
}

std::vector<const ProcessRecord*> OwnTime::slowest(std::size_t most) const {
  auto ranked = highest(processes_.all(), most, [&](const ProcessRecord& process) {
    return std::tuple(process.ending.has_value(), of(process), -process.start);
  });
  std::erase_if(ranked, [](const ProcessRecord* process) { return !process->ending; });
  return ranked;
}

const ProcessRecord* OwnTime::longest_root() const {
  const ProcessRecord* root = nullptr;
  for (const ProcessRecord& process : processes_.all()) {
    if (!process.ending || awaited_[process.index].empty()) continue;
    if (root == nullptr || process.duration(0) > root->duration(0)) root = &process;
  }
  return root;
}

// In `cc | tee`, tee ends last but only because cc has ended.
const ProcessRecord* OwnTime::busiest_of_last(Children::const_iterator first,
                                              Children::const_iterator end) const {
  const ProcessRecord* busiest = *--end;
  const Moment since = busiest->last_seen - (busiest->last_seen - busiest->start) / kTogether;
  first = end - std::min(end - first, kLongestPipeline);
  while (end != first && (*--end)->last_seen >= since) {
    if (tree_cpu_ns_[(*end)->index] > tree_cpu_ns_[busiest->index]) busiest = *end;
  }
  return busiest;
}

std::vector<PathStep> OwnTime::critical_path() const {
  const ProcessRecord* const root = longest_root();
  if (root == nullptr) return {};
  std::vector<PathStep> steps;
  // Each with the start of its part of the path, which is not before its parent's, and that
  // parent's position.
  std::vector<std::tuple<const ProcessRecord*, Moment, std::size_t>> pending{
      {root, root->start, 0}};
  while (!pending.empty()) {
    const auto [process, begin, parent] = pending.back();
    pending.pop_back();
    const Children& children = awaited_[process->index];
    std::int64_t own = 0;
    Moment until = process->last_seen;
    for (auto end = children.end(); end != children.begin();) {
      end = std::ranges::upper_bound(children.begin(), end, until, {}, &ProcessRecord::last_seen);
      if (end == children.begin()) break;
      const ProcessRecord* const child = busiest_of_last(children.begin(), end--);
      if (child->last_seen <= begin) break;
      if (child->start == child->last_seen) continue;
      own += until - child->last_seen;
      until = std::max(child->start, begin);
      pending.emplace_back(child, until, steps.size());
    }
    steps.push_back({process, parent, static_cast<std::uint64_t>(process->last_seen - begin),
                     static_cast<std::uint64_t>(own + until - begin)});
  }
  return steps;
}

std::map<std::string, std::uint64_t> by_program(const std::vector<PathStep>& steps) {
  std::map<std::string, std::uint64_t> programs;
  for (const PathStep& step : steps) programs[step.process->program()] += step.own_ns;
  return programs;
}

}  // namespace proctap::report
