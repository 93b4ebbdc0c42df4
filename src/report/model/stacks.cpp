#include "report/model/stacks.h"

#include <algorithm>

#include "report/model/event_values.h"

namespace proctap::report {
namespace {

constexpr std::string_view kUnknown = "[unknown]";
constexpr std::size_t kLongestText = 1024;
constexpr std::size_t kMaxFunctionBytes = std::size_t{8} << 20U;
constexpr std::uint32_t kNoRoomFunction = 1;

// The frames of one file that have no symbol share a name, or else no two stacks would be alike.
std::string name_of(const Frame& frame) {
  if (!frame.function.empty()) return std::string(frame.function);
  if (frame.file.empty()) return std::string(kUnknown);
  const std::string_view base = frame.file.substr(frame.file.rfind('/') + 1);
  return base.starts_with('[') ? std::string(base) : '[' + std::string(base) + ']';
}

}  // namespace

bool StackSink::write(const Event& event) {
  const auto* const span = std::get_if<event::Span>(&event.body);
  const auto* const hit = span != nullptr ? &span->marker : std::get_if<event::Marker>(&event.body);
  if (hit == nullptr || !has_stack(*hit)) return true;
  stack_.is_span = span != nullptr;
  const bool has_time = span != nullptr && !span->unfinished;
  stack_.self_ns = has_time ? self_time_.of(*span, event.boot_ns, event.job) : 0;
  std::vector<Level>& levels = stack_.levels;
  levels.clear();
  if (!event.job.empty()) levels.push_back({std::string("job ").append(event.job)});
  levels.push_back({std::string(hit->process.comm.empty() ? kUnknown : hit->process.comm)});
  if (hit->info->module.empty() || hit->stack.empty()) levels.push_back({marker_name(*hit)});
  if (hit->stack_truncated) levels.push_back({"[truncated]"});
  for (std::size_t depth = hit->stack.size(); depth > 0; --depth) {
    const Frame& frame = hit->stack[depth - 1];
    levels.push_back({name_of(frame), frame.file, frame.source, frame.line, frame.inlined});
  }
  add(stack_);
  return true;
}

CallTree::CallTree() : functions_{{"all"}, {std::string(kNoRoom)}}, nodes_(1) {}

void CallTree::add(const WeighedStack& stack) {
  std::uint32_t at = 0;
  std::size_t depth = 0;
  for (const Level& level : stack.levels) {
    const auto function = ++depth < kMaxDepth ? function_for(level) : std::nullopt;
    const auto child = function ? child_of(at, *function) : std::nullopt;
    if (!child) {
      at = child_of(at, kNoRoomFunction).value_or(at);
      ++stacks_cut_;
      break;
    }
    at = *child;
    std::vector<std::uint32_t>& lines = nodes_[at].lines;
    const bool is_new = level.line != 0 && std::ranges::count(lines, level.line) == 0;
    if (is_new && lines.size() < kMaxLines) lines.push_back(level.line);
  }
  ++nodes_[at].count;
  nodes_[at].self_ns += stack.self_ns;
}

std::optional<std::uint32_t> CallTree::function_for(const Level& level) {
  key_.assign(1, level.inlined ? 'i' : '-');
  for (const std::string_view text : {std::string_view(level.name), level.file, level.source}) {
    key_.append(text).push_back('\0');
  }
  if (const auto known = function_by_key_.find(key_); known != function_by_key_.end()) {
    return known->second;
  }
  if (function_bytes_ >= kMaxFunctionBytes || nodes_.size() >= kMaxNodes) return std::nullopt;
  function_bytes_ += key_.size();
  functions_.push_back({clipped(level.name, kLongestText), clipped(level.file, kLongestText),
                        clipped(level.source, kLongestText), level.inlined});
  return function_by_key_[key_] = static_cast<std::uint32_t>(functions_.size() - 1);
}

std::optional<std::uint32_t> CallTree::child_of(std::uint32_t parent, std::uint32_t function) {
  const std::uint64_t key = std::uint64_t{parent} << 32U | function;
  if (const auto known = node_by_parent_and_function_.find(key);
      known != node_by_parent_and_function_.end()) {
    return known->second;
  }
  if (nodes_.size() >= kMaxNodes && function != kNoRoomFunction) return std::nullopt;
  nodes_.push_back({parent, function});
  return node_by_parent_and_function_[key] = static_cast<std::uint32_t>(nodes_.size() - 1);
}

}  // namespace proctap::report
