// Which trace each span belongs to.
//
// A process joins the trace of its parent, and a marker's span that of its process. A server would
// so make one trace without end, so a trace takes in only what begins within an hour of its root.
// What begins later is the root of a new trace, with a link to its parent. A launched command is
// the exception: the whole run is its trace.
//
// It uses only what a recording has too, so a live run and its export agree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "output/otlp/ids.h"
#include "output/otlp/recent.h"
#include "proctap/event.h"

namespace proctap::output::otlp {

struct SpanContext {
  struct Reference {
    Id trace, span;
  };

  Id trace, span;
  std::optional<Reference> parent{};  // in another trace, it is written as a link
  std::uint64_t open_until_ns = 0;    // what begins later does not join the trace
};

class Traces {
 public:
  // Takes every event in turn. Being given one twice changes nothing.
  void learn(const Event& event, bool repeat);

  [[nodiscard]] Id id_of(std::string_view job, std::int32_t pid, std::uint64_t start_ns) const;
  SpanContext of_process(std::string_view job, std::int32_t pid, std::uint64_t start_ns);
  SpanContext of_span(const Event& event, const event::Span& span);

 private:
  struct Arrival {
    Id id, parent;
    std::uint64_t start_ns = 0;
  };

  void begin_run(const Event& event, const event::Start& start, bool repeat);
  Arrival arrival_of(const Event& event, const auto& body) const;
  void enter(const Arrival& arrival);
  void enter_present();
  [[nodiscard]] SpanContext without_parent(const Id& id, std::uint64_t start_ns) const;

  std::string run_id_;
  Id boot_;
  std::optional<std::uint64_t> began_ns_;  // of a run without `targets`, until its first process
  std::optional<SpanContext> launched_;
  bool has_other_targets_ = false;  // so a process without a parent need not be the command's
  std::vector<Arrival> present_;    // they come in no order, so they wait for each other
  Recent<SpanContext> processes_;
};

}  // namespace proctap::output::otlp
