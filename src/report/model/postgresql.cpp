#include "report/model/postgresql.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/sql.h"
#include "base/value_text.h"
#include "report/model/ranking.h"

namespace proctap::report {
namespace {

constexpr std::size_t kLongestStatement = 4096;
constexpr std::size_t kMostFailedOfBackend = 8;
constexpr std::size_t kMostBackends = 1000;

// By the tag's type. The fields are its four numbers.
constexpr std::array<std::string_view, 12> kLockTags{
    "relation {1} of database {0}",
    "extension of relation {1} of database {0}",
    "datfrozenxid of database {0}",
    "page {2} of relation {1} of database {0}",
    "tuple ({2},{3}) of relation {1} of database {0}",
    "transaction {0}",
    "virtual transaction {0}/{1}",
    "speculative token {1} of transaction {0}",
    "object {2} of class {1} of database {0}",
    "user lock [{0},{1},{2}]",
    "advisory lock [{0},{1},{2},{3}]",
    "remote transaction {2} of subscription {1} of database {0}"};

constexpr std::array<std::string_view, 9> kLockModes{"NoLock",
                                                     "AccessShareLock",
                                                     "RowShareLock",
                                                     "RowExclusiveLock",
                                                     "ShareUpdateExclusiveLock",
                                                     "ShareLock",
                                                     "ShareRowExclusiveLock",
                                                     "ExclusiveLock",
                                                     "AccessExclusiveLock"};

std::string lock_of(const event::Marker& wait) {
  const auto field = [&](std::string_view name) { return size_argument(wait, name); };
  const std::uint64_t type = field("lock_type");
  const std::string_view form =
      type < kLockTags.size() ? kLockTags.at(type) : "lock [{0},{1},{2},{3}] of type {4}";
  return fmt::format(fmt::runtime(form), field("field1"), field("field2"), field("field3"),
                     field("field4"), type);
}

std::string lock_mode_of(const event::Marker& wait) {
  const std::uint64_t mode = size_argument(wait, "mode");
  return mode < kLockModes.size() ? std::string(kLockModes.at(mode)) : fmt::format("mode {}", mode);
}

bool is_statement(std::string_view provider, std::string_view name) {
  return provider == "postgresql" && (name == "statement" || name == "query");
}

bool has_parameter(const event::Marker& marker, std::string_view name) {
  return std::ranges::count(marker.info->parameters, name, &Parameter::name) != 0;
}

std::optional<Text> query_of(const event::Marker& marker) {
  const std::vector<Parameter>& parameters = marker.info->parameters;
  const auto query = std::ranges::find(parameters, "query", &Parameter::name);
  if (query == parameters.end() || query->type != ArgType::str) return {};
  const Value& value = marker.args[query - parameters.begin()];
  if (value.state != ValueState::whole && value.state != ValueState::truncated) return {};
  return Text{value.text, value.state};
}

std::string shape_of_text(Text query) {
  const bool is_cut = query.state == ValueState::truncated;
  const std::string shape = sql_shape(text_of(query).value_or(""), is_cut);
  return clipped(is_cut ? shape + " ..." : shape, kLongestStatement);
}

}  // namespace

std::optional<std::string> shape_of(const event::Marker& marker) {
  if (!is_statement(marker.info->provider, marker.info->name)) return {};
  const auto query = query_of(marker);
  return query ? std::optional(shape_of_text(*query)) : std::nullopt;
}

// Rows of both spans would count a simple query twice, so those of `query` are left out.
std::optional<std::string> shape_of(const event::Stats& stats) {
  if (stats.provider != "postgresql" || stats.name != "statement" || stats.by != "query") return {};
  return stats.key ? shape_of_text(*stats.key) : "(other)";
}

bool Postgresql::write(const Event& event) {
  if (const auto* const stats = std::get_if<event::Stats>(&event.body)) add_stats(*stats);
  const auto* const span = std::get_if<event::Span>(&event.body);
  if (span == nullptr) return true;
  const MarkerInfo& info = *span->marker.info;
  if (is_statement(info.provider, info.name)) {
    add_statement(*span, info.name == "query" ? Source::query : Source::statement);
  } else if (info.provider == "postgresql" && info.name == "lock__wait" &&
             has_parameter(span->marker, "lock_type")) {
    add_wait(*span);
  }
  return true;
}

std::optional<Postgresql::Source> Postgresql::source() const {
  const auto* const first = std::ranges::find_if_not(shapes_, &Shapes::empty);
  if (first == shapes_.end()) return {};
  return static_cast<Source>(first - shapes_.begin());
}

const Postgresql::Shapes& Postgresql::statements() const {
  return shapes_.at(static_cast<std::size_t>(source().value_or(Source::stats)));
}

ShapeTotals& Postgresql::totals_of(Source source, std::string shape) {
  Shapes& shapes = shapes_.at(static_cast<std::size_t>(source));
  rows_dropped += make_room(shapes, kMaxShapes, [](const auto& row) { return row.second.sum_ns; });
  return shapes[std::move(shape)];
}

void Postgresql::add_stats(const event::Stats& stats) {
  auto shape = shape_of(stats);
  if (!shape) return;
  ShapeTotals& totals = totals_of(Source::stats, std::move(*shape));
  totals.count += stats.count;
  totals.unfinished += stats.unfinished;
  totals.sum_ns += stats.sum_ns;
  for (const Bucket& bucket : stats.buckets) totals.durations.add(bucket.upper_ns, bucket.count);
}

void Postgresql::add_statement(const event::Span& span, Source source) {
  const auto query = query_of(span.marker);
  if (!query) return;
  ShapeTotals& totals = totals_of(source, shape_of_text(*query));
  if (span.unfinished) {
    ++totals.unfinished;
  } else {
    ++totals.count;
    totals.sum_ns += span.duration_ns;
    totals.durations.add(span.duration_ns);
  }

  const std::size_t process = processes_.current()->index;
  const auto lacks_statement = [&](const LockWait& wait) {
    return wait.process == process && !wait.statement;
  };
  if (!span.unfinished && std::ranges::none_of(lock_waits, lacks_statement)) return;
  Statement statement{runs_.now() - static_cast<std::int64_t>(span.duration_ns), runs_.now(),
                      clipped(text_of(*query).value_or(""), kLongestStatement),
                      source == Source::statement || !span.unfinished};
  bool has_changed = false;
  for (LockWait& wait : lock_waits) {
    if (lacks_statement(wait)) has_changed |= take_statement(wait, statement);
  }
  if (has_changed) sort_waits();
  if (!span.unfinished) return;
  make_room(backends_, kMostBackends, [](const auto& row) { return row.second.last_failure; });
  Backend& backend = backends_[process];
  backend.last_failure = statement.end;
  if (backend.failed.size() == kMostFailedOfBackend) {
    // The briefest is the least likely to have waited.
    backend.failed.erase(std::ranges::min_element(
        backend.failed, {}, [](const Statement& each) { return each.end - each.start; }));
  }
  backend.failed.push_back(std::move(statement));
}

void Postgresql::add_wait(const event::Span& span) {
  LockWait wait{processes_.current()->index,
                runs_.now() - static_cast<std::int64_t>(span.duration_ns),
                span.unfinished ? std::nullopt : std::optional(span.duration_ns),
                span.unfinished,
                lock_of(span.marker),
                lock_mode_of(span.marker)};
  if (const auto backend = backends_.find(wait.process); backend != backends_.end()) {
    for (const Statement& statement : backend->second.failed) {
      if (take_statement(wait, statement)) break;
    }
  }
  lock_waits.push_back(std::move(wait));
  sort_waits();
  if (lock_waits.size() > waits_kept_) lock_waits.pop_back();
}

// Returns whether the wait began within the statement.
bool Postgresql::take_statement(LockWait& wait, const Statement& statement) {
  if (wait.start < statement.start || wait.start > statement.end) return false;
  wait.statement = statement.text;
  if (!wait.duration_ns && statement.has_true_end) {
    wait.duration_ns = static_cast<std::uint64_t>(statement.end - wait.start);
  }
  return true;
}

void Postgresql::sort_waits() {
  std::ranges::stable_sort(lock_waits, std::greater<>(), &LockWait::duration_ns);
}

}  // namespace proctap::report
