#include "hits/filter.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/joined.h"
#include "catalog/signature.h"

namespace proctap::hits {
namespace {

using where::Condition;
using where::Node;
using where::Operator;

static_assert(where::kMostConditions == WIRE_CONDITIONS && where::kLongestValue == WIRE_TEXT);

constexpr std::size_t kMostNamesInWarning = 6;

// By Operator.
constexpr std::array<__u8, 8> kOutcomes{
    WIRE_EQUAL,   WIRE_LESS | WIRE_GREATER,  WIRE_LESS,  WIRE_LESS | WIRE_EQUAL,
    WIRE_GREATER, WIRE_GREATER | WIRE_EQUAL, WIRE_EQUAL, WIRE_EQUAL};

Result<wire_condition> encode_condition(const Condition& condition, ArgType type,
                                        std::uint64_t longest) {
  PROCTAP_TRY(where::check(condition, type));
  wire_condition wire{.outcomes = kOutcomes.at(static_cast<std::size_t>(condition.op))};
  if (type == ArgType::str || type == ArgType::bytes) {
    if (condition.value.size() > longest) {
      return usage_error(fmt::format("only {} bytes of {} are read", longest, condition.argument),
                         "raise --max-string");
    }
    wire.comparison = condition.op == Operator::prefix     ? WIRE_TEXT_PREFIX
                      : condition.op == Operator::contains ? WIRE_TEXT_PART
                                                           : WIRE_WHOLE_TEXT;
    wire.value = condition.value.copy(reinterpret_cast<char*>(wire.words), sizeof(wire.words));
    return wire;
  }
  wire.comparison = type == ArgType::integer ? WIRE_SIGNED : WIRE_UNSIGNED;
  if (type != ArgType::boolean) {
    wire.value = condition.number.value_or(where::Number()).bits;
  } else if (where::truth_of(condition) == true) {
    wire.outcomes ^= WIRE_LESS | WIRE_EQUAL | WIRE_GREATER;  // anything but 0
  }
  return wire;
}

// The arguments that a condition is about. A plain marker is a start without an end.
struct Subject {
  std::vector<std::size_t> at_start{}, at_end{};
  bool is_any = false;
  bool wants_none = false;  // `any != TEXT`: the steps look for TEXT, and fail where they find it

  [[nodiscard]] bool needs_one_end_only() const { return is_any && !wants_none; }
};

bool is_positional(std::string_view name) {
  return name.starts_with("arg") && std::ranges::all_of(name.substr(3), is_digit);
}

Subject subject_of(const Condition& condition, std::span<const Parameter> start,
                   std::span<const Parameter> end) {
  std::vector<Parameter> both(start.begin(), start.end());
  both.insert(both.end(), end.begin(), end.end());
  Subject subject{.is_any = where::means_any(condition, both)};
  subject.wants_none = subject.is_any && condition.op == Operator::unequal;
  for (const std::size_t position : where::positions_of(condition, both)) {
    const std::string& name = both[position].name;
    if (position < start.size()) {
      subject.at_start.push_back(position);
    } else if (!subject.is_any || is_positional(name) || !catalog::position_of(start, name)) {
      subject.at_end.push_back(position - start.size());
    }
  }
  return subject;
}

template <typename Item>
std::vector<Item> reversed(const std::vector<Item>& items) {
  return {items.rbegin(), items.rend()};
}

// Steps are made from the last to the first. Each function here takes where to go on to if its part
// holds and if not, and returns where the part begins.
class StepMaker {
 public:
  // Only the arguments in `testable`, a list for each condition, get a step.
  StepMaker(std::span<const Subject> subjects, std::span<const std::vector<std::size_t>> testable,
            std::vector<wire_step>& steps)
      : subjects_(subjects), testable_(testable), steps_(steps) {}

  [[nodiscard]] bool applies(const Node& node) const {
    return has(node, &Subject::at_start) || has(node, &Subject::at_end);
  }

  __u8 for_start(const Node& root) {
    __u8 next = WIRE_PASSES;
    for (const Node& part : reversed(root.parts)) {
      if (!applies(part)) continue;
      const bool is_shared = reaches_across(part);
      next = tree(part, next, WIRE_FAILS, [&](std::size_t condition, __u8 yes, __u8 no) {
        const Subject& subject = subjects_[condition];
        if (subject.at_start.empty() || (subject.needs_one_end_only() && !subject.at_end.empty()))
          return yes;
        return is_shared ? step(condition, WIRE_RECALLS, yes, no) : test(condition, yes, no);
      });
      if (is_shared) next = remember(part, next);
    }
    return next;
  }

  __u8 for_end(const Node& root) {
    __u8 next = WIRE_PASSES;
    for (const Node& part : reversed(root.parts)) {
      if (!has(part, &Subject::at_end)) continue;
      const bool is_shared = reaches_across(part);
      next = tree(part, next, WIRE_FAILS, [&](std::size_t condition, __u8 yes, __u8 no) {
        const Subject& subject = subjects_[condition];
        if (!is_shared || subject.at_start.empty()) return test(condition, yes, no);
        if (subject.at_end.empty()) return step(condition, WIRE_RECALLS, yes, no);
        const __u8 own = test(condition, yes, no);
        return subject.needs_one_end_only() ? step(condition, WIRE_RECALLS, yes, own)
                                            : step(condition, WIRE_RECALLS, own, no);
      });
    }
    return next;
  }

 private:
  using Leaf = std::function<__u8(std::size_t condition, __u8 yes, __u8 no)>;

  [[nodiscard]] bool has(const Node& node, std::vector<std::size_t> Subject::*arguments) const {
    if (node.kind == Node::Kind::condition) return !(subjects_[node.condition].*arguments).empty();
    return std::ranges::any_of(node.parts, [&](const Node& part) { return has(part, arguments); });
  }

  // Whether the end cannot judge one of the root's parts without the start's results.
  [[nodiscard]] bool reaches_across(const Node& part) const {
    return has(part, &Subject::at_start) && has(part, &Subject::at_end) &&
           (part.kind != Node::Kind::condition || subjects_[part.condition].needs_one_end_only());
  }

  __u8 step(std::size_t condition, std::size_t arg, __u8 yes, __u8 no) {
    steps_.push_back({static_cast<__u8>(condition), static_cast<__u8>(arg), yes, no});
    return static_cast<__u8>(steps_.size() - 1);
  }

  __u8 test(std::size_t condition, __u8 yes, __u8 no) {
    if (subjects_[condition].wants_none) std::swap(yes, no);
    for (const std::size_t arg : reversed(testable_[condition])) no = step(condition, arg, yes, no);
    return no;
  }

  __u8 remember(const Node& node, __u8 next) {
    for (const Node& part : node.parts) next = remember(part, next);
    if (node.kind != Node::Kind::condition || !has(node, &Subject::at_start)) return next;
    return test(node.condition, step(node.condition, WIRE_REMEMBERS, next, next), next);
  }

  __u8 tree(const Node& node, __u8 yes, __u8 no, const Leaf& leaf) {
    if (node.kind == Node::Kind::condition) return leaf(node.condition, yes, no);
    __u8& next = node.kind == Node::Kind::all ? yes : no;
    for (const Node& part : reversed(node.parts)) {
      if (applies(part)) next = tree(part, yes, no, leaf);
    }
    return next;
  }

  std::span<const Subject> subjects_;
  std::span<const std::vector<std::size_t>> testable_;
  std::vector<wire_step>& steps_;
};

}  // namespace

Filters::Filters(where::Expression expression, std::uint64_t longest, Warn warn)
    : expression_(std::move(expression)),
      longest_(longest),
      warn_(std::move(warn)),
      reaches_(expression_.root.parts.size()),
      has_applied_(expression_.conditions.size()) {}

// Overloads of a function share a name, so an end has the parameters of all its sites.
void Filters::note_end(const SpanEnd& end, std::span<const Parameter> parameters) {
  std::vector<Parameter>& known = end.is_start ? spans_[end.name].start : spans_[end.name].end;
  for (const Parameter& parameter : parameters) {
    if (!catalog::position_of(known, parameter.name)) known.push_back(parameter);
  }
}

Result<> Filters::add_to(Spec& spec, const std::optional<SpanEnd>& end) {
  if (empty()) return {};
  const MarkerInfo& info = *spec.info;
  const std::string name = fmt::format("{}:{}", info.provider, info.name);
  const std::string context = fmt::format("--where, for {}", name);
  const bool is_end = end && !end->is_start;
  SpanParameters both = end ? spans_[end->name] : SpanParameters();
  (is_end ? both.end : both.start) = info.parameters;

  Result<> result;
  Filter filter{.conditions = std::vector<wire_condition>(expression_.conditions.size())};
  std::vector<Subject> subjects;
  std::vector<std::vector<std::size_t>> testable(expression_.conditions.size());
  for (std::size_t i = 0; i < expression_.conditions.size(); ++i) {
    Condition condition = expression_.conditions[i];
    const Subject& subject = subjects.emplace_back(subject_of(condition, both.start, both.end));
    if (subject.wants_none) condition.op = Operator::equal;
    for (const std::size_t position : is_end ? subject.at_end : subject.at_start) {
      has_applied_[i] = true;
      const auto wire = encode_condition(condition, info.parameters[position].type, longest_);
      if (!wire) {
        result = wire.error().within(context);
      } else if (spec.decodings[position] < Decoding::no_number) {
        filter.conditions[i] = *wire;
        testable[i].push_back(position);
      } else if (!subject.is_any) {
        warn_({fmt::format("{}: a site cannot read {}, so its hits are filtered out", context,
                           condition.argument),
               "proctap list shows why"});
      }
    }
  }

  StepMaker maker(subjects, testable, filter.steps);
  filter.first = is_end ? maker.for_end(expression_.root) : maker.for_start(expression_.root);
  if (filter.first != WIRE_PASSES) {
    spec.filter = std::move(filter);
    spec.wire.flags |= WIRE_HAS_FILTER;
  }
  for (std::size_t i = 0; i < reaches_.size(); ++i) {
    Reach& reach = reaches_[i];
    (maker.applies(expression_.root.parts[i]) ? reach.filtered : reach.unfiltered)
        .insert(end ? end->name : name);
  }
  return result;
}

void Filters::warn_of_unfiltered() const {
  for (std::size_t i = 0; i < reaches_.size(); ++i) {
    std::vector<std::string> names;
    std::ranges::set_difference(reaches_[i].unfiltered, reaches_[i].filtered,
                                std::back_inserter(names));
    if (names.empty() || reaches_[i].filtered.empty()) continue;
    if (const std::size_t count = names.size(); count > kMostNamesInWarning) {
      names.resize(kMostNamesInWarning);
      names.back() = fmt::format("and {} more", count - kMostNamesInWarning + 1);
    }
    warn_({fmt::format("--where '{}' does not filter {}, for lack of such an argument",
                       expression_.root.parts[i].text, joined(names, ", ")),
           "add their own names with ||, compare every text with any, or choose fewer markers"});
  }
}

Result<> Filters::check_names(std::span<const std::string> known) const {
  const auto unknown = std::ranges::find(has_applied_, false);
  if (unknown == has_applied_.end()) return {};
  const std::string& name = expression_.conditions[unknown - has_applied_.begin()].argument;
  if (name != where::kAny) return unknown_argument("--where", name, known);
  return usage_error("--where: any stands for text arguments, and no chosen marker has one",
                     "if an argument points to text, say so: -m 'NAME(ARG:str, ...)'");
}

Error unknown_argument(std::string_view option, const std::string& name,
                       std::span<const std::string> known) {
  return usage_error(
      fmt::format("{}: no chosen marker has an argument named {}", option, name),
      fmt::format("they have {}", known.empty() ? "no arguments" : joined(known, ", ")));
}

}  // namespace proctap::hits
