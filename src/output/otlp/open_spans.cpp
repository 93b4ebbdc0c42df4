#include "output/otlp/open_spans.h"

#include <utility>

namespace proctap::output::otlp {

std::string_view program_name(Text exe, std::string_view comm) {
  const std::string_view name = exe.text.substr(exe.text.rfind('/') + 1);
  return exe.state == ValueState::whole && !name.empty() ? name : comm;
}

OpenSpans::Span& OpenSpans::open(const Event& event, const Process& process, bool reopens) {
  Span& span = find_or_add(event, process, reopens);
  // In older recordings only the lines that announce a program have its container.
  if ((process.container || reopens) && !is_same(span.container, process.container)) {
    if (!is_same(last_container_, process.container)) last_container_ = share(process.container);
    span.container = last_container_;
  }
  return span;
}

OpenSpans::Span& OpenSpans::find_or_add(const Event& event, const Process& process, bool reopens) {
  const Id id = traces_.id_of(event.job, process.pid, process.start_ns);
  if (auto* const known = spans_.find(id)) {
    return known->has_ended && reopens ? spans_.add(id, known->value) : known->value;
  }
  const std::uint64_t age_ns = event.boot_ns - std::min(event.boot_ns, process.start_ns);
  return spans_.add(id,
                    {std::string(event.job), std::string(process.comm), process.pid, process.ns_pid,
                     process.start_ns, event.unix_ns - static_cast<std::int64_t>(age_ns)});
}

void OpenSpans::enter_program(const Event& event, auto body) {
  // The container and the time of creation could be wrong for the processes that it forks.
  const Process process = body.process;
  body.process.container.reset();
  attributes_.clear();
  visit_fields(attributes_, std::as_const(body));
  attributes_.remove("process.creation.time");
  while (program_bytes_ > kMostProgramBytes && spans_.shrink()) {
  }
  Span& span = open(event, process, /*reopens=*/true);
  span.comm = process.comm;
  if (!span.parent) span.parent = body.parent;
  span.program = std::make_shared<Program>(program_name(body.exe, process.comm), attributes_.text(),
                                           program_bytes_);
}

void OpenSpans::end(const Event& event, const Process& process) {
  open(event, process, /*reopens=*/false);
  spans_.end(traces_.id_of(event.job, process.pid, process.start_ns));
}

void OpenSpans::observe(const Event& event, bool repeat) {
  const EventBody& body = event.body;
  if (const auto* const marker = std::get_if<event::Marker>(&body)) {
    open(event, marker->process, /*reopens=*/false);  // --events may hide all else of it
  } else if (const auto* const pair = std::get_if<event::Span>(&body)) {
    open(event, pair->marker.process, /*reopens=*/false);
  } else if (const auto* const fork = std::get_if<event::Fork>(&body)) {
    const Span* const parent = find(event.job, {fork->parent.pid, 0, fork->parent.start_ns});
    auto program = parent != nullptr ? parent->program : nullptr;
    Span& span = open(event, fork->process, /*reopens=*/true);
    span.parent = fork->parent;
    span.program = std::move(program);
  } else if (const auto* const exec = std::get_if<event::Exec>(&body)) {
    enter_program(event, *exec);
  } else if (const auto* const present = std::get_if<event::Present>(&body)) {
    // The `present` that a new file repeats says less than the `exec` did.
    if (!repeat || !open(event, present->process, /*reopens=*/false).program) {
      enter_program(event, *present);
    }
  } else if (const auto* const exit = std::get_if<event::Exit>(&body)) {
    end(event, exit->process);
  } else if (const auto* const untracked = std::get_if<event::Untracked>(&body)) {
    end(event, untracked->process);
  }
}

const OpenSpans::Span* OpenSpans::find(std::string_view job, const Process& process) {
  const auto* const entry = spans_.find(traces_.id_of(job, process.pid, process.start_ns));
  return entry != nullptr ? &entry->value : nullptr;
}

void OpenSpans::forget_programs() {
  spans_.for_each([](auto& entry) { entry.value.program.reset(); });
}

}  // namespace proctap::output::otlp
