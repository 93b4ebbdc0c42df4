#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/joined.h"
#include "report/model/own_time.h"
#include "report/render/sections.h"
#include "report/render/text_parts.h"

namespace proctap::report {
namespace {

constexpr std::size_t kTreeRows = 200;
constexpr std::size_t kDeepestIndent = 8;
constexpr std::size_t kPathPrograms = 5;

std::string indent(std::size_t depth) {
  if (depth <= kDeepestIndent) return std::string(depth, ' ') + (depth > 0 ? "`- " : "");
  return fmt::format("{:>{}}`- ", depth, kDeepestIndent);
}

// The failed and the longest-lived, each with its ancestors, as far as `rows` allows.
std::vector<bool> choose_rows(const std::vector<TreeNode>& tree, std::size_t rows, Moment end) {
  std::vector<const ProcessRecord*> parents(tree.size());
  for (const TreeNode& node : tree) parents[node.process->index] = node.parent;
  const auto interest = [end](const TreeNode& node) {
    return std::pair(node.process->failed(), node.process->duration(end));
  };
  std::vector<bool> chosen(tree.size());
  for (const TreeNode* node : highest(tree, rows, interest)) {
    std::vector<std::size_t> line;
    for (const ProcessRecord* at = node->process; at != nullptr && !chosen[at->index];) {
      line.push_back(at->index);
      at = parents[at->index];
    }
    for (; !line.empty() && rows > 0; line.pop_back(), --rows) chosen[line.back()] = true;
  }
  return chosen;
}

// The root and the longest steps, but for those that do little else than wait for one child.
std::vector<bool> choose_steps(const std::vector<PathStep>& steps, std::size_t rows) {
  std::vector<bool> is_wrapper(steps.size());
  for (const PathStep& step : steps) {
    if (step.parent != 0 && step.duration_ns > steps[step.parent].duration_ns / 10 * 9) {
      is_wrapper[step.parent] = true;
    }
  }
  const auto position = [&](const PathStep& step) { return &step - steps.data(); };
  const auto interest = [&](const PathStep& step) {
    return is_wrapper[position(step)] ? 0 : step.duration_ns;
  };
  std::vector<bool> chosen(steps.size());
  for (const PathStep* step : highest(steps, rows, interest)) chosen[position(*step)] = true;
  return chosen;
}

// By index, whether a process has an ancestor that ended without failing.
std::vector<bool> under_success(const std::vector<TreeNode>& tree) {
  std::vector<bool> under(tree.size());
  for (const auto& [process, parent, depth] : tree) {
    under[process->index] =
        parent != nullptr && (under[parent->index] || (parent->ending && !parent->failed()));
  }
  return under;
}

class ProcessText : Sections {
 public:
  ProcessText(const Findings& findings, bool full)
      : Sections(full), findings_(findings), own_time_(findings.processes, findings.runs.end()) {}

  std::string text() && {
    tree();
    if (findings_.processes.all().size() > 1) failures();
    failed_execs();
    signals();
    dropped(findings_.incidents.rows_dropped);
    critical_path();
    slowest();
    programs();
    return std::move(text_);
  }

 private:
  static Table process_headings() {
    return Table({">PID", ">TIME", ">CPU", ">RSS", "STATUS", "COMMAND"});
  }

  [[nodiscard]] std::vector<std::string> process_cells(const ProcessRecord& process,
                                                       std::size_t depth) const {
    const std::optional<Ending>& ending = process.ending;
    return {std::to_string(process.pid),
            duration_text(process.duration(findings_.runs.end())) + (ending ? "" : "+"),
            duration_cell(process.cpu_ns()),
            ending && ending->max_rss_kb ? size_text(*ending->max_rss_kb * 1024) : "-",
            process.status() + (ending && ending->core_dumped ? " core" : ""),
            indent(depth) + process.command()};
  }

  void tree() {
    const std::vector<TreeNode> nodes = findings_.processes.tree();
    if (nodes.empty()) return;
    const std::size_t rows = std::min(nodes.size(), limit(kTreeRows));
    const std::vector<bool> chosen = choose_rows(nodes, rows, findings_.runs.end());
    Table table = process_headings();
    for (const TreeNode& node : nodes) {
      if (chosen[node.process->index]) table.add(process_cells(*node.process, node.depth));
    }
    section(rows < nodes.size() ? "Process tree (the failed and the slowest)" : "Process tree",
            table, nodes.size() - rows);
  }

  void failures() {
    std::vector<const ProcessRecord*> failed;
    for (const ProcessRecord& process : findings_.processes.all()) {
      if (process.failed()) failed.push_back(&process);
    }
    // The first to fail is most often the cause of the others.
    std::ranges::stable_sort(failed, {}, &ProcessRecord::last_seen);
    const std::size_t shown = std::min(failed.size(), limit(findings_.top));
    if (shown == 0) return;
    // The hundreds of tests that fail in a configure script must not hide what ended the build.
    const std::vector<bool> was_handled = under_success(findings_.processes.tree());
    std::stable_partition(failed.begin(), failed.end(),
                          [&](auto* it) { return !was_handled[it->index]; });
    std::ranges::stable_sort(std::span(failed).first(shown), {}, &ProcessRecord::last_seen);
    Table table = process_headings();
    for (std::size_t i = 0; i < shown; ++i) table.add(process_cells(*failed[i], 0));
    section("Failures, earliest first", table, failed.size() - shown);
  }

  // A configure script tries much that fails, and a build ends at what mattered.
  void failed_execs() {
    std::set<std::string> errors;
    ranking(
        "Failed execs, latest first", Table({">COUNT", ">PID", "FROM", "ERROR", "FILE"}),
        findings_.incidents.failed_execs, findings_.top,
        [](const FailedExecs& row) { return row.time; },
        [&](const Incidents::ExecKey& key, const FailedExecs& row) {
          errors.insert(key.second);
          return std::vector{grouped(row.count), std::to_string(row.process->pid),
                             row.process->comm, key.second, key.first.value_or("-")};
        });
    for (const std::string& error : errors) {
      const std::string meaning = exec_error_text(error);
      if (!meaning.empty()) text_ += wrapped("", fmt::format("{}: {}.", error, meaning));
    }
  }

  void signals() {
    ranking(
        "Signals, latest first", Table({">COUNT", "SIGNAL", ">PID", "TARGET", "SENDER"}),
        findings_.incidents.signals, findings_.top, [](const SentSignals& row) { return row.time; },
        [](const Incidents::SignalKey& key, const SentSignals& row) {
          return std::vector{grouped(row.count), std::get<0>(key), std::to_string(row.process->pid),
                             std::get<1>(key), row.sender ? row.sender->text() : "-"};
        });
  }

  void critical_path() {
    const std::vector<PathStep> steps = own_time_.critical_path();
    if (steps.empty()) return;
    const PathStep& root = steps.front();
    const std::vector<bool> chosen =
        full_ ? std::vector(steps.size(), true) : choose_steps(steps, findings_.top);
    std::vector<std::size_t> depths(steps.size());  // among the chosen, for a step's children
    Table table({">PID", ">START", ">TIME", ">SHARE", ">OWN", "COMMAND"});
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const auto& [process, parent, duration_ns, own_ns] = steps[i];
      const std::size_t depth = depths[parent];
      depths[i] = depth + (chosen[i] ? 1 : 0);
      if (!chosen[i]) continue;
      const auto end = static_cast<std::uint64_t>(process->last_seen - root.process->start);
      table.add({std::to_string(process->pid), duration_text(end - duration_ns),
                 duration_text(duration_ns), share_cell(duration_ns, root.duration_ns),
                 duration_text(own_ns), indent(depth) + process->command()});
    }
    section("Critical path", table, static_cast<std::size_t>(std::ranges::count(chosen, false)));
    const auto programs = by_program(steps);
    std::vector<std::string> shares;
    for (const auto* row : highest(programs, kPathPrograms, [](auto& it) { return it.second; })) {
      shares.push_back(fmt::format("{} {}", row->first, share_cell(row->second, root.duration_ns)));
    }
    if (programs.size() > 1) text_ += wrapped("By program: ", joined(shares, ", "));
  }

  void slowest() {
    const std::vector<const ProcessRecord*> processes = own_time_.slowest(findings_.top);
    if (processes.empty() || findings_.processes.all().size() == 1) return;
    Table table({">PID", ">OWN", ">TIME", ">CPU", "STATUS", "COMMAND"});
    for (const ProcessRecord* process : processes) {
      table.add({std::to_string(process->pid), duration_text(own_time_.of(*process)),
                 duration_text(process->duration(0)), duration_cell(process->cpu_ns()),
                 process->status(), process->command()});
    }
    section("Slowest processes, by their own time", table, 0);
  }

  void programs() {
    const auto programs = findings_.programs();
    const std::uint64_t total = findings_.cpu_ns();
    if (programs.size() < 2 || total == 0) return;
    ranking(
        "CPU by program", Table({">COUNT", ">CPU", ">SHARE", "PROGRAM"}), programs, findings_.top,
        [](const Program& program) { return program.cpu_ns; },
        [total](const std::string& name, const Program& program) {
          return std::vector{grouped(program.count), duration_text(program.cpu_ns),
                             share_cell(program.cpu_ns, total), name};
        });
  }

  const Findings& findings_;
  OwnTime own_time_;
};

}  // namespace

std::string process_text(const Findings& findings, bool full) {
  return ProcessText(findings, full).text();
}

}  // namespace proctap::report
